//! Deciding whether a call may run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::lanes::Counter;
use super::word::Word;
use super::{Cell, CircuitBreakerError, probing};
use crate::clock::Clock;
use crate::core::{Admission, Epoch, LeaseId, Outcome, Time};
use crate::fleet::{self, Answer, Decision, PATIENCE, Signal};

/// What a running call has to remember. It is two scalars, so that it stays in registers.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    /// The epoch in the high half, and the role in the low.
    bits: u64,
    /// Only meaningful with `slow_call`.
    pub started: Time,
}

pub(super) enum Role {
    Call,
    Probe(LeaseId),
    /// Made inside a probe, whose outcome speaks for both.
    Nested,
}

impl Pass {
    const NESTED: u32 = LeaseId::LIMIT;

    #[inline(always)]
    fn new(epoch: Epoch, role: Role, started: Time) -> Self {
        let role = match role {
            Role::Call => 0,
            Role::Probe(lease) => lease.0,
            Role::Nested => Self::NESTED,
        };
        Self {
            bits: u64::from(epoch.0) << 32 | u64::from(role),
            started,
        }
    }

    #[inline(always)]
    pub fn epoch(self) -> Epoch {
        Epoch((self.bits >> 32) as u32)
    }

    #[inline(always)]
    pub fn is_probe(self) -> bool {
        matches!(self.role(), Role::Probe(_))
    }

    #[inline(always)]
    pub fn role(self) -> Role {
        match self.bits as u32 {
            0 => Role::Call,
            Self::NESTED => Role::Nested,
            lease => Role::Probe(LeaseId(lease)),
        }
    }
}

pub(super) type Verdict = Result<Pass, CircuitBreakerError>;

/// A call that waits for the store's word.
pub(super) struct Wait {
    pub signal: Arc<Signal<Answer>>,
    since: Time,
}

impl Cell {
    /// The healthy path.
    #[inline(always)]
    pub(super) fn admit_plainly(&self) -> Option<Pass> {
        let word = self.word();
        word.admits_plainly()
            .then(|| Pass::new(word.epoch(), Role::Call, Time(0)))
    }

    /// For a call that [`admit_plainly`](Self::admit_plainly) did not take. It may block.
    #[inline(never)]
    pub(super) fn admit_blocking(&self) -> Verdict {
        self.admit_unlocked().unwrap_or_else(|| {
            self.admit_or_wait().unwrap_or_else(|wait| {
                wait.signal.wait(Instant::now() + PATIENCE);
                self.admit_after(&wait)
            })
        })
    }

    /// Decides what the word and the deadlines alone can.
    #[inline(always)]
    pub(super) fn admit_unlocked(&self) -> Option<Verdict> {
        let word = self.word();
        if word.has(Word::STALE) {
            return None;
        }
        if !word.has(Word::SHUT) {
            let is_current = !word.has(Word::EXPIRING)
                || self.family.clock.coarse().plus(Clock::LAG).0 < self.marker.load(Relaxed);
            return is_current.then(|| Ok(self.pass(word.epoch(), Role::Call)));
        }
        if !word.has(Word::IN_BREAK) && probing::is_inside(self, word.epoch()) {
            return Some(Ok(self.pass(word.epoch(), Role::Nested)));
        }
        let (now, until) = (
            self.family.clock.coarse(),
            Time(self.shut_until.load(Relaxed)),
        );
        (now.plus(Clock::LAG) < until).then(|| {
            // The cheap clock lags, and must not make the wait look longer than the break.
            let left = || until.since(now.max(Time(self.marker.load(Relaxed))));
            Err(self.reject(word.has(Word::IN_BREAK).then(left)))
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
            (Some(Answer::Lease(epoch, lease)), _) => {
                return Ok(self.pass(epoch, Role::Probe(lease)));
            }
            (None, Some(fleet))
                if !self.locked(|inner| inner.replica.was_contested(wait.since)) =>
            {
                fleet.hub.health.stalled();
            }
            _ => {}
        }
        self.admit_locked(false)
            .unwrap_or_else(|_| Err(self.reject(None)))
    }

    /// Ends a wait whose call was dropped.
    #[cold]
    pub(super) fn abandon(&self, wait: &Wait) {
        if let Some(Answer::Lease(epoch, lease)) = wait.signal.close() {
            self.locked(|inner| {
                inner
                    .replica
                    .settle(epoch, lease, Outcome::Ignored, self.family.clock.now())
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
            None => Ok(self.pass(epoch, Role::Nested)),
            Some(Decision::Decided(Admission::Call)) => Ok(self.pass(epoch, Role::Call)),
            Some(Decision::Decided(Admission::Probe(lease))) => {
                Ok(self.pass(epoch, Role::Probe(lease)))
            }
            Some(Decision::Decided(Admission::Rejected { retry_after })) => {
                Err(self.reject(retry_after))
            }
            Some(Decision::Wait(signal)) => return Err(Wait { signal, since: now }),
        })
    }

    fn pass(&self, epoch: Epoch, role: Role) -> Pass {
        Pass::new(
            epoch,
            role,
            self.family
                .settings
                .slow_call()
                .map_or(Time(0), |_| self.family.clock.now()),
        )
    }

    #[inline(always)]
    fn reject(&self, retry_after: Option<Duration>) -> CircuitBreakerError {
        self.lanes.bump(Counter::Rejected);
        CircuitBreakerError::rejection(&self.family.name, retry_after)
    }
}
