//! Admission with the waiting left to the caller, as the simulation keeps its own time.

use std::sync::Arc;

use crate::breaker::{Breaker, BreakerInner, CircuitBreakerError, RawPermit, Rejection};
use crate::fleet::Wait;
use crate::machine::{Generation, Outcome, PackedAdmission};

pub type Permit = RawPermit<Arc<BreakerInner>>;
pub type Admitted = Result<Permit, CircuitBreakerError>;

pub struct Waiting(Arc<BreakerInner>, Box<Wait>);

fn admitted(breaker: Arc<BreakerInner>, answer: PackedAdmission) -> Admitted {
    RawPermit::from_answer(breaker, answer).map_err(Rejection::error)
}

impl Breaker {
    pub(super) fn begin(&self) -> Result<Admitted, Waiting> {
        let breaker = self.inner().clone();
        match breaker.admit_unlocked().map_or_else(|| breaker.admit_or_wait(), Ok) {
            Ok(answer) => Ok(admitted(breaker, answer)),
            Err(wait) => Err(Waiting(breaker, wait)),
        }
    }

    pub(super) fn has_warned(&self) -> bool {
        self.inner().shared().warnings().any()
    }

    pub(super) fn generation(&self) -> Generation {
        self.inner().view(|view| view.record.generation)
    }
}

impl Waiting {
    pub fn is_answered(&self) -> bool {
        self.1.is_answered()
    }

    pub fn end(self) -> Admitted {
        let answer = self.0.admit_after(&self.1);
        admitted(self.0, answer)
    }

    pub fn abandon(self) {
        self.0.cancel_wait(self.1);
    }
}

impl Permit {
    pub(super) fn end(mut self, outcome: Outcome) {
        self.finish(outcome);
    }
}
