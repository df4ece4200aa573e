//! Tools for testing code that uses breakers, and for testing stores.

pub mod conformance;
pub(crate) mod memory_store;
#[cfg(feature = "test-util")]
mod sandbox;

pub use memory_store::MemoryStore;
#[cfg(feature = "test-util")]
pub use sandbox::Sandbox;
