//! Incidents in simulated time, and how well a breaker decides in each.
//!
//! Calls arrive at random. One that succeeds scores 1, one that fails or times out -1, and a
//! rejection 0. A breaker's *regret* is its shortfall from a caller who knows the dependency's
//! state, for each 100 calls. All times are in seconds.

mod catalog;
mod dependency;
mod incident;
mod run;

pub use catalog::{held_out, tuning};
pub use incident::{Fault, Incident, Shape, Stage};
pub use run::{Ending, Guard, NoBreaker, Score};
