//! Reading and steering a store's breakers from outside their fleet. It is for `breakerctl` alone,
//! and changes without notice.
#![allow(missing_docs, reason = "it is hidden")]

mod report;
mod target;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fastrand::Rng;

use self::report::Seen;
pub use self::report::{Report, Standing};
pub use self::target::Target;
use super::entry::{CommandStamp, KeyHash, Prefix, Reading, StoredRecord};
use super::key_index::{KeyIndex, ParentCommand, Trouble};
use super::pace::{KEEP, KEEP_KEY, MAX_ROUND};
pub use crate::key::StoredKey;
pub use crate::machine::limits;
use crate::machine::{Config, Force, Intent, Record, Time};
use crate::store::{Action, Connection, Reply, Request, Store, StoreError, Swap};
pub use crate::store::{kind::StoreKind, source::open_built_in};
pub use crate::text::Escaped;

/// Only a change of state or a lease can beat an order, so losing this often means a faulty store.
const MOST_SWAPS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// With the time after which the force ends by itself.
    Open(Option<Duration>),
    Close(Option<Duration>),
    Reset,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AdminError {
    Store(StoreError),
    UnknownName,
    /// With the key's label.
    UnknownKey(String),
    AmbiguousKey(Vec<StoredKey>),
    /// The entry is not ours to replace, and was left alone.
    Unusable(StoreError),
    /// The store failed once the order had been sent.
    Unconfirmed(StoreError),
    /// A parent's order stands, but its keys' old forces may still be stored.
    KeysLeft(StoreError),
    Contested,
}

impl From<StoreError> for AdminError {
    fn from(cause: StoreError) -> Self {
        Self::Store(cause)
    }
}

/// One namespace of one store. After a [`StoreError`] it has to be dropped.
pub struct Admin {
    prefix: Prefix,
    connection: Box<dyn Connection>,
}

impl Admin {
    pub fn connect(store: &dyn Store, namespace: &str) -> Result<Self, StoreError> {
        Ok(Self { prefix: Prefix::new(namespace)?, connection: store.connect()? })
    }

    /// Every breaker and key, or those with one name, in order.
    pub fn survey(&mut self, name: Option<&str>) -> Result<Vec<Report>, StoreError> {
        let targets = self.targets(name)?;
        self.reports(targets)
    }

    /// The breaker or key, in this namespace, that an announced id belongs to.
    pub fn announced(&self, id: &str) -> Option<Target> {
        self.prefix.parse(id).map(|(name, key)| Target { name, key })
    }

    pub fn report(&mut self, target: &Target) -> Result<Report, StoreError> {
        let targets = BTreeSet::from([Target::breaker(&target.name), target.clone()]);
        Ok(self.reports(targets)?.pop().expect("there is a target"))
    }

    /// The target with this name and whole key, whether or not the store has heard of it.
    pub fn target(name: &str, key: Option<&str>) -> Target {
        Target { key: key.map(StoredKey::of), ..Target::breaker(name) }
    }

    /// A target that the store knows. `key` may be whole, or as a listing shows it.
    pub fn find(&mut self, name: &str, key: Option<&str>) -> Result<Target, AdminError> {
        // A read is quick, whereas a listing may have to go through all that the server holds.
        let exact = Self::target(name, key);
        if Seen::of(self.send(&exact, Action::Read)?).map_or(true, |it| it.exists()) {
            return Ok(exact);
        }
        let family = self.targets(Some(name))?;
        if family.is_empty() {
            return Err(AdminError::UnknownName);
        }
        let keys = family.into_iter().filter_map(|target| target.key);
        let key = key.map(|key| target::pick_key(key, keys.collect()));
        Ok(Target { key: key.transpose()?, ..exact })
    }

    pub fn order(&mut self, target: &Target, command: Command) -> Result<(), AdminError> {
        let parent =
            target.key.as_ref().map(|_| self.send(&Target::breaker(&target.name), Action::Read));
        let parent = parent
            .transpose()?
            .map(|it| Seen::of(it).map_or(CommandStamp::NONE, |it| it.command()));
        let mut reply = self.send(target, Action::Read)?;
        for _ in 0..MOST_SWAPS {
            let swap = command.swap(&Seen::of(reply).map_err(AdminError::Unusable)?, parent);
            let version = swap.version;
            reply = (self.send(target, Action::Swap(swap))).map_err(AdminError::Unconfirmed)?;
            if reply.as_ref().is_ok_and(|entry| entry.version == version) {
                let seen = Seen::of(reply).map_err(AdminError::Unusable)?;
                return match parent {
                    Some(parent) => {
                        self.list_key(target, &seen, parent).map_err(AdminError::Unconfirmed)
                    }
                    None => self
                        .release_keys(&target.name, seen.command())
                        .map_err(AdminError::KeysLeft),
                };
            }
        }
        Err(AdminError::Contested)
    }

    /// Corrects a key's line in its breaker's index.
    fn list_key(
        &mut self,
        target: &Target,
        key: &Seen,
        parent: CommandStamp,
    ) -> Result<(), StoreError> {
        let (id, now) = (self.prefix.index_id(&target.name), key.reading.now);
        let mut index = KeyIndex::new();
        index.set_parent(ParentCommand { stamp: parent, ..ParentCommand::NONE });
        let reply = self.exchange(&[Request { id: id.clone(), action: Action::Read }])?.remove(0);
        index.on_reply(&reply.map(Reading::on_store_clock), now);
        if let Some(hash) = KeyHash::of_id(&self.request(target, Action::Read).id) {
            index.set(hash, Trouble::in_entry(&key.reading, &key.found));
        }
        let write = index.poll_request(now).map(|action| Request { id, action });
        self.exchange(write.as_slice()).map(drop)
    }

    /// A key's force that no process holds is stored for ever, and would come back to life when
    /// the order that voided it expires. A key that changes meanwhile needs no second try.
    fn release_keys(&mut self, name: &str, command: CommandStamp) -> Result<(), StoreError> {
        let targets = self.targets(Some(name))?;
        let seen = self.read(&targets)?;
        let mut resets = Vec::new();
        for (target, key) in targets.iter().zip(seen).filter(|(target, _)| target.key.is_some()) {
            if let Ok(key) = key
                && key.record().phase.is_forced()
                && key.is_cleared_by(command)
            {
                let reset = Command::Reset.swap(&key, Some(command));
                resets.push(self.request(target, Action::Swap(reset)));
            }
        }
        self.exchange(&resets).map(drop)
    }

    /// A breaker whose calls all go through keys has only its index, and is here all the same.
    fn targets(&mut self, name: Option<&str>) -> Result<BTreeSet<Target>, StoreError> {
        let start = self.prefix.id(name.unwrap_or_default(), None);
        let ids = self.connection.list(&start)?;
        let indexed = |id: &str| self.prefix.parse_index(id).map(|name| Target::breaker(&name));
        let targets = (ids.iter().filter_map(|id| self.announced(id).or_else(|| indexed(id))))
            .filter(|target| name.is_none_or(|name| name == target.name));
        let all: BTreeSet<_> = targets.flat_map(|it| [Target::breaker(&it.name), it]).collect();
        // An entry of release 0.1 that has been moved lingers until it expires.
        let is_moved = |it: &&Target| it.renamed() != **it && all.contains(&it.renamed());
        Ok(all.iter().filter(|it| !is_moved(it)).cloned().collect())
    }

    /// `targets` holds the parent of each key in it.
    fn reports(&mut self, targets: BTreeSet<Target>) -> Result<Vec<Report>, StoreError> {
        let readings = self.read(&targets)?;
        let mut parent = None;
        let report = |(target, seen): (Target, Result<Seen, StoreError>)| {
            let under = parent.as_ref().filter(|_| target.key.is_some());
            let standing = seen.as_ref().map_err(Clone::clone).and_then(|it| it.standing(under));
            if target.key.is_none() {
                parent = seen.ok();
            }
            Report { target: target.renamed(), standing }
        };
        Ok(targets.into_iter().zip(readings).map(report).collect())
    }

    fn read(
        &mut self,
        targets: &BTreeSet<Target>,
    ) -> Result<Vec<Result<Seen, StoreError>>, StoreError> {
        let reads: Vec<_> =
            (targets.iter()).map(|target| self.request(target, Action::Read)).collect();
        Ok(self.exchange(&reads)?.into_iter().map(Seen::of).collect())
    }

    fn send(&mut self, target: &Target, action: Action) -> Result<Reply, StoreError> {
        Ok(self.exchange(&[self.request(target, action)])?.remove(0))
    }

    fn request(&self, target: &Target, action: Action) -> Request {
        Request { id: self.prefix.id(&target.name, target.key.as_ref()), action }
    }

    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let mut replies = Vec::with_capacity(requests.len());
        for round in requests.chunks(MAX_ROUND) {
            replies.extend(self.connection.exchange(round)?);
        }
        Ok(replies)
    }
}

impl Command {
    fn force(self, now: Time) -> Option<Force> {
        let force = |open, span: Option<Duration>| {
            let until = span.map_or(Time::NEVER, |span| now.plus(span));
            Some(Force { open, until })
        };
        match self {
            Self::Open(span) => force(true, span),
            Self::Close(span) => force(false, span),
            Self::Reset => None,
        }
    }

    /// `parent` is the last command of a key's parent.
    fn swap(self, old: &Seen, parent: Option<CommandStamp>) -> Swap {
        let Reading { ref entry, offset, now } = old.reading;
        let mut rng = Rng::with_seed(RandomState::new().hash_one(()));
        let settings = Config::NONE.validate().expect("the defaults are valid");
        let mut record = old.record().clone();
        record.apply(&Intent::Command(self.force(now)), &settings, now, &mut rng);
        let stored_since = offset.to_store(now);
        let serial = stored_since.max(old.found.stored().map_or(0, |stored| stored.serial) + 1);
        let command = old.command().next(&record, stored_since);
        let stored = StoredRecord { record, serial, stored_since, command, under: parent };
        let idle = if parent.is_some() { KEEP_KEY } else { KEEP };
        stored.swap(entry.version, Record::fresh_token(&mut rng), idle, offset, now)
    }
}
