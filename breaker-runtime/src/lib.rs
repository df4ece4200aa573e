//! A circuit breaker.
#![warn(missing_docs)]

pub mod store;
