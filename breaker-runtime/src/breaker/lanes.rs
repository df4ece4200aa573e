//! Counters that calls bump without the lock.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::{Totals, thread_index};
use crate::core::{Epoch, Time};
use crate::sync::{AtomicI64, AtomicU64};

/// A lane's successes are in the low bits of a word that has their epoch in the high half. The
/// bit between is set by an overflow, which closes the lane until it is next opened.
const SUCCESSES: u64 = (1 << 31) - 1;
const CLOSED: u64 = SUCCESSES + 1;

const CHUNK: usize = 16;
const CHUNKS: usize = 64;

/// Successes that the machine has not had yet.
pub(super) struct Unseen {
    pub epoch: Epoch,
    pub successes: u64,
    pub at: Time,
}

/// The calls that need no more than a total.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    Failures,
    Ignored,
    Rejected,
}

/// One writer's counters. It is opened for the successes of one epoch and one bucket, so those of
/// a thread that was suspended mid-call can never be taken for a later period's.
#[repr(C)]
struct Lane {
    successes: AtomicU64,
    until: AtomicI64,
    others: [AtomicU64; 3],
    /// These two are only used under the breaker's lock.
    opened: AtomicI64,
    seen: AtomicU64,
}

impl Lane {
    fn new() -> Self {
        Self {
            successes: AtomicU64::new(CLOSED),
            until: AtomicI64::new(Time::DAWN.0),
            others: std::array::from_fn(|_| AtomicU64::new(0)),
            opened: AtomicI64::new(0),
            seen: AtomicU64::new(CLOSED),
        }
    }

    #[inline]
    fn covers(&self, at: Option<Time>) -> bool {
        at.is_none_or(|at| at.0 < self.until.load(Relaxed))
    }

    fn unseen(&self, successes: u64) -> Unseen {
        let epoch = Epoch((successes >> 32) as u32);
        Unseen {
            epoch,
            successes: successes - self.seen.load(Relaxed),
            at: Time(self.opened.load(Relaxed)),
        }
    }
}

#[inline]
fn one_more(successes: u64, epoch: Epoch) -> Option<u64> {
    (successes & !SUCCESSES == u64::from(epoch.0) << 32).then_some(successes + 1)
}

/// A lane for each thread, so that a call writes no memory that another thread writes.
struct OwnLanes {
    chunks: [OnceLock<Box<[CachePadded<Lane>; CHUNK]>>; CHUNKS],
    /// One more than the highest index in use.
    used: AtomicUsize,
}

/// A breaker's lanes. A key has only the shared one, so its size does not grow with the threads.
#[repr(C)]
pub(super) struct Lanes {
    shared: Lane,
    own: Option<Box<OwnLanes>>,
}

impl Lanes {
    pub fn per_thread() -> Self {
        let own =
            OwnLanes { chunks: [const { OnceLock::new() }; CHUNKS], used: AtomicUsize::new(0) };
        Self { own: Some(Box::new(own)), shared: Lane::new() }
    }

    pub fn shared() -> Self {
        Self { own: None, shared: Lane::new() }
    }

    /// Counts a success in this thread's lane, if it has one that is open for it. `at` is `None`
    /// without a window.
    #[inline]
    pub fn add_own(&self, epoch: Epoch, at: Option<Time>) -> bool {
        let Some(lane) = self.at(thread_index::get()).filter(|lane| lane.covers(at)) else {
            return false;
        };
        one_more(lane.successes.load(Relaxed), epoch)
            .map(|more| lane.successes.store(more, Relaxed))
            .is_some()
    }

    /// The same in the shared lane, for a thread that cannot have its own.
    #[inline]
    pub fn add_shared(&self, epoch: Epoch, at: Option<Time>) -> bool {
        (self.own.is_none() || self.claim().is_none())
            && self.shared.covers(at)
            && self
                .shared
                .successes
                .fetch_update(Relaxed, Relaxed, |now| one_more(now, epoch))
                .is_ok()
    }

    #[inline]
    pub fn bump(&self, counter: Counter) {
        // A lane that has counted before is known to be claimed.
        let own = self
            .at(thread_index::get())
            .filter(|lane| lane.others[counter as usize].load(Relaxed) != 0);
        match own.or_else(|| self.own.as_ref().and_then(|_| self.claim())) {
            Some(lane) => {
                let count = &lane.others[counter as usize];
                count.store(count.load(Relaxed) + 1, Relaxed);
            }
            None => _ = self.shared.others[counter as usize].fetch_add(1, Relaxed),
        }
    }

    /// Under the lock: opens this thread's lane for successes from `at` up to `until`, and returns
    /// what it held.
    pub fn open(&self, epoch: Epoch, at: Time, until: Time) -> Unseen {
        let lane = self.claim().unwrap_or(&self.shared);
        let empty = u64::from(epoch.0) << 32;
        let unseen = lane.unseen(lane.successes.swap(empty, Relaxed));
        lane.seen.store(empty, Relaxed);
        lane.opened.store(at.0, Relaxed);
        lane.until.store(until.0, Relaxed);
        unseen
    }

    /// Under the lock: takes the new successes of every lane.
    pub fn drain(&self, mut take: impl FnMut(Unseen)) {
        for lane in self.all() {
            let successes = lane.successes.load(Relaxed);
            let unseen = lane.unseen(successes);
            if unseen.successes > 0 {
                lane.seen.store(successes, Relaxed);
                take(unseen);
            }
        }
    }

    /// Under the lock: the totals, given the successes that have been taken.
    pub fn totals(&self, successes: u64) -> Totals {
        self.all().fold(Totals { successes, ..Totals::default() }, |sum, lane| {
            let [failures, ignored, rejected] =
                lane.others.each_ref().map(|count| count.load(Relaxed));
            let successes = lane.unseen(lane.successes.load(Relaxed)).successes;
            sum.plus(Totals { successes, failures, ignored, rejected })
        })
    }

    #[inline]
    fn at(&self, index: usize) -> Option<&Lane> {
        Some(&self.own.as_ref()?.chunks.get(index / CHUNK)?.get()?[index % CHUNK])
    }

    #[inline(never)]
    fn claim(&self) -> Option<&Lane> {
        let own = self.own.as_ref()?;
        let index = thread_index::assign();
        let chunk = own.chunks.get(index / CHUNK)?;
        if own.used.load(Relaxed) <= index {
            own.used.fetch_max(index + 1, Relaxed);
        }
        Some(
            &chunk.get_or_init(|| Box::new(std::array::from_fn(|_| CachePadded::new(Lane::new()))))
                [index % CHUNK],
        )
    }

    fn all(&self) -> impl Iterator<Item = &Lane> {
        let used = self.own.as_ref().map_or(0, |own| own.used.load(Relaxed));
        (0..used).filter_map(|index| self.at(index)).chain([&self.shared])
    }
}
