//! A circuit breaker.
#![warn(missing_docs)]

pub mod store;
#[cfg(any(test, feature = "test-util"))]
pub mod test_util;
