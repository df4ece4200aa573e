//! Where the breakers of one store, and those who ask about it, leave work for its courier.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Signal;
use super::health::Health;
use super::id::Prefix;
use super::roster::Roster;
use crate::clock::Clock;
use crate::machine::Time;
use crate::store::StoreError;

pub(crate) struct Hub {
    pub health: Health,
    pub prefix: Prefix,
    pub clock: Clock,
    desk: Mutex<Desk>,
    work: Condvar,
}

/// Tells whether everything was sent.
pub(crate) type Flush = Arc<Signal<bool>>;
/// Tells whether the store takes writes.
pub(crate) type Checkup = Arc<Signal<Result<(), StoreError>>>;

#[derive(Default)]
pub(super) struct Desk {
    pub roster: Roster,
    pub flushes: Vec<Flush>,
    pub checkups: Vec<Checkup>,
    /// No breaker is left, and none can come.
    pub closing: bool,
}

impl Hub {
    pub fn new(store: String, prefix: Prefix, clock: Clock) -> Self {
        Self {
            health: Health::new(store),
            prefix,
            clock,
            desk: Mutex::default(),
            work: Condvar::new(),
        }
    }

    /// Looks at the desk, or changes it in a way that the courier need not wake for. A breaker's
    /// lock may be held, so `step` must neither take one nor drop a breaker.
    pub(super) fn desk<R>(&self, step: impl FnOnce(&mut Desk) -> R) -> R {
        step(&mut self.desk.lock())
    }

    /// The same, for a change that the courier has to see.
    pub(super) fn post<R>(&self, step: impl FnOnce(&mut Desk) -> R) -> R {
        let result = self.desk(step);
        self.work.notify_one();
        result
    }

    /// Another process has swapped this entry.
    pub fn announce(&self, id: &str) {
        let now = self.clock.now();
        self.post(|desk| desk.roster.stir(id, now));
    }

    /// Announcements now arrive, or no longer do. Either way some may have been missed.
    pub fn set_pushing(&self, pushing: bool) {
        self.health.set_pushing(pushing);
        let now = self.clock.now();
        self.post(|desk| desk.roster.stir_all(now));
    }

    pub fn flush(&self) -> Flush {
        self.ask(|desk| &mut desk.flushes)
    }

    pub fn checkup(&self) -> Checkup {
        self.ask(|desk| &mut desk.checkups)
    }

    /// Drops the questions that were given up, or a store that hangs would collect them.
    fn ask<T>(&self, questions: fn(&mut Desk) -> &mut Vec<Arc<Signal<T>>>) -> Arc<Signal<T>> {
        let answer = Arc::new(Signal::new());
        self.post(|desk| {
            questions(desk).retain(|earlier| !earlier.is_closed());
            questions(desk).push(Arc::clone(&answer));
        });
        answer
    }

    #[cfg(test)]
    pub fn seats(&self) -> usize {
        self.desk(|desk| desk.roster.seats())
    }

    /// Sleeps until the moment that `due` names, which it asks again after each post. Returns
    /// false once there will never be work again.
    pub(super) fn wait_for_work(&self, due: impl Fn(&Desk) -> Time) -> bool {
        let mut desk = self.desk.lock();
        loop {
            if desk.closing && !desk.roster.has_orphans() {
                desk.flushes.drain(..).for_each(|flush| flush.send(true));
                return false;
            }
            match due(&desk).since(self.clock.now()) {
                Duration::ZERO => return true,
                pause => self.work.wait_for(&mut desk, pause.min(Duration::from_secs(3_600))),
            };
        }
    }
}
