//! Keeps each process's copy of a breaker in step with a store, in the same way for every store.
//!
//! A [`Replica`] is that copy: the machine that decides calls, and a [`Link`](link::Link) that
//! knows what the store has yet to hear. The [`Hub`] queues the replicas of one store, and its
//! [`Courier`] turns them into rounds of requests. None of these does I/O, which is left to two
//! threads.

pub mod admin;
mod courier;
mod fields;
mod health;
mod hub;
mod id;
mod link;
mod member;
mod offset;
mod pace;
mod pool;
mod record;
mod replica;
mod roster;
mod signal;
mod threads;
mod wait;

pub use health::StoreHealth;
pub(crate) use hub::Hub;
pub(crate) use member::Member;
pub use pool::flush;
pub(crate) use pool::{Fleet, check_stores};
pub(crate) use replica::Replica;
use signal::Signal;
pub(crate) use wait::Wait;
#[cfg(test)]
pub(crate) use {
    courier::{Courier, Round},
    id::Prefix,
    pace::MAX_CALL_WAIT,
};
