use std::error::Error;
use std::fmt;
use std::time::Duration;

use crate::breaker::Breaker;
use crate::machine::limits::{LONGEST, SHORTEST};
use crate::text::Escaped;
use crate::user_code::log_safely;

/// A breaker bound to one action, which opens on failures in a row.
///
/// ```
/// use breaker_runtime::ThresholdBreaker;
/// use std::error::Error;
///
/// fn parse(text: &str) -> Result<u32, Box<dyn Error>> {
///     Ok(text.parse()?)
/// }
///
/// let mut breaker = ThresholdBreaker::new("parse", parse, Some(1), None);
/// assert_eq!(breaker.execute("7").unwrap(), 7);
/// assert!(breaker.execute("seven").is_err());
/// assert!(breaker.execute("7").is_err(), "it is open");
/// ```
pub struct ThresholdBreaker<F> {
    breaker: Breaker,
    action: F,
}

impl<F> ThresholdBreaker<F> {
    /// `None` means 5 failures, or a break of 5 s. It cannot fail: a value out of range is clamped,
    /// and that is logged.
    pub fn new<P, T>(
        name: impl AsRef<str>,
        action: F,
        threshold: Option<u32>,
        timeout: Option<Duration>,
    ) -> Self
    where
        F: FnMut(P) -> Result<T, Box<dyn Error>>,
    {
        Self { breaker: clamped(name.as_ref(), threshold, timeout), action }
    }

    /// Runs the action unless the breaker is open, in which case the error is a
    /// [`CircuitBreakerError`](crate::CircuitBreakerError).
    #[inline]
    pub fn execute<P, T>(&mut self, parameter: P) -> Result<T, Box<dyn Error>>
    where
        F: FnMut(P) -> Result<T, Box<dyn Error>>,
    {
        self.breaker.call(|| (self.action)(parameter))
    }

    /// The breaker underneath, to watch or steer.
    pub fn breaker(&self) -> &Breaker {
        &self.breaker
    }
}

fn clamped(name: &str, threshold: Option<u32>, timeout: Option<Duration>) -> Breaker {
    let mut builder = Breaker::builder(name);
    if let Some(threshold) = threshold {
        builder = builder.threshold(clamp(name, "threshold", threshold, 1, u32::MAX));
    }
    if let Some(timeout) = timeout {
        builder = builder.timeout(clamp(name, "timeout", timeout, SHORTEST, LONGEST));
    }
    builder.build_with_any_name().expect("clamped settings are in range")
}

fn clamp<T: Ord + Copy + fmt::Debug>(name: &str, setting: &str, value: T, least: T, most: T) -> T {
    let (name, clamped) = (Escaped(name), value.clamp(least, most));
    if clamped != value {
        log_safely!(
            log::Level::Warn,
            "{name}: `{setting}` of {value:?} is out of range, so it is {clamped:?}"
        );
    }
    clamped
}

impl<F> fmt::Debug for ThresholdBreaker<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThresholdBreaker").field("breaker", &self.breaker).finish_non_exhaustive()
    }
}
