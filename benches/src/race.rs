//! Times contenders against each other, in interleaved rounds.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use crate::quantile;
use crate::work::{Job, Reply, Share, Traffic, repeat, repeat_async, spin_on};

const ROUNDS: usize = 31;
const ROUND: Duration = Duration::from_millis(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Bare,
    Ours,
    Peer,
}

pub struct Contender {
    pub side: Side,
    pub name: String,
    run: Box<dyn Fn(Share) + Sync>,
}

/// Keeps a breaker for the rest of the run, as a service would.
pub fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Side {
    pub fn with(self, name: &str, run: impl Fn(Share) + Sync + 'static) -> Contender {
        Contender { side: self, name: name.into(), run: Box::new(run) }
    }

    pub fn sync(self, name: &str, call: impl Fn(Job) -> Reply + Sync + 'static) -> Contender {
        self.with(name, move |share| repeat(share, &call))
    }

    /// `reply` converts the future's output, so that no contender pays for a wrapping future.
    pub fn future<F: Future>(
        self,
        name: &str,
        call: impl Fn(Job) -> F + Sync + 'static,
        reply: impl Fn(F::Output) -> Reply + Sync + 'static,
    ) -> Contender {
        self.with(&format!("{name}, async"), move |share| {
            spin_on(repeat_async(share, &call, &reply))
        })
    }
}

impl Contender {
    /// Nanoseconds for each call of each thread. With more threads than cores, of each core.
    fn time(&self, traffic: Traffic, threads: u32, calls: u64) -> f64 {
        let barrier = Barrier::new(threads as usize);
        let cores = core_affinity::get_core_ids().unwrap();
        let run = |thread| {
            // Left alone, the scheduler runs short-lived threads one after the other on one core.
            core_affinity::set_for_current(cores[thread as usize % cores.len()]);
            (self.run)(Share { calls: 10, traffic, thread });
            barrier.wait();
            let start = Instant::now();
            (self.run)(Share { calls, traffic, thread });
            (start, Instant::now())
        };
        let spans: Vec<_> = thread::scope(|scope| {
            let running: Vec<_> =
                (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| panic!("{} went wrong", self.name)))
                .collect()
        });
        let took = spans.iter().map(|span| span.1).max().unwrap()
            - spans.iter().map(|span| span.0).min().unwrap();
        took.as_nanos() as f64 / calls as f64 / (f64::from(threads) / cores.len() as f64).max(1.0)
    }

    /// Makes calls until it is warm, and returns how many fill a round.
    fn calibrate(&self, traffic: Traffic, threads: u32) -> u64 {
        self.time(traffic, 1, 400_000);
        let nanos = self.time(traffic, threads, 20_000);
        (ROUND.as_nanos() as f64 / nanos / 10.0).ceil() as u64 * 10
    }
}

/// Each contender's time for a call: the least of the rounds at one thread, and else the median,
/// as the least would be a round in which the threads happened not to overlap.
pub fn race(contenders: &[Contender], traffic: Traffic, threads: u32) -> Vec<f64> {
    let calls: Vec<_> =
        contenders.iter().map(|contender| contender.calibrate(traffic, threads)).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..if threads > 2 { 5 } else { ROUNDS } {
        for ((contender, calls), samples) in contenders.iter().zip(&calls).zip(&mut samples) {
            samples.push(contender.time(traffic, threads, *calls));
        }
    }
    samples
        .iter_mut()
        .map(|samples| quantile(samples, if threads == 1 { 0.0 } else { 0.5 }))
        .collect()
}
