//! `call_timeout`.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep};

use super::call::{CallGuard, Classifier};
use super::error::CircuitBreakerError;
use crate::machine::Outcome;

pin_project! {
    /// Gives `None` once its future has been pending for `limit`. Unlike tokio's `Timeout` it can be
    /// made outside a runtime, and a future that is ready at once needs no timer.
    pub struct Limited<F> {
        #[pin]
        future: F,
        #[pin]
        timer: Option<Sleep>,
        limit: Duration,
    }
}

// No panic leaves the timer half changed.
impl<F: UnwindSafe> UnwindSafe for Limited<F> {}
impl<F: RefUnwindSafe> RefUnwindSafe for Limited<F> {}

impl<F> Limited<F> {
    #[inline]
    pub(super) fn new(future: F, limit: Duration) -> Self {
        Self { future, timer: None, limit }
    }
}

impl<F: Future> Future for Limited<F> {
    type Output = Option<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        // The timer comes first, as a future that uses up its task's budget would starve it.
        let mut is_over = this.timer.as_mut().as_pin_mut().map(|timer| timer.poll(cx).is_ready());
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Some(output));
        }
        if is_over.is_none() {
            this.timer.set(Some(sleep(*this.limit)));
            is_over = this.timer.as_pin_mut().map(|timer| timer.poll(cx).is_ready());
        }
        if is_over == Some(true) { Poll::Ready(None) } else { Poll::Pending }
    }
}

/// Makes a call that reached its limit a failure, and leaves any other to `classifier`.
pub struct TimeoutClassifier<C, T> {
    pub(super) classifier: C,
    /// Makes the caller's result from the error.
    pub(super) on_timeout: T,
}

impl<Output, C, T> Classifier<Option<Output>> for TimeoutClassifier<C, T>
where
    C: Classifier<Output>,
    T: FnOnce(CircuitBreakerError) -> C::Result,
{
    type Result = C::Result;

    #[inline]
    fn finish(self, output: Option<Output>, call: CallGuard<'_>) -> C::Result {
        let Some(output) = output else {
            let error = CircuitBreakerError::timeout(call.breaker().shared().name());
            call.finish(Outcome::Failure, Some(&error));
            return (self.on_timeout)(error);
        };
        self.classifier.finish(output, call)
    }
}
