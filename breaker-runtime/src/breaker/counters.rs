//! Counters that calls add to without the lock.

use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;

use super::snapshot::Totals;
use crate::machine::{Epoch, Time};
use crate::sync::{AtomicI64, AtomicU64};
use crate::thread_index;

/// A slot's successes are in the low bits of a word that has their epoch in the high half. An
/// overflow closes the slot, so the next success takes the lock to reopen it. That is also when a
/// busy breaker gets to time a sample of its calls.
const SUCCESSES: u64 = (1 << 10) - 1;
const CLOSED: u64 = SUCCESSES + 1;

const SLOTS_IN_CHUNK: usize = 16;
const CHUNKS: usize = 64;

/// A slot of counters for each thread, so that a call writes no memory that another thread writes.
/// The default has one slot for all threads, as a key's size must not grow with their number.
#[derive(Default)]
#[repr(C)]
pub(super) struct ThreadCounters {
    /// For the threads that have no slot of their own.
    common: Slot,
    /// Both the pointer and what it points to are kept off the cache lines that others write.
    own: Option<Box<CachePadded<OwnSlots>>>,
}

/// By the thread's index. Each chunk is made when a thread first needs it.
type OwnSlots = [OnceBox<[CachePadded<Slot>; SLOTS_IN_CHUNK]>; CHUNKS];

/// The calls that need no more than a total.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    Failures,
    Ignored,
    Rejected,
}

/// Successes that the machine has not counted yet.
pub(super) struct UndrainedSuccesses {
    pub epoch: Epoch,
    pub successes: u64,
    pub at: Time,
}

impl ThreadCounters {
    pub fn per_thread() -> Self {
        Self { own: Some(Box::new([const { OnceBox::new() }; CHUNKS].into())), ..Self::default() }
    }

    /// Counts a success in this thread's slot, if it has one that is open for it. `at` is `None`
    /// without a window.
    #[inline]
    pub fn add_own_success(&self, epoch: Epoch, at: Option<Time>) -> bool {
        let Some(slot) = self.slot(thread_index::get()).filter(|slot| slot.covers(at)) else {
            return false;
        };
        one_more(slot.successes.load(Relaxed), epoch)
            .map(|more| slot.successes.store(more, Relaxed))
            .is_some()
    }

    /// The same, with the common slot for a thread that cannot have its own.
    #[inline(always)]
    pub fn add_success(&self, epoch: Epoch, at: Option<Time>) -> bool {
        let add = |successes| one_more(successes, epoch);
        self.add_own_success(epoch, at)
            || (self.claim_slot().is_none()
                && self.common.covers(at)
                && self.common.successes.fetch_update(Relaxed, Relaxed, add).is_ok())
    }

    #[inline]
    pub fn add(&self, counter: Counter) {
        match self.slot(thread_index::get()).or_else(|| self.claim_slot()) {
            Some(slot) => {
                let count = &slot.others[counter as usize];
                count.store(count.load(Relaxed) + 1, Relaxed);
            }
            None => _ = self.common.others[counter as usize].fetch_add(1, Relaxed),
        }
    }

    /// Under the lock: opens this thread's slot for successes from `at` up to `until`, and returns
    /// what it held.
    pub fn reopen(&self, epoch: Epoch, at: Time, until: Time) -> UndrainedSuccesses {
        let slot = self.claim_slot().unwrap_or(&self.common);
        let empty = u64::from(epoch.0) << 32;
        let undrained = slot.undrained(slot.successes.swap(empty, Relaxed));
        slot.drained.store(empty, Relaxed);
        slot.opened.store(at.0, Relaxed);
        slot.until.store(until.0, Relaxed);
        undrained
    }

    /// Under the lock: takes the new successes of every slot.
    pub fn drain(&self, mut take: impl FnMut(UndrainedSuccesses)) {
        for slot in self.slots() {
            let successes = slot.successes.load(Relaxed);
            let undrained = slot.undrained(successes);
            if undrained.successes > 0 {
                slot.drained.store(successes, Relaxed);
                take(undrained);
            }
        }
    }

    /// Under the lock: the totals, given the successes that have been drained.
    pub fn totals(&self, successes: u64) -> Totals {
        self.slots().fold(Totals { successes, ..Totals::default() }, |sum, slot| {
            let [failures, ignored, rejected] =
                slot.others.each_ref().map(|count| count.load(Relaxed));
            let successes = slot.undrained(slot.successes.load(Relaxed)).successes;
            sum.plus(Totals { successes, failures, ignored, rejected })
        })
    }

    #[inline]
    fn slot(&self, index: usize) -> Option<&Slot> {
        Some(&self.own.as_ref()?.get(index / SLOTS_IN_CHUNK)?.get()?[index % SLOTS_IN_CHUNK])
    }

    /// This thread's slot, if it can have one.
    fn claim_slot(&self) -> Option<&Slot> {
        self.own.as_deref().and_then(|own| claim(own))
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        let chunks = self.own.iter().flat_map(|own| own.iter()).filter_map(OnceBox::get);
        chunks.flatten().map(|slot| &**slot).chain([&self.common])
    }
}

#[inline(never)]
fn claim(own: &OwnSlots) -> Option<&Slot> {
    let index = thread_index::assign();
    Some(&own.get(index / SLOTS_IN_CHUNK)?.get_or_init(Box::default)[index % SLOTS_IN_CHUNK])
}

/// It is open for the successes of one epoch and one bucket, so those of a thread that was
/// suspended mid-call can never be taken for a later period's.
#[repr(C)]
struct Slot {
    successes: AtomicU64,
    until: AtomicI64,
    /// By [`Counter`].
    others: [AtomicU64; 3],
    /// These two are only used under the breaker's lock.
    opened: AtomicI64,
    drained: AtomicU64,
}

impl Default for Slot {
    fn default() -> Self {
        Self {
            successes: AtomicU64::new(CLOSED),
            until: AtomicI64::new(Time::MIN.0),
            others: Default::default(),
            opened: AtomicI64::new(0),
            drained: AtomicU64::new(CLOSED),
        }
    }
}

impl Slot {
    #[inline]
    fn covers(&self, at: Option<Time>) -> bool {
        at.is_none_or(|at| at.0 < self.until.load(Relaxed))
    }

    fn undrained(&self, successes: u64) -> UndrainedSuccesses {
        UndrainedSuccesses {
            epoch: Epoch((successes >> 32) as u32),
            successes: successes - self.drained.load(Relaxed),
            at: Time(self.opened.load(Relaxed)),
        }
    }
}

#[inline]
fn one_more(successes: u64, epoch: Epoch) -> Option<u64> {
    (successes & !SUCCESSES == u64::from(epoch.0) << 32).then_some(successes + 1)
}
