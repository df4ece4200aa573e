use std::error::Error;
use std::time::Duration;
use std::{fmt, io, iter};

use smol_str::SmolStr;

use crate::text::Escaped;

/// The breaker's own error: it rejected a call, or cut one off at its `call_timeout`.
///
/// It converts into `Box<dyn Error>`, anyhow's and eyre's errors, [`io::Error`] and `String`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CircuitBreakerError {
    /// Inline or static, so that rejecting neither allocates nor counts references.
    name: SmolStr,
    /// What is left of the break, if that is positive. `None` for a timeout.
    nanos_left: Option<i64>,
}

impl CircuitBreakerError {
    #[inline]
    pub(super) fn rejection(name: &SmolStr, nanos_left: i64) -> Self {
        Self { name: name.clone(), nanos_left: Some(nanos_left) }
    }

    #[cfg(feature = "tokio")]
    pub(super) fn timeout(name: &SmolStr) -> Self {
        Self { name: name.clone(), nanos_left: None }
    }

    /// Whether the `Debug` text of another error holds this one, or its message.
    pub(super) fn is_shown_in(&self, text: &str) -> bool {
        let bare =
            |text: &str| text.replace(|c: char| c.is_whitespace() || ",\"\\".contains(c), "");
        let text = bare(text);
        [format!("{self:?}"), self.to_string()].iter().any(|form| text.contains(&bare(form)))
    }

    /// The breaker's name. It never includes a key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How long the break has left. It is `None` when the breaker is half-open or forced, and for
    /// a timeout.
    pub fn retry_after(&self) -> Option<Duration> {
        self.nanos_left.filter(|&it| it > 0).map(|it| Duration::from_nanos(it.unsigned_abs()))
    }

    /// Whether the call was rejected without running.
    pub fn is_rejection(&self) -> bool {
        !self.is_timeout()
    }

    /// Whether the call ran, and was cancelled at its `call_timeout`.
    pub fn is_timeout(&self) -> bool {
        self.nanos_left.is_none()
    }

    /// Finds one in `error` or among its sources. It also looks inside an [`io::Error`], whose
    /// `source` skips what it wraps.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, CircuitBreakerError};
    /// use std::io;
    ///
    /// let breaker = Breaker::builder("db").build()?;
    /// breaker.force_open();
    /// let error = breaker.call(|| Ok::<_, io::Error>(())).unwrap_err();
    /// assert!(CircuitBreakerError::find(&error).is_some_and(|e| e.is_rejection()));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    pub fn find<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Self> {
        let mut chain =
            iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => error.source(),
            });
        chain.find_map(|error| error.downcast_ref())
    }
}

impl fmt::Display for CircuitBreakerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self.is_rejection() {
            true => "The circuit is now open and is not allowing calls.",
            false => "The call timed out.",
        };
        write!(f, "{}: {text}", Escaped(&self.name))
    }
}

impl Error for CircuitBreakerError {}

impl From<CircuitBreakerError> for io::Error {
    /// A timeout is [`TimedOut`](io::ErrorKind::TimedOut), and a rejection
    /// [`Other`](io::ErrorKind::Other), which no I/O loop retries.
    fn from(error: CircuitBreakerError) -> Self {
        let kind = if error.is_timeout() { io::ErrorKind::TimedOut } else { io::ErrorKind::Other };
        Self::new(kind, error)
    }
}

impl From<CircuitBreakerError> for String {
    fn from(error: CircuitBreakerError) -> Self {
        error.to_string()
    }
}
