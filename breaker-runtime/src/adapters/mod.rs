//! The ways to make, find and use a breaker.

pub(crate) mod attribute;
mod builder;
mod check;
pub(crate) mod declared;
mod factory;
#[cfg(feature = "metrics")]
pub mod metrics;
mod overrides;
mod recipe;
mod registry;
#[cfg(feature = "test-util")]
pub(crate) mod scope;
pub(crate) mod site;
mod threshold;
#[cfg(feature = "tower")]
pub mod tower;

pub use builder::Builder;
pub use check::{CheckError, check};
pub use factory::BreakerFactory;
pub(crate) use recipe::Recipe;
pub use registry::{all, get};
pub use threshold::ThresholdBreaker;
