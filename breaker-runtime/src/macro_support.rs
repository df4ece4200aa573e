//! What the expansion of `#[circuit_breaker]` uses. It changes without notice.
//!
//! Most of it gives types to closures that have no annotations, or is a bound whose error says how
//! to fix the function.
#![allow(missing_docs, reason = "it is hidden")]

use std::fmt::{Debug, Display};
use std::future::{Future, Pending, Ready, pending, poll_fn, ready};
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

// A user's module may shadow this, or have no prelude.
pub use std::boxed::Box;

pub use inventory;
use pin_project_lite::pin_project;

pub use crate::breaker::{
    Admitting, BreakerInner, ErrorText, Prepared, RawPermit, Rejection, Running,
};
use crate::breaker::{Breaker, CallGuard, CircuitBreakerError, Classifier, ResultClassifier};
pub use crate::machine::Config;
use crate::machine::Outcome;
pub use crate::registry::{Declaration, Name, Site, StoreChoice};
use crate::store::{IntoStore, StoreSource};

/// The limit of each option by its name, and the limits that join two.
pub mod limits {
    pub use crate::machine::limits::{duration as call_timeout, *};
    pub use crate::machine::settings::range::*;
}

#[inline]
pub fn admit(breaker: &Breaker) -> Result<RawPermit<&BreakerInner>, Rejection<&BreakerInner>> {
    RawPermit::acquire(breaker.inner())
}

#[inline]
pub fn borrowed(breaker: &Breaker) -> &BreakerInner {
    breaker.inner()
}

/// For a permit that outlives the handle.
#[inline]
pub fn owned(breaker: Breaker) -> Arc<BreakerInner> {
    breaker.into_inner()
}

#[inline]
pub fn admit_async(breaker: &Breaker) -> Admitting<&BreakerInner> {
    Admitting::new(breaker.inner())
}

/// The return types that a breaker can guard.
#[diagnostic::on_unimplemented(
    message = "`#[circuit_breaker]` needs a function that returns a `Result`, not `{Self}`",
    label = "return a `Result<_, E>`, so that a call can fail and be rejected",
    note = "a future counts too, as `impl Future<Output = Result<T, E>>` or in a `Pin<Box<_>>`",
    note = "in an annotated `impl`, leave a method out with `#[circuit_breaker(skip)]`"
)]
pub trait Fallible<E> {}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible<E> for Result<T, E> {}

/// [`Fallible`] seen from the error type, for every use but the first.
///
/// When a function returns something else, its `E` stays unknown. The compiler is silent about a
/// bound on an unknown type, so the mistake is reported once.
pub trait ErrorOf<R>: Sized {
    /// The result, with only its error kept.
    fn error_of(result: &R) -> Result<(), &Self>;
    fn into_result(self) -> R;
    fn finish(
        result: R,
        classify: impl FnOnce(&R) -> Outcome,
        show: impl FnOnce(&Self) -> ErrorText<'_>,
        call: CallGuard<'_>,
    ) -> R;
}

impl<T, E> ErrorOf<Result<T, E>> for E {
    #[inline]
    fn error_of(result: &Result<T, E>) -> Result<(), &E> {
        result.as_ref().map(drop)
    }

    #[inline]
    fn into_result(self) -> Result<T, E> {
        Err(self)
    }

    #[inline]
    fn finish(
        result: Result<T, E>,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        show: impl FnOnce(&E) -> ErrorText<'_>,
        call: CallGuard<'_>,
    ) -> Result<T, E> {
        ResultClassifier(classify).finish_showing(result, show, call)
    }
}

/// The error types that can carry a rejection or a call timeout.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot carry the breaker's error: it lacks `From<CircuitBreakerError>`",
    label = "a rejection or a call timeout has to be returned as this",
    note = "if the type is yours, implement `From<CircuitBreakerError>` for it (with thiserror, add a `#[from]` variant; on a type parameter, add the bound)",
    note = "if it is not, make one from the breaker's error with `map_err = |error| ..`",
    note = "or answer rejected calls with `fallback = |rejection| ..`, which is enough unless there is a `call_timeout`"
)]
pub trait FromBreakerError: From<CircuitBreakerError> {}

#[diagnostic::do_not_recommend]
impl<E: From<CircuitBreakerError>> FromBreakerError for E {}

/// Stands for a function's result `R` and its error `E`, and gives those types to closures.
pub struct Returns<R, E>(PhantomData<fn() -> (R, E)>);

/// The one place that asks for a `Result`.
#[inline]
pub fn returns<R: Fallible<E>, E>() -> Returns<R, E> {
    Returns(PhantomData)
}

impl<R, E> Clone for Returns<R, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, E> Copy for Returns<R, E> {}

impl<R, E> Returns<R, E> {
    /// A sync body. The `FnOnce` bound is what lets it return a borrow of `&mut self`.
    #[inline]
    pub fn body<F: FnOnce() -> R>(self, body: F) -> F {
        body
    }

    /// `show` gives the error's text, by way of [`Shown`].
    #[inline]
    pub fn classifier<K, S>(self, classify: K, show: S) -> ErrorClassifier<K, S, E>
    where
        K: FnOnce(&R) -> Outcome,
        S: FnOnce(&E) -> ErrorText<'_>,
    {
        ErrorClassifier(classify, show, PhantomData)
    }

    #[inline]
    pub fn classify(self, classify: impl FnOnce(&R) -> Outcome, result: &R) -> Outcome {
        classify(result)
    }

    /// Puts the async block at the end of a body in `place`, so that it is boxed only once. What
    /// stands in for it has no size, and so is boxed without an allocation.
    #[inline]
    pub fn set_aside<A: Future<Output = R>>(self, place: &mut Option<A>, block: A) -> Pending<R> {
        *place = Some(block);
        pending()
    }

    /// The maker of an async body.
    #[inline]
    pub fn future<F: FnOnce() -> A, A: Future<Output = R>>(self, make: F) -> F {
        make
    }

    /// Nothing, of the type that an async body has to return.
    #[inline]
    pub fn never(self) -> Option<R> {
        None
    }

    /// The default classifier.
    #[inline]
    pub fn every_error(self) -> impl FnOnce(&R) -> Outcome
    where
        E: ErrorOf<R>,
    {
        |result| Outcome::of(&E::error_of(result))
    }

    #[inline]
    pub fn failure_if(self, is_failure: impl FnOnce(&E) -> bool) -> impl FnOnce(&R) -> Outcome
    where
        E: ErrorOf<R>,
    {
        move |result| Outcome::failure_if(|error: &&E| is_failure(error))(&E::error_of(result))
    }

    #[inline]
    pub fn map_err(
        self,
        make: impl FnOnce(CircuitBreakerError) -> E,
        error: CircuitBreakerError,
    ) -> R
    where
        E: ErrorOf<R>,
    {
        make(error).into_result()
    }

    #[inline]
    pub fn fallback<F: FnOnce(CircuitBreakerError) -> R>(self, fallback: F) -> F {
        fallback
    }

    #[inline]
    pub fn async_fallback<F: AsyncFnOnce(CircuitBreakerError) -> R>(self, fallback: F) -> F {
        fallback
    }

    /// Runs a fallback that may give either the result or a future of it.
    #[inline]
    pub fn any_fallback<A: FallbackOutput<R, When>, When>(
        self,
        fallback: impl FnOnce(CircuitBreakerError) -> A,
        rejection: CircuitBreakerError,
    ) -> A::Future {
        FallbackOutput::into_future(fallback(rejection))
    }
}

/// A classifier of results whose error is `E`.
pub struct ErrorClassifier<K, S, E>(K, S, PhantomData<fn() -> E>);

impl<R, E: ErrorOf<R>, K, S> Classifier<R> for ErrorClassifier<K, S, E>
where
    K: FnOnce(&R) -> Outcome,
    S: FnOnce(&E) -> ErrorText<'_>,
{
    type Result = R;

    #[inline]
    fn finish(self, output: R, call: CallGuard<'_>) -> R {
        E::finish(output, self.0, self.1, call)
    }
}

/// An error, whose methods give its text if its type has one. Otherwise the compiler finds those of
/// [`Unshown`], so no function needs a bound for it.
pub struct Shown<'a, E>(pub &'a E);
pub struct Unshown;

impl<'a, E: Debug> Shown<'a, E> {
    #[inline]
    pub fn as_debug(&self) -> Option<&'a dyn Debug> {
        Some(self.0)
    }
}

impl<'a, E: Display> Shown<'a, E> {
    #[inline]
    pub fn as_display(&self) -> Option<&'a dyn Display> {
        Some(self.0)
    }
}

impl Unshown {
    #[inline]
    pub fn as_debug(&self) -> Option<&'static dyn Debug> {
        None
    }

    #[inline]
    pub fn as_display(&self) -> Option<&'static dyn Display> {
        None
    }
}

impl<E> Deref for Shown<'_, E> {
    type Target = Unshown;

    fn deref(&self) -> &Unshown {
        &Unshown
    }
}

pin_project! {
    /// One type for two futures with the same output.
    #[project = EitherProjection]
    pub enum Either<A, B> {
        First { #[pin] future: A },
        Second { #[pin] future: B },
    }
}

impl<A, B> Either<A, B> {
    /// The block that was set aside, or else the future that was returned early.
    #[inline]
    pub fn tail_or(tail: Option<A>, early: B) -> Self {
        tail.map_or(Self::Second { future: early }, |future| Self::First { future })
    }
}

impl<A: Future, B: Future<Output = A::Output>> Future for Either<A, B> {
    type Output = A::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<A::Output> {
        match self.project() {
            EitherProjection::First { future } => future.poll(cx),
            EitherProjection::Second { future } => future.poll(cx),
        }
    }
}

/// What a function returns for a rejection that no fallback answers, or for a call timeout.
#[inline]
pub fn refuse<R, E: ErrorOf<R> + FromBreakerError>(
    _: &Returns<R, E>,
    error: CircuitBreakerError,
) -> R {
    E::from(error).into_result()
}

/// What a fallback of an async function may give. `When` only keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "the fallback gives `{Self}`",
    label = "it has to give `{R}`, or a future of that"
)]
pub trait FallbackOutput<R, When> {
    type Future: Future<Output = R>;
    fn into_future(self) -> Self::Future;
}

pub enum Now {}
pub enum Later {}

#[diagnostic::do_not_recommend]
impl<T, E> FallbackOutput<Self, Now> for Result<T, E> {
    type Future = Ready<Self>;
    fn into_future(self) -> Ready<Self> {
        ready(self)
    }
}

#[diagnostic::do_not_recommend]
impl<F: Future> FallbackOutput<F::Output, Later> for F {
    type Future = F;
    fn into_future(self) -> F {
        self
    }
}

/// Where `&Arc<Breaker>`, `&LazyLock<Breaker>` and the like are coerced.
#[inline]
pub fn breaker(breaker: &Breaker) -> &Breaker {
    breaker
}

/// A handle that lasts one call, at half the cost of a clone.
#[inline]
pub fn hold(breaker: &Breaker) -> Breaker {
    Breaker::unregistered(breaker.inner().clone())
}

/// Runs a body that makes a future, so that its `return`s end only the body.
#[inline]
pub fn evaluate<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// A future of `make()`. Unlike an async block it is `Unpin`, and unlike `ready` it is `Send`
/// whatever its output is.
#[inline]
pub fn lazily<R>(make: impl FnOnce() -> R) -> impl Future<Output = R> {
    let mut make = Some(make);
    poll_fn(move |_| Poll::Ready(make.take().expect("polled after completion")()))
}

/// Calls the function of `store = path`.
pub fn open_store<S: IntoStore>(function: impl FnOnce() -> S) -> StoreSource {
    function().into_store()
}

/// Fails the build when a limit is broken. `track_caller` puts the error on the option.
#[track_caller]
pub const fn enforce(subject: &str, limit: limits::Check) {
    let Err(rule) = limit else { return };
    // A constant can panic with only one string.
    let mut buffer = [0; 256];
    let (message, _) = buffer.split_at_mut(subject.len() + rule.len());
    let (start, end) = message.split_at_mut(subject.len());
    start.copy_from_slice(subject.as_bytes());
    end.copy_from_slice(rule.as_bytes());
    match std::str::from_utf8(message) {
        Ok(message) => panic!("{}", message),
        Err(_) => unreachable!(),
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __feature_is_on {
    ({ $($on:tt)* } else $off:tt) => { $($on)* };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __feature_is_off {
    ($on:tt else { $($off:tt)* }) => { $($off)* };
}

/// Defines `if_<feature>!({ .. } else { .. })`, which goes by this crate's features.
macro_rules! gates {
    ($($gate:ident = $feature:literal),*) => {$(
        #[cfg(not(feature = $feature))]
        pub use __feature_is_off as $gate;
        #[cfg(feature = $feature)]
        pub use __feature_is_on as $gate;
    )*};
}

gates!(if_redis = "redis", if_postgres = "postgres", if_mongodb = "mongodb", if_tokio = "tokio");
