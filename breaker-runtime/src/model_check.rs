//! Runs the real lock-free code under loom, through every interleaving with up to three
//! preemptions. `tests/model-check` builds and runs it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use loom::thread;

use crate::Outcome::{self, Failure, Success};
use crate::State::{self, Closed, HalfOpen, Open};
use crate::{Breaker, Builder, ManualClock, OwnedPermit};

const BREAK: Duration = Duration::from_secs(5);

struct Subject {
    breaker: Breaker,
    clock: ManualClock,
    events: Arc<Mutex<Vec<(State, State)>>>,
}

/// Checks `scenario` on a breaker and on a key, each in a row and with a window.
fn check(set_up: fn(Builder) -> Builder, scenario: fn(&Subject)) {
    for (has_window, is_key) in [(false, false), (false, true), (true, false), (true, true)] {
        let with_window =
            move |it| if has_window { set_up(it).window(12 * BREAK) } else { set_up(it) };
        check_one(with_window, is_key, scenario);
    }
}

fn check_one(
    set_up: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    is_key: bool,
    scenario: fn(&Subject),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.max_branches = 20_000;
    model.check(move || {
        let clock = ManualClock::new();
        let parent = set_up(Breaker::builder("checked")).clock(clock.clone()).build().unwrap();
        let breaker = if is_key { parent.key("eu") } else { parent.clone() };
        // Uses up the budget for timing calls, past which they take no lock. It also makes the
        // threads' counters now: loom cannot see the `OnceBox` that publishes them.
        calls(&breaker, &[Outcome::Ignored; 101]);
        let events = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&events);
        breaker.on_change(move |event| {
            thread::yield_now();
            seen.lock().unwrap().push((event.from(), event.to()));
        });
        scenario(&Subject { breaker, clock, events });
    });
}

impl Subject {
    fn spawn<T: 'static>(
        &self,
        work: impl FnOnce(&Breaker) -> T + 'static,
    ) -> thread::JoinHandle<T> {
        let breaker = self.breaker.clone();
        thread::spawn(move || work(&breaker))
    }

    fn events(&self) -> Vec<(State, State)> {
        self.events.lock().unwrap().clone()
    }
}

/// Returns how many of the calls ran.
fn calls(breaker: &Breaker, outcomes: &[Outcome]) -> u64 {
    outcomes
        .iter()
        .filter_map(|outcome| breaker.try_acquire().ok().map(|permit| permit.record(*outcome)))
        .count() as u64
}

#[test]
fn no_failure_is_lost_and_the_trip_is_one_event() {
    check(
        |builder| builder.threshold(4),
        |subject| {
            let other = subject.spawn(|breaker| calls(breaker, &[Failure; 2]));
            assert_eq!(calls(&subject.breaker, &[Failure; 2]) + other.join().unwrap(), 4);
            assert_eq!(subject.events(), [(Closed, Open)]);
        },
    );
}

#[test]
fn no_failure_is_lost_or_doubled_while_another_thread_holds_the_lock() {
    check(
        |builder| builder,
        |subject| {
            let other = subject.spawn(|breaker| calls(breaker, &[Failure; 3]));
            (0..2).for_each(|_| assert_eq!(subject.breaker.state(), Closed));
            other.join().unwrap();
            assert_eq!(subject.breaker.snapshot().counts.failures, 3);
        },
    );
}

#[test]
fn a_success_ends_the_streak_once_and_every_call_is_in_the_totals() {
    check(
        |builder| builder.threshold(9),
        |subject| {
            calls(&subject.breaker, &[Failure; 3]);
            let other = subject.spawn(|breaker| calls(breaker, &[Success, Success, Failure]));
            calls(&subject.breaker, &[Failure]);
            subject.breaker.snapshot();
            other.join().unwrap();
            let snapshot = subject.breaker.snapshot();
            assert_eq!((snapshot.totals.successes, snapshot.totals.failures), (2, 5));
            match snapshot.settings.window() {
                None => assert!((1..=2).contains(&snapshot.counts.failures)),
                Some(_) => {
                    assert_eq!((snapshot.counts.successes, snapshot.counts.failures), (2, 5))
                }
            }
        },
    );
}

#[test]
fn never_more_than_probes_calls_are_on_trial() {
    check(
        |builder| builder.threshold(1).probes(2),
        |subject| {
            calls(&subject.breaker, &[Failure]);
            subject.clock.advance(BREAK);
            let ask = |breaker: &Breaker| {
                (0..2).flat_map(|_| breaker.try_acquire_owned()).collect::<Vec<OwnedPermit>>()
            };
            let other = subject.spawn(ask);
            let (mine, theirs) = (ask(&subject.breaker), other.join().unwrap());
            assert_eq!(mine.len() + theirs.len(), 2);
            assert_eq!(subject.events(), [(Closed, Open), (Open, HalfOpen)]);
        },
    );
}

#[test]
fn a_late_result_changes_nothing_in_a_newer_state() {
    fn late(subject: &Subject, outcome: Outcome) {
        let other = subject.spawn(move |breaker| {
            calls(breaker, &[Success]);
            let permit = breaker.try_acquire_owned().unwrap();
            let own = breaker.clone();
            let resetter = thread::spawn(move || {
                own.reset();
                calls(&own, &[Failure]);
            });
            permit.record(outcome);
            resetter.join().unwrap();
        });
        other.join().unwrap();
        let counts = subject.breaker.snapshot().counts;
        assert_eq!((subject.events(), counts.successes, counts.failures), (vec![], 0, 1));
    }
    check(|builder| builder.threshold(2), |subject| late(subject, Success));
    check(|builder| builder.threshold(2), |subject| late(subject, Failure));
}

#[test]
fn racing_changes_are_each_told_once_and_in_order() {
    check(
        |builder| builder.threshold(1),
        |subject| {
            let other = subject.spawn(|breaker| calls(breaker, &[Failure]));
            subject.breaker.reset();
            calls(&subject.breaker, &[Failure]);
            other.join().unwrap();
            let (trip, reset) = ((Closed, Open), (Open, Closed));
            assert!(
                [vec![trip], vec![trip, reset, trip]].contains(&subject.events()),
                "{:?}",
                subject.events()
            );
        },
    );
}

#[test]
fn a_rejection_that_races_a_force_never_says_to_wait_for_longer_than_the_break() {
    check(
        |builder| builder.threshold(1),
        |subject| {
            calls(&subject.breaker, &[Failure]);
            let other = subject.spawn(Breaker::force_open);
            let wait = subject.breaker.try_acquire().unwrap_err().retry_after();
            assert!([Some(BREAK), None].contains(&wait), "{wait:?}");
            other.join().unwrap();
        },
    );
}

/// Checks `scenario` on an adaptive breaker, and on a key of one.
fn check_adaptive(scenario: fn(&Subject)) {
    [false, true]
        .into_iter()
        .for_each(|is_key| check_one(|it| it.adaptive(true), is_key, scenario));
}

#[test]
fn under_adaptive_each_success_is_set_against_one_failure() {
    check_adaptive(|subject| {
        calls(&subject.breaker, &[Success]);
        calls(&subject.breaker, &[Failure; 2]);
        let other = subject.spawn(|breaker| calls(breaker, &[Success, Failure]));
        calls(&subject.breaker, &[Failure]);
        other.join().unwrap();
        let counts = subject.breaker.snapshot().counts;
        assert_eq!((counts.successes, counts.failures), (1, 4));
    });
}

#[test]
fn under_adaptive_never_more_calls_are_in_flight_than_the_limit() {
    check_adaptive(|subject| {
        calls(&subject.breaker, &[Failure; 13]);
        subject.clock.advance(BREAK);
        let probe = subject.breaker.try_acquire_owned().unwrap();
        let ask =
            |breaker: &Breaker| Vec::from_iter((0..2).flat_map(|_| breaker.try_acquire_owned()));
        let other = subject.spawn(ask);
        probe.record(Success);
        let (mine, theirs) = (ask(&subject.breaker), other.join().unwrap());
        assert_eq!(mine.len() + theirs.len(), 2);
        assert_eq!(subject.events(), [(Closed, Open), (Open, HalfOpen)]);
    });
}
