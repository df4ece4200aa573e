//! Running a listener, a logger or a store, whose panic must not reach a call or end a thread.

use std::panic::{self, AssertUnwindSafe};

/// Returns `None` after a panic, which the panic hook has already reported.
pub(crate) fn catch_panic<R>(user_code: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(user_code)).ok()
}
