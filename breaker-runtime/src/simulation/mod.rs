//! Whole fleets in one thread: the real breakers and fleet layer, over a table in memory, a
//! network that can misbehave, and a clock that only the simulation moves.

mod adaptive;
mod alone;
mod chaos;
mod entries;
mod format_1;
mod incidents;
mod keys;
mod load;
mod node;
mod outages;
mod probes;
mod rates;
mod sharing;
mod stepwise;
mod traffic;
mod world;

use std::time::Duration;

use crate::machine::Config;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// How many seeds a random test tries.
fn seeds(usually: u64) -> u64 {
    std::env::var("CIRCUIT_BREAKER_TEST_SEEDS").map_or(usually, |seeds| seeds.parse().unwrap())
}

/// Five in a row, and a break of 5 s.
const IN_A_ROW: Config = Config::NONE;

const ADAPTIVE: Config = Config { adaptive: Some(true), ..Config::NONE };

/// Five failures and more than half of a minute's calls.
const BY_RATE: Config = Config { failure_rate: Some(0.5), ..Config::NONE };
