//! A breaker's table of keys.

use std::hash::{BuildHasher, Hasher};
use std::sync::{Arc, PoisonError, Weak};

use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::eviction::{Evictable, Eviction, is_held};
use super::snapshot::Totals;
use crate::clock::Clock;
use crate::key::KeyName;

/// What the table needs of a key's breaker.
pub(super) trait Keyed: Evictable {
    /// Its key's text, and whether that is the whole key.
    fn name(&self) -> (&str, bool);
    fn totals(&self) -> Totals;
}

pub(super) struct KeyTable<B> {
    /// Each thread reads through a lock of its own, so lookups do not contend.
    keys: ShardedLock<Keys<B>>,
    hasher: RandomState,
}

struct Keys<B> {
    by_name: HashTable<Arc<B>>,
    eviction: Eviction<B>,
    evicted: Evicted,
}

/// What is left of the keys that have been evicted.
#[derive(Clone, Copy, Default)]
pub(super) struct Evicted {
    pub keys: u64,
    pub totals: Totals,
}

impl<B: Keyed> KeyTable<B> {
    pub fn new() -> Self {
        let (by_name, evicted, hasher) = Default::default();
        let keys = ShardedLock::new(Keys { by_name, eviction: Eviction::new(), evicted });
        Self { keys, hasher }
    }

    #[inline]
    pub fn get(&self, key: (&str, bool)) -> Option<Arc<B>> {
        let (hash, keys) = (self.hash(key), self.read());
        let breaker = Arc::clone(keys.by_name.find(hash, |breaker| breaker.name() == key)?);
        keys.eviction.note_use(&breaker);
        Some(breaker)
    }

    /// `make` runs under the table's lock. Also returns whether this was the first eviction.
    #[cold]
    pub fn get_or_insert(
        &self,
        name: KeyName,
        max_keys: u32,
        clock: &Clock,
        make: impl FnOnce(KeyName) -> Arc<B>,
    ) -> (Arc<B>, bool) {
        if let Some(breaker) = self.get(name.parts()) {
            return (breaker, false);
        }
        let hash = self.hash(name.parts());
        let keys = &mut *self.keys.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(breaker) = keys.by_name.find(hash, |breaker| breaker.name() == name.parts()) {
            return (Arc::clone(breaker), false);
        }
        let had_evicted = keys.evicted.keys > 0;
        while keys.by_name.len() >= max_keys as usize {
            let now = clock.now();
            let Some(victim) = keys.eviction.take_victim(hash, now) else { break };
            let victims_hash = self.hash(victim.name());
            keys.eviction.remember(&victim, victims_hash, now);
            keys.evicted.keys += 1;
            keys.evicted.totals = keys.evicted.totals.plus(victim.totals());
            if let Ok(entry) = keys.by_name.find_entry(victims_hash, |it| Arc::ptr_eq(it, &victim))
            {
                entry.remove();
            }
        }
        let breaker = make(name);
        keys.by_name.insert_unique(hash, Arc::clone(&breaker), |breaker| self.hash(breaker.name()));
        keys.eviction.insert(Arc::clone(&breaker));
        (breaker, !had_evicted && keys.evicted.keys > 0)
    }

    pub fn all(&self) -> (Vec<Arc<B>>, Evicted) {
        let keys = self.read();
        (keys.by_name.iter().cloned().collect(), keys.evicted)
    }

    /// The keys to which someone holds a handle.
    pub fn held(&self) -> Vec<Weak<B>> {
        self.read().by_name.iter().filter(|key| is_held(key)).map(Arc::downgrade).collect()
    }

    #[inline]
    fn read(&self) -> ShardedLockReadGuard<'_, Keys<B>> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn hash(&self, (text, _): (&str, bool)) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text.as_bytes());
        hasher.finish()
    }
}
