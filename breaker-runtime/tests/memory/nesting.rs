//! Calls that are made inside a call on the same breaker.

use std::future::pending;
use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;

use breaker_runtime::Breaker;
use breaker_runtime::State::{Closed, Open};

use crate::support::*;

type Call = Result<(), String>;

fn recurse(breaker: &Breaker, depth: u32) -> Call {
    breaker.call(|| if depth == 0 { Err("down".into()) } else { recurse(breaker, depth - 1) })
}

#[test]
fn an_inner_success_does_not_hide_the_outer_failure() {
    let (breaker, _) = breaker(|b| b);
    for _ in 0..5 {
        let query = || breaker.call(|| Call::Ok(())).and(Call::Err("down".into()));
        assert_eq!(breaker.call(query), Err("down".into()));
    }
    rejected(&breaker);
}

#[test]
fn a_failure_deep_in_a_recursion_counts_once() {
    for depth in [5, 100] {
        let (breaker, _) = breaker(|b| b);
        (0..5).for_each(|_| assert_eq!(recurse(&breaker, depth), Err("down".into())));
        assert_eq!(breaker.snapshot().totals.calls(), 5);
        rejected(&breaker);
    }
}

#[test]
fn a_permit_inside_a_call_and_a_call_through_another_breaker_are_nested_too() {
    let ((outer, _), (between, _)) = (breaker(|b| b.threshold(1)), breaker(|b| b));
    let body = || {
        outer.try_acquire().unwrap().record(breaker_runtime::Outcome::Failure);
        between.call(|| recurse(&outer, 0)).or(Call::Ok(()))
    };
    assert_eq!(outer.call(body), Ok(()));
    assert_eq!((outer.state(), between.snapshot().totals.failures), (Closed, 1));
}

#[test]
fn a_key_counts_inside_a_call_of_its_parent_or_of_another_key() {
    let (parent, _) = breaker(|b| b.threshold(1));
    let body = || parent.key("us").call(|| recurse(&parent.key("eu"), 0).or(Call::Ok(())));
    assert_eq!(parent.call(body), Ok(()));
    assert_eq!([parent.key("eu").state(), parent.key("us").state()], [Open, Closed]);
}

#[test]
fn nested_futures_that_hang_count_once_and_others_on_the_thread_stand_alone() {
    let (breaker, clock) = breaker(|b| b.threshold(3));
    succeed(&breaker, 1);
    {
        let call = pin!(breaker.call_async(|| breaker.call_async(pending::<Call>)));
        assert!(call.poll(&mut Context::from_waker(Waker::noop())).is_pending());
        fail(&breaker, 1);
        clock.advance(ms(1_000));
    }
    fail(&breaker, 1);
    assert_eq!((breaker.snapshot().totals.failures, breaker.state()), (3, Open));
}

#[test]
fn a_force_stops_the_calls_inside_one_that_is_running() {
    let (breaker, _) = breaker(|b| b);
    let body = || {
        breaker.force_open();
        assert_eq!(rejected(&breaker), None);
        Call::Ok(())
    };
    assert_eq!(breaker.call(body), Ok(()));
}

#[test]
fn a_panic_leaves_no_call_behind_on_its_thread() {
    let (breaker, _) = breaker(|b| b.threshold(2));
    let inner = || breaker.call(|| -> Call { panic!("in a nested call") });
    assert!(std::panic::catch_unwind(|| breaker.call(inner)).is_err());
    fail(&breaker, 1);
    rejected(&breaker);
}

/// A call that makes `nested` calls on other threads, one after another.
fn call_across_threads(
    breaker: &Breaker,
    nested: usize,
    is_up: bool,
) -> Result<Result<(), ()>, ()> {
    let connect = || breaker.try_call(|| if is_up { Ok(()) } else { Err(()) }).unwrap_or(Err(()));
    let query =
        || (0..nested).try_for_each(|_| thread::scope(|it| it.spawn(connect).join().unwrap()));
    breaker.try_call(query).map_err(drop)
}

#[test]
fn a_probe_whose_nested_calls_run_on_other_threads_comes_to_close_it() {
    for (nested, probes) in [(1, 1), (3, 1), (10, 3)] {
        let (breaker, clock) = past_its_break(|b| b.probes(probes));
        for _ in 0..4 {
            while call_across_threads(&breaker, nested, true) == Ok(Err(())) {}
            clock.advance(ms(5_000));
        }
        assert_eq!(breaker.state(), Closed, "{nested} {probes}");
        assert_eq!(call_across_threads(&breaker, nested, true), Ok(Ok(())));
    }
}

#[test]
fn such_a_probe_leaves_it_open_while_the_dependency_is_down() {
    let (breaker, clock) = past_its_break(|b| b);
    for _ in 0..30 {
        assert_eq!(call_across_threads(&breaker, 1, false), Ok(Err(())));
        assert_eq!(rejected(&breaker), Some(ms(5_000)));
        clock.advance(ms(5_000));
    }
    let extra_calls = breaker.snapshot().totals.failures - 31;
    assert_eq!(extra_calls, 7, "one in every fourth break");
}
