use std::sync::{Arc, Mutex};

use breaker_runtime::State::{Closed, HalfOpen, Open};
use breaker_runtime::{Breaker, Event, Origin, Reason};
use log::Level;

use crate::support::*;

fn listen(breaker: &Breaker) -> Arc<Mutex<Vec<Event>>> {
    let events = Arc::<Mutex<Vec<Event>>>::default();
    let seen = Arc::clone(&events);
    breaker.on_change(move |event| seen.lock().unwrap().push(event.clone()));
    events
}

#[test]
fn each_change_is_one_event_and_one_log_line() {
    let log = log_of("logged cycle");
    let (breaker, clock) = named("logged cycle", |b| b.threshold(2));
    let events = listen(&breaker);
    succeed(&breaker, 3);
    breaker.reset();
    fail(&breaker, 2);
    rejected(&breaker);
    clock.advance(ms(5_000));
    succeed(&breaker, 1);
    breaker.force_closed();
    breaker.reset();

    let events = events.lock().unwrap();
    assert!(events.iter().all(|event| event.origin() == Origin::Local && event.key().is_none()));
    assert_eq!(
        events
            .iter()
            .map(|event| (event.from(), event.to(), event.is_forced(), event.reason()))
            .collect::<Vec<_>>(),
        [
            (Closed, Open, false, Reason::FailuresInARow),
            (Open, HalfOpen, false, Reason::BreakEnded),
            (HalfOpen, Closed, false, Reason::ProbesSucceeded),
            (Closed, Closed, true, Reason::Forced),
            (Closed, Closed, false, Reason::Reset),
        ]
    );
    assert_eq!(
        log()[0],
        (Level::Warn, "logged cycle: closed -> open for 5s (too many failures in a row)".into())
    );
    assert_eq!(log()[1..].iter().map(|(level, _)| *level).collect::<Vec<_>>(), [Level::Info; 4]);
}

#[test]
fn a_listener_may_call_the_breaker_or_panic() {
    let (breaker, _) = breaker(|b| b.threshold(1));
    breaker.on_change(|_| panic!("listener"));
    let own = breaker.clone();
    breaker.on_change(move |event| {
        if event.to() == Open {
            own.reset();
            succeed(&own.key("eu"), 1);
        }
    });
    let events = listen(&breaker);
    fail(&breaker, 2);
    assert_eq!(
        events.lock().unwrap().iter().map(Event::to).collect::<Vec<_>>(),
        [Open, Closed, Open, Closed]
    );
}

#[test]
fn a_logger_may_call_the_breaker() {
    let log = log_of("logged reentrantly");
    let (breaker, _) = named("logged reentrantly", |b| b.threshold(1).timeout(ms(1)));
    fail(&breaker, 1);
    assert_eq!((log().len(), breaker.snapshot().totals.rejected), (1, 1));
}

#[test]
fn a_parent_hears_all_its_keys_and_a_key_only_itself() {
    let (parent, _) = breaker(|b| b.threshold(1));
    let (all, one) = (listen(&parent), listen(&parent.key("eu")));
    ["eu", "us"].iter().for_each(|key| fail(&parent.key(key), 1));
    let keys = |events: &Mutex<Vec<Event>>| {
        events.lock().unwrap().iter().flat_map(Event::key).collect::<String>()
    };
    assert_eq!((keys(&all), keys(&one)), ("euus".into(), "eu".into()));
}

#[test]
fn a_listener_for_all_breakers_hears_until_it_is_removed() {
    let (sender, names) = std::sync::mpsc::channel();
    let listener =
        breaker_runtime::on_change(move |event| _ = sender.send(event.name().to_owned()));
    let (breaker, _) = named("heard", |b| b);
    breaker.force_open();
    listener.remove();
    breaker.reset();
    assert_eq!(names.iter().filter(|name| name == "heard").count(), 1);
}

#[test]
fn logs_hold_no_secret_and_no_control_character_and_one_line_for_a_parents_order() {
    let log = log_of("logged\\nkeys");
    let (parent, _) = named("logged\nkeys", |b| b.threshold(1));
    let key = parent.key("https://ann:secret@a.test/\u{1b}[2J?token=secret");
    fail(&key, 1);
    parent.force_closed();
    assert!(log()[0].1.starts_with("logged\\nkeys[https://a.test/%1B%5B2J]: closed -> open"));
    assert_eq!(log().len(), 2);
    assert!(!format!("{key:?} {:?} {:?}", key.snapshot(), key.try_acquire()).contains("secret"));
}

#[test]
fn a_key_that_opens_after_its_parents_order_is_still_logged() {
    let log = log_of("logged after");
    let (parent, _) = named("logged after", |b| b.threshold(1));
    parent.reset();
    fail(&parent.key("eu"), 1);
    assert_eq!(log().iter().map(|(level, _)| *level).collect::<Vec<_>>(), [Level::Warn]);
}
