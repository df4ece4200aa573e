//! `ConcurrencyLimit` and `Buffer` panic on a call that `poll_ready` did not prepare.

use std::io;
use std::sync::{Arc, RwLock};
use std::task::{Context, Poll, Waker};

use breaker_runtime::store::{Connection, Store, StoreError};
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::tower::{BreakerLayer, BreakerService};
use breaker_runtime::{Breaker, CircuitBreakerError, State, StoreHealth};
use test_servers::{PATIENCE, wait_until};
use tower::buffer::Buffer;
use tower::limit::ConcurrencyLimit;
use tower::util::BoxCloneService;
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use crate::{BREAK, breaker, totals, trip};

type Inner = BoxCloneService<u8, u8, BoxError>;

/// Services with room for one call among all their clones.
fn scarce() -> [Inner; 2] {
    let echo = service_fn(async |n| Ok::<_, BoxError>(n));
    [
        BoxCloneService::new(ConcurrencyLimit::new(echo, 1)),
        BoxCloneService::new(Buffer::new(echo, 1)),
    ]
}

fn guard(breaker: &Breaker, inner: &Inner) -> BreakerService<Inner> {
    BreakerLayer::new(breaker.clone()).layer(inner.clone())
}

fn is_ready(service: &mut impl Service<u8>) -> bool {
    let readiness = service.poll_ready(&mut Context::from_waker(Waker::noop()));
    matches!(readiness, Poll::Ready(Ok(())))
}

fn has_room(inner: &Inner) -> bool {
    is_ready(&mut inner.clone())
}

/// Takes the room until it is dropped.
fn occupy(inner: &Inner) -> Inner {
    let mut occupant = inner.clone();
    assert!(is_ready(&mut occupant));
    occupant
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap()
}

#[tokio::test]
async fn a_closed_breaker_passes_on_backpressure_and_the_wake_up() {
    for inner in scarce() {
        let mut service = guard(&breaker("ready-closed").0, &inner);
        let occupant = occupy(&inner);
        assert!(!is_ready(&mut service));
        let call = tokio::spawn(service.oneshot(7));
        tokio::task::yield_now().await;
        drop(occupant);
        assert_eq!(soon(call).await.unwrap().unwrap(), 7);
    }
}

#[tokio::test]
async fn a_rejection_releases_the_reservation_and_the_service_lives_on() {
    for inner in scarce() {
        let (breaker, _) = breaker("ready-release");
        let mut service = guard(&breaker, &inner);
        assert!(is_ready(&mut service));
        assert!(!has_room(&inner));
        trip(&breaker);
        let rejected = service.call(1);
        assert!(has_room(&inner));
        assert!(rejected.await.unwrap_err().is::<CircuitBreakerError>());

        breaker.reset();
        assert_eq!(soon(service.oneshot(2)).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn an_open_breaker_rejects_without_queueing_for_a_full_service() {
    for inner in scarce() {
        let (breaker, _) = breaker("ready-full");
        let (mut service, occupant) = (guard(&breaker, &inner), occupy(&inner));
        trip(&breaker);
        assert!(is_ready(&mut service));
        let error = service.call(1).await.unwrap_err();
        assert!(error.is::<CircuitBreakerError>());
        drop(occupant);
        assert!(has_room(&inner));
    }
}

#[tokio::test]
async fn a_probe_waits_for_a_full_service_inside_its_future() {
    for inner in scarce() {
        let (breaker, clock) = breaker("ready-probe");
        let (mut service, occupant) = (guard(&breaker, &inner), occupy(&inner));
        trip(&breaker);
        assert!(is_ready(&mut service));
        clock.advance(BREAK);
        let probe = tokio::spawn(service.call(7));
        tokio::task::yield_now().await;
        assert!(!probe.is_finished());
        drop(occupant);
        assert_eq!(soon(probe).await.unwrap().unwrap(), 7);
        assert_eq!(breaker.state(), State::Closed);
    }
}

#[tokio::test]
async fn a_ready_and_idle_service_holds_no_probe() {
    let (breaker, clock) = breaker("ready-idle");
    let mut service = guard(&breaker, &scarce()[0]);
    trip(&breaker);
    clock.advance(BREAK);
    assert!(is_ready(&mut service));
    assert!(breaker.try_acquire().is_ok());
}

#[tokio::test]
async fn an_error_of_poll_ready_is_passed_on_and_not_counted() {
    let (breaker, _) = breaker("ready-error");
    let (buffer, worker) = Buffer::pair(service_fn(async |n: u8| io::Result::Ok(n)), 1);
    drop(worker);
    let mut service = BreakerLayer::new(breaker.clone()).layer(buffer);
    let error = service.ready().await.err().unwrap();
    assert!(error.is::<tower::buffer::error::Closed>());
    assert_eq!(totals(&breaker), [0; 4]);
}

/// Connects only while the test does not hold the lock for writing.
struct Gated(MemoryStore, Arc<RwLock<()>>);

impl Store for Gated {
    fn describe(&self) -> String {
        "the gated store".into()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let _open = self.1.read().unwrap();
        self.0.connect()
    }
}

/// Makes a call while the store has yet to answer.
fn call_early(
    store: &MemoryStore,
    inner: &Inner,
) -> impl Future<Output = Result<u8, BoxError>> + use<> {
    let gate = Arc::new(RwLock::new(()));
    let _shut = gate.write().unwrap();
    let gated = Gated(store.clone(), Arc::clone(&gate));
    let breaker = Breaker::builder("ready-store").store(gated).build().unwrap();
    let mut service = guard(&breaker, inner);
    assert!(is_ready(&mut service));
    let call = service.call(7);
    assert!(!is_ready(&mut service), "the future has the reservation");
    assert_eq!(breaker.snapshot().store, Some(StoreHealth::Connecting));
    // On a busy machine the call could otherwise run out of patience before the store's thread runs.
    async move {
        wait_until("the store's answer", || breaker.snapshot().store == Some(StoreHealth::Up));
        call.await
    }
}

#[tokio::test]
async fn a_call_that_waits_for_the_store_takes_the_ready_service_along() {
    for inner in scarce() {
        let call = call_early(&MemoryStore::new(), &inner);
        assert!(!has_room(&inner));
        assert_eq!(soon(call).await.unwrap(), 7);
        assert!(has_room(&inner));
    }
}

#[tokio::test]
async fn a_call_that_the_store_turns_away_or_that_is_dropped_releases_the_reservation() {
    let store = MemoryStore::new();
    let elsewhere = Breaker::builder("ready-store").store(store.clone());
    elsewhere.build().unwrap().force_open();
    wait_until("the force to be stored", || {
        !store.connect().unwrap().list("breaker:v1::ready").unwrap().is_empty()
    });
    for inner in scarce() {
        let error = soon(call_early(&store, &inner)).await.unwrap_err();
        assert!(error.is::<CircuitBreakerError>());
        assert!(has_room(&inner));

        drop(call_early(&store, &inner));
        assert!(has_room(&inner));
    }
}

#[tokio::test]
#[allow(clippy::await_holding_lock, reason = "it is what stalls the store")]
async fn a_call_is_woken_and_runs_when_the_store_stays_silent() {
    let gate = Arc::new(RwLock::new(()));
    let _shut = gate.write().unwrap();
    let gated = Gated(MemoryStore::new(), Arc::clone(&gate));
    let breaker = Breaker::builder("ready-mute").store(gated).build().unwrap();
    let call = tokio::spawn(guard(&breaker, &scarce()[0]).oneshot(7));
    assert_eq!(soon(call).await.unwrap().unwrap(), 7);
    assert_eq!(breaker.snapshot().store, Some(StoreHealth::Slow));
}

#[tokio::test]
async fn a_trip_wakes_the_callers_that_wait_for_readiness() {
    for inner in scarce() {
        let (breaker, _) = breaker("ready-woken");
        let _occupant = occupy(&inner);
        let calls = [1, 2, 3].map(|n| tokio::spawn(guard(&breaker, &inner).oneshot(n)));
        tokio::task::yield_now().await;
        trip(&breaker);
        for call in calls {
            assert!(soon(call).await.unwrap().unwrap_err().is::<CircuitBreakerError>());
        }
    }
}

#[tokio::test]
async fn ready_is_not_taken_back_when_the_breaker_closes() {
    for inner in scarce() {
        let (breaker, _) = breaker("ready-kept");
        let (mut service, occupant) = (guard(&breaker, &inner), occupy(&inner));
        trip(&breaker);
        assert!(is_ready(&mut service));
        breaker.reset();
        assert!(is_ready(&mut service));
        let call = service.call(7);
        assert!(!is_ready(&mut service));
        drop((occupant, service));
        assert_eq!(soon(call).await.unwrap(), 7);
    }
}
