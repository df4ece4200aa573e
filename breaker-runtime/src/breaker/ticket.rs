//! A call that has been admitted. Every way to call a breaker ends up here.

use std::mem;
use std::ops::Deref;

use super::admit::{Pass, Role};
use super::{Cell, CircuitBreakerError, probing};
use crate::core::Outcome;

/// An admitted call, on a borrowed or an owned breaker. Dropped unfinished, it is a cancellation.
#[must_use]
pub struct Ticket<H: Deref<Target = Cell>> {
    pub(super) cell: H,
    pub(super) pass: Option<Pass>,
}

impl<H: Deref<Target = Cell>> Ticket<H> {
    #[inline(always)]
    pub(super) fn new(cell: H, pass: Pass) -> Self {
        Self {
            cell,
            pass: Some(pass),
        }
    }

    /// Asks for admission, and blocks if the store has to be heard first.
    #[inline(always)]
    pub fn admit(cell: H) -> Result<Self, CircuitBreakerError> {
        let pass = match cell.admit_plainly() {
            Some(pass) => pass,
            None => cell.admit_blocking()?,
        };
        Ok(Self::new(cell, pass))
    }

    /// Runs the call and records its outcome.
    #[inline(always)]
    pub fn run<R>(mut self, classify: impl FnOnce(&R) -> Outcome, body: impl FnOnce() -> R) -> R {
        let (outcome, result) = self.inside(|| {
            let result = body();
            (classify(&result), result)
        });
        self.finish(outcome);
        result
    }

    /// Runs some of the user's code as a part of this call: a panic in it is a failure, and a call
    /// that it makes during a probe belongs to that probe.
    #[inline(always)]
    pub(super) fn inside<R>(&mut self, part: impl FnOnce() -> R) -> R {
        let Some(pass) = self.pass.take() else {
            return part();
        };
        let on_panic = FailOnUnwind(&self.cell, pass);
        let scope = matches!(pass.role(), Role::Probe(_))
            .then(|| probing::Scope::enter(&self.cell, pass.epoch()));
        let result = part();
        drop(scope);
        mem::forget(on_panic);
        self.pass = Some(pass);
        result
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, outcome: Outcome) {
        if let Some(pass) = self.pass.take() {
            self.cell.finish(pass, outcome);
        }
    }
}

impl<H: Deref<Target = Cell>> Drop for Ticket<H> {
    #[inline(always)]
    fn drop(&mut self) {
        self.finish(Outcome::Ignored);
    }
}

struct FailOnUnwind<'a>(&'a Cell, Pass);

impl Drop for FailOnUnwind<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.finish(self.1, Outcome::Failure);
    }
}
