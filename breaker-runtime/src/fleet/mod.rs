//! Keeps each process's copy of a breaker in step with a store, in the same way for every store.
//!
//! A [`Replica`](replica::Replica) is that copy, and holds the rules of sharing. Its [`Link`] books
//! visits with the store's [`StoreClient`](client::StoreClient), and the [`Worker`](worker::Worker)
//! turns the visits into rounds of requests. None of these does I/O, which is left to `threads`.

pub mod admin;
mod client;
mod entry;
mod fork;
mod health;
mod key_index;
mod link;
mod member;
mod migration;
mod pace;
mod replica;
mod schedule;
mod shared_index;
mod signal;
mod slot;
mod stores;
mod threads;
mod timer;
mod wait;
mod worker;

pub use health::StoreHealth;
pub(crate) use link::Link;
pub(crate) use member::{Member, Synced};
pub(crate) use shared_index::SharedIndex;
pub use stores::flush;
pub(crate) use stores::{Fleet, check_stores};
pub(crate) use wait::Wait;
#[cfg(test)]
pub(crate) use {
    client::StoreClient,
    entry::Prefix,
    pace::MAX_CALL_WAIT,
    worker::{Round, Worker},
};
