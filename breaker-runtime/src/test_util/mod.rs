//! Tools for testing code that uses breakers, and for testing stores.

pub mod conformance;
pub(crate) mod memory_store;

pub use memory_store::MemoryStore;
