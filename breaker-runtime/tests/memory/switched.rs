//! A store in this process, with switches for its faults.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Instant;

use breaker_runtime::store::{Action, Connection, Reply, Request, Store, StoreError, Subscription};
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::{Breaker, StoreHealth};

use crate::support::ms;

#[derive(Default)]
pub struct Switches {
    pub data: MemoryStore,
    pub refuses: AtomicBool,
    pub prints: AtomicBool,
    pub refuses_breakers: AtomicBool,
    pub refuses_subscribers: AtomicBool,
    pub cannot_push: AtomicBool,
    /// Connections that were made before this one fail at their next request.
    pub first_open_connection: AtomicUsize,
    /// Each of these is in milliseconds.
    pub login_time: AtomicU64,
    pub round_trip: AtomicU64,
    pub clock_set_back: AtomicU64,
    /// Requests wait for whoever holds this.
    pub gate: Mutex<()>,
    /// Listings wait for whoever holds this.
    pub list_gate: Mutex<()>,
    pub listings: AtomicUsize,
    pub connections: AtomicUsize,
    pub subscriptions: AtomicUsize,
}

/// Each clone acts as a process of its own, unless they are behind one `Arc`.
#[derive(Clone, Default)]
pub struct Switched(pub Arc<Switches>);

impl Switched {
    pub fn ids(&self) -> Vec<String> {
        self.0.data.connect().unwrap().list("").unwrap()
    }
}

fn unless(is_refused: bool) -> Result<(), StoreError> {
    if is_refused { Err(StoreError::new("refused\nfor now")) } else { Ok(()) }
}

impl Store for Switched {
    fn describe(&self) -> String {
        "logged store".into()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let number = self.0.connections.fetch_add(1, SeqCst);
        sleep(ms(self.0.login_time.load(SeqCst)));
        Ok(Box::new(Line { store: self.clone(), data: self.0.data.connect()?, number }))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        let cannot_push = self.0.cannot_push.load(SeqCst);
        self.0.subscriptions.fetch_add(1, SeqCst);
        unless(self.0.refuses.load(SeqCst) || self.0.refuses_subscribers.load(SeqCst))?;
        if cannot_push { Ok(None) } else { self.0.data.subscribe() }
    }
}

struct Line {
    store: Switched,
    data: Box<dyn Connection>,
    number: usize,
}

impl Connection for Line {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let switches = &self.store.0;
        drop(switches.gate.lock());
        let is_breakers_write =
            |it: &Request| it.action != Action::Read && !it.id.ends_with("%health");
        let is_picky =
            switches.refuses_breakers.load(SeqCst) && requests.iter().any(is_breakers_write);
        let is_closed = self.number < switches.first_open_connection.load(SeqCst);
        unless(is_picky || is_closed || switches.refuses.load(SeqCst))?;
        sleep(ms(switches.round_trip.load(SeqCst)));
        if switches.prints.load(SeqCst) {
            sleep(ms(30));
            println!("{requests:?}");
        }
        let mut replies = self.data.exchange(requests)?;
        for entry in replies.iter_mut().flatten() {
            entry.now -= ms(switches.clock_set_back.load(SeqCst));
        }
        Ok(replies)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.store.0.listings.fetch_add(1, SeqCst);
        drop(self.store.0.list_gate.lock());
        self.data.list(prefix)
    }
}

pub fn shared(store: impl Store) -> Breaker {
    Breaker::builder("shared").timeout(ms(600_000)).store(store).build().unwrap()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < ms(30_000), "it did not come to hold");
        sleep(ms(2));
    }
}

#[track_caller]
pub fn becomes_up(breaker: &Breaker) {
    eventually(|| breaker.snapshot().store == Some(StoreHealth::Up));
}
