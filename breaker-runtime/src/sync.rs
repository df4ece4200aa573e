//! The primitives of the lock-free path. Under `--cfg breaker_loom` they are loom's, so that the
//! model checker runs the real code.

#[cfg(not(all(test, breaker_loom)))]
pub(crate) use {
    parking_lot::Mutex,
    std::sync::atomic::{AtomicI64, AtomicU64},
    std::thread_local,
};

/// Hands out the smallest numbers that are not in use. Its lock orders the last writes of a thread
/// that gave one back before the first of the thread that takes it.
#[cfg(not(all(test, breaker_loom)))]
pub(crate) mod numbers {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use parking_lot::Mutex;

    /// The next new number, and those given back.
    static NUMBERS: Mutex<(usize, BinaryHeap<Reverse<usize>>)> = Mutex::new((0, BinaryHeap::new()));

    pub fn take() -> usize {
        let (next, free) = &mut *NUMBERS.lock();
        free.pop().map_or_else(|| std::mem::replace(next, *next + 1), |Reverse(number)| number)
    }

    pub fn give_back(number: usize) {
        NUMBERS.lock().1.push(Reverse(number));
    }
}

#[cfg(all(test, breaker_loom))]
pub(crate) use checked::*;

#[cfg(all(test, breaker_loom))]
mod checked {
    pub(crate) use loom::sync::atomic::{AtomicI64, AtomicU64};

    macro_rules! unconst_thread_local {
        ($($(#[$meta:meta])* static $name:ident: $kind:ty = const { $init:expr };)*) => {
            $(loom::thread_local!(static $name: $kind = $init);)*
        };
    }
    pub(crate) use unconst_thread_local as thread_local;

    /// Starts again for each execution, and reuses no number.
    pub(crate) mod numbers {
        use std::sync::atomic::{AtomicUsize, Ordering};

        loom::lazy_static! {
            static ref NEXT: AtomicUsize = AtomicUsize::new(0);
        }

        pub fn take() -> usize {
            NEXT.fetch_add(1, Ordering::Relaxed)
        }

        pub fn give_back(_: usize) {}
    }

    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }
}
