#![doc = include_str!("guide.md")]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each group of modules imports only from the groups below it.
mod macro_support;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(any(test, feature = "test-util"))]
pub mod test_util;
#[cfg(feature = "tower")]
pub mod tower;

mod registry;

mod config;

mod breaker;

mod fleet;

mod key;
mod warning;

mod label;

pub mod store;

mod clock;
mod thread_index;

mod machine;
mod sync;
mod text;
mod user_code;

#[cfg(all(test, breaker_loom))]
mod model_check;
#[cfg(test)]
mod simulation;

#[doc = include_str!("attribute.md")]
#[doc(inline)]
pub use breaker_macros::circuit_breaker;

pub use crate::breaker::{
    Breaker, CircuitBreakerError, Event, Listener, OwnedPermit, Permit, Snapshot, Totals, on_change,
};
pub use crate::clock::ManualClock;
pub use crate::config::{BreakerFactory, Builder, ThresholdBreaker};
#[doc(hidden)]
pub use crate::fleet::admin as __admin;
pub use crate::fleet::{StoreHealth, flush};
pub use crate::key::Key;
pub use crate::machine::{BuildError, Config, Counts, Origin, Outcome, Reason, Settings, State};
pub use crate::registry::{CheckError, all, check, get};

#[doc(hidden)]
pub mod __private {
    pub use crate::macro_support::*;
}
