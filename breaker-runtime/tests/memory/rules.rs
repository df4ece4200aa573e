use std::panic::catch_unwind;

use breaker_runtime::State::{Closed, HalfOpen, Open};
use breaker_runtime::{Breaker, Outcome};

use crate::support::*;

#[test]
fn it_opens_on_the_fifth_failure_in_a_row_and_a_success_starts_the_count_again() {
    let (breaker, _) = breaker(|b| b);
    fail(&breaker, 4);
    succeed(&breaker, 1);
    fail(&breaker, 4);
    breaker.try_acquire().unwrap().record(Outcome::Ignored);
    assert_eq!(breaker.state(), Closed);
    fail(&breaker, 1);
    assert_eq!((breaker.state(), rejected(&breaker)), (Open, Some(ms(5_000))));
}

#[test]
fn a_streak_of_more_than_a_million_is_counted_exactly() {
    let (breaker, _) = breaker(|b| b.threshold(1_048_580));
    fail(&breaker, 1_048_579);
    assert_eq!(breaker.state(), Closed);
    fail(&breaker, 1);
    assert_eq!(breaker.state(), Open);
}

#[test]
fn a_rate_has_to_be_exceeded_and_is_compared_exactly() {
    for (rate, calls, failures) in
        [(0.29, 100, 29), (0.07, 100, 7), (0.57, 100, 57), (1.0 / 3.0, 9, 3), (0.5, 2, 1)]
    {
        let (breaker, _) = breaker(|b| b.threshold(1).failure_rate(rate));
        succeed(&breaker, calls - failures);
        fail(&breaker, failures);
        assert_eq!(
            (breaker.state(), breaker.snapshot().counts.calls()),
            (Closed, calls as u64),
            "{rate}"
        );
        fail(&breaker, 1);
        assert_eq!(breaker.state(), Open, "{rate}");
    }
}

#[test]
fn the_rates_at_both_ends_can_be_exceeded() {
    for (rate, successes) in [(0.0, 1_000), (0.999_999_999_999, 0)] {
        let (breaker, _) = breaker(|b| b.threshold(1).failure_rate(rate));
        succeed(&breaker, successes);
        fail(&breaker, 1);
        assert_eq!(breaker.state(), Open);
    }
}

#[test]
fn a_success_that_completes_min_calls_does_not_open_it_but_the_next_failure_does() {
    let (breaker, _) = breaker(|b| b.threshold(2).window(ms(1_000)).min_calls(6));
    fail(&breaker, 4);
    succeed(&breaker, 3);
    assert_eq!(breaker.state(), Closed);
    fail(&breaker, 1);
    assert_eq!(breaker.state(), Open);
}

#[test]
fn a_failure_counts_for_nine_tenths_of_the_window_at_least_and_the_window_at_most() {
    for offset in [0, 1, 50, 99] {
        for (age, state) in [(900, Open), (1_000, Closed)] {
            let (breaker, clock) = breaker(|b| b.threshold(2).window(ms(1_000)));
            clock.advance(ms(offset));
            fail(&breaker, 1);
            clock.advance(ms(age));
            fail(&breaker, 1);
            assert_eq!(breaker.state(), state, "at {offset} ms");
        }
    }
}

#[test]
fn the_first_call_at_the_deadline_is_the_probe() {
    let (breaker, clock) = breaker(|b| b.threshold(1));
    fail(&breaker, 1);
    clock.advance(ms(4_999));
    assert_eq!(rejected(&breaker), Some(ms(1)));
    assert_eq!(breaker.state(), Open);
    clock.advance(ms(1));
    let seen = breaker.snapshot();
    assert_eq!((breaker.state(), seen.state, seen.time_left), (HalfOpen, HalfOpen, None));
    let probe = breaker.try_acquire().unwrap();
    assert_eq!((breaker.state(), rejected(&breaker)), (HalfOpen, None));
    probe.record(Outcome::Success);
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn on_the_real_clock_the_wait_is_never_longer_than_the_break_and_the_break_ends() {
    let breaker = Breaker::builder("real").threshold(1).timeout(ms(60)).build().unwrap();
    let start = std::time::Instant::now();
    fail(&breaker, 1);
    while let Err(rejection) = breaker.try_acquire() {
        assert!(rejection.retry_after().unwrap() <= ms(60));
    }
    assert!(start.elapsed() >= ms(60));
}

#[test]
fn a_probe_that_outlives_its_slot_still_counts() {
    let (breaker, clock) = past_its_break(|b| b);
    let slow = breaker.try_acquire().unwrap();
    clock.advance(ms(5_000));
    let next = breaker.try_acquire().unwrap();
    slow.record(Outcome::Success);
    next.record(Outcome::Failure);
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn failed_probes_double_the_break_with_jitter_and_closing_resets_it() {
    let (breaker, clock) = breaker(|b| b.threshold(1).timeout(ms(1_000)).max_timeout(ms(5_000)));
    fail(&breaker, 1);
    assert_eq!(rejected(&breaker), Some(ms(1_000)));
    let mut breaks = Vec::new();
    for full in [2_000, 4_000].into_iter().chain([5_000; 300]) {
        clock.advance(rejected(&breaker).unwrap());
        fail(&breaker, 1);
        breaks.push(rejected(&breaker).unwrap());
        assert!((ms(full * 9 / 10)..=ms(full)).contains(breaks.last().unwrap()));
    }
    assert!(
        breaks[2..].iter().any(|&span| span < ms(4_600))
            && breaks.iter().any(|&span| span > ms(4_900))
    );
    clock.advance(ms(5_000));
    succeed(&breaker, 1);
    fail(&breaker, 1);
    assert_eq!(rejected(&breaker), Some(ms(1_000)));
}

#[test]
fn a_call_inside_a_probe_is_part_of_it() {
    let (breaker, _) = past_its_break(|b| b);
    let (other, _) = past_its_break(|b| b);
    let _others_probe = other.try_acquire().unwrap();
    let outer = breaker.try_call(|| {
        fail(&breaker, 1);
        succeed(&breaker, 2);
        assert_eq!(breaker.state(), HalfOpen);
        rejected(&other);
        std::thread::scope(|threads| threads.spawn(|| rejected(&breaker)).join())
    });
    assert!(outer.unwrap().is_ok());
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn holding_a_probes_permit_admits_nothing_else() {
    let (breaker, _) = past_its_break(|b| b);
    let _probe = breaker.try_acquire().unwrap();
    rejected(&breaker);
}

#[test]
fn a_panic_is_a_failure_and_goes_on_unwinding() {
    let (breaker, clock) = breaker(|b| b.threshold(3));
    let body = catch_unwind(|| breaker.try_call(|| -> Result<(), ()> { panic!("body") }));
    assert_eq!(body.unwrap_err().downcast_ref(), Some(&"body"));
    assert!(catch_unwind(|| breaker.try_call_with(|()| panic!("classifier"), || ())).is_err());
    let holder = catch_unwind(|| {
        let _permit = breaker.try_acquire();
        panic!("holder")
    });
    assert_eq!((holder.is_err(), breaker.state()), (true, Open));

    clock.advance(ms(5_000));
    assert!(catch_unwind(|| breaker.try_call(|| -> Result<(), ()> { panic!("probe") })).is_err());
    clock.advance(ms(5_000));
    let _probe = breaker.try_acquire().unwrap();
    rejected(&breaker);
}

#[test]
fn a_call_made_while_another_panic_unwinds_keeps_its_own_outcome() {
    struct Flush<'a>(&'a Breaker);
    impl Drop for Flush<'_> {
        fn drop(&mut self) {
            succeed(self.0, 1);
            self.0.try_acquire().unwrap().record(Outcome::Success);
        }
    }
    let (breaker, _) = breaker(|b| b.threshold(1));
    let unwound = catch_unwind(|| {
        let _flush = Flush(&breaker);
        panic!("unrelated")
    });
    assert_eq!((unwound.is_err(), breaker.state()), (true, Closed));
}

#[test]
fn a_slow_call_is_a_failure_and_its_result_is_still_returned() {
    let (breaker, clock) = breaker(|b| b.threshold(2).slow_call(ms(100)));
    let take = |span| {
        breaker.try_call(|| {
            clock.advance(span);
            Ok::<_, ()>(())
        })
    };
    assert_eq!((take(ms(100)), breaker.snapshot().totals.failures), (Ok(Ok(())), 0));
    assert_eq!(take(ms(101)), Ok(Ok(())));
    let dropped = breaker.try_acquire_owned().unwrap();
    clock.advance(ms(101));
    drop(dropped);
    assert_eq!(breaker.state(), Open);
}

#[test]
fn a_force_holds_until_a_reset() {
    let (breaker, clock) = breaker(|b| b.threshold(1));
    breaker.force_open();
    clock.advance(std::time::Duration::MAX);
    assert_eq!((rejected(&breaker), breaker.snapshot().time_left), (None, None));
    breaker.force_closed();
    fail(&breaker, 10);
    breaker.reset();
    assert_eq!(breaker.state(), Closed);
    fail(&breaker, 1);
    assert_eq!(rejected(&breaker), Some(ms(5_000)));
}

#[test]
fn with_a_failure_rate_the_probes_are_judged_by_it() {
    use Outcome::{Failure, Success};
    for (outcomes, state) in [
        (&[Failure, Success][..], HalfOpen),
        (&[Failure, Success, Success], Closed),
        (&[Success, Success, Failure], Closed),
        (&[Failure, Failure], Open),
        (&[Failure, Success, Failure], Open),
    ] {
        let (breaker, _) = past_its_break(|b| b.failure_rate(0.5).probes(3));
        outcomes.iter().for_each(|outcome| breaker.try_acquire().unwrap().record(*outcome));
        assert_eq!(breaker.state(), state, "{outcomes:?}");
    }
}

#[test]
fn an_error_that_failure_if_turns_down_ends_a_streak_and_passes_a_probe() {
    let not_found = |breaker: &Breaker| {
        let classify = Outcome::failure_if(|error: &String| error != "not found");
        assert_eq!(
            breaker.call_with(classify, || Err::<(), _>("not found".into())),
            Err("not found".into())
        );
    };
    let (closed, _) = breaker(|b| b.threshold(2));
    for _ in 0..10 {
        fail(&closed, 1);
        not_found(&closed);
    }
    let (probed, _) = past_its_break(|b| b);
    not_found(&probed);
    assert_eq!([closed.state(), probed.state()], [Closed; 2]);
}
