//! A call that has been admitted. Every way to call a breaker ends up here.

use std::mem;
use std::ops::Deref;

use super::pass::{Pass, Refusal, Verdict};
use super::{Cell, CircuitBreakerError, Conclude, probing};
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
        Self { cell, pass: Some(pass) }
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
    pub fn run<R, C: Conclude<R>>(mut self, conclude: C, body: impl FnOnce() -> R) -> C::Result {
        let inside = self.enter();
        conclude.conclude(body(), inside)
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
pub struct Inside<'a> {
    pub(super) cell: &'a Cell,
    pass: &'a mut Option<Pass>,
}

impl Inside<'_> {
    #[inline]
    pub(super) fn leave(self) {
        if self.pass.is_some_and(Pass::is_probe) {
            probing::leave();
        }
        mem::forget(self);
    }

    /// Ends the stretch, and the call with it.
    #[inline]
    pub fn finish(self, outcome: Outcome) {
        let (cell, pass) = (self.cell, self.pass.take());
        mem::forget(self);
        if let Some(pass) = pass {
            if pass.is_probe() {
                probing::leave();
            }
            cell.finish(pass, outcome);
        }
    }
}

impl Drop for Inside<'_> {
    #[inline]
    fn drop(&mut self) {
        unwind(self.cell, self.pass.take());
    }
}

#[cold]
#[inline(never)]
fn unwind(cell: &Cell, mut pass: Option<Pass>) {
    Inside { cell, pass: &mut pass }.finish(Outcome::Failure);
}
