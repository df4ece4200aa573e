//! A call that has been admitted. Every way to call a breaker ends up here.

use std::mem;
use std::ops::Deref;

use super::pass::{Pass, Verdict};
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

    #[inline(always)]
    pub(super) fn by(verdict: Verdict, cell: H) -> Result<Self, CircuitBreakerError> {
        match verdict.open() {
            Ok(pass) => Ok(Self::new(cell, pass)),
            Err(refusal) => Err(CircuitBreakerError::rejection(&cell, refusal)),
        }
    }

    /// Asks for admission, and blocks if the store has to be heard first.
    #[inline(always)]
    pub fn admit(cell: H) -> Result<Self, CircuitBreakerError> {
        match cell.admit_plainly() {
            Some(pass) => Ok(Self::new(cell, pass)),
            None => Self::by(cell.admit_unlocked().unwrap_or_else(|| cell.admit_blocking()), cell),
        }
    }

    /// Runs the call and records its outcome.
    #[inline(always)]
    pub fn run<R>(mut self, classify: impl FnOnce(&R) -> Outcome, body: impl FnOnce() -> R) -> R {
        let inside = self.enter();
        // It stays in one place until it is returned: copying a result that was just written
        // field by field stalls the processor for longer than all the rest takes.
        let result = body();
        let outcome = classify(&result);
        inside.leave();
        self.finish(outcome);
        result
    }

    /// Begins a stretch of the user's code that is a part of this call.
    #[inline(always)]
    pub(super) fn enter(&mut self) -> Inside<'_> {
        if let Some(pass) = self.pass.filter(|pass| pass.is_probe()) {
            probing::enter(&self.cell, pass.epoch());
        }
        Inside { cell: &self.cell, pass: &mut self.pass }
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

/// While it lasts, a panic is the call's failure, and a call made during a probe belongs to that
/// probe.
pub(super) struct Inside<'a> {
    cell: &'a Cell,
    pass: &'a mut Option<Pass>,
}

impl Inside<'_> {
    #[inline(always)]
    pub fn leave(self) {
        if self.pass.is_some_and(Pass::is_probe) {
            probing::leave();
        }
        mem::forget(self);
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(pass) = self.pass.take() {
            unwind(self.cell, pass);
        }
    }
}

#[cold]
#[inline(never)]
fn unwind(cell: &Cell, pass: Pass) {
    if pass.is_probe() {
        probing::leave();
    }
    cell.finish(pass, Outcome::Failure);
}
