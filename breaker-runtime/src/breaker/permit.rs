//! Permission to make one call.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::call::{CallGuard, Classifier};
use super::error::CircuitBreakerError;
use super::inner::BreakerInner;
use crate::machine::{Admission, Outcome, PackedAdmission, Time};

/// An admitted call, on a borrowed or an owned breaker. Every way to call a breaker gets one.
/// Dropped unfinished, it is a cancellation.
#[must_use]
pub struct RawPermit<B: Deref<Target = BreakerInner>> {
    breaker: B,
    /// `None` once the call has ended.
    call: Option<PackedAdmission>,
}

impl<B: Deref<Target = BreakerInner>> RawPermit<B> {
    /// Asks for admission, and blocks if the store has to answer first.
    #[inline]
    pub fn acquire(breaker: B) -> Result<Self, Rejection<B>> {
        Self::acquire_within(breaker, None)
    }

    /// The same for a caller that cannot yield, and may be on an executor's thread.
    #[inline]
    pub fn acquire_promptly(breaker: B) -> Result<Self, Rejection<B>> {
        Self::acquire_within(breaker, Some(Duration::from_millis(50)))
    }

    #[inline]
    fn acquire_within(breaker: B, patience: Option<Duration>) -> Result<Self, Rejection<B>> {
        match breaker.fast().admit_healthy() {
            Some(call) => Ok(Self::admitted(breaker, call)),
            None => {
                let answer =
                    breaker.admit_unlocked().unwrap_or_else(|| breaker.admit_blocking(patience));
                Self::from_answer(breaker, answer)
            }
        }
    }

    #[inline]
    pub(super) fn admitted(breaker: B, call: PackedAdmission) -> Self {
        Self { breaker, call: Some(call) }
    }

    #[inline]
    pub(crate) fn from_answer(breaker: B, answer: PackedAdmission) -> Result<Self, Rejection<B>> {
        match answer.unpack() {
            Admission::Rejected(nanos_left) => Err(Rejection { breaker, nanos_left }),
            _ => Ok(Self::admitted(breaker, answer)),
        }
    }

    /// Runs the call and records its outcome.
    #[inline]
    pub fn run<R, C: Classifier<R>>(
        mut self,
        classifier: C,
        body: impl FnOnce() -> R,
    ) -> C::Result {
        let guard = self.enter();
        classifier.finish(body(), guard)
    }

    #[inline]
    pub(super) fn enter(&mut self) -> CallGuard<'_> {
        CallGuard::enter(&self.breaker, &mut self.call)
    }

    #[inline]
    pub(crate) fn finish(&mut self, outcome: Outcome, error: Option<&dyn fmt::Display>) {
        if let Some(call) = self.call.take() {
            self.breaker.finish(call, outcome, error);
        }
    }

    /// Has the call seem not to have begun, and returns it for [`resume`](Self::resume).
    #[inline]
    pub(super) fn pause(&mut self) -> Option<PackedAdmission> {
        self.call.inspect(|call| self.call = Some(call.timed_from(Time::NEVER)))
    }

    #[inline]
    pub(super) fn resume(&mut self, call: PackedAdmission) {
        self.call = Some(match call.started() {
            Time::NEVER => call,
            started => call.starting_at(self.breaker.now().max(started)),
        });
    }

    #[cfg(test)]
    pub(crate) fn admission(&self) -> Option<Admission> {
        self.call.map(PackedAdmission::unpack)
    }
}

impl<B: Deref<Target = BreakerInner>> Drop for RawPermit<B> {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = self.call.take() {
            self.breaker.cancel(call);
        }
    }
}

/// A rejected call. Its error is larger, and so is made only in the place where it is returned.
pub struct Rejection<B> {
    breaker: B,
    nanos_left: i64,
}

impl<B: Deref<Target = BreakerInner>> Rejection<B> {
    /// What the caller gets.
    #[inline]
    pub fn error(self) -> CircuitBreakerError {
        CircuitBreakerError::rejection(self.breaker.shared().name(), self.nanos_left)
    }
}

/// A permit whose call runs with no [`CallGuard`], so that only its drop can notice a panic.
struct Unguarded<B: Deref<Target = BreakerInner>>(RawPermit<B>);

impl<B: Deref<Target = BreakerInner>> Drop for Unguarded<B> {
    #[inline]
    fn drop(&mut self) {
        if self.0.call.is_some() && std::thread::panicking() {
            self.0.finish(Outcome::Failure, None);
        }
    }
}

/// Permission to make one call, whose outcome is to be [`record`](Self::record)ed.
///
/// Dropped unrecorded it counts as nothing, unless it is a panic that drops it or the call had
/// [hung](crate#hangs). Record [`Outcome::Ignored`] for a call that is given up while it works.
///
/// ```
/// use breaker_runtime::{Breaker, Outcome, State};
///
/// let breaker = Breaker::builder("feed").threshold(1).build()?;
/// let permit = breaker.try_acquire()?;
/// // Read the stream to its end.
/// permit.record(Outcome::Failure);
/// assert_eq!(breaker.state(), State::Open);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a permit that is dropped counts as a cancelled call"]
pub struct Permit<'a>(Unguarded<&'a BreakerInner>);

/// A [`Permit`] that borrows nothing, and so can move to another task or thread.
#[must_use = "a permit that is dropped counts as a cancelled call"]
pub struct OwnedPermit(Unguarded<Arc<BreakerInner>>);

impl<'a> Permit<'a> {
    #[inline]
    pub(super) fn new(permit: RawPermit<&'a BreakerInner>) -> Self {
        Self(Unguarded(permit))
    }

    /// Ends the call.
    #[inline]
    pub fn record(mut self, outcome: Outcome) {
        self.0.0.finish(outcome, None);
    }

    /// The same, with the error to show as the [cause](crate::Snapshot::cause) if this trips the
    /// breaker.
    #[inline]
    pub fn record_with_cause(mut self, outcome: Outcome, cause: impl fmt::Display) {
        self.0.0.finish(outcome, Some(&cause));
    }
}

impl OwnedPermit {
    #[inline]
    pub(super) fn new(permit: RawPermit<Arc<BreakerInner>>) -> Self {
        Self(Unguarded(permit))
    }

    /// Ends the call.
    #[inline]
    pub fn record(mut self, outcome: Outcome) {
        self.0.0.finish(outcome, None);
    }

    /// The same, with the error to show as the [cause](crate::Snapshot::cause) if this trips the
    /// breaker.
    #[inline]
    pub fn record_with_cause(mut self, outcome: Outcome, cause: impl fmt::Display) {
        self.0.0.finish(outcome, Some(&cause));
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Permit({})", self.0.0.breaker)
    }
}

impl fmt::Debug for OwnedPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OwnedPermit({})", self.0.0.breaker)
    }
}
