//! Breakers in memory, through the public interface.

mod adaptive;
mod building;
mod concurrency;
mod cost;
mod errors;
mod events;
#[cfg(all(unix, feature = "test-util"))]
mod fork;
#[cfg(feature = "test-util")]
mod format;
mod futures;
mod hangs;
mod keys;
mod model;
mod nesting;
mod overrides;
mod retry_after;
mod rules;
#[cfg(feature = "test-util")]
mod sandbox;
#[cfg(feature = "test-util")]
mod shared;
#[cfg(feature = "test-util")]
mod shared_faults;
mod support;
#[cfg(feature = "test-util")]
mod switched;
