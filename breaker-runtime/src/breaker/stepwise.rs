//! Admission with the waiting left to the caller, for a simulation that keeps its own time.

use std::sync::Arc;
use std::task::{Context, Waker};

use super::admit::Wait;
use super::pass::Pass;
use super::{Breaker, Cell, CircuitBreakerError, Rejection, Ticket};
use crate::core::{Generation, Outcome};

pub(crate) type Admitted = Result<Ticket<Arc<Cell>>, CircuitBreakerError>;

pub(crate) struct Waiting(Arc<Cell>, Wait);

impl Breaker {
    pub(crate) fn begin(&self) -> Result<Admitted, Waiting> {
        let cell = self.owned_cell();
        match cell.admit_unlocked().map_or_else(|| cell.admit_or_wait(), Ok) {
            Ok(verdict) => Ok(Ticket::by(verdict, cell).map_err(Rejection::error)),
            Err(wait) => Err(Waiting(cell, wait)),
        }
    }

    pub(crate) fn has_warned(&self) -> bool {
        self.cell()
            .family
            .warned
            .iter()
            .any(|warned| warned.load(std::sync::atomic::Ordering::Relaxed))
    }

    pub(crate) fn generation(&self) -> Generation {
        self.cell().peek(|machine| machine.circuit().generation)
    }
}

impl Waiting {
    pub fn is_answered(&self) -> bool {
        self.1.signal.poll(&Context::from_waker(Waker::noop())).is_ready()
    }

    pub fn end(self) -> Admitted {
        Ticket::by(self.0.admit_after(&self.1), self.0).map_err(Rejection::error)
    }

    pub fn abandon(self) {
        self.0.abandon(&self.1);
    }
}

impl Ticket<Arc<Cell>> {
    pub(crate) fn end(mut self, outcome: Outcome) {
        self.finish(outcome);
    }

    pub(crate) fn is_probe(&self) -> bool {
        self.pass.is_some_and(Pass::is_probe)
    }
}
