//! The two threads of a store. They are the only ones that run its code.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::courier::Courier;
use super::health::News;
use super::pace::RETRY;
use super::{Hub, StoreHealth};
use crate::store::{Connection, Store, StoreError};
use crate::user_code::catch_panic;

/// The longest pause between attempts to subscribe to a store that is otherwise well.
const REFUSED_PAUSE: Duration = Duration::from_secs(10);

thread_local!(static IS_SENDER: Cell<bool> = const { Cell::new(false) });

/// A listener or a logger can call a breaker on a sender's thread, which must not wait for itself.
pub(crate) fn on_store_thread() -> bool {
    IS_SENDER.get()
}

pub(super) fn start(hub: &Arc<Hub>, store: &Arc<dyn Store>) {
    let spawn = |name: &str, run: fn(&Arc<Hub>, &dyn Store)| {
        let (hub, store) = (Arc::clone(hub), Arc::clone(store));
        thread::Builder::new().name(name.into()).spawn(move || run(&hub, &*store))
    };
    if let Err(cause) = spawn("breaker-send", send) {
        hub.health
            .failed(&StoreError::new(format_args!("cannot start a thread: {cause}")), News::Cause);
    } else if let Err(cause) = spawn("breaker-listen", listen) {
        log::warn!(
            "{} is polled, as no thread could be started to listen to it: {cause}",
            hub.health.store()
        );
    }
}

/// Runs a store's code, in which a panic is one more way to fail.
fn shielded<T>(run: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_panic(run).unwrap_or_else(|| Err(StoreError::new("its code panicked")))
}

fn send(hub: &Arc<Hub>, store: &dyn Store) {
    IS_SENDER.set(true);
    let mut courier = Courier::new(Arc::clone(hub));
    let mut idle: Option<Box<dyn Connection>> = None;
    while courier.wait_for_work() {
        let Some(round) = courier.next_round() else {
            continue;
        };
        let mut sent = hub.clock.now();
        let result = shielded(|| {
            let mut connection = idle.take().map_or_else(|| store.connect(), Ok)?;
            sent = hub.clock.now();
            let replies = connection.exchange(&round.requests)?;
            idle = Some(connection);
            Ok(replies)
        });
        courier.finish(round, sent, result);
    }
}

fn listen(hub: &Arc<Hub>, store: &dyn Store) {
    let mut pause = RETRY.0;
    // Failures in a row that no outage explains.
    let mut refusals = 0;
    while !hub.desk(|desk| desk.closing) {
        let outages = hub.health.outages();
        let Err(cause) = shielded(|| relay(hub, store)) else {
            return;
        };
        if hub.health.is_pushing() {
            hub.set_pushing(false);
            (pause, refusals) = (RETRY.0, 0);
        }
        if refusals < 3 && hub.health.get() == StoreHealth::Up {
            // The sender may have nothing to send, and so not know that the store is gone.
            hub.checkup();
        }
        thread::sleep(pause);
        let refused = hub.health.get() == StoreHealth::Up && hub.health.outages() == outages;
        refusals = if refused { refusals + 1 } else { 0 };
        if refusals == 3 {
            log::warn!("{} does not push changes, so it is polled: {cause}", hub.health.store());
        }
        pause = (pause * 2).min(if refused { REFUSED_PAUSE } else { RETRY.1 });
    }
}

/// Passes on announcements until the subscription fails, or none is needed any more.
fn relay(hub: &Hub, store: &dyn Store) -> Result<(), StoreError> {
    let Some(mut subscription) = store.subscribe()? else {
        return Ok(());
    };
    hub.set_pushing(true);
    while !hub.desk(|desk| desk.closing) {
        if let Some(id) = subscription.next()? {
            hub.announce(&id);
        }
    }
    Ok(())
}
