//! Whether a store can be relied on, and the one log line for each time that it cannot.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

use super::pace::MAX_CALL_WAIT;
use crate::store::StoreError;

/// Whether a breaker can use its shared store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreHealth {
    /// The store has not answered yet.
    Connecting,
    /// The breaker is part of its fleet.
    Up,
    /// The store kept a call waiting too long. Calls no longer wait for it.
    Slow,
    /// The breaker uses its local state, for this reason.
    Down(StoreError),
}

impl fmt::Display for StoreHealth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connecting => f.write_str("connecting"),
            Self::Up => f.write_str("up"),
            Self::Slow => f.write_str("slow"),
            Self::Down(cause) => write!(f, "down: {cause}"),
        }
    }
}

/// What a failure adds to the log.
#[derive(Clone, Copy)]
pub(super) enum News {
    None,
    /// No more than a warning that the store is slow has said.
    Outage,
    /// A cause that such a warning would not have named.
    Cause,
}

pub(crate) struct Health {
    store: String,
    state: Mutex<StoreHealth>,
    /// The state is `Connecting` or `Up`, for calls to read without the lock.
    worth_waiting: AtomicBool,
    /// Counts the outages that have ended. A link that sees it grow has been apart from its fleet.
    outages: AtomicU32,
    pushing: AtomicBool,
}

impl Health {
    pub(super) fn new(store: String) -> Self {
        Self {
            store,
            state: Mutex::new(StoreHealth::Connecting),
            worth_waiting: AtomicBool::new(true),
            outages: AtomicU32::new(0),
            pushing: AtomicBool::new(false),
        }
    }

    pub fn store(&self) -> &str {
        &self.store
    }

    pub fn get(&self) -> StoreHealth {
        self.state.lock().clone()
    }

    pub fn is_down(&self) -> bool {
        matches!(*self.state.lock(), StoreHealth::Down(_))
    }

    pub(super) fn is_worth_waiting(&self) -> bool {
        self.worth_waiting.load(Relaxed)
    }

    pub(super) fn outages(&self) -> u32 {
        self.outages.load(Relaxed)
    }

    pub(super) fn is_pushing(&self) -> bool {
        self.pushing.load(Relaxed)
    }

    pub(super) fn set_pushing(&self, pushing: bool) {
        self.pushing.store(pushing, Relaxed);
    }

    /// A call has waited in vain.
    pub fn stalled(&self) {
        if self
            .change(StoreHealth::Slow, |state| {
                matches!(state, StoreHealth::Connecting | StoreHealth::Up)
            })
            .is_some()
        {
            log::warn!(
                "{} did not answer within {MAX_CALL_WAIT:?}; its breakers use their local state until it does",
                self.store
            );
        }
    }

    /// A round has succeeded. During an outage the only rounds are tests of the store.
    pub(super) fn answered(&self, quickly: bool, in_silence: bool) {
        if self.is_down() {
            self.outages.fetch_add(1, Relaxed);
        }
        let before = self.change(StoreHealth::Up, |state| quickly || *state != StoreHealth::Slow);
        if !in_silence && matches!(before, Some(StoreHealth::Slow | StoreHealth::Down(_))) {
            log::info!("{} is back; its breakers rejoin their fleet", self.store);
        }
    }

    pub(super) fn failed(&self, cause: &StoreError, news: News) {
        let level = match (self.change(StoreHealth::Down(cause.clone()), |_| true), news) {
            (Some(StoreHealth::Down(_)), _)
            | (Some(StoreHealth::Slow), News::Outage)
            | (_, News::None) => log::Level::Debug,
            _ => log::Level::Warn,
        };
        log::log!(
            level,
            "{} is unavailable; its breakers use their local state until it is back: {cause}",
            self.store
        );
    }

    fn change(
        &self,
        to: StoreHealth,
        when: impl FnOnce(&StoreHealth) -> bool,
    ) -> Option<StoreHealth> {
        let mut state = self.state.lock();
        when(&state).then(|| {
            self.worth_waiting.store(to == StoreHealth::Up, Relaxed);
            std::mem::replace(&mut *state, to)
        })
    }
}
