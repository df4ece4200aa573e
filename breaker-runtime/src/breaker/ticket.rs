//! A call that has been admitted. Every way to call a breaker ends up here.

use std::mem;
use std::ops::Deref;

use super::pass::{Pass, Refusal, Verdict};
use super::{Cell, CircuitBreakerError, probing};
use crate::core::Outcome;

/// A rejected call. Its error is larger, and so is made only in the place where it is returned.
pub struct Rejection<H> {
    cell: H,
    refusal: Refusal,
}

impl<H: Deref<Target = Cell>> Rejection<H> {
    /// What the caller gets.
    #[inline]
    pub fn error(self) -> CircuitBreakerError {
        CircuitBreakerError::rejection(&self.cell, self.refusal)
    }
}

/// An admitted call, on a borrowed or an owned breaker. Dropped unfinished, it is a cancellation.
#[must_use]
pub struct Ticket<H: Deref<Target = Cell>> {
    pub(super) cell: H,
    pub(super) pass: Option<Pass>,
}

impl<H: Deref<Target = Cell>> Ticket<H> {
    #[inline]
    pub(super) fn new(cell: H, pass: Pass) -> Self {
        Self {
            cell,
            pass: Some(pass),
        }
    }

    #[inline]
    pub(super) fn by(verdict: Verdict, cell: H) -> Result<Self, Rejection<H>> {
        match verdict.open() {
            Ok(pass) => Ok(Self::new(cell, pass)),
            Err(refusal) => Err(Rejection { cell, refusal }),
        }
    }

    /// Asks for admission, and blocks if the store has to be heard first.
    #[inline]
    pub fn admit(cell: H) -> Result<Self, Rejection<H>> {
        match cell.admit_plainly() {
            Some(pass) => Ok(Self::new(cell, pass)),
            None => Self::by(cell.admit_unlocked().unwrap_or_else(|| cell.admit_blocking()), cell),
        }
    }

    /// Runs the call and records its outcome.
    #[inline]
    pub fn run<R>(self, classify: impl FnOnce(&R) -> Outcome, body: impl FnOnce() -> R) -> R {
        self.run_then(classify, body, |mut ticket, outcome, result| {
            ticket.finish(outcome);
            result
        })
    }

    /// The same, but the result is taken apart and put together again. A callee writes one field
    /// by field, and copying it whole would stall the processor for longer than all the rest takes.
    #[inline]
    pub fn run_fallible<T, E>(
        self,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.run_then(classify, body, |mut ticket, outcome, result| match result {
            Ok(value) => {
                ticket.finish(outcome);
                Ok(value)
            }
            Err(error) => {
                ticket.finish(outcome);
                Err(error)
            }
        })
    }

    #[inline]
    fn run_then<R>(
        mut self,
        classify: impl FnOnce(&R) -> Outcome,
        body: impl FnOnce() -> R,
        finish: impl FnOnce(Self, Outcome, R) -> R,
    ) -> R {
        let inside = self.enter();
        let result = body();
        let outcome = classify(&result);
        inside.leave();
        finish(self, outcome, result)
    }

    /// Begins a stretch of the user's code that is a part of this call.
    #[inline]
    pub(super) fn enter(&mut self) -> Inside<'_> {
        if let Some(pass) = self.pass.filter(|pass| pass.is_probe()) {
            probing::enter(&self.cell, pass.epoch());
        }
        Inside { cell: &self.cell, pass: &mut self.pass }
    }

    #[inline]
    pub(super) fn finish(&mut self, outcome: Outcome) {
        if let Some(pass) = self.pass.take() {
            self.cell.finish(pass, outcome);
        }
    }
}

impl<H: Deref<Target = Cell>> Drop for Ticket<H> {
    #[inline]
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
    #[inline]
    pub fn leave(self) {
        if self.pass.is_some_and(Pass::is_probe) {
            probing::leave();
        }
        mem::forget(self);
    }
}

impl Drop for Inside<'_> {
    #[inline]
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
