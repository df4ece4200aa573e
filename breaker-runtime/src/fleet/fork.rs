//! Keeps a forked process from hanging. It has none of the stores' threads, so it must neither
//! wait for them nor inherit a lock that one of them held.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

const PAUSE: Duration = Duration::from_micros(100);

/// The forks between the first process and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);
/// The threads that are about to fork, and those that hold a fork off.
static FORKING: AtomicU32 = AtomicU32::new(0);
static HOLDING: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its forks, with no call to the OS.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ProcessMark(u32);

impl ProcessMark {
    pub fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }
}

/// A store's thread has this while it takes the locks of breakers or of the logger.
pub(super) struct NoFork(());

pub(super) fn hold_off() -> NoFork {
    loop {
        HOLDING.fetch_add(1, SeqCst);
        let held = NoFork(());
        if FORKING.load(SeqCst) == 0 {
            return held;
        }
        drop(held);
        thread::sleep(PAUSE);
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        HOLDING.fetch_sub(1, SeqCst);
    }
}

/// Has to be called once, before a store's thread starts.
#[cfg(unix)]
#[allow(unsafe_code, reason = "only the C runtime can run code around a `fork`")]
pub(super) fn watch() {
    type Hook = extern "C" fn();
    // SAFETY: this is the signature of POSIX's `pthread_atfork`, which accepts any functions that
    // live as long as the process.
    unsafe extern "C" {
        safe fn pthread_atfork(prepare: Hook, parent: Hook, child: Hook) -> std::ffi::c_int;
    }
    /// It gives up after a second, as a listener may be blocked, or be the one that forks.
    extern "C" fn prepare() {
        FORKING.fetch_add(1, SeqCst);
        let deadline = std::time::Instant::now() + Duration::from_secs(1);
        while HOLDING.load(SeqCst) > 0 && std::time::Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
    }
    extern "C" fn parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn child() {
        FORKS.fetch_add(1, SeqCst);
        FORKING.store(0, SeqCst);
        HOLDING.store(0, SeqCst);
    }
    pthread_atfork(prepare, parent, child);
}

#[cfg(not(unix))]
pub(super) fn watch() {}
