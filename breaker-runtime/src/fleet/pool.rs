//! The stores that this process uses.

use std::ffi::c_int;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::id::Prefix;
use super::{Hub, pace, threads};
use crate::clock::Clock;
use crate::key::KeyName;
use crate::store::{Store, StoreError, Unusable};

/// How long `check` waits for a store, connecting included.
const CHECK: Duration = Duration::from_secs(5);

static POOL: Mutex<Vec<Pooled>> = Mutex::new(Vec::new());

struct Pooled {
    identity: Option<(String, Prefix)>,
    fleet: Weak<Fleet>,
    /// It outlives the fleet by as long as dropped breakers have something to send.
    hub: Weak<Hub>,
}

/// A claim on a store's threads. They end when the last claim is dropped.
pub(crate) struct Fleet {
    pub hub: Arc<Hub>,
}

impl Fleet {
    pub fn join(store: Arc<dyn Store>) -> Arc<Self> {
        let (store, prefix): (Arc<dyn Store>, _) = match Prefix::from_env() {
            Ok(prefix) => (store, prefix),
            Err(cause) => (Arc::new(Unusable(cause)), Prefix::unchecked("")),
        };
        let (identity, name) =
            (Store::identity(&*store).map(|identity| (identity, prefix.clone())), store.describe());
        let mut pool = POOL.lock();
        pool.retain(|pooled| pooled.hub.strong_count() > 0);
        let mut same =
            pool.iter().filter(|pooled| identity.is_some() && pooled.identity == identity);
        if let Some(fleet) = same.find_map(|pooled| pooled.fleet.upgrade()) {
            return fleet;
        }
        let fleet = Arc::new(Self { hub: Arc::new(Hub::new(name, prefix, Clock::default())) });
        pool.push(Pooled {
            identity,
            fleet: Arc::downgrade(&fleet),
            hub: Arc::downgrade(&fleet.hub),
        });
        drop(pool);
        threads::start(&fleet.hub, &store);
        flush_at_exit();
        fleet
    }

    /// The id of a breaker's or a key's entry in this store.
    pub fn id(&self, name: &str, key: Option<&KeyName>) -> String {
        self.hub.prefix.id(name, key.map(KeyName::stored).as_ref())
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.hub.post(|desk| desk.closing = true);
    }
}

/// Sends what this process has not yet sent to its shared stores, waiting 250 ms at most. Returns
/// whether all of it arrived.
///
/// This runs by itself when `main` returns or the process calls `exit`. Call it where a process
/// is frozen or killed instead, as at the end of a serverless invocation. It blocks the thread.
pub fn flush() -> bool {
    let deadline = Instant::now() + pace::FLUSH;
    let hubs: Vec<_> = POOL.lock().iter().filter_map(|pooled| pooled.hub.upgrade()).collect();
    let flushes: Vec<_> =
        hubs.iter().map(|hub| (!hub.health.is_down()).then(|| hub.flush())).collect();
    let unsent = flushes.iter().filter(|flush| {
        let Some(flush) = flush else { return true };
        flush.wait(deadline);
        flush.close() != Some(true)
    });
    unsent.count() == 0
}

/// Has every store in use take a write, and describes those that do not.
pub(crate) fn check_stores() -> Vec<String> {
    let deadline = Instant::now() + CHECK;
    let fleets: Vec<_> = POOL.lock().iter().filter_map(|pooled| pooled.fleet.upgrade()).collect();
    let checkups: Vec<_> = fleets.iter().map(|fleet| fleet.hub.checkup()).collect();
    let problems = fleets.iter().zip(checkups).filter_map(|(fleet, checkup)| {
        checkup.wait(deadline);
        let silent = || Err(StoreError::new(format_args!("no answer within {CHECK:?}")));
        let cause = checkup.close().unwrap_or_else(silent).err()?;
        Some(format!("{} is unavailable: {cause}", fleet.hub.health.store()))
    });
    problems.collect()
}

#[allow(unsafe_code, reason = "only the C runtime can run code after `main` and in `exit`")]
fn flush_at_exit() {
    // SAFETY: this is the signature of the C standard's `atexit`, which accepts any function that
    // lives as long as the process.
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> c_int;
    }
    extern "C" fn hook() {
        flush();
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        atexit(hook);
    });
}
