//! A call while the user's code runs, and how its output becomes its outcome.

use std::fmt::{Debug, Display};
use std::mem;

use super::inner::BreakerInner;
use super::nesting;
use crate::machine::{Outcome, PackedAdmission};

/// Lasts while a call's body runs or is polled. A panic meanwhile is the call's failure, and a call
/// that the body makes on the same breaker is a part of it.
pub struct CallGuard<'a> {
    breaker: &'a BreakerInner,
    /// The permit's, which is `None` once the call has ended.
    call: &'a mut Option<PackedAdmission>,
}

impl<'a> CallGuard<'a> {
    #[inline]
    pub(super) fn enter(breaker: &'a BreakerInner, call: &'a mut Option<PackedAdmission>) -> Self {
        breaker.fast().frame(call.map(PackedAdmission::epoch).unwrap_or_default()).enter();
        Self { breaker, call }
    }

    #[cfg(feature = "tokio")]
    pub(super) fn breaker(&self) -> &BreakerInner {
        self.breaker
    }

    /// The body has returned for now, and the call goes on.
    #[inline]
    pub(super) fn leave(self) {
        nesting::leave();
        mem::forget(self);
    }

    /// Ends the call.
    #[inline]
    pub fn finish(self, outcome: Outcome, error: Option<&dyn Display>) {
        let (breaker, call) = (self.breaker, self.call.take());
        self.leave();
        if let Some(call) = call {
            breaker.finish(call, outcome, error);
        }
    }

    /// Ends a call whose body has returned. A probe passes if it was only kept from its own nested
    /// call.
    #[inline(always)]
    fn finish_returned(self, outcome: Outcome, error: ErrorText<'_>) {
        let is_excused = matches!(outcome, Outcome::Failure | Outcome::Ignored)
            && self.call.is_some_and(PackedAdmission::keeps_others_out)
            && self.breaker.excuses_probe(error.debug);
        self.finish(if is_excused { Outcome::Success } else { outcome }, error.display);
    }
}

impl Drop for CallGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        fail_by_panic(self.breaker, self.call.take());
    }
}

#[cold]
#[inline(never)]
fn fail_by_panic(breaker: &BreakerInner, mut call: Option<PackedAdmission>) {
    CallGuard { breaker, call: &mut call }.finish(Outcome::Failure, None);
}

/// The ways in which a call's error can be shown, if it has one and its type has them.
#[derive(Clone, Copy, Default)]
pub struct ErrorText<'a> {
    /// Is searched for a rejection by the same breaker.
    pub debug: Option<&'a dyn Debug>,
    /// Becomes the cause of a trip.
    pub display: Option<&'a dyn Display>,
}

/// Decides what a call's output counts as, and ends the call with that outcome.
///
/// It does not return the outcome beside the result: copying a result whole, just after it was
/// written field by field, stalls the processor for longer than the rest of the call takes.
pub trait Classifier<Output> {
    /// What the caller gets.
    type Result;

    /// Has to [`finish`](CallGuard::finish) the call.
    fn finish(self, output: Output, call: CallGuard<'_>) -> Self::Result;
}

/// Classifies any value with a closure.
pub(super) struct ValueClassifier<F>(pub F);

impl<R, F: FnOnce(&R) -> Outcome> Classifier<R> for ValueClassifier<F> {
    type Result = R;

    #[inline]
    fn finish(self, output: R, call: CallGuard<'_>) -> R {
        call.finish_returned((self.0)(&output), ErrorText::default());
        output
    }
}

/// The same for a `Result`, which it moves field by field.
pub(crate) struct ResultClassifier<F>(pub F);

impl<T, E, F: FnOnce(&Result<T, E>) -> Outcome> Classifier<Result<T, E>> for ResultClassifier<F> {
    type Result = Result<T, E>;

    #[inline]
    fn finish(self, output: Result<T, E>, call: CallGuard<'_>) -> Result<T, E> {
        self.finish_showing(output, |_| ErrorText::default(), call)
    }
}

impl<F> ResultClassifier<F> {
    #[inline]
    pub fn finish_showing<T, E>(
        self,
        output: Result<T, E>,
        show: impl FnOnce(&E) -> ErrorText<'_>,
        call: CallGuard<'_>,
    ) -> Result<T, E>
    where
        F: FnOnce(&Result<T, E>) -> Outcome,
    {
        let outcome = (self.0)(&output);
        match output {
            Ok(value) => {
                call.finish_returned(outcome, ErrorText::default());
                Ok(value)
            }
            Err(error) => {
                call.finish_returned(outcome, show(&error));
                Err(error)
            }
        }
    }
}
