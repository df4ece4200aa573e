//! Where the breakers of one store, and those who ask about it, leave work for its threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::entry::{KeyHash, Prefix};
use super::fork::ProcessMark;
use super::health::{Health, Reach, StoreHealth, StoreStatus};
use super::schedule::{Priority, Schedule, SlotId};
use super::signal::Signal;
use super::timer::Timer;
use crate::clock::Clock;
use crate::machine::Time;
use crate::store::{Connection, StoreError};
use crate::user_code::log_safely;

const FORKED: &str = "this process is a fork of the one that connected to it";

/// Tells whether everything was sent.
pub(crate) type Flush = Arc<Signal<bool>>;
/// Tells whether the store takes writes.
pub(crate) type Checkup = Arc<Signal<Result<(), StoreError>>>;
/// Work that may take long, and so gets a thread and a connection of its own.
pub(crate) type Job = Box<dyn FnOnce(Result<&mut dyn Connection, StoreError>) + Send>;

pub(crate) struct StoreClient {
    pub prefix: Prefix,
    pub clock: Clock,
    pub(super) health: Health,
    pub(super) timer: Timer,
    /// These are the standard library's, which keep no list of waiting threads for a fork to inherit.
    work: Mutex<Work>,
    posted: Condvar,
    closed: Condvar,
    /// How many members have a failure or a change of state to send.
    owing: AtomicUsize,
    process: ProcessMark,
    has_logged_fork: AtomicBool,
}

#[derive(Default)]
pub(super) struct Work {
    pub schedule: Schedule,
    /// The calls that wait for each slot's next reply.
    pub waiters: BTreeMap<SlotId, Vec<Arc<Signal<()>>>>,
    pub flushes: Vec<Flush>,
    pub checkups: Vec<Checkup>,
    pub jobs: VecDeque<Job>,
    pub is_running_jobs: bool,
    /// No breaker is left, and none can come.
    is_closing: bool,
}

impl Work {
    pub fn remove(&mut self, slot: SlotId) {
        self.schedule.remove(slot);
        self.waiters.remove(&slot);
    }

    pub fn has_ended(&self) -> bool {
        self.is_closing && !self.schedule.keeps_any()
    }
}

impl StoreClient {
    pub fn new(store: String, prefix: Prefix, clock: Clock) -> Self {
        Self {
            prefix,
            clock,
            health: Health::new(store),
            timer: Timer::default(),
            work: Mutex::default(),
            posted: Condvar::new(),
            closed: Condvar::new(),
            owing: AtomicUsize::new(0),
            process: ProcessMark::current(),
            has_logged_fork: AtomicBool::new(false),
        }
    }

    /// Whether this process is a fork of the one that has the store's threads.
    pub(super) fn is_forked(&self) -> bool {
        self.process != ProcessMark::current()
    }

    /// Says so once. No lock may be held.
    pub fn log_if_forked(&self) {
        if self.is_forked() && !self.has_logged_fork.swap(true, Relaxed) {
            let store = self.health.store();
            log_safely!(
                log::Level::Warn,
                "{store} is not shared, and the breakers from before the fork use their local state: {FORKED}"
            );
        }
    }

    pub fn health(&self) -> StoreHealth {
        if self.is_forked() {
            StoreHealth::Down(StoreError::new(FORKED))
        } else {
            self.health.get()
        }
    }

    pub(super) fn is_down(&self) -> bool {
        self.is_forked() || self.health.is_down()
    }

    pub(super) fn status(&self, now: Time) -> StoreStatus {
        let status = self.health.status(now);
        if self.is_forked() { StoreStatus { reach: Reach::Lost, ..status } } else { status }
    }

    /// Looks at the work, or changes it in a way that the worker need not wake for. A breaker's
    /// lock may be held, so `step` must neither take one nor drop a breaker. It does not run in a
    /// forked process, where a thread that is gone may hold the lock.
    pub(super) fn with_work<R>(&self, step: impl FnOnce(&mut Work) -> R) -> Option<R> {
        (!self.is_forked()).then(|| step(&mut self.lock()))
    }

    /// The same, for a change that the worker has to see.
    pub(super) fn post(&self, step: impl FnOnce(&mut Work)) {
        let needs_waking = self.with_work(|work| {
            let due = work.schedule.next_due();
            step(work);
            let has_question = !work.flushes.is_empty() || !work.checkups.is_empty();
            work.schedule.next_due() < due || has_question || work.is_closing
        });
        if needs_waking == Some(true) {
            self.posted.notify_one();
        }
    }

    /// The work, for the store's own threads.
    pub(super) fn lock(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn read_now(&self, breaker: SlotId) {
        let now = self.clock.coarse();
        self.post(|work| work.schedule.announce(breaker, Priority::Breaker, now));
    }

    pub(super) fn run_aside(&self, job: Job) {
        self.with_work(|work| work.jobs.push_back(job));
    }

    /// A process has swapped this entry.
    pub fn announce(&self, id: &str) {
        let (now, key) = (self.clock.now(), KeyHash::of_id(id));
        let priority = if key.is_some() { Priority::UrgentKey } else { Priority::Breaker };
        let index_id =
            key.and_then(|_| self.prefix.parse(id)).map(|it| self.prefix.index_id(&it.0));
        let mut indexes = Vec::new();
        self.post(|Work { schedule, .. }| {
            let slots = schedule.slots_of(id);
            slots.iter().for_each(|slot| schedule.announce(*slot, priority, now));
            if let Some(index_id) = index_id.filter(|_| slots.is_empty()) {
                indexes.extend(
                    schedule.slots_of(&index_id).iter().filter_map(|it| schedule.member(*it)),
                );
            }
        });
        key.iter().for_each(|key| indexes.iter().for_each(|index| index.note_announced(*key)));
    }

    /// Announcements now arrive, or no longer do. Either way some may have been missed.
    pub fn set_pushing(&self, is_pushing: bool) {
        self.health.set_pushing(is_pushing);
        let now = self.clock.now();
        self.post(|Work { schedule, .. }| {
            for (slot, priority) in schedule.booked() {
                schedule.announce(slot, priority, now);
            }
        });
    }

    pub(super) fn count_owing(&self, is_owing: bool) {
        match is_owing {
            true => self.owing.fetch_add(1, Relaxed),
            false => self.owing.fetch_sub(1, Relaxed),
        };
    }

    pub(super) fn is_owing(&self) -> bool {
        self.owing.load(Relaxed) > 0
    }

    pub fn flush(&self) -> Flush {
        let flush = Arc::new(Signal::new());
        match self.is_down() {
            true => flush.send(false),
            false => self.post(|work| match work.has_ended() {
                true => flush.send(true),
                false => enqueue(&mut work.flushes, &flush),
            }),
        }
        flush
    }

    pub fn checkup(&self) -> Checkup {
        let checkup = Arc::new(Signal::new());
        if self.is_forked() {
            checkup.send(Err(StoreError::new(FORKED)));
        }
        self.post(|work| enqueue(&mut work.checkups, &checkup));
        checkup
    }

    #[cfg(test)]
    pub fn slots(&self) -> usize {
        self.lock().schedule.len()
    }

    #[cfg(test)]
    pub fn booked(&self) -> usize {
        self.lock().schedule.booked().len()
    }

    #[cfg(test)]
    pub fn take_job(&self) -> Option<Job> {
        self.lock().jobs.pop_front()
    }

    pub(super) fn close(&self) {
        self.post(|work| work.is_closing = true);
        self.closed.notify_all();
    }

    /// Sleeps for `pause`, and returns false as soon as the client is closing.
    pub(super) fn stays_open_for(&self, pause: Duration) -> bool {
        let woken = self.closed.wait_timeout_while(self.lock(), pause, |work| !work.is_closing);
        !woken.unwrap_or_else(PoisonError::into_inner).0.is_closing
    }

    /// Sleeps until the moment that `due` names, which it asks again after each post. Returns
    /// false once there will never be work again.
    pub(super) fn wait_for_work(&self, due: impl Fn(&Work) -> Time) -> bool {
        let mut work = self.lock();
        while !work.has_ended() {
            let pause = due(&work).since(self.clock.now()).min(Duration::from_secs(3_600));
            if pause.is_zero() {
                return true;
            }
            work = self.posted.wait_timeout(work, pause).unwrap_or_else(PoisonError::into_inner).0;
        }
        work.flushes.drain(..).for_each(|flush| flush.send(true));
        false
    }
}

/// Drops the questions that were given up, or a store that hangs would collect them.
pub(super) fn enqueue<T>(questions: &mut Vec<Arc<Signal<T>>>, question: &Arc<Signal<T>>) {
    questions.retain(|earlier| !earlier.is_closed() && !Arc::ptr_eq(earlier, question));
    questions.push(Arc::clone(question));
}
