//! Which breaker or key is meant.

use super::AdminError;
use crate::fleet::id::Prefix;
use crate::text;

/// A breaker or one of its keys. A breaker sorts just before its keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub name: String,
    pub key: Option<StoredKey>,
}

/// All that a store knows of a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredKey {
    pub label: String,
    pub digest: String,
}

impl Target {
    pub(super) fn breaker(name: &str) -> Self {
        Self { name: name.to_owned(), key: None }
    }

    /// `None` for an id that no breaker has, such as that of the test of health.
    pub(super) fn of_id(prefix: &Prefix, id: &str) -> Option<Self> {
        let (name, key) = prefix.parse(id)?;
        let key = match key {
            Some(key) => Some(StoredKey::parse(key)?),
            None => None,
        };
        Some(Self { name, key })
    }

    pub(super) fn id(&self, prefix: &Prefix) -> String {
        let key = self.key.as_ref().map(StoredKey::text);
        prefix.id(&self.name, key.as_deref())
    }
}

impl StoredKey {
    pub(super) fn of(key: &str) -> Self {
        Self { label: text::label(key), digest: text::digest(key) }
    }

    fn parse(text: &str) -> Option<Self> {
        let (label, digest) = text.split_once('#')?;
        Some(Self { label: label.to_owned(), digest: digest.to_owned() })
    }

    fn text(&self) -> String {
        text::stored_key(&self.label, &self.digest)
    }

    /// Its label with enough of its digest to tell it from other keys with that label.
    pub fn distinct(&self) -> String {
        format!("{}#{:.8}", self.label, self.digest)
    }

    /// Finds the key that a person typed: whole, or else as a listing shows it.
    pub(super) fn pick(typed: &str, mut known: Vec<Self>) -> Result<Self, AdminError> {
        let whole = Self::of(typed);
        if known.contains(&whole) {
            return Ok(whole);
        }
        let (label, digest) = typed.split_once('#').unwrap_or((typed, ""));
        known.retain(|key| key.label == label && key.digest.starts_with(digest));
        match known.len() {
            0 => Err(AdminError::UnknownKey(whole.label)),
            1 => Ok(known.remove(0)),
            _ => Err(AdminError::AmbiguousKey(known)),
        }
    }
}
