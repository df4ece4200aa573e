//! The text of the error that tripped a breaker.

use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use breaker_runtime::{Breaker, Event, ManualClock, Outcome, State, circuit_breaker};

use crate::support::{Error, dependency};

const BREAK: Duration = Duration::from_secs(5);

fn watched(threshold: u32) -> (Breaker, ManualClock, Arc<Mutex<Vec<Event>>>) {
    let (clock, events) = (ManualClock::new(), Arc::new(Mutex::new(Vec::new())));
    let builder = Breaker::builder("api").threshold(threshold).slow_call(BREAK);
    let (breaker, seen) = (builder.clock(clock.clone()).build().unwrap(), Arc::clone(&events));
    breaker.on_change(move |event| seen.lock().unwrap().push(event.clone()));
    (breaker, clock, events)
}

#[circuit_breaker(breaker = breaker)]
fn fail(breaker: &Breaker, text: &str) -> anyhow::Result<()> {
    Err(anyhow::anyhow!("{text}")).context("loading")
}

#[test]
fn each_trip_has_its_own_error_until_the_breaker_closes() {
    let (breaker, clock, events) = watched(2);
    let cause = || breaker.snapshot().cause;
    fail(&breaker, "first").unwrap_err();
    assert_eq!(cause(), None);
    fail(&breaker, "https://ann:secret@api.test/v1?k=secret refused").unwrap_err();
    assert_eq!(cause().unwrap(), "loading: https://api.test/v1 refused");
    assert!(!format!("{:?}", fail(&breaker, "never").unwrap_err()).contains("api.test"));

    clock.advance(BREAK);
    fail(&breaker, "probe").unwrap_err();
    clock.advance(BREAK);
    let probe = breaker.try_acquire().unwrap();
    assert_eq!(cause().unwrap(), "loading: probe");
    probe.record(Outcome::Success);
    assert_eq!(cause(), None);
    breaker.force_open();
    assert_eq!(cause(), None);

    let events = events.lock().unwrap();
    assert_eq!(
        events[0].to_string(),
        "api: closed -> open for 5s (too many failures in a row): loading: https://api.test/v1 refused"
    );
    let causes = Vec::from_iter(events[1..].iter().map(Event::cause));
    assert_eq!(causes, [None, Some("loading: probe"), None, None, None]);
}

#[test]
fn a_trip_with_no_text_shows_no_earlier_one() {
    #[circuit_breaker(breaker = breaker)]
    fn without_display(breaker: &Breaker) -> Result<u32, Error> {
        dependency(false)
    }
    let (breaker, clock, _) = watched(1);
    fail(&breaker, "first").unwrap_err();
    clock.advance(BREAK);
    without_display(&breaker).unwrap_err();
    assert_eq!((breaker.state(), breaker.snapshot().cause), (State::Open, None));
}

#[test]
fn an_error_that_does_not_count_is_not_the_cause_of_a_slow_calls_trip() {
    #[circuit_breaker(breaker = breaker, classify = |_| Outcome::Ignored)]
    fn slow(breaker: &Breaker, clock: &ManualClock) -> Result<(), String> {
        clock.advance(2 * BREAK);
        Err("not found".into())
    }
    let (breaker, clock, _) = watched(1);
    slow(&breaker, &clock).unwrap_err();
    assert_eq!((breaker.state(), breaker.snapshot().cause), (State::Open, None));
}

#[tokio::test(start_paused = true)]
async fn a_call_timeout_is_a_cause() {
    #[circuit_breaker(breaker = breaker, call_timeout = "1s")]
    async fn hang(breaker: &Breaker) -> Result<(), String> {
        std::future::pending().await
    }
    let (breaker, ..) = watched(1);
    let error = hang(&breaker).await.unwrap_err();
    assert_eq!(breaker.snapshot().cause, Some(error));
}

struct Displayed<F>(F);

impl<F: Fn() -> String> fmt::Display for Displayed<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0())
    }
}

#[test]
fn only_the_error_that_trips_is_displayed_and_it_may_use_the_breaker() {
    let breaker = Breaker::builder("rate").failure_rate(0.5).min_calls(20).build().unwrap();
    let times = Cell::new(0);
    let error = Displayed(|| {
        times.set(times.get() + 1);
        format!("it is {}", breaker.state())
    });
    while let Ok(permit) = breaker.try_acquire() {
        permit.record_with_cause(Outcome::Failure, &error);
    }
    assert_eq!((times.get(), breaker.snapshot().cause.unwrap().as_str()), (1, "it is open"));
}

#[test]
fn an_error_that_panics_when_displayed_loses_only_its_text() {
    let (breaker, _, events) = watched(1);
    let permit = breaker.try_acquire_owned().unwrap();
    permit.record_with_cause(Outcome::Failure, Displayed(|| panic!("on purpose")));
    let events = events.lock().unwrap();
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| (it.to(), it.cause()))),
        [(State::Open, None)]
    );
}
