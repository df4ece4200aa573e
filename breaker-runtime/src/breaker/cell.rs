//! One breaker's memory, and the lock under which its machine takes every step.

use std::fmt;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock, Weak};

use super::family::{Blueprint, Family};
use super::keys::Keys;
use super::lanes::{Lanes, Unseen};
use super::word::Word;
use super::{Totals, events, membership};
use crate::core::{
    Count, Force, Generation, Machine, Order, Origin, Phase, Settings, State, Streak, Time,
};
use crate::fleet::Replica;
use crate::key::KeyName;
use crate::sync::{AtomicI64, AtomicU64, Mutex};
use crate::text::Escaped;

/// A breaker or one of its keys. What calls touch comes first, to share a cache line.
#[repr(C)]
pub struct Cell {
    pub(super) word: AtomicU64,
    pub(super) lanes: Lanes,
    pub(crate) family: Arc<Family>,
    /// How much a key has been asked for lately.
    pub(super) uses: AtomicU8,
    pub(super) key: Option<KeyName>,
    /// A key's own threshold and rate, as the factory was given them.
    pub(super) terms: (u32, u64),
    /// Calls before this moment are rejected.
    pub(super) shut_until: AtomicI64,
    /// When the break began, or when a force to closed runs out.
    pub(super) marker: AtomicI64,
    pub(super) keys: OnceLock<Box<Keys>>,
    pub(super) inner: Mutex<Inner>,
}

pub(super) struct Inner {
    pub replica: Replica,
    /// Those taken from the lanes, and those that never went through one.
    pub successes: u64,
    /// The streak in the word when it was last published.
    published: u32,
    /// For a key, how many of its parent's orders it has taken.
    pub(super) decrees: u32,
    /// For a parent, the last order that its keys were given, and whether it was in force.
    pub(super) passed_on: (Generation, bool),
    /// Some thread is telling of changes, and will tell of any new one too.
    telling: bool,
}

impl Inner {
    pub fn take(&mut self, unseen: Unseen) {
        let Unseen { epoch, successes, at } = unseen;
        if successes > 0 {
            self.successes += successes;
            self.replica.count(epoch, Count::Quiet { successes, at });
        }
    }
}

impl Cell {
    pub(super) fn root(blueprint: Blueprint) -> Arc<Self> {
        let cell = Arc::new_cyclic(|cell| {
            let family = Arc::new(Family::new(blueprint, cell.clone()));
            let mut machine = family.machine(family.settings);
            if family.disabled {
                machine.obey(
                    Order::Force(Force { open: false, until: Time::NEVER }),
                    family.clock.now(),
                );
                machine.take_changes();
            }
            Self::new(family, None, machine, cell)
        });
        // Reading the entry now spares the first call its wait.
        cell.locked(|inner| inner.replica.touch(cell.family.clock.now()));
        cell
    }

    pub(super) fn key(
        family: &Arc<Family>,
        key: KeyName,
        settings: Settings,
        terms: (u32, u64),
    ) -> Arc<Self> {
        let (decrees, decree) = *family.decree.lock();
        let machine = family.machine(settings).under(decree);
        Arc::new_cyclic(|weak| {
            let mut cell = Self::new(Arc::clone(family), Some(key), machine, weak);
            cell.terms = terms;
            cell.inner.lock().decrees = decrees;
            cell
        })
    }

    fn new(family: Arc<Family>, key: Option<KeyName>, machine: Machine, weak: &Weak<Self>) -> Self {
        let replica = match &family.fleet {
            Some(fleet) => Replica::shared(
                machine,
                &fleet.hub,
                &membership::id(&family, key.as_ref()),
                weak.clone(),
                key.is_some(),
            ),
            None => Replica::alone(machine),
        };
        let cell = Self {
            word: AtomicU64::new(0),
            lanes: if key.is_some() { Lanes::shared() } else { Lanes::per_thread() },
            family,
            key,
            uses: AtomicU8::new(0),
            terms: (0, 0),
            shut_until: AtomicI64::new(Time::DAWN.0),
            marker: AtomicI64::new(Time::DAWN.0),
            keys: OnceLock::new(),
            inner: Mutex::new(Inner {
                replica,
                successes: 0,
                published: 0,
                decrees: 0,
                passed_on: (0, false),
                telling: false,
            }),
        };
        cell.publish(&mut cell.inner.lock());
        cell
    }

    #[inline]
    pub(super) fn word(&self) -> Word {
        Word(self.word.load(Acquire))
    }

    /// Runs `step` on the machine, and then tells of what changed with no lock held.
    #[inline]
    pub(super) fn locked<R>(&self, step: impl FnOnce(&mut Inner) -> R) -> R {
        self.locked_for(Origin::Fleet, step)
    }

    /// `orders` is where an order that the step brings comes from.
    pub(super) fn locked_for<R>(&self, orders: Origin, step: impl FnOnce(&mut Inner) -> R) -> R {
        let mut inner = self.inner.lock();
        self.freeze(&mut inner);
        let result = step(&mut inner);
        self.publish(&mut inner);
        let has_decree = self.key.is_none() && self.decree(&mut inner, orders);
        let tells =
            inner.replica.machine.has_changes() && !std::mem::replace(&mut inner.telling, true);
        drop(inner);
        if tells {
            self.tell();
        }
        if has_decree {
            self.pass_on();
        }
        result
    }

    /// Looks at the machine without taking a step, and so runs no user code.
    pub(super) fn peek<R>(&self, look: impl FnOnce(&Machine) -> R) -> R {
        look(&self.inner.lock().replica.machine)
    }

    pub(super) fn totals(&self) -> Totals {
        self.lanes.totals(self.inner.lock().successes)
    }

    /// Hands the machine the run that calls have left in the word.
    pub(super) fn freeze(&self, inner: &mut Inner) {
        if inner.replica.machine.settings().window().is_none() {
            let word = Word(self.word.fetch_or(Word::FROZEN, AcqRel));
            let run = word.run_since(inner.published);
            if run != Streak::default() {
                inner.replica.count(word.epoch(), Count::Run(run));
            }
        }
    }

    fn publish(&self, inner: &mut Inner) {
        let Inner { replica, published, .. } = inner;
        let (machine, flag) =
            (&replica.machine, |holds: bool, flag: u64| if holds { flag } else { 0 });
        let settings = machine.settings();
        let (phase_flags, shut_until, marker) = machine.with_phase(|phase| {
            let shut = flag(phase.status().state != State::Closed, Word::SHUT);
            let (flags, marker) = match *phase {
                Phase::Open { .. } => (Word::IN_BREAK, machine.circuit().since),
                Phase::Forced(Force { open: false, until }) => {
                    (flag(until != Time::NEVER, Word::EXPIRING), until)
                }
                _ => (0, Time::DAWN),
            };
            (shut | flags, phase.rejects_until(settings), marker)
        });
        let flags = phase_flags
            | flag(settings.window().is_some(), Word::WINDOW | Word::LOCK_FAILURE)
            | flag(settings.slow_call().is_some(), Word::TIMED)
            | flag(replica.is_stale(), Word::STALE)
            | flag(replica.awaits_failure() && machine.is_counting(), Word::LOCK_FAILURE);
        let word = Word::new(machine.epoch(), flags, machine.streak().into());
        *published = word.streak();
        // A needless store would take the line from every core that is reading it.
        for (place, time) in [(&self.shut_until, shut_until), (&self.marker, marker)] {
            if place.load(Relaxed) != time.0 {
                place.store(time.0, Relaxed);
            }
        }
        if self.word.load(Relaxed) != word.0 {
            self.word.store(word.0, Release);
        }
    }

    /// One thread tells at a time, so changes arrive in order, and a listener that causes one does
    /// not meet itself.
    #[cold]
    fn tell(&self) {
        loop {
            let mut inner = self.inner.lock();
            let changes = inner.replica.machine.take_changes();
            inner.telling = !changes.is_empty();
            drop(inner);
            if changes.is_empty() {
                return;
            }
            changes.into_iter().for_each(|change| events::tell(self, change));
        }
    }
}

/// Its name, and its key's label, for the log.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.family.name).fmt(f)?;
        self.key.as_ref().map_or(Ok(()), |key| write!(f, "[{}]", key.label()))
    }
}
