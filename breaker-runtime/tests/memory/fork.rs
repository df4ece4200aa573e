//! A process that forks while its store's threads are at work.
#![allow(unsafe_code, reason = "`fork` has no safe form")]

use std::sync::atomic::Ordering::SeqCst;

use breaker_runtime::{Breaker, StoreHealth, check, flush};
use futures_executor::block_on;

use crate::support::*;
use crate::switched::*;

/// Runs `child` in a fork, which then calls `exit`, and returns whether it passed.
fn passes_in_a_fork(child: impl FnOnce()) -> bool {
    // SAFETY: the process has no threads but this one, an idle harness and those under test.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        // SAFETY: it takes no pointer. Its signal ends a child that hangs.
        unsafe { libc::alarm(30) };
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child));
        std::process::exit(result.is_err().into());
    }
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(pid, &raw mut status, 0) == pid && status == 0 }
}

#[test]
fn a_child_never_hangs_and_says_that_it_does_not_share() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        // The first wait starts the timer's thread, which the children lack.
        store.0.login_time.store(50, SeqCst);
        let parent = shared(store);
        drop(block_on(parent.try_acquire_async()));
        for round in 0..100 {
            // It leaves the threads plenty to do.
            (0..200).for_each(|key| fail(&parent.key(format!("{round} {key}")), 1));
            assert!(passes_in_a_fork(|| {
                let key = parent.key("new");
                assert!(block_on(key.try_acquire_async()).is_ok());
                (0..200).for_each(|key| succeed(&parent.key(format!("{round} {key}")), 1));
                fail(&key, 5);
                assert!(key.try_acquire().is_err() && !flush());
                assert!(check().unwrap_err().to_string().contains("fork"));
                assert!(matches!(parent.snapshot().store, Some(StoreHealth::Down(_))));
                assert_eq!(log().iter().filter(|(_, line)| line.contains("fork")).count(), 1);
            }));
        }
    }
}

#[test]
fn a_breaker_that_is_built_in_the_child_shares() {
    if in_own_process(&[]) {
        let inherited = shared(Switched::default());
        becomes_up(&inherited);
        assert!(passes_in_a_fork(|| {
            let store = Switched::default();
            let stall = store.0.gate.lock();
            let [ours, theirs]: [Breaker; 2] = [(); 2].map(|()| shared(store.clone()));
            assert!(block_on(ours.try_acquire_async()).is_ok());
            drop(stall);
            fail(&ours, 5);
            eventually(|| theirs.try_acquire().is_err());
        }));
    }
}
