#![doc = include_str!("guide.md")]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each layer imports only from those after it.
mod adapters;

mod breaker;

mod fleet;

pub mod store;

mod key;

mod clock;
mod core;
mod sync;
mod text;
mod user_code;

#[cfg(all(test, breaker_loom))]
mod model_check;
#[cfg(test)]
mod simulation;
#[cfg(any(test, feature = "test-util"))]
pub mod test_util;

#[doc = include_str!("adapters/attribute.md")]
#[doc(inline)]
pub use breaker_macros::circuit_breaker;

#[cfg(feature = "metrics")]
pub use crate::adapters::metrics;
#[cfg(feature = "tower")]
pub use crate::adapters::tower;
pub use crate::adapters::{BreakerFactory, Builder, CheckError, ThresholdBreaker, all, check, get};
pub use crate::breaker::{
    Breaker, CircuitBreakerError, Event, Listener, OwnedPermit, Permit, Snapshot, Totals, on_change,
};
pub use crate::clock::ManualClock;
pub use crate::core::{BuildError, Counts, Origin, Outcome, Reason, Settings, State};
#[doc(hidden)]
pub use crate::fleet::admin as __admin;
pub use crate::fleet::{StoreHealth, flush};
pub use crate::key::Key;

/// What the attribute's expansion uses. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use inventory;

    use crate::Breaker;
    pub use crate::adapters::attribute::*;
    pub use crate::adapters::site::{Declaration, Declared, Name, Site, StoreChoice};
    pub use crate::breaker::{Admitting, Cell, Rejection, Ticket};
    pub use crate::core::{Options, limits};

    #[inline]
    pub fn admit(breaker: &Breaker) -> Result<Ticket<&Cell>, Rejection<&Cell>> {
        Ticket::admit(breaker.cell())
    }

    #[inline]
    pub fn admit_async(breaker: &Breaker) -> Admitting<&Cell> {
        Admitting::new(breaker.cell())
    }
}
