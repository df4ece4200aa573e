//! A breaker's table of keys, and which of them is evicted when it is full.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, Weak};

use crossbeam_utils::sync::ShardedLock;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::snapshot::Totals;
use crate::clock::Clock;
use crate::key::KeyName;
use crate::machine::Time;

/// How many sweeps of the table a much-used key survives without being asked for.
const MOST_USES: u8 = 3;

/// How many keys in use one eviction steps over before it lets the table grow instead.
const MOST_SKIPPED: usize = 64;

/// What the table needs of a key's breaker.
pub(super) trait Keyed {
    /// Its key's text, and whether that is the whole key.
    fn name(&self) -> (&str, bool);
    /// Where the table counts how much it has been asked for lately.
    fn uses(&self) -> &AtomicU8;
    /// When its own break or force ends.
    fn holds_until(&self) -> Time;
    fn totals(&self) -> Totals;
}

pub(super) struct KeyTable<B> {
    /// Each thread reads through a lock of its own, so lookups do not contend.
    keys: ShardedLock<Keys<B>>,
    hasher: RandomState,
    /// A command may have ended a break early.
    has_stale_deadlines: AtomicBool,
}

/// Every key is in `by_name`, and in either `sweep` or `in_break`.
struct Keys<B> {
    by_name: HashTable<Arc<B>>,
    /// The order in which keys are considered for eviction.
    sweep: VecDeque<Arc<B>>,
    /// Keys found in a break or forced, by when that ends, so that no sweep meets them twice.
    in_break: BTreeMap<(Time, usize), Arc<B>>,
    evicted: Totals,
}

impl<B: Keyed> KeyTable<B> {
    pub fn new() -> Self {
        let (by_name, sweep, in_break, evicted, hasher, has_stale_deadlines) = Default::default();
        let keys = ShardedLock::new(Keys { by_name, sweep, in_break, evicted });
        Self { keys, hasher, has_stale_deadlines }
    }

    #[inline]
    pub fn get(&self, key: (&str, bool)) -> Option<Arc<B>> {
        let hash = self.hash(key);
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        let breaker = Arc::clone(keys.by_name.find(hash, |breaker| breaker.name() == key)?);
        let uses = breaker.uses().load(Relaxed);
        if uses < MOST_USES {
            breaker.uses().store(uses + 1, Relaxed);
        }
        Some(breaker)
    }

    /// `make` runs under the table's lock.
    #[cold]
    pub fn get_or_insert(
        &self,
        name: KeyName,
        max_keys: u32,
        clock: &Clock,
        make: impl FnOnce(KeyName) -> Arc<B>,
    ) -> Arc<B> {
        if let Some(breaker) = self.get(name.parts()) {
            return breaker;
        }
        let hash = self.hash(name.parts());
        let mut keys = self.keys.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(breaker) = keys.by_name.find(hash, |breaker| breaker.name() == name.parts()) {
            return Arc::clone(breaker);
        }
        while keys.by_name.len() >= max_keys as usize {
            let (now, is_stale) = (clock.now(), self.has_stale_deadlines.swap(false, Relaxed));
            keys.return_to_sweep(if is_stale { Time::NEVER } else { now });
            let Some(victim) = keys.pick_victim(now) else {
                break;
            };
            keys.evicted = keys.evicted.plus(victim.totals());
            let is_victim = |breaker: &Arc<B>| Arc::ptr_eq(breaker, &victim);
            if let Ok(entry) = keys.by_name.find_entry(self.hash(victim.name()), is_victim) {
                entry.remove();
            }
        }
        let breaker = make(name);
        keys.by_name.insert_unique(hash, Arc::clone(&breaker), |breaker| self.hash(breaker.name()));
        keys.sweep.push_back(Arc::clone(&breaker));
        breaker
    }

    /// Every key, and the totals of those that have been evicted.
    pub fn all(&self) -> (Vec<Arc<B>>, Totals) {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        (keys.by_name.iter().cloned().collect(), keys.evicted)
    }

    /// The keys to which someone holds a handle.
    pub fn held(&self) -> Vec<Weak<B>> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.by_name.iter().filter(|key| is_held(key)).map(Arc::downgrade).collect()
    }

    /// Has the next eviction look again at the keys that it knows to be in a break.
    pub fn recheck_breaks(&self) {
        self.has_stale_deadlines.store(true, Relaxed);
    }

    #[inline]
    fn hash(&self, (text, _): (&str, bool)) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text.as_bytes());
        hasher.finish()
    }
}

/// Someone holds a handle to it. Were it evicted, its key would have two breakers.
fn is_held<B>(breaker: &Arc<B>) -> bool {
    Arc::strong_count(breaker) > 2
}

impl<B: Keyed> Keys<B> {
    /// Takes the keys whose break ends by `until` out of `in_break`.
    fn return_to_sweep(&mut self, until: Time) {
        while let Some(entry) = self.in_break.first_entry().filter(|entry| entry.key().0 <= until) {
            self.sweep.push_front(entry.remove());
        }
    }

    fn pick_victim(&mut self, now: Time) -> Option<Arc<B>> {
        let mut skipped = 0;
        // This ends, as uses grow only under the read lock.
        while let Some(breaker) = self.sweep.pop_front() {
            let until = breaker.holds_until();
            if until > now {
                self.in_break.insert((until, Arc::as_ptr(&breaker).addr()), breaker);
                continue;
            }
            match breaker.uses().load(Relaxed) {
                0 if !is_held(&breaker) => return Some(breaker),
                0 => skipped += 1,
                uses => breaker.uses().store(uses - 1, Relaxed),
            }
            self.sweep.push_back(breaker);
            if skipped > MOST_SKIPPED {
                return None;
            }
        }
        let (&soonest, _) =
            self.in_break.iter().take(MOST_SKIPPED).find(|(_, breaker)| !is_held(breaker))?;
        self.in_break.remove(&soonest)
    }
}
