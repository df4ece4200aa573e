//! Breaks that the dependency asks for, and forces that end by themselves.

use std::time::Duration;

use breaker_runtime::State::{Closed, Open};
use breaker_runtime::{Breaker, Builder, Outcome};

use crate::support::*;

fn ask_for(breaker: &Breaker, span: Duration) {
    breaker.try_call_with(|()| Outcome::RetryAfter(span), || ()).unwrap();
}

const POLICIES: [fn(Builder) -> Builder; 4] =
    [|b| b, |b| b.failure_rate(0.5).probes(5), |b| b.adaptive(true), |b| b.slow_call(ms(1))];

#[test]
fn it_opens_for_that_long_under_every_policy_also_as_a_probe() {
    for policy in POLICIES {
        let (breaker, clock) = breaker(policy);
        succeed(&breaker, 100);
        for span in [ms(30_000), ms(7)] {
            let call = breaker.try_acquire().unwrap();
            clock.advance(ms(2));
            call.record(Outcome::RetryAfter(span));
            assert_eq!(rejected(&breaker), Some(span));
            clock.advance(span);
        }
        succeed(&breaker, 1);
        assert_eq!(breaker.snapshot().totals.failures, 2);
    }
}

#[test]
fn the_break_is_at_most_max_timeout_or_else_ten_minutes() {
    let [(plain, _), (capped, _)] = [breaker(|b| b), breaker(|b| b.max_timeout(ms(3_600_000)))];
    [&plain, &capped].into_iter().for_each(|breaker| ask_for(breaker, Duration::MAX));
    assert_eq!([rejected(&plain), rejected(&capped)], [Some(ms(600_000)), Some(ms(3_600_000))]);
}

#[test]
fn it_undoes_no_force() {
    for policy in POLICIES {
        let (parent, clock) = breaker(policy);
        let late = parent.try_acquire().unwrap();
        parent.force_open();
        late.record(Outcome::RetryAfter(ms(10)));
        clock.advance(ms(60_000));
        assert_eq!(rejected(&parent), None);

        parent.force_closed();
        for breaker in [parent.key("eu"), parent] {
            ask_for(&breaker, ms(10_000));
            succeed(&breaker, 1);
        }
    }
}

#[test]
fn a_force_for_a_time_ends_by_itself_on_the_breaker_and_its_keys() {
    let (parent, clock) = breaker(|b| b.threshold(1));
    let both = [parent.key("eu"), parent.clone()];
    parent.force_open_for(ms(60_000));
    clock.advance(ms(59_999));
    assert_eq!(both.each_ref().map(rejected), [None; 2]);
    assert_eq!(parent.snapshot().time_left, Some(ms(1)));
    clock.advance(ms(1));
    both.iter().for_each(|breaker| succeed(breaker, 1));

    parent.force_closed_for(ms(60_000));
    both.iter().for_each(|breaker| fail(breaker, 9));
    clock.advance(ms(60_000));
    assert_eq!(both.each_ref().map(Breaker::state), [Closed; 2]);
    both.iter().for_each(|breaker| fail(breaker, 1));
    assert_eq!(both.each_ref().map(Breaker::state), [Open; 2]);

    parent.force_open_for(Duration::MAX);
    assert_eq!(rejected(&parent), None);
}
