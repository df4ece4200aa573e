//! The three choices of a layer. Closures serve for all of them, and the traits are for stacks
//! whose type has to be named.

use std::error::Error;

use crate::{Breaker, CircuitBreakerError, Key, Outcome};

/// Says what a service's result counts as. It is cloned for each call.
pub trait Classify<T, E>: Clone {
    /// The outcome of a call that ended with `result`.
    fn classify(&self, result: &Result<T, E>) -> Outcome;
}

/// The default classifier: every response is a success, and every error a failure.
#[derive(Clone, Copy, Debug)]
pub struct EveryError;

impl<T, E> Classify<T, E> for EveryError {
    #[inline]
    fn classify(&self, result: &Result<T, E>) -> Outcome {
        Outcome::of(result)
    }
}

impl<T, E, F: Fn(&Result<T, E>) -> Outcome + Clone> Classify<T, E> for F {
    #[inline]
    fn classify(&self, result: &Result<T, E>) -> Outcome {
        self(result)
    }
}

/// Chooses among a breaker's keys.
pub trait PickKey<Request> {
    /// The [key](Breaker::key) of `parent` that guards `request`, or `None` for `parent` itself.
    fn pick(&self, parent: &Breaker, request: &Request) -> Option<Breaker>;
}

/// The default: one breaker guards every request.
#[derive(Clone, Copy, Debug)]
pub struct NoKey;

impl<Request> PickKey<Request> for NoKey {
    #[inline]
    fn pick(&self, _: &Breaker, _: &Request) -> Option<Breaker> {
        None
    }
}

/// Made by [`BreakerLayer::key`](super::BreakerLayer::key).
#[derive(Clone, Copy, Debug)]
pub struct BorrowedKey<F>(pub(super) F);

impl<Request, K: Key + ?Sized, F: Fn(&Request) -> &K> PickKey<Request> for BorrowedKey<F> {
    #[inline]
    fn pick(&self, parent: &Breaker, request: &Request) -> Option<Breaker> {
        Some(self.0(request).with_text(|key| parent.key(key)))
    }
}

/// Made by [`BreakerLayer::owned_key`](super::BreakerLayer::owned_key).
#[derive(Clone, Copy, Debug)]
pub struct OwnedKey<F>(pub(super) F);

impl<Request, K: Key, F: Fn(&Request) -> K> PickKey<Request> for OwnedKey<F> {
    #[inline]
    fn pick(&self, parent: &Breaker, request: &Request) -> Option<Breaker> {
        Some(parent.key(self.0(request)))
    }
}

/// Says what a rejected call returns, and with that the service's error type.
pub trait Fallback<T, E>: Clone {
    /// The error type of the guarded service.
    type Error;

    /// The result of a rejected call.
    fn on_rejection(&self, rejection: CircuitBreakerError) -> Result<T, Self::Error>;

    /// Converts an error of the inner service.
    fn convert(error: E) -> Self::Error;
}

/// The default, as with tower's own middleware: rejections and the inner service's errors are
/// boxed. [`CircuitBreakerError::find`] tells them apart.
#[derive(Clone, Copy, Debug)]
pub struct BoxErrors;

impl<T, E: Into<Box<dyn Error + Send + Sync>>> Fallback<T, E> for BoxErrors {
    type Error = Box<dyn Error + Send + Sync>;

    fn on_rejection(&self, rejection: CircuitBreakerError) -> Result<T, Self::Error> {
        Err(rejection.into())
    }

    fn convert(error: E) -> Self::Error {
        error.into()
    }
}

impl<T, E, F: Fn(CircuitBreakerError) -> Result<T, E> + Clone> Fallback<T, E> for F {
    type Error = E;

    #[inline]
    fn on_rejection(&self, rejection: CircuitBreakerError) -> Result<T, E> {
        self(rejection)
    }

    #[inline]
    fn convert(error: E) -> E {
        error
    }
}
