//! The futures of an async call. They are written by hand because each nested `async fn` costs
//! several times what the breaker does.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::call::Classifier;
use super::inner::BreakerInner;
use super::permit::{RawPermit, Rejection};
#[cfg(feature = "tokio")]
use super::{
    error::CircuitBreakerError,
    timeout::{Limited, TimeoutClassifier},
};
use crate::fleet::Wait;
use crate::machine::PackedAdmission;

/// Asks for admission, and yields if the store has to answer first.
#[must_use]
pub struct Admitting<B: Deref<Target = BreakerInner>> {
    breaker: Option<B>,
    /// Only `drop` frees it, which a call that does not wait is quicker for.
    wait: ManuallyDrop<Option<Box<Wait>>>,
}

impl<B: Deref<Target = BreakerInner>> Admitting<B> {
    /// Nothing happens until it is polled.
    #[inline]
    pub fn new(breaker: B) -> Self {
        Self { breaker: Some(breaker), wait: ManuallyDrop::new(None) }
    }
}

impl<B: Deref<Target = BreakerInner> + Unpin> Future for Admitting<B> {
    type Output = Result<RawPermit<B>, Rejection<B>>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let breaker = self.breaker.take().expect("polled after completion");
        if self.wait.is_none() {
            if let Some(call) = breaker.fast().admit_healthy() {
                return Poll::Ready(Ok(RawPermit::admitted(breaker, call)));
            }
            if let Some(answer) = breaker.admit_unlocked() {
                return Poll::Ready(RawPermit::from_answer(breaker, answer));
            }
        }
        // Passing a reference into `self` would keep this future from living in registers.
        let mut wait = self.wait.take();
        match poll_locked(&breaker, &mut wait, cx) {
            Poll::Ready(answer) => Poll::Ready(RawPermit::from_answer(breaker, answer)),
            Poll::Pending => {
                *self = Self { breaker: Some(breaker), wait: ManuallyDrop::new(wait) };
                Poll::Pending
            }
        }
    }
}

#[cold]
fn poll_locked(
    breaker: &BreakerInner,
    wait: &mut Option<Box<Wait>>,
    cx: &mut Context<'_>,
) -> Poll<PackedAdmission> {
    loop {
        if let Some(wait) = wait {
            ready!(wait.poll(cx));
        }
        if let Some(answer) = breaker.admit_or_wait(wait) {
            return Poll::Ready(answer);
        }
    }
}

impl<B: Deref<Target = BreakerInner>> Drop for Admitting<B> {
    #[inline]
    fn drop(&mut self) {
        if let Some(breaker) = &self.breaker
            && let Some(wait) = self.wait.take()
        {
            breaker.cancel_wait(wait);
        }
    }
}

pin_project! {
    /// An admitted call's future, which records its outcome when it ends.
    #[must_use]
    pub struct Running<B, F, C>
    where
        B: Deref<Target = BreakerInner>,
    {
        #[pin]
        future: F,
        classifier: Option<C>,
        permit: RawPermit<B>,
    }
}

impl<B: Deref<Target = BreakerInner>, F, C> Running<B, F, C> {
    /// Making the future is a part of the call.
    #[inline]
    pub fn new(mut permit: RawPermit<B>, classifier: C, make: impl FnOnce() -> F) -> Self {
        let guard = permit.enter();
        let future = make();
        guard.leave();
        Self { future, classifier: Some(classifier), permit }
    }
}

#[cfg(feature = "tokio")]
impl<B: Deref<Target = BreakerInner>, F, C, T> Running<B, Limited<F>, TimeoutClassifier<C, T>> {
    /// A call that may run for `limit` at most.
    #[inline]
    pub fn within<R>(
        limit: std::time::Duration,
        on_timeout: T,
        permit: RawPermit<B>,
        classifier: C,
        make: impl FnOnce() -> F,
    ) -> Self
    where
        T: FnOnce(CircuitBreakerError) -> R,
    {
        let classifier = TimeoutClassifier { classifier, on_timeout };
        Self::new(permit, classifier, move || Limited::new(make(), limit))
    }
}

impl<B, F, C> Future for Running<B, F, C>
where
    B: Deref<Target = BreakerInner>,
    F: Future,
    C: Classifier<F::Output>,
{
    type Output = C::Result;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<C::Result> {
        let this = self.project();
        let guard = this.permit.enter();
        let Poll::Ready(output) = this.future.poll(cx) else {
            guard.leave();
            return Poll::Pending;
        };
        Poll::Ready(this.classifier.take().expect("polled after completion").finish(output, guard))
    }
}

pin_project! {
    /// A call that was admitted before its first poll, because making its future does some of its
    /// work. Its time runs only from that poll.
    #[must_use]
    pub struct Prepared<B, F, C>
    where
        B: Deref<Target = BreakerInner>,
    {
        #[pin]
        running: Running<B, F, C>,
        paused: Option<PackedAdmission>,
    }
}

impl<B: Deref<Target = BreakerInner>, F, C> Prepared<B, F, C> {
    /// Takes a call that has not been polled.
    #[inline]
    pub fn new(mut running: Running<B, F, C>) -> Self {
        Self { paused: running.permit.pause(), running }
    }
}

impl<B: Deref<Target = BreakerInner>, F, C> Future for Prepared<B, F, C>
where
    Running<B, F, C>: Future,
{
    type Output = <Running<B, F, C> as Future>::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(call) = this.paused.take() {
            this.running.as_mut().project().permit.resume(call);
        }
        this.running.poll(cx)
    }
}
