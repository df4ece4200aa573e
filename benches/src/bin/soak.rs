//! Runs for some minutes (the argument; 5 without one) with threads coming and going,
//! cancellations, panics and restarts of Redis. It fails unless totals are exact and memory flat.

use std::future::pending;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use breaker_benches::resident_kib;
use breaker_benches::work::{Fault, Job, Reply, work};
use breaker_runtime::store::RedisStore;
use breaker_runtime::{Breaker, State};
use test_servers::{Redis, Server};

const SUCCESS: usize = 0;
const FAILURE: usize = 1;
const IGNORED: usize = 2;
const REJECTED: usize = 3;

/// Makes one call of some kind, and says how it ended.
fn call(breaker: &Breaker, is_sick: bool) -> usize {
    let job = Job { dice: 0, fails: fastrand::u8(..100) < if is_sick { 80 } else { 3 } };
    match fastrand::u8(..50) {
        0 => {
            // Unlike `panic!`, this does not run the hook, which would print.
            let unwind = || breaker.call(|| -> Reply { panic::resume_unwind(Box::new(())) });
            if panic::catch_unwind(AssertUnwindSafe(unwind)).is_err() { FAILURE } else { REJECTED }
        }
        1 => {
            let mut started = false;
            let hangs = || {
                started = true;
                pending::<Reply>()
            };
            let poll =
                pin!(breaker.call_async(hangs)).poll(&mut Context::from_waker(Waker::noop()));
            match (poll.is_ready(), started) {
                (true, _) => REJECTED,
                (false, true) => IGNORED,
                // Dropped while it waited for the store, so it never became a call.
                (false, false) => call(breaker, is_sick),
            }
        }
        _ => match breaker.call(|| work(job)) {
            Ok(_) => SUCCESS,
            Err(Fault::Down) => FAILURE,
            Err(Fault::Rejected) => REJECTED,
        },
    }
}

fn main() {
    let minutes: u64 = std::env::args().nth(1).map_or(5, |minutes| minutes.parse().unwrap());
    let mut redis = Redis::start();
    let store = RedisStore::new(&redis.url()).unwrap();
    let in_a_row =
        |name| Breaker::builder(name).timeout(Duration::from_millis(20)).probes(2).max_keys(200);
    let by_rate = |name| in_a_row(name).failure_rate(0.5).window(Duration::from_secs(1));
    let builders = [
        in_a_row("a"),
        by_rate("b"),
        in_a_row("c").store(store.clone()),
        by_rate("d").store(store),
    ];
    let breakers = builders.map(|builder| builder.build().unwrap());

    let (start, mut counted, mut resident, mut threads) =
        (Instant::now(), [[0u64; 4]; 4], Vec::new(), 0);
    while start.elapsed().as_secs() < minutes * 60 {
        let second = start.elapsed().as_secs();
        let work = || {
            let mut counts = [[0; 4]; 4];
            for _ in 0..fastrand::u32(..5_000) {
                let (which, key) = (fastrand::usize(..4), fastrand::u32(..20_000));
                let breaker =
                    if key < 2_000 { breakers[which].key(key) } else { breakers[which].clone() };
                counts[which][call(&breaker, second % 4 == 3)] += 1;
            }
            counts
        };
        thread::scope(|scope| {
            let running: Vec<_> = (0..fastrand::usize(1..12)).map(|_| scope.spawn(work)).collect();
            threads += running.len();
            if second / 10 >= resident.len() as u64 {
                resident.push(resident_kib());
                redis.restart_empty();
            }
            for counts in running.into_iter().map(|thread| thread.join().unwrap()) {
                counted
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(counts.as_flattened())
                    .for_each(|(sum, count)| *sum += count);
            }
        });
    }

    for (breaker, counted) in breakers.iter().zip(counted) {
        let totals = breaker.snapshot().totals;
        assert_eq!(
            [totals.successes, totals.failures, totals.ignored, totals.rejected],
            counted,
            "{breaker:?}"
        );
        println!("{}: exact, {totals:?}", breaker.name());
        test_servers::wait_until("it to close", || {
            breaker.call(|| Reply::Ok(0)).is_ok() && breaker.state() == State::Closed
        });
    }
    println!("{threads} threads, {} restarts; KiB every 10 s: {resident:?}", resident.len());
    let (early, late) = resident.split_at(resident.len() / 2);
    assert!(*late.iter().max().unwrap() <= early.iter().max().unwrap() * 11 / 10, "memory grew");
}
