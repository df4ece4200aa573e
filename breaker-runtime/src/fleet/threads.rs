//! The threads of a store. They are the only ones that run its code.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use log::Level;

use super::client::StoreClient;
use super::fork;
use super::health::{News, StoreHealth};
use super::pace::RETRY_PAUSES;
use super::worker::Worker;
use crate::store::{Connection, Store, StoreError};
use crate::user_code::{catch_panic, log_safely};

/// The longest pause between attempts to subscribe to a store that is otherwise well.
const REFUSED_PAUSE: Duration = Duration::from_secs(10);

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

pub(super) fn on_store_thread() -> bool {
    IS_WORKER.get()
}

pub(super) fn start(client: &Arc<StoreClient>, store: &Arc<dyn Store>) {
    if let Err(cause) = spawn("breaker-send", client, store, send) {
        let cause = StoreError::new(format_args!("cannot start a thread: {cause}"));
        client.health.failed(&cause, News::Cause);
    } else if let Err(cause) = spawn("breaker-listen", client, store, listen) {
        let store = client.health.store();
        log_safely!(Level::Warn, "{store} is polled, as no thread could listen to it: {cause}");
    }
}

fn spawn(
    name: &str,
    client: &Arc<StoreClient>,
    store: &Arc<dyn Store>,
    run: fn(&Arc<StoreClient>, &Arc<dyn Store>),
) -> io::Result<()> {
    let (client, store) = (Arc::clone(client), Arc::clone(store));
    thread::Builder::new().name(name.into()).spawn(move || run(&client, &store)).map(drop)
}

/// Runs a store's code, in which a panic is one more way to fail.
fn shielded<T>(run: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_panic(run).unwrap_or_else(|| Err(StoreError::new("its code panicked")))
}

/// Runs code that takes the locks of breakers or of the logger.
fn unforked<T>(run: impl FnOnce() -> T) -> T {
    let _no_fork = fork::hold_off();
    run()
}

fn send(client: &Arc<StoreClient>, store: &Arc<dyn Store>) {
    IS_WORKER.set(true);
    let mut worker = Worker::new(Arc::clone(client));
    let mut idle: Option<Box<dyn Connection>> = None;
    while worker.wait_for_work() {
        let Some(round) = unforked(|| worker.next_round()) else { continue };
        let mut sent = client.clock.now();
        let result = shielded(|| {
            let mut connection = idle.take().map_or_else(|| store.connect(), Ok)?;
            sent = client.clock.now();
            let replies = connection.exchange(&round.requests)?;
            idle = Some(connection);
            Ok(replies)
        });
        unforked(|| worker.finish(round, sent, result));
        let mut work = client.lock();
        if !work.jobs.is_empty() && !work.is_running_jobs {
            work.is_running_jobs = spawn("breaker-survey", client, store, run_jobs).is_ok();
        }
    }
}

/// Ends with the last job.
fn run_jobs(client: &Arc<StoreClient>, store: &Arc<dyn Store>) {
    let next_job = || {
        let mut work = client.lock();
        work.is_running_jobs = !work.jobs.is_empty();
        work.jobs.pop_front()
    };
    while let Some(job) = next_job() {
        let mut connection = shielded(|| store.connect());
        catch_panic(move || match &mut connection {
            Ok(connection) => job(Ok(&mut **connection)),
            Err(cause) => job(Err(cause.clone())),
        });
    }
}

fn listen(client: &Arc<StoreClient>, store: &Arc<dyn Store>) {
    let health = &client.health;
    let is_up = || unforked(|| health.get() == StoreHealth::Up);
    let mut pause = RETRY_PAUSES.0;
    // Failures in a row that no outage explains.
    let mut refusals = 0;
    loop {
        let (outages, result) = (health.outages(), shielded(|| relay(client, &**store)));
        if health.is_pushing() {
            client.set_pushing(false);
            (pause, refusals) = (RETRY_PAUSES.0, 0);
        }
        if result.is_err() && refusals < 3 && is_up() {
            // The worker may have nothing to send, and so not know that the store is gone.
            client.checkup();
        }
        // A store that cannot push may learn to, as a server that joins a replica set does.
        pause = if result.is_ok() { pause.max(RETRY_PAUSES.1) } else { pause };
        if !client.stays_open_for(pause) {
            return;
        }
        let is_refused = is_up() && health.outages() == outages;
        refusals = if is_refused && result.is_err() { refusals + 1 } else { 0 };
        if let (3, Err(cause)) = (refusals, result) {
            let store = health.store();
            unforked(|| {
                log_safely!(Level::Warn, "{store} does not push changes, so it is polled: {cause}")
            });
        }
        pause = (pause * 2).min(if is_refused { REFUSED_PAUSE } else { RETRY_PAUSES.1 });
    }
}

/// Passes on announcements until the subscription fails, or none is needed any more.
fn relay(client: &StoreClient, store: &dyn Store) -> Result<(), StoreError> {
    let Some(mut subscription) = store.subscribe()? else { return Ok(()) };
    client.set_pushing(true);
    while client.stays_open_for(Duration::ZERO) {
        if let Some(id) = subscription.next()? {
            unforked(|| client.announce(&id));
        }
    }
    Ok(())
}
