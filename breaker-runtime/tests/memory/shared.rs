//! A store's real threads, over a store in this process. Most tests have a process of their own,
//! as `flush`, `check` and the store's log lines belong to the whole process.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};

use breaker_runtime::store::Store;
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::{Breaker, State, StoreHealth, check, flush};
use futures_executor::block_on;
use log::Level::{self, Info, Warn};

use crate::support::*;
use crate::switched::*;

fn levels(lines: Vec<(Level, String)>) -> Vec<Level> {
    lines.into_iter().map(|(level, _)| level).collect()
}

#[test]
fn a_change_is_pushed_to_a_key_that_does_not_poll() {
    let store = MemoryStore::new();
    let [ours, theirs] = [(); 2].map(|()| shared(store.clone()));
    let (ours, theirs) = (ours.key("eu"), theirs.key("eu"));
    // A key that was never called is asleep, so it reads only when it hears of a swap.
    eventually(|| {
        ours.force_open();
        theirs.snapshot().state == State::Open
    });
}

#[test]
fn an_outage_is_one_warning_and_fails_check_and_flush_until_it_ends() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        store.0.refuses.store(true, SeqCst);
        let breaker = shared(store.clone());
        assert_eq!(
            check().unwrap_err().to_string(),
            "logged store is unavailable: refused for now"
        );
        fail(&breaker, 5);
        assert!(!flush());
        eventually(|| {
            store.0.connections.load(SeqCst) > 4 && store.0.subscriptions.load(SeqCst) > 4
        });
        assert_eq!(breaker.snapshot().store.unwrap().to_string(), "down: refused for now");

        store.0.refuses.store(false, SeqCst);
        assert_eq!(check(), Ok(()));
        eventually(flush);
        assert_eq!(levels(log()), [Warn, Info]);
        eventually(|| shared(store.0.data.clone()).try_acquire().is_err());
    }
}

#[test]
fn a_store_that_keeps_relapsing_is_one_warning_too() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        let breaker = shared(store.clone());
        becomes_up(&breaker);
        store.0.refuses_breakers.store(true, SeqCst);
        breaker.force_open();
        eventually(|| store.0.connections.load(SeqCst) > 5);
        assert_eq!(levels(log()), [Warn, Info]);
    }
}

#[test]
fn a_store_that_stalls_is_one_warning_and_an_async_call_yields_while_it_waits() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        let breaker = shared(store.clone());
        becomes_up(&breaker);
        let (stall, key) = (store.0.gate.lock(), breaker.key("eu"));
        let mut call = std::pin::pin!(key.try_acquire_async());
        assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert!(block_on(call).is_ok() && !flush());
        assert_eq!(breaker.snapshot().store, Some(StoreHealth::Slow));

        store.0.refuses.store(true, SeqCst);
        drop(stall);
        eventually(|| matches!(breaker.snapshot().store, Some(StoreHealth::Down(_))));
        assert_eq!(levels(log()), [Warn]);
    }
}

#[test]
fn a_slow_start_does_not_hide_why_the_store_then_refuses() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        let stall = store.0.gate.lock();
        let breaker = shared(store.clone());
        succeed(&breaker, 1);
        store.0.refuses.store(true, SeqCst);
        drop(stall);
        eventually(|| log().iter().any(|(_, line)| line.ends_with("refused for now")));
    }
}

#[test]
fn a_store_that_refuses_subscribers_is_polled_with_one_warning() {
    if in_own_process(&[]) {
        let (log, store) = (log_of("logged store"), Switched::default());
        store.0.refuses_subscribers.store(true, SeqCst);
        let breaker = shared(store.clone());
        shared(store.0.data.clone()).force_open();
        eventually(|| breaker.state() == State::Open && store.0.subscriptions.load(SeqCst) > 5);
        let pushless = log().into_iter().filter(|(_, line)| line.contains("does not push"));
        assert_eq!(levels(pushless.collect()), [Warn]);
    }
}

#[test]
fn a_refused_subscription_has_the_store_tested_before_it_is_blamed() {
    let store = Switched::default();
    store.0.refuses_subscribers.store(true, SeqCst);
    let breaker = shared(store.clone());
    let is_tested = || !store.0.data.connect().unwrap().list("").unwrap().is_empty();
    eventually(is_tested);
    assert_eq!(breaker.snapshot().totals.calls(), 0);
}

#[test]
fn breakers_share_a_stores_threads_which_end_with_the_last_of_them() {
    let store = Switched::default();
    let handle = Arc::new(store.clone());
    let breakers = [shared(Arc::clone(&handle)), shared(handle), shared(store.clone())];
    breakers.iter().for_each(becomes_up);
    assert_eq!(store.0.connections.load(SeqCst), 2);
    breakers[0].force_open();
    drop(breakers);
    eventually(|| Arc::strong_count(&store.0) == 1);
    eventually(|| shared(store.0.data.clone()).try_acquire().is_err());
}

#[test]
fn a_listener_on_the_stores_thread_does_not_wait_for_that_thread() {
    let store = MemoryStore::new();
    let (ours, theirs) = (shared(store.clone()), shared(store));
    becomes_up(&theirs);
    let ((sender, waits), own) = (mpsc::channel(), theirs.clone());
    let listener = theirs.on_change(move |event| {
        if event.key().is_none() {
            let key = own.key("new");
            let mut call = std::pin::pin!(key.try_acquire_async());
            let _ = sender
                .send(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
    });
    ours.force_closed();
    assert_eq!(waits.recv_timeout(ms(8_000)), Ok(false));
    listener.remove();
}

#[test]
fn a_namespace_is_trimmed_and_escaped() {
    if in_own_process(&[("BREAKER_NAMESPACE", &format!(" {}: ", "n".repeat(199)))]) {
        let store = MemoryStore::new();
        let _breaker = shared(store.clone());
        assert_eq!(check(), Ok(()));
        let ids = store.connect().unwrap().list("").unwrap();
        assert_eq!(ids, [format!("breaker:v1:{}%3A:%health", "n".repeat(199))]);
    }
}

#[test]
fn a_namespace_that_is_too_long_is_reported() {
    if in_own_process(&[("BREAKER_NAMESPACE", &"n".repeat(201))]) {
        let _breaker = shared(MemoryStore::new());
        assert!(
            check()
                .unwrap_err()
                .to_string()
                .ends_with("BREAKER_NAMESPACE is longer than 200 bytes")
        );
    }
}

#[test]
fn a_shared_call_allocates_nothing_and_a_shared_key_takes_at_most_one_and_a_half_kibibytes() {
    for window in [false, true] {
        let builder = Breaker::builder("shared").threshold(u32::MAX).store(MemoryStore::new());
        let parent = if window { builder.failure_rate(0.5) } else { builder }.build().unwrap();
        succeed(&parent, 1);
        assert_eq!(allocation_counter::measure(|| succeed(&parent, 100_000)).count_total, 0);
        let make_keys =
            || (0..1_000).for_each(|key| drop(parent.key(format!("host-{key}.example"))));
        let used = allocation_counter::measure(make_keys).bytes_current;
        assert!(used <= 1_000 * 1_536, "{} bytes a key", used / 1_000);
    }
}

#[test]
fn a_process_that_exits_first_sends_what_it_has() {
    let Some(printed) = printed_by_own_process(&[]) else {
        let store = Switched::default();
        let breaker = shared(store.clone());
        becomes_up(&breaker);
        store.0.prints.store(true, SeqCst);
        return breaker.force_open();
    };
    assert!(printed.contains("forced-open"), "{printed}");
}

#[test]
fn a_waiting_call_is_woken_by_the_stores_answer() {
    struct Woken(mpsc::Sender<Option<String>>);
    impl std::task::Wake for Woken {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(std::thread::current().name().map(Into::into));
        }
    }
    let store = Switched::default();
    let stall = store.0.gate.lock();
    let (breaker, (sender, wakers)) = (shared(store.clone()), mpsc::channel());
    let mut call = std::pin::pin!(breaker.try_acquire_async());
    assert!(
        call.as_mut().poll(&mut Context::from_waker(&Arc::new(Woken(sender)).into())).is_pending()
    );
    drop(stall);
    assert!(
        std::iter::from_fn(|| wakers.recv_timeout(ms(8_000)).ok())
            .any(|by| by.as_deref() == Some("breaker-send"))
    );
}
