use std::fmt;

use super::{BorrowedKey, BoxErrors, EveryError, NoKey, OwnedKey};
use crate::{Breaker, CircuitBreakerError, Key, Outcome};

/// Puts one [`Breaker`] around every service that it is applied to, and around their clones.
#[derive(Clone)]
#[must_use]
pub struct BreakerLayer<C = EveryError, K = NoKey, F = BoxErrors> {
    pub(super) breaker: Breaker,
    pub(super) classify: C,
    pub(super) key: K,
    pub(super) fallback: F,
}

impl BreakerLayer {
    /// A layer for which every error is a failure, and whose services return boxed errors.
    pub fn new(breaker: Breaker) -> Self {
        Self::with(breaker, EveryError, NoKey, BoxErrors)
    }
}

impl<C, K, F> BreakerLayer<C, K, F> {
    /// A layer from your own [`Classify`](super::Classify), [`PickKey`](super::PickKey) and
    /// [`Fallback`](super::Fallback), whose types can be named where a closure's cannot.
    pub fn with(breaker: Breaker, classify: C, key: K, fallback: F) -> Self {
        Self { breaker, classify, key, fallback }
    }

    /// Says what each result counts as. HTTP needs this, since a `500` is an `Ok`.
    pub fn classify<T, E, With>(self, classify: With) -> BreakerLayer<With, K, F>
    where
        With: Fn(&Result<T, E>) -> Outcome + Clone,
    {
        BreakerLayer::with(self.breaker, classify, self.key, self.fallback)
    }

    /// Guards each request by the [key](Breaker::key) that `key` borrows from it.
    pub fn key<Request, Text, With>(self, key: With) -> BreakerLayer<C, BorrowedKey<With>, F>
    where
        Text: Key + ?Sized,
        With: Fn(&Request) -> &Text + Clone,
    {
        BreakerLayer::with(self.breaker, self.classify, BorrowedKey(key), self.fallback)
    }

    /// Like [`key`](Self::key), for one that has to be worked out, such as a shard's number.
    pub fn owned_key<Request, Text, With>(self, key: With) -> BreakerLayer<C, OwnedKey<With>, F>
    where
        Text: Key,
        With: Fn(&Request) -> Text + Clone,
    {
        BreakerLayer::with(self.breaker, self.classify, OwnedKey(key), self.fallback)
    }

    /// Gives a rejected call this result, which is not counted. Errors then keep the inner
    /// service's type, as axum requires, and a rejection allocates no box.
    pub fn fallback<T, E, With>(self, fallback: With) -> BreakerLayer<C, K, With>
    where
        With: Fn(CircuitBreakerError) -> Result<T, E> + Clone,
    {
        BreakerLayer::with(self.breaker, self.classify, self.key, fallback)
    }
}

impl<C, K, F> fmt::Debug for BreakerLayer<C, K, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BreakerLayer").field("breaker", &self.breaker).finish_non_exhaustive()
    }
}
