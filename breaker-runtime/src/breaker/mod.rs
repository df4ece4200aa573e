//! The breaker that users hold: its handle, its permits, the lock-free healthy path, its keys and
//! its events.

mod admit;
mod call;
mod cell;
mod conclude;
mod error;
mod events;
mod family;
mod finish;
mod future;
mod handle;
mod keys;
mod lanes;
mod membership;
mod orders;
mod pass;
mod permit;
mod probing;
mod snapshot;
#[cfg(test)]
pub(crate) mod stepwise;
mod thread_index;
mod ticket;
mod word;

pub use cell::Cell;
pub use conclude::Conclude;
pub(crate) use conclude::{ByArms, Whole};
pub use error::CircuitBreakerError;
pub use events::{Event, Listener, on_change};
pub(crate) use family::Blueprint;
pub use future::Admitting;
#[cfg(feature = "tower")]
pub(crate) use future::Running;
pub use handle::Breaker;
pub(crate) use handle::WeakBreaker;
pub use permit::{OwnedPermit, Permit};
pub use snapshot::{Snapshot, Totals};
pub use ticket::{Inside, Rejection, Ticket};
