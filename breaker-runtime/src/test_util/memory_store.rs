use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use crate::store::step::step;
use crate::store::{Action, Connection, Entry, Reply, Request, Store, StoreError, Subscription};

/// A complete [`Store`] inside this process, for testing a fleet without a server.
///
/// Clones share their data but have no [identity](Store::identity), so each breaker that is built
/// on a clone acts like a process of its own.
///
/// ```
/// use breaker_runtime::test_util::{MemoryStore, conformance};
///
/// conformance::check(MemoryStore::new()).unwrap();
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Server>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forgets every entry and tells nobody, like a server that was flushed.
    pub fn wipe(&self) {
        self.0.lock().table = Table::default();
    }
}

impl Store for MemoryStore {
    fn describe(&self) -> String {
        "the store in this process".to_owned()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        Ok(Box::new(Link(self.clone())))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        let (sender, receiver) = mpsc::channel();
        self.0.lock().subscribers.push(sender);
        Ok(Some(Box::new(Announcements(receiver))))
    }
}

#[derive(Debug, Default)]
struct Server {
    table: Table,
    subscribers: Vec<Sender<String>>,
}

/// The time since the Unix epoch, on a clock that is never set back.
fn now() -> Duration {
    static START: LazyLock<(Duration, Instant)> =
        LazyLock::new(|| (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now()));
    START.0 + START.1.elapsed()
}

struct Link(MemoryStore);

impl Connection for Link {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let mut server = self.0.0.lock();
        let (replies, swapped) = server.table.exchange(requests, now());
        for id in swapped {
            server.subscribers.retain(|subscriber| subscriber.send(id.clone()).is_ok());
        }
        Ok(replies)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.0.0.lock().table.list(prefix, now()))
    }
}

struct Announcements(Receiver<String>);

impl Subscription for Announcements {
    fn next(&mut self) -> Result<Option<String>, StoreError> {
        match self.0.recv_timeout(Duration::from_millis(500)) {
            Ok(id) => Ok(Some(id)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(StoreError::new("the store was dropped")),
        }
    }
}

/// A store's data, with no clock or lock of its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table(BTreeMap<String, Row>);

#[derive(Clone, Debug)]
struct Row {
    entry: Entry,
    expires: Option<Duration>,
}

impl Row {
    fn live(&self, now: Duration) -> Option<&Entry> {
        let is_live = self.expires.is_none_or(|expires| now < expires);
        is_live.then_some(&self.entry)
    }
}

impl Table {
    /// Returns the replies, and the ids to announce.
    pub(crate) fn exchange(
        &mut self,
        requests: &[Request],
        now: Duration,
    ) -> (Vec<Reply>, Vec<String>) {
        let (mut replies, mut swapped) = (Vec::new(), Vec::new());
        for Request { id, action } in requests {
            let live = self.0.get(id).and_then(|row| row.live(now));
            let mut entry = live.cloned().unwrap_or_default();
            entry.now = now;
            if let Some(written) = step(&mut entry, action) {
                let (entry, expires) = (entry.clone(), written.expires);
                self.0.insert(id.clone(), Row { entry, expires });
                if matches!(action, Action::Swap(_)) {
                    swapped.push(id.clone());
                }
            }
            replies.push(Ok(entry));
        }
        (replies, swapped)
    }

    pub(crate) fn list(&self, prefix: &str, now: Duration) -> Vec<String> {
        let has_data = |entry: &Entry| !entry.counts.is_empty() || !entry.record.is_empty();
        let rows = self.0.iter();
        rows.filter(|(id, row)| id.starts_with(prefix) && row.live(now).is_some_and(has_data))
            .map(|(id, _)| id.clone())
            .collect()
    }
}
