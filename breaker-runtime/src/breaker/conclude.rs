//! From what a call returned to its outcome and its caller's result.
//!
//! Each of these ends the call itself, rather than hand back a pair: a result that a callee wrote
//! field by field, and that is then copied whole, stalls the processor for longer than all the rest
//! of a call takes.

use super::Inside;
use crate::core::Outcome;

/// Judges a call's output.
pub trait Conclude<Output> {
    /// What the caller gets.
    type Result;

    /// Has to [`finish`](Inside::finish) the call.
    fn conclude(self, output: Output, call: Inside<'_>) -> Self::Result;
}

/// A classifier of any value.
pub(crate) struct Whole<K>(pub K);

impl<R, K: FnOnce(&R) -> Outcome> Conclude<R> for Whole<K> {
    type Result = R;

    #[inline]
    fn conclude(self, output: R, call: Inside<'_>) -> R {
        call.finish((self.0)(&output));
        output
    }
}

/// A classifier of a `Result`, which it moves field by field.
pub(crate) struct ByArms<K>(pub K);

impl<T, E, K: FnOnce(&Result<T, E>) -> Outcome> Conclude<Result<T, E>> for ByArms<K> {
    type Result = Result<T, E>;

    #[inline]
    fn conclude(self, output: Result<T, E>, call: Inside<'_>) -> Result<T, E> {
        let outcome = (self.0)(&output);
        match output {
            Ok(value) => {
                call.finish(outcome);
                Ok(value)
            }
            Err(error) => {
                call.finish(outcome);
                Err(error)
            }
        }
    }
}

#[cfg(feature = "tokio")]
pub use in_time::InTime;

#[cfg(feature = "tokio")]
mod in_time {
    use tokio::time::error::Elapsed;

    use super::{Conclude, Inside, Outcome};
    use crate::breaker::CircuitBreakerError;

    /// Concludes a call that may have been cut off, which is a failure whatever `C` would say.
    pub struct InTime<C>(pub(crate) C);

    impl<Output, C: Conclude<Output>> Conclude<Result<Output, Elapsed>> for InTime<C> {
        type Result = Result<C::Result, CircuitBreakerError>;

        #[inline]
        fn conclude(self, ended: Result<Output, Elapsed>, call: Inside<'_>) -> Self::Result {
            let Ok(output) = ended else {
                let error = CircuitBreakerError::timeout(call.cell);
                call.finish(Outcome::Failure);
                return Err(error);
            };
            Ok(self.0.conclude(output, call))
        }
    }
}
