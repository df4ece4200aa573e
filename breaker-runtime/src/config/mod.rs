//! From settings in the code, a file and the environment to a breaker.

mod assemble;
mod builder;
pub(crate) mod built;
#[cfg(feature = "serde")]
mod deserialize;
mod environment;
mod factory;
#[cfg(feature = "test-util")]
pub(crate) mod scope;
mod threshold;
pub(crate) mod variables;

pub(crate) use assemble::{from_config, log_environment};
pub use builder::Builder;
pub(crate) use environment::Setup;
pub use factory::BreakerFactory;
pub use threshold::ThresholdBreaker;

use crate::clock::Clock;

/// The id and the clock of the sandbox that is in force here.
pub(crate) fn sandbox() -> Option<(u64, Clock)> {
    #[cfg(feature = "test-util")]
    if let Some(scope) = scope::Scope::current() {
        return Some((scope.id, scope.clock.clone()));
    }
    None
}
