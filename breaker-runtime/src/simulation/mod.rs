//! Whole fleets in one thread: the real breakers and fleet layer, over a table in memory, a
//! network that can misbehave, and a clock that only the simulation moves.

mod chaos;
mod entries;
mod keys;
mod load;
mod node;
mod outages;
mod probes;
mod rates;
mod sharing;
mod stepwise;
mod world;

use std::time::Duration;

use crate::machine::Config;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Five in a row, and a break of 5 s.
const IN_A_ROW: Config = Config::NONE;

/// Five failures and more than half of a minute's calls.
const BY_RATE: Config = Config { failure_rate: Some(0.5), ..Config::NONE };
