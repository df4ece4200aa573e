use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use breaker_runtime::{Breaker, Outcome};

/// Whether the call ran.
pub fn call(breaker: &Breaker, outcome: Outcome) -> bool {
    let permit = breaker.try_acquire();
    permit.map(|permit| permit.record(outcome)).is_ok()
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
                match call(
                    &breaker,
                    if fails {
                        Outcome::Failure
                    } else {
                        Outcome::Success
                    },
                ) {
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
