//! A small number for each live thread.
//!
//! The thread_local crate has the same, but panics when first asked from a thread-local's
//! destructor, and a client that flushes as it is dropped makes calls there.

use std::cell::Cell;

use crate::sync::{numbers, thread_local};

const UNASSIGNED: usize = usize::MAX;

thread_local! {
    static INDEX: Cell<usize> = const { Cell::new(UNASSIGNED) };
    static RELEASE: Release = const { Release };
}

struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        if let Ok(index) = INDEX.try_with(|index| index.replace(UNASSIGNED)) {
            numbers::give_back(index);
        }
    }
}

/// This thread's index, or one too large for any table.
#[inline]
pub(crate) fn get() -> usize {
    INDEX.try_with(Cell::get).unwrap_or(UNASSIGNED)
}

/// The same, after assigning one. A thread that is ending gets none.
pub(crate) fn assign() -> usize {
    if get() == UNASSIGNED && RELEASE.try_with(|_| ()).is_ok() {
        let _ = INDEX.try_with(|index| index.set(numbers::take()));
    }
    get()
}
