//! Real threads. The model checker covers the interleavings that these may miss.

use std::sync::Barrier;
use std::thread;

use breaker_runtime::{Breaker, State};

use crate::support::*;

fn together<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let barrier = Barrier::new(threads);
    let work = || {
        barrier.wait();
        let result = work();
        barrier.wait();
        result
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads)
            .map(|_| thread::Builder::new().spawn_scoped(scope, work).unwrap())
            .collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn no_failure_is_lost_and_the_last_one_opens_it() {
    for window in [false, true] {
        let (breaker, _) =
            breaker(|b| if window { b.window(ms(1_000)) } else { b }.threshold(40_001));
        together(8, || fail(&breaker, 5_000));
        assert_eq!(breaker.state(), State::Closed);
        fail(&breaker, 1);
        assert_eq!(breaker.state(), State::Open);
    }
}

#[test]
fn a_crowd_gets_exactly_the_probes_there_are() {
    let (breaker, _) = past_its_break(|b| b.probes(3));
    assert_eq!(together(32, || breaker.try_acquire_owned()).iter().flatten().count(), 3);
}

#[test]
fn totals_are_exact_with_more_threads_than_there_are_lanes_and_as_threads_come_and_go() {
    let (breaker, _) = breaker(|b| b.threshold(u32::MAX).failure_rate(0.9));
    for threads in [1_100, 4, 4] {
        together(threads, || {
            for breaker in [breaker.clone(), breaker.key("eu")] {
                succeed(&breaker, 10);
                fail(&breaker, 2);
            }
        });
    }
    let snapshot = breaker.snapshot();
    assert_eq!((snapshot.totals.successes, snapshot.totals.failures), (22_160, 4_432));
    assert_eq!((snapshot.counts.successes, snapshot.counts.failures), (11_080, 2_216));
}

#[test]
fn a_thread_locals_destructor_may_call_a_breaker() {
    struct Client(Breaker);
    impl Drop for Client {
        fn drop(&mut self) {
            succeed(&self.0, 2);
            fail(&self.0, 1);
        }
    }
    thread_local!(static CLIENT: std::cell::OnceCell<Client> = const { std::cell::OnceCell::new() });
    let (breaker, _) = past_its_break(|b| b);
    let own = breaker.clone();
    let thread = thread::spawn(move || {
        CLIENT.with(|client| _ = client.set(Client(own.clone())));
        succeed(&own, 1);
    });
    thread.join().unwrap();
    assert_eq!((breaker.snapshot().totals.successes, breaker.state()), (3, State::Open));
}
