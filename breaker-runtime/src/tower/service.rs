use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use tower_layer::Layer;
use tower_service::Service;

use super::future::{Deferred, Gate};
use super::{
    BoxErrors, BreakerLayer, Classify, EveryError, Fallback, NoKey, PickKey, ResponseFuture,
};
use crate::breaker::{Admitting, Parked};
use crate::{Breaker, State};

/// A service behind a breaker, made by a [`BreakerLayer`].
pub struct BreakerService<S, C = EveryError, K = NoKey, F = BoxErrors> {
    inner: S,
    readiness: Readiness,
    layer: BreakerLayer<C, K, F>,
}

/// What `poll_ready` last said.
#[derive(Default)]
enum Readiness {
    #[default]
    NotAsked,
    /// Pending, until the inner service is ready or the breaker opens.
    Waiting { _parked: Parked },
    /// Ready, as the inner service is.
    Ready,
    /// Ready, though the inner service is not.
    Promised,
}

impl<S, C: Clone, K: Clone, F: Clone> Layer<S> for BreakerLayer<C, K, F> {
    type Service = BreakerService<S, C, K, F>;

    fn layer(&self, inner: S) -> Self::Service {
        BreakerService { inner, readiness: Readiness::NotAsked, layer: self.clone() }
    }
}

impl<S, C, K, F> BreakerService<S, C, K, F> {
    /// The breaker that guards it.
    pub fn breaker(&self) -> &Breaker {
        &self.layer.breaker
    }

    /// The inner service.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// The inner service with whatever it has reserved. A clone has reserved nothing.
    fn take_inner(&mut self) -> S
    where
        S: Clone,
    {
        let clone = self.inner.clone();
        mem::replace(&mut self.inner, clone)
    }
}

impl<S, C, K, F, Request> Service<Request> for BreakerService<S, C, K, F>
where
    S: Service<Request> + Clone,
    C: Classify<S::Response, S::Error>,
    K: PickKey<Request>,
    F: Fallback<S::Response, S::Error>,
{
    type Response = S::Response;
    type Error = F::Error;
    type Future = ResponseFuture<S, Request, C, F>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), F::Error>> {
        if let Poll::Ready(result) = self.inner.poll_ready(cx) {
            self.readiness = if result.is_ok() { Readiness::Ready } else { Readiness::NotAsked };
            return Poll::Ready(result.map_err(F::convert));
        }
        if !matches!(self.readiness, Readiness::Ready | Readiness::Promised) {
            // Parking comes first, so that no trip falls between the two.
            let _parked = self.breaker().inner().park(cx.waker().clone());
            if self.breaker().state() == State::Closed {
                self.readiness = Readiness::Waiting { _parked };
                return Poll::Pending;
            }
        }
        self.readiness = Readiness::Promised;
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn call(&mut self, request: Request) -> Self::Future {
        let is_ready = matches!(mem::take(&mut self.readiness), Readiness::Ready);
        let key = self.layer.key.pick(&self.layer.breaker, &request);
        let mut admitting = Admitting::new(key.as_ref().unwrap_or(self.breaker()).inner().clone());
        // Nearly every call is decided here. Any other is polled again with its task's waker.
        let gate = match Pin::new(&mut admitting).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(permit)) if is_ready => {
                let classify = self.layer.classify.clone();
                return ResponseFuture::running(permit, &mut self.inner, request, classify);
            }
            Poll::Ready(Err(rejection)) => {
                drop(self.take_inner());
                return ResponseFuture::rejected(rejection.error(), self.layer.fallback.clone());
            }
            Poll::Ready(Ok(permit)) => Gate::Passed(permit),
            Poll::Pending => Gate::Asking(admitting),
        };
        ResponseFuture::deferred(Deferred {
            gate,
            inner: self.take_inner(),
            request,
            classify: self.layer.classify.clone(),
            fallback: self.layer.fallback.clone(),
        })
    }
}

impl<S: Clone, C: Clone, K: Clone, F: Clone> Clone for BreakerService<S, C, K, F> {
    fn clone(&self) -> Self {
        self.layer.layer(self.inner.clone())
    }
}

impl<S: fmt::Debug, C, K, F> fmt::Debug for BreakerService<S, C, K, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BreakerService")
            .field("breaker", self.breaker())
            .field("inner", &self.inner)
            .finish_non_exhaustive()
    }
}
