//! The breaker that users hold.
//!
//! A `Breaker` is a handle to a `BreakerInner`. A call gets a `RawPermit` from that, and returns it
//! with an outcome. Both steps try the `FastState` first, and only then take the lock on `Locked`.

mod call;
mod cause;
mod counters;
mod error;
mod event_queue;
mod events;
mod eviction;
mod fast_state;
mod future;
mod handle;
mod inner;
mod key_table;
mod locked;
mod nesting;
mod own_rejections;
#[cfg(feature = "tower")]
mod parked;
mod permit;
mod shared;
mod snapshot;
#[cfg(feature = "tokio")]
mod timeout;

pub(crate) use call::ResultClassifier;
pub use call::{CallGuard, Classifier, ErrorText};
pub use error::CircuitBreakerError;
pub use events::{Event, Listener, on_change};
pub use future::{Admitting, Prepared, Running};
pub use handle::Breaker;
pub(crate) use handle::Registration;
pub use inner::BreakerInner;
#[cfg(feature = "tower")]
pub(crate) use parked::Parked;
pub use permit::{OwnedPermit, Permit, RawPermit, Rejection};
pub(crate) use shared::Shared;
pub use snapshot::{Snapshot, Totals};
