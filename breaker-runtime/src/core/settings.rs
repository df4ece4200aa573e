use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::limits::{self, Verdict};
use super::time::nanos;
use super::{Counts, Reason};

const DEFAULT_THRESHOLD: u32 = 5;
const DEFAULT_WINDOW: Duration = Duration::from_secs(60);
const DEFAULT_MAX_KEYS: u32 = 10_000;
const BILLION: u32 = 1_000_000_000;

/// Settings as they were written: unchecked, and `None` where the default applies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each field is the option of the same name")]
pub struct Options {
    pub threshold: Option<u32>,
    pub timeout: Option<Duration>,
    pub window: Option<Duration>,
    pub failure_rate: Option<f64>,
    pub min_calls: Option<u32>,
    pub probes: Option<u32>,
    pub max_timeout: Option<Duration>,
    pub slow_call: Option<Duration>,
    pub max_keys: Option<u32>,
}

impl Options {
    /// All defaults.
    pub const NONE: Self = Self {
        threshold: None,
        timeout: None,
        window: None,
        failure_rate: None,
        min_calls: None,
        probes: None,
        max_timeout: None,
        slow_call: None,
        max_keys: None,
    };

    pub(crate) fn validate(&self) -> Result<Settings, BuildError> {
        let window = self.window.or(self.failure_rate.map(|_| DEFAULT_WINDOW));
        check("threshold", self.threshold, limits::threshold)?;
        check("timeout", self.timeout, limits::duration)?;
        check("window", self.window, limits::duration)?;
        check("failure_rate", self.failure_rate, limits::failure_rate)?;
        check("min_calls", self.min_calls, limits::min_calls)?;
        check("min_calls", self.min_calls, |_| limits::min_calls_has_window(window.is_some()))?;
        check("probes", self.probes, limits::probes)?;
        check("max_timeout", self.max_timeout, limits::duration)?;
        check("max_timeout", self.max_timeout, |max| limits::max_timeout(max, self.timeout))?;
        check("slow_call", self.slow_call, limits::duration)?;
        check("max_keys", self.max_keys, limits::max_keys)?;
        Ok(Settings {
            timeout: Span::of(self.timeout.or(Some(limits::DEFAULT_TIMEOUT))),
            window: Span::of(window),
            max_timeout: Span::of(self.max_timeout),
            slow_call: Span::of(self.slow_call),
            threshold: self.threshold.unwrap_or(DEFAULT_THRESHOLD),
            rate: self.failure_rate.map(billionths),
            min_calls: self.min_calls.unwrap_or(0),
            probes: self.probes.unwrap_or(1),
            max_keys: self.max_keys.unwrap_or(DEFAULT_MAX_KEYS),
        })
    }
}

fn check<T: Copy + fmt::Debug>(
    setting: &'static str,
    value: Option<T>,
    limit: impl FnOnce(T) -> Verdict,
) -> Result<(), BuildError> {
    let Some(value) = value else { return Ok(()) };
    limit(value).map_err(|rule| BuildError::new(setting, format_args!("{rule} (got {value:?})")))
}

/// Rounds up, so that 1 of 3 does not exceed `1.0 / 3.0`, but not for the mere noise of a decimal
/// such as 0.07.
fn billionths(rate: f64) -> u32 {
    ((rate * f64::from(BILLION) - 1e-3).ceil() as u32).min(BILLION - 1)
}

/// An optional duration in half the space, as every key holds its settings.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Span(u64);

impl Span {
    fn of(span: Option<Duration>) -> Self {
        Self(span.map_or(0, |span| nanos(span).unsigned_abs()))
    }

    #[inline]
    fn get(self) -> Option<Duration> {
        (self.0 != 0).then(|| Duration::from_nanos(self.0))
    }
}

/// The settings that a breaker runs with, after defaults and overrides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    timeout: Span,
    window: Span,
    max_timeout: Span,
    slow_call: Span,
    threshold: u32,
    rate: Option<u32>,
    min_calls: u32,
    probes: u32,
    max_keys: u32,
}

impl Settings {
    /// The failure that opens the breaker: the Nth in a row, or the Nth in the window.
    pub fn threshold(&self) -> u32 {
        self.threshold
    }

    /// The length of the first break, and of a probe's lease.
    pub fn timeout(&self) -> Duration {
        Duration::from_nanos(self.timeout.0)
    }

    /// The span over which outcomes are counted. `None` counts failures in a row.
    pub fn window(&self) -> Option<Duration> {
        self.window.get()
    }

    /// The share of failures in the window that has to be exceeded.
    pub fn failure_rate(&self) -> Option<f64> {
        self.rate.map(|rate| f64::from(rate) / f64::from(BILLION))
    }

    /// The calls that the window has to hold.
    pub fn min_calls(&self) -> Option<u32> {
        (self.min_calls != 0).then_some(self.min_calls)
    }

    /// The trial calls that close a half-open breaker.
    pub fn probes(&self) -> u32 {
        self.probes
    }

    /// The length up to which failed probes double the break.
    pub fn max_timeout(&self) -> Option<Duration> {
        self.max_timeout.get()
    }

    /// The running time beyond which a call counts as a failure.
    pub fn slow_call(&self) -> Option<Duration> {
        self.slow_call.get()
    }

    /// How many keys are kept.
    pub fn max_keys(&self) -> u32 {
        self.max_keys
    }

    #[inline]
    pub(crate) fn reaches_threshold(&self, failures: u64) -> bool {
        failures >= u64::from(self.threshold)
    }

    /// Why these counts open the breaker, if they do.
    pub(crate) fn verdict(&self, counts: Counts) -> Option<Reason> {
        let trips = self.reaches_threshold(counts.failures)
            && self.has_enough(counts)
            && self.exceeds_rate(counts);
        trips.then_some(match (self.window.0, self.rate) {
            (0, _) => Reason::FailuresInARow,
            (_, None) => Reason::FailuresInWindow,
            (_, Some(_)) => Reason::FailureRate,
        })
    }

    /// Whether these counts could open the breaker, with any number of successes still to add.
    pub(crate) fn may_trip(&self, counts: Counts) -> bool {
        self.reaches_threshold(counts.failures) && self.exceeds_rate(counts)
    }

    fn has_enough(&self, counts: Counts) -> bool {
        counts.calls() >= u64::from(self.min_calls)
    }

    fn exceeds_rate(&self, counts: Counts) -> bool {
        self.rate.is_none_or(|rate| {
            u128::from(counts.failures) * u128::from(BILLION)
                > u128::from(counts.calls()) * u128::from(rate)
        })
    }

    /// The values that decide when a breaker opens and closes.
    pub(crate) fn rules(&self) -> [u64; 8] {
        [
            self.timeout.0,
            self.window.0,
            self.max_timeout.0,
            self.slow_call.0,
            self.threshold.into(),
            self.rate.unwrap_or(BILLION).into(),
            self.min_calls.into(),
            self.probes.into(),
        ]
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("threshold", &self.threshold())
            .field("timeout", &self.timeout())
            .field("window", &self.window())
            .field("failure_rate", &self.failure_rate())
            .field("min_calls", &self.min_calls())
            .field("probes", &self.probes())
            .field("max_timeout", &self.max_timeout())
            .field("slow_call", &self.slow_call())
            .field("max_keys", &self.max_keys())
            .finish()
    }
}

/// A setting that is out of range, or that does not go with another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    setting: &'static str,
    problem: String,
}

impl BuildError {
    #[cold]
    pub(crate) fn new(setting: &'static str, problem: impl fmt::Display) -> Self {
        Self { setting, problem: problem.to_string() }
    }

    /// The setting's name, such as `"threshold"`.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.setting, self.problem)
    }
}

impl Error for BuildError {}
