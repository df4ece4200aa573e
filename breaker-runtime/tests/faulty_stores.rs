//! A user's store that hangs or panics harms no call and no other store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, thread};

use breaker_runtime::store::{Connection, Reply, Request, Store, StoreError, Subscription};
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::{Breaker, State, StoreHealth};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Connect,
    Exchange,
    Subscribe,
    Next,
}

#[derive(Clone, Copy)]
enum Fault {
    Hang,
    Panic,
}

/// A sound store but for one method, until it is mended.
#[derive(Clone)]
struct Faulty {
    sound: MemoryStore,
    place: Place,
    fault: Fault,
    hits: Arc<AtomicU32>,
    is_mended: Arc<AtomicBool>,
}

impl Faulty {
    fn pass(&self, place: Place) {
        while place == self.place && !self.is_mended.load(SeqCst) {
            self.hits.fetch_add(1, SeqCst);
            match self.fault {
                Fault::Hang => thread::sleep(Duration::from_millis(20)),
                Fault::Panic => panic!("a bug in the store"),
            }
        }
    }
}

impl Store for Faulty {
    fn describe(&self) -> String {
        "a faulty store".to_owned()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        self.pass(Place::Connect);
        Ok(Box::new(Through(self.clone(), self.sound.connect()?)))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        self.pass(Place::Subscribe);
        let sound = self.sound.subscribe()?;
        Ok(sound.map(|sound| Box::new(Through(self.clone(), sound)) as _))
    }
}

struct Through<T>(Faulty, T);

impl Connection for Through<Box<dyn Connection>> {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        self.0.pass(Place::Exchange);
        self.1.exchange(requests)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.1.list(prefix)
    }
}

impl Subscription for Through<Box<dyn Subscription>> {
    fn next(&mut self) -> Result<Option<String>, StoreError> {
        self.0.pass(Place::Next);
        self.1.next()
    }
}

fn breaker(store: impl Store) -> Breaker {
    let builder = Breaker::builder("payments").threshold(2);
    builder.timeout(Duration::from_secs(600)).store(store).build().unwrap()
}

fn is_rejected(breaker: &Breaker) -> bool {
    breaker.try_acquire().is_err()
}

fn trip(breaker: &Breaker) {
    for _ in 0..2 {
        let result = breaker.try_call(|| Err::<(), _>(io::Error::other("down")));
        assert!(result.expect("the call is admitted").is_err());
    }
    assert_eq!(breaker.state(), State::Open);
}

#[track_caller]
fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A call that waited for the store would hang this test.
fn harms_nothing(place: Place, fault: Fault) {
    let store = Faulty {
        sound: MemoryStore::new(),
        place,
        fault,
        hits: Arc::default(),
        is_mended: Arc::default(),
    };
    let (afflicted, peer) = (breaker(store.clone()), breaker(store.sound.clone()));
    assert_eq!(afflicted.call(|| io::Result::Ok(7)).unwrap(), 7);
    wait_until("the fault", || store.hits.load(SeqCst) > 0);
    trip(&afflicted);
    assert!(is_rejected(&afflicted));

    let other_store = MemoryStore::new();
    let (first, second) = (breaker(other_store.clone()), breaker(other_store));
    trip(&first);
    wait_until("the trip in the other store", || is_rejected(&second));

    let health = || afflicted.snapshot().store.unwrap();
    if matches!(place, Place::Connect | Place::Exchange) {
        assert_ne!(health(), StoreHealth::Up);
        store.is_mended.store(true, SeqCst);
    }
    // With only its subscription at fault, the store is polled.
    wait_until("the trip to be shared", || is_rejected(&peer));
    peer.reset();
    wait_until("the reset to arrive", || !is_rejected(&afflicted));
    wait_until("the store to be up", || health() == StoreHealth::Up);
    store.is_mended.store(true, SeqCst);
}

const PLACES: [Place; 4] = [Place::Connect, Place::Exchange, Place::Subscribe, Place::Next];

#[test]
fn a_store_that_hangs_harms_no_call_and_no_other_store() {
    PLACES.into_iter().for_each(|place| harms_nothing(place, Fault::Hang));
}

#[test]
fn a_store_that_panics_harms_no_call_and_no_other_store() {
    PLACES.into_iter().for_each(|place| harms_nothing(place, Fault::Panic));
}
