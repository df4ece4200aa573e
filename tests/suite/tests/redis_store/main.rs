//! The Redis store by itself, against real servers. `tests/run` repeats these on each supported
//! version.

mod cluster;
mod entries;
mod faults;
mod logins;
mod sentinel;
mod tls;

use std::time::Duration;

use breaker_runtime::store::{
    Action, Batch, Connection, Edit, Entry, RedisStore, Request, Store, StoreError, Subscription,
    Swap, Token,
};
use test_servers::{PASSWORD, WRONG_PASSWORD, wait_for};

const ID: &str = "breaker:v1::payments";
const KEEP: Duration = Duration::from_secs(600);

fn store(url: &str) -> RedisStore {
    RedisStore::new(url).unwrap()
}

fn connect(url: &str) -> Box<dyn Connection> {
    store(url).connect().unwrap()
}

fn subscribe(url: &str) -> Box<dyn Subscription> {
    store(url).subscribe().unwrap().expect("Redis can push")
}

fn request(id: &str, action: Action) -> Request {
    let id = id.to_owned();
    Request { id, action }
}

fn read(id: &str) -> Request {
    request(id, Action::Read)
}

/// Adds 1 to the count `n`, in generation 0.
fn add(id: &str) -> Request {
    apply(id, vec![("n".to_owned(), Edit::Add(1))])
}

fn apply(id: &str, edits: Vec<(String, Edit)>) -> Request {
    let batch = Batch { generation: 0, edits, keep: KEEP };
    request(id, Action::Apply(batch))
}

/// Swaps in the next version, and stays in generation 0.
fn swap(id: &str, expected: Token, record: &str) -> Request {
    let swap = Swap {
        expected,
        version: expected + 1,
        generation: 0,
        record: record.to_owned(),
        keep: Some(KEEP),
    };
    request(id, Action::Swap(swap))
}

fn run(connection: &mut Box<dyn Connection>, request: Request) -> Entry {
    connection.exchange(&[request]).unwrap().remove(0).unwrap()
}

fn n(entry: &Entry) -> i64 {
    let count = entry.counts.iter().find(|(field, _)| field == "n");
    count.map_or(0, |(_, value)| *value)
}

/// Counts, swaps, hears of the swap and lists it.
fn assert_works(url: &str) {
    let (mut connection, mut subscription) = (connect(url), subscribe(url));
    assert_eq!(n(&run(&mut connection, add(ID))), 1);
    assert_eq!(run(&mut connection, swap(ID, 0, "1 open")).record, "1 open");
    assert_eq!(wait_for("the news", || subscription.next().unwrap()), ID);
    assert_eq!(connection.list("breaker:").unwrap(), [ID]);
}

#[track_caller]
fn assert_fails<T>(result: Result<T, StoreError>, cause: &str) {
    let error = result.err().expect("an error").to_string();
    assert!(error.contains(cause), "{error}");
    assert!(!error.contains(PASSWORD) && !error.contains(WRONG_PASSWORD), "{error}");
}
