//! The stores that this process uses.

use std::ffi::c_int;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::client::StoreClient;
use super::entry::Prefix;
use super::{fork, threads};
use crate::clock::Clock;
use crate::key::KeyName;
use crate::store::{Store, StoreError, Unusable};

/// How long `check` waits for a store, connecting included.
const MAX_CHECK_WAIT: Duration = Duration::from_secs(5);

const MAX_FLUSH_WAIT: Duration = Duration::from_millis(250);

/// How long an exit waits for a failure or a command, whose process may still be logging in.
const MAX_EXIT_WAIT: Duration = Duration::from_secs(2);

static STORES: Mutex<Vec<InUse>> = Mutex::new(Vec::new());

struct InUse {
    identity: Option<(String, Prefix)>,
    fleet: Weak<Fleet>,
    /// It outlives the fleet by as long as dropped breakers have something to send.
    client: Weak<StoreClient>,
}

/// A claim on a store's threads. They end when the last claim is dropped.
pub(crate) struct Fleet {
    pub client: Arc<StoreClient>,
}

impl Fleet {
    pub fn join(store: Arc<dyn Store>) -> Arc<Self> {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            fork::watch();
            flush_at_exit();
        });
        let (store, prefix): (Arc<dyn Store>, _) = match Prefix::from_env() {
            Ok(prefix) => (store, prefix),
            Err(cause) => (Arc::new(Unusable(cause)), Prefix::unchecked("")),
        };
        let identity = Store::identity(&*store).map(|identity| (identity, prefix.clone()));
        let name = store.describe();
        let mut stores = STORES.lock();
        stores.retain(|it| it.client.strong_count() > 0);
        let same = stores.iter().filter(|it| identity.is_some() && it.identity == identity);
        if let Some(fleet) =
            same.filter_map(|it| it.fleet.upgrade()).find(|it| !it.client.is_forked())
        {
            return fleet;
        }
        let client = Arc::new(StoreClient::new(name, prefix, Clock::default()));
        let fleet = Arc::new(Self { client: Arc::clone(&client) });
        stores.push(InUse {
            identity,
            fleet: Arc::downgrade(&fleet),
            client: Arc::downgrade(&client),
        });
        drop(stores);
        threads::start(&client, &store);
        fleet
    }

    /// The id of a breaker's or a key's entry in this store.
    pub fn id(&self, name: &str, key: Option<&KeyName>) -> String {
        self.client.prefix.id(name, key.map(KeyName::stored).as_ref())
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.client.close();
    }
}

/// Sends what this process has not yet sent to its shared stores, waiting 250 ms at most. Returns
/// whether all of it arrived.
///
/// This runs by itself when `main` returns or the process calls `exit`, and then waits up to 2 s
/// for a failure or a command. Call it where a process is frozen or killed instead, as at the end
/// of a serverless invocation. It blocks the thread.
pub fn flush() -> bool {
    flush_within(|_| MAX_FLUSH_WAIT)
}

fn flush_within(limit: fn(&StoreClient) -> Duration) -> bool {
    let start = Instant::now();
    let clients: Vec<_> = STORES.lock().iter().filter_map(|it| it.client.upgrade()).collect();
    let flushes: Vec<_> = clients.iter().map(|client| (limit(client), client.flush())).collect();
    let unsent = flushes.iter().filter(|(limit, flush)| {
        flush.wait(start + *limit);
        flush.close() != Some(true)
    });
    unsent.count() == 0
}

/// Has every store in use take a write, and describes those that do not.
pub(crate) fn check_stores() -> Vec<String> {
    let deadline = Instant::now() + MAX_CHECK_WAIT;
    let fleets: Vec<_> = STORES.lock().iter().filter_map(|it| it.fleet.upgrade()).collect();
    let checkups: Vec<_> = fleets.iter().map(|fleet| fleet.client.checkup()).collect();
    let problems = fleets.iter().zip(checkups).filter_map(|(fleet, checkup)| {
        checkup.wait(deadline);
        let silent = || Err(StoreError::new(format_args!("no answer within {MAX_CHECK_WAIT:?}")));
        let cause = checkup.close().unwrap_or_else(silent).err()?;
        Some(format!("{} is unavailable: {cause}", fleet.client.health.store()))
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
        flush_within(|client| if client.is_owing() { MAX_EXIT_WAIT } else { MAX_FLUSH_WAIT });
    }
    atexit(hook);
}
