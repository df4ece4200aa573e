//! A call while the user's code runs, and how its output becomes its outcome.

use std::mem;

#[cfg(feature = "tokio")]
use {super::error::CircuitBreakerError, tokio::time::error::Elapsed};

use super::fast_state::FastState;
use super::inner::BreakerInner;
use crate::machine::{Outcome, PackedAdmission};

/// Lasts while a call's body runs or is polled. A panic meanwhile is the call's failure, and a call
/// made from a probe's body belongs to that probe.
pub struct CallGuard<'a> {
    breaker: &'a BreakerInner,
    /// The permit's, which is `None` once the call has ended.
    call: &'a mut Option<PackedAdmission>,
}

impl<'a> CallGuard<'a> {
    #[inline]
    pub(super) fn enter(breaker: &'a BreakerInner, call: &'a mut Option<PackedAdmission>) -> Self {
        if let Some(probe) = call.filter(|call| call.is_probe()) {
            breaker.fast().enter_probe(probe.epoch());
        }
        Self { breaker, call }
    }

    /// The body has returned for now, and the call goes on.
    #[inline]
    pub(super) fn leave(self) {
        if self.call.is_some_and(PackedAdmission::is_probe) {
            FastState::leave_probe();
        }
        mem::forget(self);
    }

    /// Ends the call.
    #[inline]
    pub fn finish(self, outcome: Outcome) {
        let (breaker, call) = (self.breaker, self.call.take());
        mem::forget(self);
        if let Some(call) = call {
            if call.is_probe() {
                FastState::leave_probe();
            }
            breaker.finish(call, outcome);
        }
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
    CallGuard { breaker, call: &mut call }.finish(Outcome::Failure);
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
        call.finish((self.0)(&output));
        output
    }
}

/// The same for a `Result`, which it moves field by field.
pub(crate) struct ResultClassifier<F>(pub F);

impl<T, E, F: FnOnce(&Result<T, E>) -> Outcome> Classifier<Result<T, E>> for ResultClassifier<F> {
    type Result = Result<T, E>;

    #[inline]
    fn finish(self, output: Result<T, E>, call: CallGuard<'_>) -> Result<T, E> {
        let outcome = (self.0)(&output);
        match output {
            Ok(value) => {
                call.finish(outcome);
                Ok(value)
            }
            Err(error) => {
                call.finish(outcome);
                Err(error)
            }
        }
    }
}

/// Makes a call that reached its `call_timeout` a failure, and leaves any other to `C`.
#[cfg(feature = "tokio")]
pub struct TimeoutClassifier<C>(pub(super) C);

#[cfg(feature = "tokio")]
impl<Output, C: Classifier<Output>> Classifier<Result<Output, Elapsed>> for TimeoutClassifier<C> {
    type Result = Result<C::Result, CircuitBreakerError>;

    #[inline]
    fn finish(self, ended: Result<Output, Elapsed>, call: CallGuard<'_>) -> Self::Result {
        let Ok(output) = ended else {
            let error = CircuitBreakerError::timeout(call.breaker.shared().name());
            call.finish(Outcome::Failure);
            return Err(error);
        };
        Ok(self.0.finish(output, call))
    }
}
