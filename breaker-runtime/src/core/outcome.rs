/// What a finished call says about the dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It works. This ends a streak of failures.
    Success,
    /// It does not work.
    Failure,
    /// Nothing either way, as when the caller's own request was wrong.
    Ignored,
}

impl Outcome {
    /// The default classifier: `Ok` is a success and every `Err` a failure.
    #[inline]
    pub fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Success } else { Self::Failure }
    }

    /// A classifier for which only some errors are failures. The others are ignored.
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
            Ok(_) => Self::Success,
            Err(true) => Self::Failure,
            Err(false) => Self::Ignored,
        }
    }
}
