//! Faults that only the real threads and futures can show. They run on the real clock.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{self, sleep};

use breaker_runtime::store::{Action, Batch, Edit, Request, Store};
use breaker_runtime::{Breaker, Builder, Outcome, State, StoreHealth, check, flush};

use crate::support::*;
use crate::switched::*;

fn build(store: impl Store, set_up: impl FnOnce(Builder) -> Builder) -> Breaker {
    set_up(Breaker::builder("shared")).store(store).build().unwrap()
}

fn is_rejected(breaker: &Breaker) -> bool {
    breaker.try_acquire().is_err()
}

#[test]
fn a_fifth_failure_that_ends_a_call_longer_than_the_idle_time_trips_it() {
    let store = Switched::default();
    let breaker = shared(store.clone());
    fail(&breaker, 4);
    let long = breaker.try_acquire().unwrap();
    sleep(ms(11_000));
    long.record(Outcome::Failure);
    assert!(is_rejected(&breaker));
    eventually(|| is_rejected(&shared(store.clone())));
}

#[test]
fn five_failures_trip_it_with_an_outage_of_the_store_between_each_two() {
    let store = Switched::default();
    let breaker = shared(store.clone());
    for _ in 0..5 {
        store.0.refuses.store(true, SeqCst);
        fail(&breaker, 1);
        eventually(|| matches!(breaker.snapshot().store, Some(StoreHealth::Down(_))));
        store.0.refuses.store(false, SeqCst);
        becomes_up(&breaker);
    }
    assert!(is_rejected(&breaker));
}

#[tokio::test]
async fn a_silent_store_holds_up_only_the_first_caller_that_has_a_short_deadline() {
    let store = Switched::default();
    let (release, held) = mpsc::sync_channel::<()>(0);
    let switches = Arc::clone(&store.0);
    thread::spawn(move || {
        let _stall = switches.gate.lock();
        held.iter().for_each(drop);
    });
    release.send(()).unwrap();
    let parent = shared(store);
    let mut ran = 0;
    for breaker in (0..14).flat_map(|key| [parent.key(key), parent.clone()]) {
        let call = breaker.try_call_async(|| async { Ok::<_, ()>(()) });
        ran += u32::from(tokio::time::timeout(ms(50), call).await.is_ok_and(|it| it.is_ok()));
    }
    assert!(ran >= 27, "{ran} of 28");
}

#[test]
fn a_backlog_of_keys_holds_up_neither_another_breakers_successes_nor_a_force() {
    let store = Switched::default();
    store.0.round_trip.store(50, SeqCst);
    let process = Arc::new(store.clone());
    let keyed = build(Arc::clone(&process), |b| b.failure_rate(0.5).max_keys(100_000));
    let other = Breaker::builder("other").failure_rate(0.5).store(process).build().unwrap();
    succeed(&keyed.key("first"), 1);
    let stored_keys = || store.ids().iter().filter(|id| id.contains('#')).count();
    eventually(|| store.ids().iter().any(|id| id.ends_with("%keys")));
    (0..30_000).for_each(|key| succeed(&keyed.key(key), 1));

    succeed(&other, 1);
    eventually(|| store.ids().iter().any(|id| id.ends_with(":other")));
    shared(store.0.data.clone()).force_open();
    eventually(|| is_rejected(&keyed.key("first")));
    assert!(stored_keys() < 20_000, "they waited for the backlog");
}

#[test]
fn a_trip_by_rate_is_shared_and_ends_although_its_counting_began_in_the_future() {
    let store = Switched::default();
    let edits = vec![("began".into(), Edit::Set(1 << 52))];
    let action = Action::Apply(Batch { generation: 0, edits, keep: ms(600_000) });
    let request = Request { id: "breaker:v1::shared".into(), action };
    store.connect().unwrap().exchange(&[request]).unwrap();
    let [ours, theirs] =
        [(); 2].map(|()| build(store.clone(), |b| b.failure_rate(0.5).timeout(ms(2_000))));
    becomes_up(&ours);
    fail(&ours, 5);
    eventually(|| theirs.state() == State::Open);
    eventually(|| ours.try_call(|| Ok::<_, ()>(())).is_ok());
    eventually(|| theirs.state() == State::Closed);
}

#[test]
fn a_process_that_starts_after_the_stores_clock_was_set_back_keeps_a_keys_force() {
    let store = Switched::default();
    let operator = shared(store.clone());
    operator.reset();
    operator.key("eu").force_open();
    eventually(|| store.ids().iter().any(|id| id.contains(":eu#")));
    store.0.clock_set_back.store(3_600_000, SeqCst);
    for _ in 0..2 {
        let key = shared(store.clone()).key("eu");
        eventually(|| is_rejected(&key));
        sleep(ms(200));
        assert!(is_rejected(&key) && is_rejected(&operator.key("eu")));
    }
}

#[test]
fn a_key_whose_parent_or_factory_was_dropped_follows_the_fleets_commands() {
    let store = Switched::default();
    let factory = Breaker::builder("shared").store(store.clone()).factory().unwrap();
    let keys = [shared(store.clone()).key("eu"), factory.create("us", 5, 0.5).unwrap()];
    drop(factory);
    let operator = shared(store.clone());
    operator.force_open();
    eventually(|| keys.iter().all(is_rejected));
    operator.reset();
    eventually(|| !keys.iter().any(is_rejected));
    drop((keys, operator));
    eventually(|| Arc::strong_count(&store.0) == 1);
}

#[test]
fn a_distant_store_with_a_slow_login_comes_up_and_hands_out_one_probe() {
    let store = Switched::default();
    store.0.login_time.store(400, SeqCst);
    store.0.round_trip.store(130, SeqCst);
    let fleet = [(); 6].map(|()| build(store.clone(), |b| b.timeout(ms(3_000))));
    fail(&fleet[0], 5);
    fleet.iter().for_each(becomes_up);
    eventually(|| fleet.iter().all(|breaker| breaker.state() == State::Open));

    let mut probes = Vec::new();
    let mut race = || {
        thread::scope(|scope| {
            let callers =
                Vec::from_iter(fleet[1..].iter().map(|it| scope.spawn(|| it.try_acquire_owned())));
            probes.extend(callers.into_iter().flat_map(|caller| caller.join().unwrap()));
        });
        probes.len()
    };
    eventually(|| race() > 0);
    assert_eq!(race(), 1);
}

/// What a program that does `act` and ends has sent to a store whose login takes 700 ms.
fn sent_before_exit(act: fn(&Breaker)) -> Option<String> {
    let printed = printed_by_own_process(&[]);
    if printed.is_none() {
        let store = Switched::default();
        store.0.login_time.store(700, SeqCst);
        store.0.prints.store(true, SeqCst);
        act(&shared(store));
    }
    printed
}

#[test]
fn a_program_that_fails_once_waits_at_exit_for_a_slow_login() {
    let printed = sent_before_exit(|breaker| fail(breaker, 1));
    assert!(printed.is_none_or(|it| it.contains(r#"("streak", Add(1))"#)));
}

#[test]
fn a_program_that_resets_waits_at_exit_for_a_slow_login() {
    assert!(sent_before_exit(Breaker::reset).is_none_or(|it| it.contains("closed reset")));
}

#[test]
fn a_logger_that_panics_ends_no_thread() {
    struct Panicking;
    impl log::Log for Panicking {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, _: &log::Record<'_>) {
            panic!("a bug in the logger");
        }

        fn flush(&self) {}
    }
    if in_own_process(&[]) {
        log::set_logger(&Panicking).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
        let store = Switched::default();
        store.0.refuses.store(true, SeqCst);
        let breaker = shared(store.clone());
        eventually(|| store.0.connections.load(SeqCst) > 2);
        store.0.refuses.store(false, SeqCst);
        becomes_up(&breaker);
        fail(&build(store.0.data.clone(), |b| b.threshold(1).timeout(ms(600_000))), 1);
        eventually(|| is_rejected(&breaker));
    }
}

#[test]
fn a_store_that_could_not_push_is_asked_again() {
    let store = Switched::default();
    store.0.cannot_push.store(true, SeqCst);
    let key = shared(store.clone()).key("eu");
    eventually(|| store.0.subscriptions.load(SeqCst) > 0);
    store.0.cannot_push.store(false, SeqCst);
    let operator = shared(store.0.data.clone()).key("eu");
    // A key that was never called does not poll.
    eventually(|| {
        operator.force_open();
        key.snapshot().state == State::Open
    });
}

#[test]
fn a_flush_is_true_after_the_last_breaker_was_dropped() {
    if in_own_process(&[]) {
        for _ in 0..5 {
            let store = Switched::default();
            fail(&shared(store.clone()), 1);
            eventually(|| !store.ids().is_empty());
            sleep(ms(100));
            assert!(flush());
        }
    }
}

#[test]
fn a_listing_that_ends_after_the_last_breaker_was_dropped_leaves_nothing_to_flush() {
    if in_own_process(&[]) {
        let store = Switched::default();
        let gate = store.0.list_gate.lock();
        let parent = shared(store.clone());
        fail(&parent.key("eu"), 1);
        eventually(|| store.0.listings.load(SeqCst) == 1);
        // The listing holds the index, so the store's worker ends before the index has its news.
        drop(parent);
        sleep(ms(500));
        drop(gate);
        eventually(|| Arc::strong_count(&store.0) == 1);
        assert!(flush());
    }
}

#[test]
fn check_passes_after_an_idle_connection_was_closed() {
    if in_own_process(&[]) {
        let store = Switched::default();
        let breaker = shared(store.clone());
        for _ in 0..10 {
            becomes_up(&breaker);
            assert_eq!(check(), Ok(()));
            store.0.first_open_connection.store(store.0.connections.load(SeqCst), SeqCst);
        }
    }
}

#[test]
fn a_breaker_that_is_called_only_from_a_listener_probes() {
    let store = Switched::default();
    let process = Arc::new(store.clone());
    let called = build(Arc::clone(&process), |b| b.timeout(ms(300)));
    let watched = Breaker::builder("watched").store(process).build().unwrap();
    let has_run = Arc::new(AtomicBool::new(false));
    let (own, ran) = (called.clone(), Arc::clone(&has_run));
    fail(&build(store.clone(), |b| b.timeout(ms(300))), 5);
    eventually(|| called.state() == State::Open);
    let listener =
        watched.on_change(move |_| _ = own.try_call(|| Ok::<_, ()>(ran.swap(true, SeqCst))));

    let operator = Breaker::builder("watched").store(store).build().unwrap();
    // Changes that come quickly, or else so seldom that no lease is kept for them.
    let mut pause = [1_500, 1_500, 10].into_iter().cycle();
    eventually(|| {
        if operator.state() == State::Open {
            operator.reset()
        } else {
            operator.force_open()
        }
        sleep(ms(pause.next().unwrap()));
        has_run.load(SeqCst)
    });
    assert_eq!(called.state(), State::Closed);
    listener.remove();
}

#[test]
fn a_body_that_makes_its_future_obeys_the_fleet_and_does_not_wait_out_a_silent_store() {
    #[breaker_runtime::circuit_breaker(breaker = breaker)]
    fn call(breaker: &Breaker) -> impl Future<Output = Result<(), String>> {
        std::future::ready(Ok(()))
    }
    let is_rejected = |breaker: &Breaker| futures_executor::block_on(call(breaker)).is_err();
    let store = Switched::default();
    let operator = shared(store.clone());
    operator.force_open();
    eventually(|| !store.ids().is_empty());
    // On a busy machine, a new process may not hear from its store in time.
    eventually(|| is_rejected(&shared(store.clone())));

    let silent = Switched::default();
    let _stall = silent.0.gate.lock();
    let breaker = shared(silent.clone());
    assert!(!is_rejected(&breaker));
    assert_eq!(
        breaker.snapshot().store,
        Some(StoreHealth::Connecting),
        "a full wait ends in `Slow`"
    );
}
