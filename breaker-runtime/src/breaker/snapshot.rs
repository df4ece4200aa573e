//! A breaker's figures at one moment.

use std::time::Duration;

use crate::fleet::StoreHealth;
use crate::machine::{Counts, Settings, State};

/// How this process's calls have ended since the breaker was made. No reset clears them, and a
/// nested call is not among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Totals {
    /// Calls that succeeded.
    pub successes: u64,
    /// Calls that failed, panicked, timed out, hung or were slow.
    pub failures: u64,
    /// Calls that were cancelled, or whose result proved nothing.
    pub ignored: u64,
    /// Calls that did not run.
    pub rejected: u64,
}

impl Totals {
    /// All four together.
    pub fn calls(&self) -> u64 {
        self.successes + self.failures + self.ignored + self.rejected
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            successes: self.successes + other.successes,
            failures: self.failures + other.failures,
            ignored: self.ignored + other.ignored,
            rejected: self.rejected + other.rejected,
        }
    }
}

/// A breaker as this process knew it at one moment.
///
/// With the feature `serde` it can be serialised, with `time_left` as the number `time_left_seconds`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The breaker's name.
    pub name: String,
    /// For a key, its text without user-info and query, escaped and cut to 200 bytes.
    pub key: Option<String>,
    /// Whether it lets calls through.
    pub state: State,
    /// Whether that state was set by hand.
    pub forced: bool,
    /// What is left of a break, or of a force with a time limit.
    #[cfg_attr(feature = "serde", serde(rename = "time_left_seconds", serialize_with = "seconds"))]
    pub time_left: Option<Duration>,
    /// While it is not closed, the text of the error that last tripped it, if that was in this
    /// process and could be displayed. Its URLs lose their user-info and query, and it is escaped and
    /// cut to 300 characters.
    pub cause: Option<String>,
    /// How many calls may be in flight in this process, while `adaptive` limits them.
    pub limit: Option<u32>,
    /// Its settings, after overrides.
    pub settings: Settings,
    /// The outcomes that count towards a trip, or that caused the last one while it is not closed.
    /// With a shared store they are the fleet's, unless this process has opened by itself.
    pub counts: Counts,
    /// This process's calls, those on its keys included.
    pub totals: Totals,
    /// `None` without a shared store.
    pub store: Option<StoreHealth>,
    /// How many keys it holds.
    pub key_count: usize,
    /// How many keys it has forgotten to stay within `max_keys`.
    pub evicted_keys: u64,
    /// Its keys that are not closed, in the order of their text.
    pub keys: Vec<Snapshot>,
}

#[cfg(feature = "serde")]
fn seconds<S: serde::Serializer>(span: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&span.map(|span| span.as_secs_f64()), to)
}
