//! The PostgreSQL and MongoDB stores by themselves, against real servers.
#![cfg(any(feature = "postgres", feature = "mongodb"))]

#[cfg(all(feature = "postgres", feature = "mongodb"))]
mod addresses;
mod every_server;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(all(feature = "redis", feature = "postgres", feature = "mongodb"))]
mod together;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

#[cfg(feature = "mongodb")]
use breaker_runtime::store::MongoStore;
#[cfg(feature = "postgres")]
use breaker_runtime::store::PostgresStore;
use breaker_runtime::store::{
    Action, Batch, Connection, Edit, Entry, Request, Store, StoreError, Swap,
};
use test_servers::{Certificates, PASSWORD, Server, wait_for, wait_until};

const ID: &str = "breaker:v1::payments";
const KEEP: Duration = Duration::from_secs(600);

fn store(url: &str) -> Arc<dyn Store> {
    #[cfg(feature = "mongodb")]
    if url.starts_with("mongodb") {
        return Arc::new(MongoStore::new(url).unwrap());
    }
    #[cfg(feature = "postgres")]
    if url.starts_with("postgres") || url.starts_with("host=") {
        return Arc::new(PostgresStore::new(url).unwrap());
    }
    panic!("no store takes {url}")
}

fn connect(url: &str) -> Box<dyn Connection> {
    store(url).connect().unwrap()
}

fn read(id: &str) -> Request {
    let (id, action) = (id.to_owned(), Action::Read);
    Request { id, action }
}

/// Adds 1 to the count `n`, in generation 0.
fn add(id: &str, keep: Duration) -> Request {
    let action =
        Action::Apply(Batch { generation: 0, edits: vec![("n".to_owned(), Edit::Add(1))], keep });
    Request { action, ..read(id) }
}

/// Writes a first record that never expires.
fn force(id: &str) -> Request {
    let action = Action::Swap(Swap {
        expected: 0,
        version: 1,
        generation: 0,
        record: "1 forced".to_owned(),
        keep: None,
    });
    Request { action, ..read(id) }
}

fn run(connection: &mut Box<dyn Connection>, request: Request) -> Entry {
    connection.exchange(&[request]).unwrap().remove(0).unwrap()
}

fn n(entry: &Entry) -> i64 {
    entry.counts.iter().map(|(_, count)| count).sum()
}

/// Counts, swaps and lists, and hears of the swap if it should.
#[track_caller]
fn assert_works(url: &str, pushes: bool) {
    static USED: AtomicU32 = AtomicU32::new(0);
    let id = format!("{ID}:{}.", USED.fetch_add(1, Ordering::Relaxed));
    let (mut connection, subscription) = (connect(url), store(url).subscribe().unwrap());
    assert_eq!(n(&run(&mut connection, add(&id, KEEP))), 1);
    assert_eq!(run(&mut connection, force(&id)).version, 1);
    assert_eq!(connection.list(&id).unwrap(), [id.as_str()]);
    assert_eq!(subscription.is_some(), pushes);
    if let Some(mut subscription) = subscription {
        assert_eq!(wait_for("the announcement", || subscription.next().unwrap()), id);
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T, StoreError>, cause: &str) {
    let error = result.err().expect("an error").to_string();
    assert!(error.contains(cause), "{error}");
    assert!(!error.contains("s3cret"), "{error}");
}

/// The first block in `language` on the stores' page.
fn documented(language: &str) -> &'static str {
    let page = include_str!("../../../../docs/postgres-and-mongodb.md");
    let (_, block) = page.split_once(&format!("```{language}\n")).unwrap();
    block.split_once("```").unwrap().0
}

fn path(certificates: &Certificates, name: &str) -> String {
    certificates.path(name).display().to_string()
}
