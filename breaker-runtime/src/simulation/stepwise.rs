//! Admission with the waiting left to the caller, as the simulation keeps its own time.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::breaker::{Breaker, BreakerInner, CircuitBreakerError, RawPermit, Rejection};
use crate::fleet::Wait;
use crate::machine::{Admission, Generation, LeaseId, Outcome, PackedAdmission};

pub type Permit = RawPermit<Arc<BreakerInner>>;
pub type Admitted = Result<Permit, CircuitBreakerError>;

pub struct Waiting {
    breaker: Arc<BreakerInner>,
    wait: RefCell<Option<Box<Wait>>>,
    answer: Cell<Option<PackedAdmission>>,
}

fn admitted(breaker: Arc<BreakerInner>, answer: PackedAdmission) -> Admitted {
    RawPermit::from_answer(breaker, answer).map_err(Rejection::error)
}

impl Breaker {
    pub(super) fn begin(&self) -> Result<Admitted, Waiting> {
        let breaker = self.inner().clone();
        let mut wait = None;
        match breaker.admit_unlocked().or_else(|| breaker.admit_or_wait(&mut wait)) {
            Some(answer) => Ok(admitted(breaker, answer)),
            None => Err(Waiting { breaker, wait: wait.into(), answer: None.into() }),
        }
    }

    pub(super) fn has_warned(&self) -> bool {
        self.inner().shared().warnings().any()
    }

    pub(super) fn generation(&self) -> Generation {
        self.inner().fleets_generation().unwrap()
    }
}

impl Waiting {
    /// Asks again if it has been woken, as a thread would.
    pub fn is_answered(&self) -> bool {
        let wait = &mut *self.wait.borrow_mut();
        if wait.as_ref().is_some_and(|wait| wait.take_wake_up()) {
            self.answer.set(self.breaker.admit_or_wait(wait));
        }
        wait.is_none()
    }

    #[track_caller]
    pub fn end(self) -> Admitted {
        assert!(self.is_answered(), "it is still waiting");
        admitted(self.breaker, self.answer.get().unwrap())
    }

    pub fn abandon(self) {
        self.breaker.cancel_wait(self.wait.into_inner().unwrap());
    }
}

impl Permit {
    pub(super) fn lease(&self) -> Option<LeaseId> {
        match self.admission()? {
            Admission::Probe(lease) if lease != LeaseId::TRIAL => Some(lease),
            _ => None,
        }
    }

    pub(super) fn is_probe(&self) -> bool {
        self.lease().is_some()
    }

    pub(super) fn end(mut self, outcome: Outcome) {
        self.finish(outcome, None);
    }
}
