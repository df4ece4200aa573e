//! The verbs in which the rules are written.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use crate::store::{Action, Batch, Connection, Edit, Entry, Request, Store, Swap, Token};

/// `Err` says what the store did wrong.
pub(super) type Verdict<T = ()> = Result<T, String>;

/// Outlasts any rule.
pub(super) const LONG: Duration = Duration::from_secs(600);

/// The most requests that a store is sent at once.
pub(super) const ROUND: usize = 256;

/// A connection, and a prefix of ids that no other rule uses.
pub(super) struct Trial {
    pub(super) store: Arc<dyn Store>,
    pub(super) prefix: String,
    connection: Box<dyn Connection>,
}

impl Trial {
    pub(super) fn begin(store: Arc<dyn Store>) -> Verdict<Self> {
        let random = RandomState::new().hash_one(());
        Self::open(store, format!("breaker:v1:conformance-{random:016x}:"))
    }

    /// Another connection to the same entries.
    pub(super) fn peer(&self) -> Verdict<Self> {
        Self::open(Arc::clone(&self.store), self.prefix.clone())
    }

    fn open(store: Arc<dyn Store>, prefix: String) -> Verdict<Self> {
        let connection = store.connect();
        let connection = connection.map_err(|error| format!("`connect` failed: {error}"))?;
        Ok(Self { store, prefix, connection })
    }

    /// Sends one round. The replies' counts are sorted.
    pub(super) fn round(
        &mut self,
        actions: impl IntoIterator<Item = (impl ToString, Action)>,
    ) -> Verdict<Vec<Entry>> {
        let mut requests = Vec::new();
        for (name, action) in actions {
            let id = self.prefix.clone() + &name.to_string();
            requests.push(Request { id, action });
        }
        let replies = self.connection.exchange(&requests);
        let replies = replies.map_err(|error| format!("`exchange` failed: {error}"))?;
        let (sent, received) = (requests.len(), replies.len());
        ensure!(sent == received, "{sent} requests got {received} replies");
        let mut entries = Vec::new();
        for (reply, Request { id, .. }) in replies.into_iter().zip(requests) {
            let mut entry = reply.map_err(|error| format!("{id:?} was refused: {error}"))?;
            entry.counts.sort();
            entries.push(entry);
        }
        Ok(entries)
    }

    pub(super) fn send(&mut self, name: &str, action: Action) -> Verdict<Entry> {
        Ok(self.round([(name, action)])?.remove(0))
    }

    /// Sends `action`, and wants `expected` both as its reply and from a read after it.
    pub(super) fn expect(&mut self, name: &str, action: Action, expected: &Entry) -> Verdict {
        let what = format!("{action:?} on {name:?}");
        let reply = self.send(name, action)?;
        same(&format!("the reply to {what}"), reply, expected)?;
        let stored = self.send(name, Action::Read)?;
        same(&format!("a read after {what}"), stored, expected)
    }

    /// Wants exactly `expected` to be listed under `start`.
    pub(super) fn expect_listed(&mut self, start: &str, expected: &[&str]) -> Verdict {
        let id = |name: &&str| self.prefix.clone() + name;
        let listed = self.connection.list(&id(&start));
        let listed =
            BTreeSet::from_iter(listed.map_err(|error| format!("`list` failed: {error}"))?);
        let expected: BTreeSet<_> = expected.iter().map(id).collect();
        if let Some(id) = expected.difference(&listed).next() {
            return Err(format!("{id:?} is not listed under {:?}", self.prefix.clone() + start));
        }
        if let Some(id) = listed.difference(&expected).next() {
            return Err(format!("{id:?} is listed under {:?}", self.prefix.clone() + start));
        }
        Ok(())
    }
}

/// Compares all but the time.
pub(super) fn same(what: &str, mut found: Entry, expected: &Entry) -> Verdict {
    found.now = expected.now;
    ensure!(found == *expected, "{what} is {found:?}, not {expected:?}");
    Ok(())
}

pub(super) fn batch(generation: Token, edits: &[(&str, Edit)]) -> Batch {
    let edits = edits.iter().map(|&(field, edit)| (field.to_owned(), edit));
    Batch { generation, edits: edits.collect(), keep: LONG }
}

pub(super) fn apply(generation: Token, edits: &[(&str, Edit)]) -> Action {
    Action::Apply(batch(generation, edits))
}

/// Adds 1 to the field `n`.
pub(super) fn count(generation: Token) -> Action {
    apply(generation, &[("n", Edit::Add(1))])
}

/// A swap whose record is the one that [`entry`] expects of `version`.
pub(super) fn change(expected: Token, version: Token, generation: Token) -> Swap {
    Swap { expected, version, generation, record: record(version), keep: Some(LONG) }
}

pub(super) fn swap(expected: Token, version: Token, generation: Token) -> Action {
    Action::Swap(change(expected, version, generation))
}

pub(super) fn entry(version: Token, generation: Token, counts: &[(&str, i64)]) -> Entry {
    let mut counts: Vec<_> = counts.iter().map(|&(f, n)| (f.to_owned(), n)).collect();
    counts.sort();
    Entry { now: Duration::ZERO, version, generation, record: record(version), counts }
}

pub(super) fn missing() -> Entry {
    Entry::default()
}

fn record(version: Token) -> String {
    match version {
        0 => String::new(),
        _ => format!("record {version}"),
    }
}
