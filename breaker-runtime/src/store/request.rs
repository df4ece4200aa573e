use std::time::Duration;

use super::Token;

/// One atomic step on one entry. Its reply is the entry as the step left it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The entry: up to 1,500 bytes of UTF-8 with no control character. It already starts with
    /// the format's version and the namespace.
    pub id: String,
    /// What to do with it.
    pub action: Action,
}

/// What a [`Request`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Changes nothing, the expiry included, and creates nothing.
    Read,
    /// Changes counts.
    Apply(Batch),
    /// Replaces the record.
    Swap(Swap),
}

/// Edits to an entry's counts.
///
/// If `generation` equals the entry's (0 for a missing entry, which is then created), all edits
/// are made and the entry expires `keep` from now. Otherwise nothing changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The generation in which these outcomes were counted.
    pub generation: Token,
    /// At least one edit, each to a different field. A field's name is up to 40 bytes of `a-z`,
    /// `0-9` and `_`.
    pub edits: Vec<(String, Edit)>,
    /// How long the entry lives without another write.
    pub keep: Duration,
}

/// A change to one field of an entry's counts. Values stay within ±2<sup>53</sup>.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Adds to the field. A missing field counts as 0.
    Add(i64),
    /// Sets the field.
    Set(i64),
    /// Removes the field, if it is there.
    Delete,
}

/// A compare-and-swap of an entry's record.
///
/// If `expected` equals the entry's version (0 for a missing entry, which is then created), the
/// entry takes `version`, `generation`, `record` and `keep`, loses all its counts if its
/// generation was another, and is announced to subscribers. Otherwise nothing changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Swap {
    /// The version that the sender last saw.
    pub expected: Token,
    /// The new version. The sender knows that it won by finding this in the reply.
    pub version: Token,
    /// The new generation.
    pub generation: Token,
    /// One line of printable ASCII.
    pub record: String,
    /// How long the entry lives without another write. `None` is for ever.
    pub keep: Option<Duration>,
}
