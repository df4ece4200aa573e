//! The limits that the table of settings is written in, and those that join two settings. The
//! builder checks them at run time and the attribute at compile time, so both accept the same values.

use std::time::Duration;

/// `Err` says what is allowed, in words that can follow the setting's name.
pub type Check = Result<(), &'static str>;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const SHORTEST: Duration = Duration::from_millis(1);
pub(crate) const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
/// Each probe has a lease in the stored record, hence a limit.
pub(crate) const MOST_PROBES: u32 = 1_000;
pub(crate) const LONGEST_NAME: usize = 200;

pub(super) const fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

/// Checks a breaker's name.
pub const fn name(name: &str) -> Check {
    require(
        !name.trim_ascii().is_empty() && name.len() <= LONGEST_NAME,
        "must not be blank or longer than 200 bytes",
    )
}

/// Checks any duration.
pub const fn duration(span: Duration) -> Check {
    if span.as_nanos() < SHORTEST.as_nanos() {
        return Err("must be at least 1 ms");
    }
    require(
        span.as_nanos() <= LONGEST.as_nanos(),
        "must be at most 24 h (`m` is minutes, `M` is months)",
    )
}

/// Checks that `min_calls` has a window to count in.
pub const fn min_calls_has_window(has_window_or_rate: bool) -> Check {
    require(has_window_or_rate, "counts calls in a window: add `window` or `failure_rate`")
}

/// Checks a setting that only the fixed policies have.
pub const fn not_adaptive(is_adaptive: bool) -> Check {
    require(!is_adaptive, "does not go with `adaptive`, which has nothing to tune: remove one")
}

/// Checks `max_timeout` against `timeout`, or against its default.
pub const fn max_timeout_covers_timeout(max: Duration, timeout: Option<Duration>) -> Check {
    let timeout = match timeout {
        Some(timeout) => timeout,
        None => DEFAULT_TIMEOUT,
    };
    require(
        max.as_nanos() >= timeout.as_nanos(),
        "must be at least `timeout`, which is 5 s by default",
    )
}

/// Reads a duration such as `1m 30s`, without checking its range.
pub fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    // humantime panics when its sum reaches exactly 2^64 seconds, so it gets one term at a time.
    let (mut sum, mut rest) = (Duration::ZERO, text);
    loop {
        let unit = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let next = unit.trim_start_matches(|c: char| !c.is_ascii_digit());
        sum = sum.saturating_add(humantime::parse_duration(&rest[..rest.len() - next.len()])?);
        if next.is_empty() {
            return Ok(sum);
        }
        rest = next;
    }
}
