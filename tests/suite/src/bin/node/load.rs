use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use breaker_runtime::{Breaker, Outcome};

/// Whether the call ran.
pub fn call(breaker: &Breaker, outcome: Outcome) -> bool {
    let permit = breaker.try_acquire();
    permit.map(|permit| permit.record(outcome)).is_ok()
}

/// Calls the keys `k0`, `k1` and so on once each, and gives how many calls ran.
pub fn call_keys(parent: &Breaker, keys: u64, outcome: Outcome, threads: u64) -> usize {
    let share = |first| {
        let keys = (first..keys).step_by(threads as usize);
        keys.filter(|key| call(&parent.key(format!("k{key}")), outcome)).count()
    };
    thread::scope(|scope| {
        let callers = Vec::from_iter((0..threads).map(|first| scope.spawn(move || share(first))));
        callers.into_iter().map(|it| it.join().expect("no call panics")).sum()
    })
}

#[derive(Default)]
pub struct Tally {
    pub ran: u64,
    pub rejected: u64,
}

/// Steady calls on a thread of their own.
pub struct Load {
    running: Sender<()>,
    thread: JoinHandle<Tally>,
}

impl Load {
    /// Every `fail_every`th call fails, or none for 0.
    pub fn start(breaker: Breaker, pause: Duration, fail_every: u64) -> Self {
        let (running, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut tally = Tally::default();
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let fails = (tally.ran + 1).is_multiple_of(fail_every);
                match call(&breaker, if fails { Outcome::Failure } else { Outcome::Success }) {
                    true => tally.ran += 1,
                    false => tally.rejected += 1,
                }
            }
            tally
        });
        Self { running, thread }
    }

    pub fn stop(self) -> Tally {
        drop(self.running);
        self.thread.join().expect("no call panics")
    }
}
