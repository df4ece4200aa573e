//! Running a listener, a logger or a store, whose panic must not reach a call or end a thread.

use std::panic::{self, AssertUnwindSafe};

/// Returns `None` after a panic, which the panic hook has already reported.
pub(crate) fn catch_panic<R>(user_code: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(user_code)).ok()
}

/// As `log::log!`, for a logger that may panic.
macro_rules! log_safely {
    ($level:expr, $($message:tt)+) => {
        _ = $crate::user_code::catch_panic(|| log::log!($level, $($message)+))
    };
}
pub(crate) use log_safely;
