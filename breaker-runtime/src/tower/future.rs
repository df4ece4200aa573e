use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower_service::Service;

use super::{Classify, Fallback};
use crate::breaker::{
    Admitting, BreakerInner, CallGuard, Classifier, RawPermit, ResultClassifier, Running,
};
use crate::{CircuitBreakerError, Outcome};

const COMPLETED: &str = "polled after completion";

pin_project! {
    /// The future of a [`BreakerService`](super::BreakerService). Dropping it counts as nothing,
    /// unless the call had [hung](crate#hangs).
    #[must_use = "futures do nothing unless they are polled"]
    pub struct ResponseFuture<S, Request, C, F>
    where
        S: Service<Request>,
    {
        #[pin]
        stage: Stage<S, Request, C, F>,
    }
}

pin_project! {
    #[project = StageProjection]
    enum Stage<S, Request, C, F>
    where
        S: Service<Request>,
    {
        Running { #[pin] call: Running<Arc<BreakerInner>, S::Future, ServiceClassifier<C>> },
        Rejected { rejection: Option<CircuitBreakerError>, fallback: F },
        // Boxed, or every future would be as large as a service and a request.
        Deferred { call: Option<Box<Deferred<S, Request, C, F>>> },
    }
}

/// A call that cannot start yet, as the store has not answered or the inner service is not ready.
pub(super) struct Deferred<S, Request, C, F> {
    pub gate: Gate,
    pub inner: S,
    pub request: Request,
    pub classify: C,
    pub fallback: F,
}

pub(super) enum Gate {
    Asking(Admitting<Arc<BreakerInner>>),
    Passed(RawPermit<Arc<BreakerInner>>),
}

impl<S: Service<Request>, Request, C, F> ResponseFuture<S, Request, C, F> {
    #[inline]
    pub(super) fn running(
        permit: RawPermit<Arc<BreakerInner>>,
        inner: &mut S,
        request: Request,
        classify: C,
    ) -> Self {
        let call = Running::new(permit, ServiceClassifier(classify), || inner.call(request));
        Self { stage: Stage::Running { call } }
    }

    #[inline]
    pub(super) fn rejected(rejection: CircuitBreakerError, fallback: F) -> Self {
        Self { stage: Stage::Rejected { rejection: Some(rejection), fallback } }
    }

    #[cold]
    pub(super) fn deferred(call: Deferred<S, Request, C, F>) -> Self {
        Self { stage: Stage::Deferred { call: Some(Box::new(call)) } }
    }

    /// Takes a deferred call one step on. `Err` is the inner service's failure to become ready.
    #[cold]
    fn resume(
        slot: &mut Option<Box<Deferred<S, Request, C, F>>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Self, S::Error>> {
        let call = slot.as_mut().expect(COMPLETED);
        if let Gate::Asking(admitting) = &mut call.gate {
            match ready!(Pin::new(admitting).poll(cx)) {
                Ok(permit) => call.gate = Gate::Passed(permit),
                Err(rejection) => {
                    let fallback = slot.take().expect(COMPLETED).fallback;
                    return Poll::Ready(Ok(Self::rejected(rejection.error(), fallback)));
                }
            }
        }
        let readiness = ready!(call.inner.poll_ready(cx));
        let mut call = *slot.take().expect(COMPLETED);
        let Gate::Passed(mut permit) = call.gate else {
            unreachable!("the gate was passed above");
        };
        if readiness.is_err() {
            permit.finish(Outcome::Ignored, None);
        }
        Poll::Ready(
            readiness.map(|()| Self::running(permit, &mut call.inner, call.request, call.classify)),
        )
    }
}

impl<S, Request, C, F> Future for ResponseFuture<S, Request, C, F>
where
    S: Service<Request>,
    C: Classify<S::Response, S::Error>,
    F: Fallback<S::Response, S::Error>,
{
    type Output = Result<S::Response, F::Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            let next = match self.as_mut().project().stage.project() {
                StageProjection::Running { call } => return call.poll(cx).map_err(F::convert),
                StageProjection::Rejected { rejection, fallback } => {
                    return Poll::Ready(fallback.on_rejection(rejection.take().expect(COMPLETED)));
                }
                StageProjection::Deferred { call } => {
                    ready!(Self::resume(call, cx)).map_err(F::convert)?
                }
            };
            self.set(next);
        }
    }
}

impl<S: Service<Request>, Request, C, F> fmt::Debug for ResponseFuture<S, Request, C, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

struct ServiceClassifier<C>(C);

impl<T, E, C: Classify<T, E>> Classifier<Result<T, E>> for ServiceClassifier<C> {
    type Result = Result<T, E>;

    #[inline]
    fn finish(self, output: Result<T, E>, call: CallGuard<'_>) -> Result<T, E> {
        ResultClassifier(|result: &_| self.0.classify(result)).finish(output, call)
    }
}
