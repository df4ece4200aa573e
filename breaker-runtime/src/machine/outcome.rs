use std::ops::Add;
use std::time::Duration;

/// What a finished call says about the dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It works. This ends a streak of failures.
    Success,
    /// It does not work.
    Failure,
    /// Nothing either way, as when the request was never sent.
    Ignored,
    /// A failure that opens the breaker at once, and for this long, as a `429` with `Retry-After`
    /// asks. The break is at most `max_timeout`, or else 10 minutes. It does not undo a force.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, ManualClock, Outcome};
    /// use std::time::Duration;
    ///
    /// let breaker = Breaker::builder("api").clock(ManualClock::new()).build()?;
    /// let wait = Duration::from_secs(30);
    /// breaker.try_acquire()?.record(Outcome::RetryAfter(wait));
    /// assert_eq!(breaker.try_acquire().unwrap_err().retry_after(), Some(wait));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    RetryAfter(Duration),
}

impl Outcome {
    #[inline]
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failure | Self::RetryAfter(_))
    }

    /// The default classifier: `Ok` is a success and every `Err` a failure.
    #[inline]
    pub fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Success } else { Self::Failure }
    }

    /// A classifier for which only some errors are failures. The others are successes, since
    /// the dependency answered.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, Outcome, State};
    /// use std::io::{Error, ErrorKind};
    ///
    /// let breaker = Breaker::builder("files").threshold(1).build()?;
    /// let classify = Outcome::failure_if(|e: &Error| e.kind() != ErrorKind::NotFound);
    /// let result = breaker.call_with(classify, || Err::<(), _>(ErrorKind::NotFound.into()));
    /// assert!(result.is_err());
    /// assert_eq!(breaker.state(), State::Closed);
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    #[inline]
    pub fn failure_if<T, E>(
        is_failure: impl FnOnce(&E) -> bool,
    ) -> impl FnOnce(&Result<T, E>) -> Self {
        move |result| match result.as_ref().map_err(is_failure) {
            Ok(_) | Err(false) => Self::Success,
            Err(true) => Self::Failure,
        }
    }
}

/// The outcomes that count towards a trip: those in the window, or the failures in a row. Under
/// `adaptive`, those since successes last drew level with failures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Counts {
    /// Always 0 for a breaker that counts in a row.
    pub successes: u64,
    /// Failures, slow calls, hangs and panics.
    pub failures: u64,
}

impl Counts {
    pub(crate) const fn new(successes: u64, failures: u64) -> Self {
        Self { successes, failures }
    }

    /// Successes and failures together.
    pub fn calls(&self) -> u64 {
        self.successes.saturating_add(self.failures)
    }

    /// The share of failures, or `None` without calls.
    pub fn failure_rate(&self) -> Option<f64> {
        (self.calls() > 0).then(|| self.failures as f64 / self.calls() as f64)
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(
            self.successes.saturating_add(other.successes),
            self.failures.saturating_add(other.failures),
        )
    }
}
