//! The breaker that users hold.
//!
//! A `Breaker` is a handle to a `BreakerInner`. A call gets a `RawPermit` from that, and returns it
//! with an outcome. Both steps try the `FastState` first, and only then take the lock on `Locked`.

mod call;
mod counters;
mod error;
mod events;
mod fast_state;
mod future;
mod handle;
mod inner;
mod key_table;
mod locked;
mod permit;
mod shared;
mod snapshot;

pub(crate) use call::ResultClassifier;
pub use call::{CallGuard, Classifier};
pub use error::CircuitBreakerError;
pub use events::{Event, Listener, on_change};
pub use future::{Admitting, Running};
pub use handle::Breaker;
pub(crate) use handle::Registration;
pub use inner::BreakerInner;
pub use permit::{OwnedPermit, Permit, RawPermit, Rejection};
pub(crate) use shared::Shared;
pub use snapshot::{Snapshot, Totals};
