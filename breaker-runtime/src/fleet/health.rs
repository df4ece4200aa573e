//! Whether a store can be relied on, and the one log line for each time that it cannot.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::Relaxed};

use log::Level;
use parking_lot::Mutex;

use super::pace::MAX_CALL_WAIT;
use crate::machine::Time;
use crate::store::{IO_TIMEOUT, StoreError};
use crate::user_code::log_safely;

/// Whether a breaker can use its shared store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum StoreHealth {
    /// The store has not answered yet.
    Connecting,
    /// The breaker is part of its fleet.
    Up,
    /// The store takes longer than a call may wait. Calls do not wait for it, and still share.
    Slow,
    /// The breaker uses its local state, for this reason.
    Down(#[cfg_attr(feature = "serde", serde(skip))] StoreError),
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

/// What a call can expect of the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// An answer that is worth waiting for.
    Quick,
    /// An answer, but too late for this call.
    Slow,
    /// Nothing.
    Lost,
}

#[derive(Clone, Copy)]
pub(crate) struct StoreStatus {
    pub reach: Reach,
    /// Counts the outages that have ended.
    pub outages: u32,
    /// Numbers the present subscription, or is 0 while changes are not pushed.
    pub subscription: u32,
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

pub(super) struct Health {
    store: String,
    state: Mutex<StoreHealth>,
    /// These two follow the state, for calls to read without the lock.
    is_down: AtomicBool,
    is_slow: AtomicBool,
    /// When the worker last showed a sign of life, while it is not idle.
    busy_since: AtomicI64,
    answers: AtomicU32,
    outages: AtomicU32,
    /// Counts the beginnings and ends of subscriptions, and so is odd during one.
    subscriptions: AtomicU32,
}

impl Health {
    pub fn new(store: String) -> Self {
        Self {
            store,
            state: Mutex::new(StoreHealth::Connecting),
            is_down: AtomicBool::new(false),
            is_slow: AtomicBool::new(false),
            busy_since: AtomicI64::new(Time::NEVER.0),
            answers: AtomicU32::new(0),
            outages: AtomicU32::new(0),
            subscriptions: AtomicU32::new(0),
        }
    }

    pub fn store(&self) -> &str {
        &self.store
    }

    pub fn get(&self) -> StoreHealth {
        self.state.lock().clone()
    }

    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    pub fn status(&self, now: Time) -> StoreStatus {
        let is_stuck = now.since(Time(self.busy_since.load(Relaxed))) >= IO_TIMEOUT;
        let reach = match () {
            () if self.is_down() || is_stuck => Reach::Lost,
            () if self.is_slow.load(Relaxed) => Reach::Slow,
            () => Reach::Quick,
        };
        let subscription = if self.is_pushing() { self.subscriptions.load(Relaxed) } else { 0 };
        StoreStatus { reach, outages: self.outages(), subscription }
    }

    pub fn answers(&self) -> u32 {
        self.answers.load(Relaxed)
    }

    pub fn outages(&self) -> u32 {
        self.outages.load(Relaxed)
    }

    pub fn is_pushing(&self) -> bool {
        self.subscriptions.load(Relaxed) % 2 == 1
    }

    pub fn set_pushing(&self, is_pushing: bool) {
        self.subscriptions.fetch_add(if self.is_pushing() == is_pushing { 2 } else { 1 }, Relaxed);
    }

    /// [`Time::NEVER`] while the worker is idle.
    pub fn set_busy_since(&self, time: Time) {
        self.busy_since.store(time.0, Relaxed);
    }

    pub fn outwaited_a_caller(&self) {
        self.is_slow.store(true, Relaxed);
    }

    /// A call has waited in vain.
    pub fn stalled(&self) {
        let was_well = |state: &_| matches!(state, StoreHealth::Connecting | StoreHealth::Up);
        if self.change(StoreHealth::Slow, was_well).is_some() {
            log_safely!(
                Level::Warn,
                "{} did not answer within {MAX_CALL_WAIT:?}; calls do not wait for it until it does",
                self.store
            );
        }
    }

    /// A round has succeeded. During an outage the only rounds are tests of the store.
    pub fn answered(&self, in_time: bool, in_silence: bool) {
        self.answers.fetch_add(1, Relaxed);
        if self.is_down() {
            self.outages.fetch_add(1, Relaxed);
        }
        let before = self.change(StoreHealth::Up, |state| in_time || *state != StoreHealth::Slow);
        if !in_silence && matches!(before, Some(StoreHealth::Slow | StoreHealth::Down(_))) {
            log_safely!(Level::Info, "{} is back; its breakers rejoin their fleet", self.store);
        }
    }

    pub fn failed(&self, cause: &StoreError, news: News) {
        let level = match (self.change(StoreHealth::Down(cause.clone()), |_| true), news) {
            (Some(StoreHealth::Down(_)), _)
            | (Some(StoreHealth::Slow), News::Outage)
            | (_, News::None) => Level::Debug,
            _ => Level::Warn,
        };
        log_safely!(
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
            self.is_down.store(matches!(to, StoreHealth::Down(_)), Relaxed);
            self.is_slow.store(to == StoreHealth::Slow, Relaxed);
            std::mem::replace(&mut *state, to)
        })
    }
}
