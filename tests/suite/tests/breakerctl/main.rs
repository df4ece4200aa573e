//! `breakerctl` as a process, against real servers.

#[cfg(feature = "redis")]
mod faults;
#[cfg(feature = "redis")]
mod keys;
#[cfg(feature = "redis")]
mod listing;
#[cfg(feature = "redis")]
mod orders;
#[cfg(feature = "redis")]
mod service;
mod stores;
#[cfg(feature = "redis")]
mod watch;

#[allow(dead_code, reason = "only Redis's tests use all of it")]
mod rig;
