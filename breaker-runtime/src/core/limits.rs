//! The range of each setting. The builder calls these at run time and the attribute at compile
//! time, so both accept the same values.

use std::time::Duration;

/// `Err` says what is allowed, in words that can follow the setting's name.
pub type Verdict = Result<(), &'static str>;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const SHORTEST: Duration = Duration::from_millis(1);
pub(crate) const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const MOST_PROBES: u32 = 1_000;
pub(crate) const LONGEST_NAME: usize = 200;

const fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

/// Checks `name`.
pub const fn name(name: &str) -> Verdict {
    require(
        !name.trim_ascii().is_empty() && name.len() <= LONGEST_NAME,
        "must not be blank or longer than 200 bytes",
    )
}

/// Checks `threshold`.
pub const fn threshold(failures: u32) -> Verdict {
    require(failures >= 1, "must be at least 1, which opens on the first failure")
}

/// Checks `min_calls`.
pub const fn min_calls(calls: u32) -> Verdict {
    require(calls >= 1, "must be at least 1; leave it out for no minimum")
}

/// Checks that `min_calls` has a window to count in.
pub const fn min_calls_has_window(has_window_or_rate: bool) -> Verdict {
    require(has_window_or_rate, "counts calls in a window: add `window` or `failure_rate`")
}

/// Checks `probes`. Each probe has a lease in the stored record, hence the upper limit.
pub const fn probes(probes: u32) -> Verdict {
    require(probes >= 1 && probes <= MOST_PROBES, "must be from 1 to 1000")
}

/// Checks `max_keys`.
pub const fn max_keys(keys: u32) -> Verdict {
    require(keys >= 1, "must be at least 1")
}

/// Checks `failure_rate`.
pub const fn failure_rate(rate: f64) -> Verdict {
    require(rate >= 0.0 && rate < 1.0, "must be a share, at least 0 and below 1: for 50% write 0.5")
}

/// Checks any duration.
pub const fn duration(span: Duration) -> Verdict {
    if span.as_nanos() < SHORTEST.as_nanos() {
        return Err("must be at least 1 ms");
    }
    require(
        span.as_nanos() <= LONGEST.as_nanos(),
        "must be at most 24 h (`m` is minutes, `M` is months)",
    )
}

/// Checks `max_timeout` against `timeout`, or against its default.
pub const fn max_timeout(max: Duration, timeout: Option<Duration>) -> Verdict {
    let timeout = match timeout {
        Some(timeout) => timeout,
        None => DEFAULT_TIMEOUT,
    };
    require(
        max.as_nanos() >= timeout.as_nanos(),
        "must be at least `timeout`, which is 5 s by default",
    )
}
