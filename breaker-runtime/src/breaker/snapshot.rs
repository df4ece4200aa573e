//! A breaker's figures at one moment.

use std::time::Duration;

use super::{Breaker, Cell};
use crate::core::{Counts, Settings, State};
use crate::fleet::StoreHealth;
use crate::key::KeyName;

/// How this process's calls have ended since the breaker was made. No reset clears them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Calls that succeeded.
    pub successes: u64,
    /// Calls that failed, panicked, timed out or were slow.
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub time_left: Option<Duration>,
    /// Its settings, after overrides.
    pub settings: Settings,
    /// The outcomes that count towards a trip, or that caused the last one while it is not closed.
    /// With a shared store they are the fleet's.
    pub counts: Counts,
    /// This process's calls, those on its keys included.
    pub totals: Totals,
    /// `None` without a shared store.
    pub store: Option<StoreHealth>,
    /// How many keys it holds.
    pub key_count: usize,
    /// Its keys that are not closed, in the order of their text.
    pub keys: Vec<Snapshot>,
}

impl Breaker {
    /// The breaker's figures. It never waits for a store, and does not count as a use.
    ///
    /// ```
    /// # let breaker = breaker_runtime::Breaker::builder("db").build()?;
    /// let _ = breaker.try_call(|| Err::<(), _>("down"));
    /// let snapshot = breaker.snapshot();
    /// assert_eq!((snapshot.counts.failures, snapshot.settings.threshold()), (1, 5));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.cell().snapshot();
        let (keys, retired) = self.cell().keys.get().map(|keys| keys.all()).unwrap_or_default();
        snapshot.totals =
            keys.iter().fold(snapshot.totals.plus(retired), |sum, key| sum.plus(key.totals()));
        snapshot.key_count = keys.len();
        let shut =
            keys.iter().filter(|key| key.peek(|machine| machine.status().state != State::Closed));
        snapshot.keys =
            shut.map(|key| key.snapshot()).filter(|key| key.state != State::Closed).collect();
        snapshot.keys.sort_by(|a, b| a.key.cmp(&b.key));
        snapshot
    }
}

impl Cell {
    fn snapshot(&self) -> Snapshot {
        let (name, key) = (self.family.name.to_string(), self.key.as_ref().map(KeyName::label));
        self.locked(|inner| {
            self.lanes.drain(|unseen| inner.take(unseen));
            let (now, store) = (self.family.clock.now(), inner.replica.health());
            let machine = &mut inner.replica.machine;
            machine.expire(now);
            Snapshot {
                name,
                key,
                state: machine.status().state,
                forced: machine.status().forced,
                time_left: machine.with_phase(|phase| phase.time_left(now)),
                settings: *machine.settings(),
                counts: machine.counts(now),
                totals: self.lanes.totals(inner.successes),
                store,
                key_count: 0,
                keys: Vec::new(),
            }
        })
    }
}
