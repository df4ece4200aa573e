use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::call::{ResultClassifier, ValueClassifier};
use super::error::CircuitBreakerError;
use super::events::{Event, Listener};
use super::future::{Admitting, Running};
use super::inner::BreakerInner;
use super::permit::{OwnedPermit, Permit, RawPermit, Rejection};
use super::shared::Shared;
use super::snapshot::Snapshot;
use crate::key::{Key, KeyName};
use crate::machine::{Force, Outcome, Settings, State, Time};

/// A circuit breaker. Clones are handles to the same one.
///
/// ```
/// use breaker_runtime::{Breaker, State};
/// use std::time::Duration;
///
/// let breaker = Breaker::builder("db").threshold(2).timeout(Duration::from_secs(5)).build()?;
/// for _ in 0..2 {
///     let _ = breaker.call(|| Err::<(), _>("no connection".to_string()));
/// }
/// assert_eq!(breaker.state(), State::Open);
/// # Ok::<(), breaker_runtime::BuildError>(())
/// ```
#[derive(Clone)]
pub struct Breaker {
    inner: Arc<BreakerInner>,
    /// Dropped with the last handle, whereas a store's thread may still hold `inner`.
    _registration: Option<Arc<Registration>>,
}

/// Keeps a built breaker listed by name, for as long as a handle to it exists.
pub(crate) struct Registration {
    inner: Arc<BreakerInner>,
    _unlists_on_drop: Box<dyn Send + Sync>,
}

impl Registration {
    pub fn new(breaker: Breaker, listing: impl Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { inner: breaker.inner, _unlists_on_drop: Box::new(listing) })
    }

    pub fn handle(self: Arc<Self>) -> Breaker {
        Breaker { inner: Arc::clone(&self.inner), _registration: Some(self) }
    }
}

impl UnwindSafe for Breaker {}
impl RefUnwindSafe for Breaker {}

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
        match RawPermit::acquire(&*self.inner) {
            Ok(permit) => permit.run(ResultClassifier(classify), call),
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
        Ok(RawPermit::acquire(&*self.inner)
            .map_err(Rejection::error)?
            .run(ResultClassifier(Outcome::of), call))
    }

    /// Like [`try_call`](Self::try_call), with a classifier. The call may return anything.
    #[inline]
    pub fn try_call_with<R>(
        &self,
        classify: impl FnOnce(&R) -> Outcome,
        call: impl FnOnce() -> R,
    ) -> Result<R, CircuitBreakerError> {
        Ok(RawPermit::acquire(&*self.inner)
            .map_err(Rejection::error)?
            .run(ValueClassifier(classify), call))
    }

    /// Makes a future and awaits it, unless the breaker rejects the call. It works on any
    /// executor. Dropping it counts as nothing, unless the call had [hung](crate#hangs).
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
        let permit = match Admitting::new(&*self.inner).await {
            Ok(permit) => permit,
            Err(rejection) => return Err(rejection.error().into()),
        };
        Running::new(permit, ResultClassifier(classify), call).await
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
        let permit = Admitting::new(&*self.inner).await.map_err(Rejection::error)?;
        Ok(Running::new(permit, ValueClassifier(classify), call).await)
    }

    /// Like [`call_async_with`](Self::call_async_with), but a call that runs for `call_timeout` is
    /// cancelled, counts as a failure, and returns a [`CircuitBreakerError`] that
    /// [`is_timeout`](CircuitBreakerError::is_timeout).
    ///
    /// # Panics
    ///
    /// If the call has to wait outside a tokio runtime with its timer enabled.
    #[cfg(feature = "tokio")]
    pub async fn call_async_within<T, E, F>(
        &self,
        call_timeout: Duration,
        classify: impl FnOnce(&Result<T, E>) -> Outcome,
        call: impl FnOnce() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: From<CircuitBreakerError>,
    {
        let permit = Admitting::new(&*self.inner).await.map_err(Rejection::error)?;
        let on_timeout = |error: CircuitBreakerError| Err(error.into());
        Running::within(call_timeout, on_timeout, permit, ResultClassifier(classify), call).await
    }

    /// Asks for permission to make one call.
    ///
    /// With a shared store this can block for up to 250 ms, so async code uses
    /// [`try_acquire_async`](Self::try_acquire_async).
    #[inline]
    pub fn try_acquire(&self) -> Result<Permit<'_>, CircuitBreakerError> {
        RawPermit::acquire(&*self.inner).map(Permit::new).map_err(Rejection::error)
    }

    /// Like [`try_acquire`](Self::try_acquire), but it never blocks the thread.
    #[inline]
    pub async fn try_acquire_async(&self) -> Result<Permit<'_>, CircuitBreakerError> {
        Admitting::new(&*self.inner).await.map(Permit::new).map_err(Rejection::error)
    }

    /// Like [`try_acquire`](Self::try_acquire), for a permit that borrows nothing.
    #[inline]
    pub fn try_acquire_owned(&self) -> Result<OwnedPermit, CircuitBreakerError> {
        RawPermit::acquire(self.inner.clone()).map(OwnedPermit::new).map_err(Rejection::error)
    }

    /// Like [`try_acquire_async`](Self::try_acquire_async), for a permit that borrows nothing.
    #[inline]
    pub async fn try_acquire_owned_async(&self) -> Result<OwnedPermit, CircuitBreakerError> {
        Admitting::new(self.inner.clone()).await.map(OwnedPermit::new).map_err(Rejection::error)
    }

    /// The breaker's name. A key has its parent's.
    pub fn name(&self) -> &str {
        self.inner.shared().name()
    }

    /// The state as this process knows it. It never waits for a store.
    pub fn state(&self) -> State {
        self.inner.state()
    }

    /// The breaker's figures. It never waits for a store, and does not count as a use.
    ///
    /// ```
    /// # let breaker = breaker_runtime::Breaker::builder("db").build()?;
    /// let _ = breaker.try_call(|| Err::<(), _>("down"));
    /// let snapshot = breaker.snapshot();
    /// assert_eq!((snapshot.counts.failures, snapshot.settings.threshold()), (1, 5));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    pub fn snapshot(&self) -> Snapshot {
        self.inner.snapshot()
    }

    /// Closes the breaker, clears its counts and ends any force. It reaches every key, and every
    /// process that shares the breaker.
    pub fn reset(&self) {
        self.inner.command(None);
    }

    /// Rejects every call until [`reset`](Self::reset), on every key and in every process.
    pub fn force_open(&self) {
        self.inner.command(Some(Force { open: true, until: Time::NEVER }));
    }

    /// Runs every call until [`reset`](Self::reset), on every key and in every process.
    pub fn force_closed(&self) {
        self.inner.command(Some(Force { open: false, until: Time::NEVER }));
    }

    /// Like [`force_open`](Self::force_open), but the force ends by itself after `span`, and the
    /// breaker is then closed.
    pub fn force_open_for(&self, span: Duration) {
        self.force_for(true, span);
    }

    /// Like [`force_closed`](Self::force_closed), but the force ends by itself after `span`.
    pub fn force_closed_for(&self, span: Duration) {
        self.force_for(false, span);
    }

    fn force_for(&self, open: bool, span: Duration) {
        // A store cannot hold a time much further off.
        const DECADE: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
        self.inner.command(Some(Force { open, until: self.inner.now().plus(span.min(DECADE)) }));
    }

    /// The breaker of one host, tenant or URL. It has this one's settings and store, counts on its
    /// own, and follows this one's resets and forces.
    ///
    /// Past `max_keys` a key is forgotten: a healthy one, the least used first, and one that is
    /// failing or open only if there is none. A key is kept while a handle to it exists. A key of a
    /// key is one more key of the same parent.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, State};
    ///
    /// let regions = Breaker::builder("regions").threshold(1).build()?;
    /// let _ = regions.key("eu").try_call(|| Err::<(), _>("down"));
    /// assert_eq!(regions.key("eu").state(), State::Open);
    /// assert_eq!(regions.key("us").state(), State::Closed);
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    #[inline]
    pub fn key(&self, key: impl Key) -> Self {
        key.with_text(|key| Self::unregistered(self.inner.key(key)))
    }

    /// Calls `listener` for each change of this breaker's state, and of its keys'.
    ///
    /// The events of one breaker or key arrive one at a time and in order, with no lock held. A
    /// listener may use the breaker, and a panic in it harms nothing. It runs on the thread that
    /// made the change, which can be a caller's or a store's, so it should not block. One that
    /// captures its breaker keeps that alive until it is [`remove`](Listener::remove)d.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, Reason, State};
    ///
    /// let breaker = Breaker::builder("db").threshold(1).build()?;
    /// let (sender, events) = std::sync::mpsc::channel();
    /// breaker.on_change(move |event| _ = sender.send((event.to(), event.reason())));
    ///
    /// let _ = breaker.try_call(|| Err::<(), _>("down"));
    /// assert_eq!(events.try_recv(), Ok((State::Open, Reason::FailuresInARow)));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    pub fn on_change(&self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Listener {
        self.inner.shared().listeners().add(self.inner.key_name().cloned(), Arc::new(listener))
    }

    pub(crate) fn new(shared: Shared, settings: Settings) -> Self {
        Self::unregistered(BreakerInner::new(shared, settings))
    }

    /// A handle that does not keep its breaker listed.
    #[inline]
    pub(crate) fn unregistered(inner: Arc<BreakerInner>) -> Self {
        Self { inner, _registration: None }
    }

    #[inline]
    pub(crate) fn into_inner(self) -> Arc<BreakerInner> {
        self.inner
    }

    #[inline]
    pub(crate) fn inner(&self) -> &Arc<BreakerInner> {
        &self.inner
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breaker")
            .field("name", &self.name())
            .field("key", &self.inner.key_name().map(KeyName::label))
            .field("state", &self.inner.view(|view| view.state_at(self.inner.now())))
            .finish_non_exhaustive()
    }
}
