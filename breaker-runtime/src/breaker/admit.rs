//! Deciding whether a call may run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::lanes::Counter;
use super::pass::{Pass, Refusal, Role, Verdict};
use super::word::Word;
use super::{Cell, probing};
use crate::clock::Clock;
use crate::core::{Admission, Epoch, Outcome, Time};
use crate::fleet::{self, Answer, Decision, PATIENCE, Signal};

/// A call that waits for the store's word.
pub(super) struct Wait {
    pub signal: Arc<Signal<Answer>>,
    since: Time,
}

impl Cell {
    /// The healthy path.
    #[inline]
    pub(super) fn admit_plainly(&self) -> Option<Pass> {
        let word = self.word();
        word.admits_plainly().then(|| Pass::new(word.epoch(), Role::Call, Time(0)))
    }

    /// Decides what the word and the deadlines alone can.
    #[inline(never)]
    pub(super) fn admit_unlocked(&self) -> Option<Verdict> {
        let word = self.word();
        if word.has(Word::IN_BREAK) && !word.has(Word::STALE) {
            let (now, until) = self.clearly_shut()?;
            // The cheap clock lags, and must not make the wait look longer than the break.
            return Some(
                self.reject(Refusal::between(now.max(Time(self.marker.load(Relaxed))), until)),
            );
        }
        self.admit_outside_a_break(word)
    }

    #[inline(never)]
    fn admit_outside_a_break(&self, word: Word) -> Option<Verdict> {
        if word.has(Word::STALE) {
            None
        } else if !word.has(Word::SHUT) {
            let is_current = !word.has(Word::EXPIRING)
                || self.family.clock.coarse().plus(Clock::LAG).0 < self.marker.load(Relaxed);
            is_current.then(|| self.pass(word.epoch(), Role::Call))
        } else if probing::is_inside(self, word.epoch()) {
            Some(self.pass(word.epoch(), Role::Nested))
        } else {
            self.clearly_shut().map(|_| self.reject(Refusal::INDEFINITE))
        }
    }

    /// The time and the deadline, if that is further off than the cheap clock can be wrong.
    #[inline]
    fn clearly_shut(&self) -> Option<(Time, Time)> {
        let (now, until) = (self.family.clock.coarse(), Time(self.shut_until.load(Relaxed)));
        (now.plus(Clock::LAG) < until).then_some((now, until))
    }

    #[cold]
    pub(super) fn admit_blocking(&self) -> Verdict {
        self.admit_or_wait().unwrap_or_else(|wait| {
            wait.signal.wait(Instant::now() + PATIENCE);
            self.admit_after(&wait)
        })
    }

    #[cold]
    pub(super) fn admit_or_wait(&self) -> Result<Verdict, Wait> {
        self.admit_locked(!fleet::on_store_thread())
    }

    /// Ends a wait, whether or not the store has answered.
    #[cold]
    pub(super) fn admit_after(&self, wait: &Wait) -> Verdict {
        match (wait.signal.close(), &self.family.fleet) {
            (Some(Answer::Lease(epoch, lease)), _) => return self.pass(epoch, Role::Probe(lease)),
            (None, Some(fleet))
                if !self.locked(|inner| inner.replica.was_contested(wait.since)) =>
            {
                fleet.hub.health.stalled();
            }
            _ => {}
        }
        self.admit_locked(false).unwrap_or_else(|_| self.reject(Refusal::INDEFINITE))
    }

    /// Ends a wait whose call was dropped.
    #[cold]
    pub(super) fn abandon(&self, wait: &Wait) {
        if let Some(Answer::Lease(epoch, lease)) = wait.signal.close() {
            self.locked(|inner| {
                inner.replica.settle(epoch, lease, Outcome::Ignored, self.family.clock.now())
            });
        }
    }

    fn admit_locked(&self, may_wait: bool) -> Result<Verdict, Wait> {
        let (decision, epoch, now) = self.locked(|inner| {
            let now = self.family.clock.now();
            let is_nested = probing::is_inside(self, inner.replica.machine.epoch());
            (
                (!is_nested).then(|| inner.replica.admit(now, may_wait)),
                inner.replica.machine.epoch(),
                now,
            )
        });
        Ok(match decision {
            None => self.pass(epoch, Role::Nested),
            Some(Decision::Decided(Admission::Call)) => self.pass(epoch, Role::Call),
            Some(Decision::Decided(Admission::Probe(lease))) => {
                self.pass(epoch, Role::Probe(lease))
            }
            Some(Decision::Decided(Admission::Rejected { until })) => {
                self.reject(until.map_or(Refusal::INDEFINITE, |until| Refusal::between(now, until)))
            }
            Some(Decision::Wait(signal)) => return Err(Wait { signal, since: now }),
        })
    }

    fn pass(&self, epoch: Epoch, role: Role) -> Verdict {
        let started = self.family.settings.slow_call().map_or(Time(0), |_| self.family.clock.now());
        Verdict::run(Pass::new(epoch, role, started))
    }

    #[inline]
    fn reject(&self, refusal: Refusal) -> Verdict {
        self.lanes.bump(Counter::Rejected);
        Verdict::reject(refusal)
    }
}
