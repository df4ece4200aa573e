use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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
struct Calls {
    succeeded: AtomicU64,
    failed: AtomicU64,
    rejected: AtomicU64,
    /// The chance that a call fails, in percent.
    failing: AtomicU64,
}

/// Steady calls on a thread of their own.
pub struct Load {
    running: Sender<()>,
    thread: JoinHandle<()>,
    calls: Arc<Calls>,
}

impl Load {
    /// Every `fail_every`th call fails, or none for 0.
    pub fn start(breaker: Breaker, pause: Duration, fail_every: u64, seed: u64) -> Self {
        let ((running, stopped), calls) = (mpsc::channel(), Arc::<Calls>::default());
        let counts = Arc::clone(&calls);
        let thread = thread::spawn(move || {
            let (mut ran, mut rng) = (0_u64, fastrand::Rng::with_seed(seed));
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let fails = (ran + 1).is_multiple_of(fail_every)
                    || rng.u64(..100) < counts.failing.load(Relaxed);
                let is_admitted =
                    call(&breaker, if fails { Outcome::Failure } else { Outcome::Success });
                ran += u64::from(is_admitted);
                let count = if fails { &counts.failed } else { &counts.succeeded };
                if is_admitted { count } else { &counts.rejected }.fetch_add(1, Relaxed);
            }
        });
        Self { running, thread, calls }
    }

    pub fn fail_at_random(&self, percent: u64) {
        self.calls.failing.store(percent, Relaxed);
    }

    /// The calls that succeeded, failed and were rejected since this was last asked.
    pub fn take_calls(&self) -> [u64; 3] {
        self.calls.take()
    }

    pub fn stop(self) -> [u64; 3] {
        drop(self.running);
        self.thread.join().expect("no call panics");
        self.calls.take()
    }
}

impl Calls {
    fn take(&self) -> [u64; 3] {
        [&self.succeeded, &self.failed, &self.rejected].map(|count| count.swap(0, Relaxed))
    }
}
