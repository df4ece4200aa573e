//! A breaker's table of keys, and which of them goes when it is full.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};

use crossbeam_utils::sync::ShardedLock;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Cell, Totals};
use crate::core::{Force, Phase, Time};
use crate::key::KeyName;

/// How many sweeps of the table a much-used key survives without being asked for.
const MOST_USES: u8 = 3;

/// How many keys in use one eviction steps over before it lets the table grow instead.
const MOST_SKIPPED: usize = 64;

#[derive(Default)]
pub(super) struct Keys {
    /// Each thread reads through a lock of its own, so lookups do not contend.
    table: ShardedLock<Table>,
    hasher: RandomState,
    /// An order may have ended a break early.
    revived: AtomicBool,
}

/// Every key is in `cells`, and in either `sweep` or `parked`.
#[derive(Default)]
struct Table {
    cells: HashTable<Arc<Cell>>,
    /// The order in which keys are considered for eviction.
    sweep: VecDeque<Arc<Cell>>,
    /// Keys found in a break or forced, by when that ends, so that no sweep meets them twice.
    parked: BTreeMap<(Time, usize), Arc<Cell>>,
    /// The totals of evicted keys.
    retired: Totals,
}

#[inline]
fn parts(cell: &Cell) -> (&str, bool) {
    cell.key.as_ref().map_or(("", false), KeyName::parts)
}

impl Keys {
    #[inline]
    pub fn get(&self, key: (&str, bool)) -> Option<Arc<Cell>> {
        let hash = self.hash(key);
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        let cell = Arc::clone(table.cells.find(hash, |cell| parts(cell) == key)?);
        let uses = cell.uses.load(Relaxed);
        if uses < MOST_USES {
            cell.uses.store(uses + 1, Relaxed);
        }
        Some(cell)
    }

    /// `make` runs under the table's lock.
    #[cold]
    pub fn get_or_insert(
        &self,
        key: KeyName,
        root: &Cell,
        make: impl FnOnce(KeyName) -> Arc<Cell>,
    ) -> Arc<Cell> {
        let hash = self.hash(key.parts());
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(cell) = table.cells.find(hash, |cell| parts(cell) == key.parts()) {
            return Arc::clone(cell);
        }
        while table.cells.len() >= root.family.settings.max_keys() as usize {
            let now = root.family.clock.now();
            table.unpark(if self.revived.swap(false, Relaxed) { Time::NEVER } else { now });
            let Some(victim) = table.pick_victim(now) else {
                break;
            };
            table.retired = table.retired.plus(victim.totals());
            if let Ok(entry) =
                table.cells.find_entry(self.hash(parts(&victim)), |cell| Arc::ptr_eq(cell, &victim))
            {
                entry.remove();
            }
        }
        let cell = make(key);
        table.cells.insert_unique(hash, Arc::clone(&cell), |cell| self.hash(parts(cell)));
        table.sweep.push_back(Arc::clone(&cell));
        cell
    }

    /// Every key, and the totals of those that have been evicted.
    pub fn all(&self) -> (Vec<Arc<Cell>>, Totals) {
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        (table.cells.iter().cloned().collect(), table.retired)
    }

    pub fn revive(&self) {
        self.revived.store(true, Relaxed);
    }

    #[inline]
    fn hash(&self, (text, _): (&str, bool)) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text.as_bytes());
        hasher.finish()
    }
}

/// Someone holds a handle to it. Were it evicted, its key would have two breakers.
fn is_held(cell: &Arc<Cell>) -> bool {
    Arc::strong_count(cell) > 2
}

impl Table {
    fn unpark(&mut self, until: Time) {
        while let Some(entry) = self.parked.first_entry().filter(|entry| entry.key().0 <= until) {
            self.sweep.push_front(entry.remove());
        }
    }

    fn pick_victim(&mut self, now: Time) -> Option<Arc<Cell>> {
        let mut skipped = 0;
        // Uses can only grow under the read lock, so the sweep runs down.
        while let Some(cell) = self.sweep.pop_front() {
            let binds_until = cell.peek(|machine| match machine.circuit().phase {
                Phase::Open { until, .. } | Phase::Forced(Force { until, .. }) => until,
                _ => Time::DAWN,
            });
            if binds_until > now {
                self.parked.insert((binds_until, Arc::as_ptr(&cell).addr()), cell);
                continue;
            }
            match cell.uses.load(Relaxed) {
                0 if !is_held(&cell) => return Some(cell),
                0 => skipped += 1,
                uses => cell.uses.store(uses - 1, Relaxed),
            }
            self.sweep.push_back(cell);
            if skipped > MOST_SKIPPED {
                return None;
            }
        }
        let (&soonest, _) =
            self.parked.iter().take(MOST_SKIPPED).find(|(_, cell)| !is_held(cell))?;
        self.parked.remove(&soonest)
    }
}
