//! The tower layer and the metrics, which need no store's server.

mod http;
mod layer;
mod metrics;
mod readiness;

use std::time::Duration;

use breaker_runtime::{Breaker, ManualClock};

const BREAK: Duration = Duration::from_secs(30);

/// A breaker that opens on the second failure in a row.
fn breaker(name: &str) -> (Breaker, ManualClock) {
    let clock = ManualClock::new();
    let builder = Breaker::builder(name).threshold(2).timeout(BREAK);
    (builder.clock(clock.clone()).build().unwrap(), clock)
}

fn trip(breaker: &Breaker) {
    while breaker.try_call(|| Err::<(), _>(())).is_ok() {}
}

/// Successes, failures, ignored and rejected calls.
fn totals(breaker: &Breaker) -> [u64; 4] {
    let it = breaker.snapshot().totals;
    [it.successes, it.failures, it.ignored, it.rejected]
}
