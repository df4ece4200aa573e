//! From settings in the code and in the environment to a breaker.

mod assemble;
mod builder;
pub(crate) mod built;
mod environment;
mod factory;
mod threshold;

pub(crate) use assemble::{from_config, log_environment};
pub use builder::Builder;
pub(crate) use environment::Setup;
pub use factory::BreakerFactory;
pub use threshold::ThresholdBreaker;
