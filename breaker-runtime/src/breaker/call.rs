//! Running a closure or a future through a breaker.

use super::{Admitting, Breaker, ByArms, CircuitBreakerError, Rejection, Ticket, Whole};
use crate::core::Outcome;

impl Breaker {
    /// Runs `call` unless the breaker rejects it. Every `Err` counts as a failure.
    ///
    /// ```
    /// use breaker_runtime::Breaker;
    /// use std::io;
    ///
    /// let breaker = Breaker::builder("db").threshold(1).build()?;
    /// let first = breaker.call(|| Err::<(), _>(io::Error::other("refused")));
    /// assert_eq!(first.unwrap_err().to_string(), "refused");
    ///
    /// let second = breaker.call(|| Ok::<_, io::Error>(()));
    /// assert_eq!(second.unwrap_err().to_string(), "db: The circuit is now open and is not allowing calls.");
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    #[inline]
    pub fn call<T, E>(&self, call: impl FnOnce() -> Result<T, E>) -> Result<T, E>
    where
        E: From<CircuitBreakerError>,
    {
        self.call_with(Outcome::of, call)
    }

    /// Like [`call`](Self::call), with `classify` to say what the result counts as.
    #[inline]
    pub fn call_with<T, E>(
        &self,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        call: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E>
    where
        E: From<CircuitBreakerError>,
    {
        match Ticket::admit(self.cell()) {
            Ok(ticket) => ticket.run(ByArms(classify), call),
            Err(rejection) => Err(rejection.error().into()),
        }
    }

    /// Like [`call`](Self::call), for any error type. The outer `Err` is a rejection, so this is
    /// also the way to a fallback.
    ///
    /// ```
    /// # let breaker = breaker_runtime::Breaker::builder("prices").build()?;
    /// breaker.force_open();
    /// let price = breaker.try_call(|| "12".parse::<u32>()).unwrap_or_else(|_rejection| Ok(10));
    /// assert_eq!(price, Ok(10));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    #[inline]
    pub fn try_call<T, E>(
        &self,
        call: impl FnOnce() -> Result<T, E>,
    ) -> Result<Result<T, E>, CircuitBreakerError> {
        Ok(Ticket::admit(self.cell()).map_err(Rejection::error)?.run(ByArms(Outcome::of), call))
    }

    /// Like [`try_call`](Self::try_call), with a classifier. The call may return anything.
    #[inline]
    pub fn try_call_with<R>(
        &self,
        classify: impl FnOnce(&R) -> Outcome,
        call: impl FnOnce() -> R,
    ) -> Result<R, CircuitBreakerError> {
        Ok(Ticket::admit(self.cell()).map_err(Rejection::error)?.run(Whole(classify), call))
    }

    /// Makes a future and awaits it, unless the breaker rejects the call. It works on any
    /// executor. Dropping it is a cancellation, which counts as nothing.
    #[inline]
    pub fn call_async<T, E, F>(
        &self,
        call: impl FnOnce() -> F,
    ) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: From<CircuitBreakerError>,
    {
        self.call_async_with(Outcome::of, call)
    }

    /// Like [`call_async`](Self::call_async), with `classify` to say what the result counts as.
    #[inline]
    pub async fn call_async_with<T, E, F>(
        &self,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        call: impl FnOnce() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: From<CircuitBreakerError>,
    {
        let ticket = match Admitting::new(self.cell()).await {
            Ok(ticket) => ticket,
            Err(rejection) => return Err(rejection.error().into()),
        };
        ticket.run_async(ByArms(classify), call).await
    }

    /// Like [`call_async`](Self::call_async), for any error type. The outer `Err` is a rejection.
    #[inline]
    pub fn try_call_async<T, E, F>(
        &self,
        call: impl FnOnce() -> F,
    ) -> impl Future<Output = Result<Result<T, E>, CircuitBreakerError>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.try_call_async_with(Outcome::of, call)
    }

    /// Like [`try_call_async`](Self::try_call_async), with a classifier. The future may give
    /// anything.
    #[inline]
    pub async fn try_call_async_with<R, F>(
        &self,
        classify: impl FnOnce(&R) -> Outcome,
        call: impl FnOnce() -> F,
    ) -> Result<R, CircuitBreakerError>
    where
        F: Future<Output = R>,
    {
        let ticket = Admitting::new(self.cell()).await.map_err(Rejection::error)?;
        Ok(ticket.run_async(Whole(classify), call).await)
    }

    /// Like [`call_async_with`](Self::call_async_with), but a call that runs for `call_timeout` is
    /// cancelled, counts as a failure, and returns a [`CircuitBreakerError`] that
    /// [`is_timeout`](CircuitBreakerError::is_timeout).
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with its timer enabled.
    #[cfg(feature = "tokio")]
    pub async fn call_async_within<T, E, F>(
        &self,
        call_timeout: std::time::Duration,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        call: impl FnOnce() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: From<CircuitBreakerError>,
    {
        let ticket = Admitting::new(self.cell()).await.map_err(Rejection::error)?;
        ticket.run_async_within(call_timeout, ByArms(classify), call).await?
    }
}
