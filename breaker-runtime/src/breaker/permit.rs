//! A call in two steps, for work that no closure can hold.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Admitting, Breaker, Cell, CircuitBreakerError, Rejection, Ticket};
use crate::core::Outcome;

/// A ticket whose call runs out of the breaker's sight, so that a panic in it shows only as the
/// unwinding that drops the ticket.
struct Detached<H: Deref<Target = Cell>>(Ticket<H>);

impl<H: Deref<Target = Cell>> Drop for Detached<H> {
    #[inline]
    fn drop(&mut self) {
        if self.0.pass.is_some() && std::thread::panicking() {
            self.0.finish(Outcome::Failure);
        }
    }
}

/// Leave to make one call, whose outcome is to be [`record`](Self::record)ed.
///
/// Dropped unrecorded it is a cancellation, which counts as nothing, unless it is a panic that
/// drops it or it is older than `slow_call`.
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
pub struct Permit<'a>(Detached<&'a Cell>);

/// A [`Permit`] that borrows nothing, and so can move to another task or thread.
#[must_use = "a permit that is dropped counts as a cancelled call"]
pub struct OwnedPermit(Detached<Arc<Cell>>);

impl Permit<'_> {
    /// Ends the call.
    #[inline]
    pub fn record(mut self, outcome: Outcome) {
        self.0.0.finish(outcome);
    }
}

impl OwnedPermit {
    /// Ends the call.
    #[inline]
    pub fn record(mut self, outcome: Outcome) {
        self.0.0.finish(outcome);
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Permit({})", self.0.0.cell)
    }
}

impl fmt::Debug for OwnedPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OwnedPermit({})", self.0.0.cell)
    }
}

impl Breaker {
    /// Asks for leave to make one call.
    ///
    /// With a shared store this can block for up to 250 ms, so async code uses
    /// [`try_acquire_async`](Self::try_acquire_async).
    #[inline]
    pub fn try_acquire(&self) -> Result<Permit<'_>, CircuitBreakerError> {
        Ticket::admit(self.cell()).map(|ticket| Permit(Detached(ticket))).map_err(Rejection::error)
    }

    /// Like [`try_acquire`](Self::try_acquire), but it never blocks the thread.
    #[inline]
    pub async fn try_acquire_async(&self) -> Result<Permit<'_>, CircuitBreakerError> {
        Admitting::new(self.cell())
            .await
            .map(|ticket| Permit(Detached(ticket)))
            .map_err(Rejection::error)
    }

    /// Like [`try_acquire`](Self::try_acquire), for a permit that borrows nothing.
    #[inline]
    pub fn try_acquire_owned(&self) -> Result<OwnedPermit, CircuitBreakerError> {
        Ticket::admit(self.owned_cell())
            .map(|ticket| OwnedPermit(Detached(ticket)))
            .map_err(Rejection::error)
    }

    /// Like [`try_acquire_async`](Self::try_acquire_async), for a permit that borrows nothing.
    #[inline]
    pub async fn try_acquire_owned_async(&self) -> Result<OwnedPermit, CircuitBreakerError> {
        Admitting::new(self.owned_cell())
            .await
            .map(|ticket| OwnedPermit(Detached(ticket)))
            .map_err(Rejection::error)
    }
}
