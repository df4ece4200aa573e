//! Which key goes when a breaker's table is full.
//!
//! Healthy keys go first, the least used of them. When all are in trouble, new keys take turns in
//! one place, so that the others keep their counts and breaks however many new ones come. A key
//! that keeps coming back then takes the place of one that is no longer asked for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use fastrand::Rng;

use crate::machine::Time;

/// How many sweeps of the table a much-used key survives without being asked for.
const MOST_USES: u8 = 3;

/// How many keys in use one eviction steps over before it lets the table grow instead.
const MOST_SKIPPED: usize = 64;

/// How many troubled keys an eviction looks at: always, and before it evicts one.
const SMALL_SAMPLE: usize = 2;
const SAMPLE: usize = 16;

/// A key that comes back replaces one that has been idle this many times as long as it was away.
const IDLE_FACTOR: u32 = 3;

/// Failures protect a key that is not asked for until the table has turned over this often.
const MOST_TURNOVERS: usize = 16;

/// What eviction needs to know of a key's breaker.
pub(super) trait Evictable {
    fn usage(&self) -> &Usage;
    fn trouble(&self, now: Time) -> Trouble;
}

/// What would be lost with a key, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    None,
    Failing,
    Break { until: Time },
    Force { until: Time },
}

/// How a key has been asked for. Its times are counts of the keys that the table has taken in.
#[derive(Default)]
pub(super) struct Usage {
    recent_uses: AtomicU8,
    asked_at: AtomicU32,
}

/// Holds every key of a table, each in one of three queues.
pub(super) struct Eviction<B> {
    /// The keys that are not known to be in trouble.
    sweep: VecDeque<Arc<B>>,
    troubled: VecDeque<Arc<B>>,
    /// The keys that found no healthy one to replace.
    newcomers: VecDeque<Arc<B>>,
    /// The keys in use that the sweep has stepped over since it last found a victim.
    skipped: usize,
    /// Of some troubled keys that were evicted: the high half of the hash, and `asked_at`.
    evicted: Vec<Option<(u32, u32)>>,
    /// How many keys it has taken in, which serves as its time.
    insertions: u32,
    /// The last victim left its place to a newcomer.
    is_crowded: bool,
    rng: Rng,
}

/// Someone holds a handle to it. Were it evicted, its key would have two breakers.
pub(super) fn is_held<B>(key: &Arc<B>) -> bool {
    Arc::strong_count(key) > 2
}

impl<B: Evictable> Eviction<B> {
    pub fn new() -> Self {
        let (sweep, troubled, newcomers, evicted) = Default::default();
        Self {
            sweep,
            troubled,
            newcomers,
            skipped: 0,
            evicted,
            insertions: 0,
            is_crowded: false,
            rng: Rng::with_seed(0),
        }
    }

    #[inline]
    pub fn note_use(&self, key: &B) {
        let Usage { recent_uses, asked_at } = key.usage();
        let uses = recent_uses.load(Relaxed);
        if uses < MOST_USES {
            recent_uses.store(uses + 1, Relaxed);
        }
        if asked_at.load(Relaxed) != self.insertions {
            asked_at.store(self.insertions, Relaxed);
        }
    }

    pub fn insert(&mut self, key: Arc<B>) {
        self.insertions = self.insertions.wrapping_add(1);
        key.usage().asked_at.store(self.insertions, Relaxed);
        let is_newcomer = std::mem::take(&mut self.is_crowded);
        if is_newcomer { &mut self.newcomers } else { &mut self.sweep }.push_back(key);
    }

    /// Takes out the key that is to make room for the one with this hash. `None` if it finds only
    /// keys that are in use.
    pub fn take_victim(&mut self, hash: u64, now: Time) -> Option<Arc<B>> {
        self.is_crowded = false;
        if let Some(victim) = self.take_idle(hash, now) {
            return Some(victim);
        }
        for count in [SMALL_SAMPLE, SAMPLE] {
            self.release_recovered(count, now);
            if let Some(victim) = self.take_healthy(now) {
                return Some(victim);
            } else if self.skipped < self.sweep.len() {
                return None;
            }
        }
        self.is_crowded = true;
        self.take_newcomer(now).or_else(|| self.take_least_troubled(now))
    }

    /// Notes a victim with its hash, in case it comes back.
    pub fn remember(&mut self, victim: &B, hash: u64, now: Time) {
        if self.trouble(victim, now) != Trouble::None {
            if self.evicted.is_empty() {
                self.evicted.resize(2 * (self.len() + 1), None);
            }
            let place = hash as usize % self.evicted.len();
            // Two keys with one place would otherwise erase each other for ever.
            if self.evicted[place].is_none() || self.rng.bool() {
                self.evicted[place] = Some((tag(hash), victim.usage().asked_at.load(Relaxed)));
            }
        }
    }

    fn take_idle(&mut self, hash: u64, now: Time) -> Option<Arc<B>> {
        let place = (hash as usize).checked_rem(self.evicted.len())?;
        let (_, asked_at) = self.evicted[place].take_if(|(known, _)| *known == tag(hash))?;
        let least_idle = self.insertions.wrapping_sub(asked_at).saturating_mul(IDLE_FACTOR);
        let key = self.troubled.front()?;
        let is_forced = matches!(key.trouble(now), Trouble::Force { .. });
        let can_go = self.idle_for(key) > least_idle && !is_held(key) && !is_forced;
        if can_go { self.troubled.pop_front() } else { None }
    }

    fn release_recovered(&mut self, count: usize, now: Time) {
        for _ in 0..count.min(self.troubled.len()) {
            let Some(key) = self.troubled.pop_front() else { return };
            if self.trouble(&key, now) == Trouble::None {
                self.skipped = 0;
                self.sweep.push_front(key);
            } else {
                self.troubled.push_back(key);
            }
        }
    }

    fn take_healthy(&mut self, now: Time) -> Option<Arc<B>> {
        let mut skips_left = MOST_SKIPPED;
        // This ends, as uses grow only under the table's read lock.
        while let Some(key) = self.sweep.pop_front() {
            if self.trouble(&key, now) != Trouble::None {
                self.troubled.push_back(key);
                continue;
            }
            match key.usage().recent_uses.load(Relaxed) {
                _ if is_held(&key) => {
                    (self.skipped, skips_left) = (self.skipped + 1, skips_left - 1);
                }
                0 => {
                    self.skipped = 0;
                    return Some(key);
                }
                uses => key.usage().recent_uses.store(uses - 1, Relaxed),
            }
            self.sweep.push_back(key);
            if skips_left == 0 {
                break;
            }
        }
        None
    }

    /// One that is forced, or open and asked for again, has earned a place.
    fn take_newcomer(&mut self, now: Time) -> Option<Arc<B>> {
        for _ in 0..self.newcomers.len().min(MOST_SKIPPED) {
            let key = self.newcomers.pop_front()?;
            let is_used = key.usage().recent_uses.load(Relaxed) > 0;
            match key.trouble(now) {
                Trouble::Force { .. } => self.troubled.push_back(key),
                Trouble::Break { .. } if is_used => self.troubled.push_back(key),
                _ if is_held(&key) => self.newcomers.push_back(key),
                _ => return Some(key),
            }
        }
        None
    }

    fn take_least_troubled(&mut self, now: Time) -> Option<Arc<B>> {
        let sample = self.troubled.iter().enumerate().take(SAMPLE).filter(|(_, key)| !is_held(key));
        let (place, _) = sample.min_by_key(|(_, key)| key.trouble(now))?;
        self.troubled.remove(place)
    }

    fn trouble(&self, key: &B, now: Time) -> Trouble {
        let is_abandoned = self.idle_for(key) as usize > MOST_TURNOVERS * (self.len() + 1);
        match key.trouble(now) {
            Trouble::Failing if is_abandoned => Trouble::None,
            trouble => trouble,
        }
    }

    fn idle_for(&self, key: &B) -> u32 {
        self.insertions.wrapping_sub(key.usage().asked_at.load(Relaxed))
    }

    fn len(&self) -> usize {
        self.sweep.len() + self.troubled.len() + self.newcomers.len()
    }
}

fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32
}
