use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};

use super::family::{Blueprint, Warning};
use super::{Cell, Event, Listener};
use crate::core::{Force, Order, Settings, State, Time};
use crate::key::Key;
use crate::key::KeyName;

/// A circuit breaker. Clones are handles to the same one.
///
/// ```
/// use breaker_runtime::{Breaker, State};
/// use std::time::Duration;
///
/// let breaker = Breaker::builder("db").threshold(2).timeout(Duration::from_secs(5)).build()?;
/// for _ in 0..2 {
///     let _ = breaker.call(|| Err::<(), _>("no connection".to_string()));
/// }
/// assert_eq!(breaker.state(), State::Open);
/// # Ok::<(), breaker_runtime::BuildError>(())
/// ```
#[derive(Clone)]
pub struct Breaker {
    cell: Arc<Cell>,
    /// Dropped with the last handle, whereas a store's thread may still hold the cell.
    _claim: Option<Arc<Claim>>,
}

/// Boxed, so that a handle is two words.
struct Claim {
    _dropped: Box<dyn Send + Sync>,
}

// A panic in a call is recorded as a failure, and leaves no step half done.
impl UnwindSafe for Breaker {}
impl RefUnwindSafe for Breaker {}

/// A breaker that this does not keep alive.
#[derive(Clone)]
pub(crate) struct WeakBreaker {
    cell: Weak<Cell>,
    claim: Weak<Claim>,
}

impl WeakBreaker {
    pub fn upgrade(&self) -> Option<Breaker> {
        Some(Breaker { _claim: Some(self.claim.upgrade()?), cell: self.cell.upgrade()? })
    }
}

impl Breaker {
    pub(crate) fn new(blueprint: Blueprint) -> Self {
        Self { cell: Cell::root(blueprint), _claim: None }
    }

    /// Has `claim` dropped with the last clone of this handle.
    pub(crate) fn claimed_by(self, claim: impl Send + Sync + 'static) -> (Self, WeakBreaker) {
        let claim = Arc::new(Claim { _dropped: Box::new(claim) });
        let weak = WeakBreaker { cell: Arc::downgrade(&self.cell), claim: Arc::downgrade(&claim) };
        (Self { cell: self.cell, _claim: Some(claim) }, weak)
    }

    #[inline]
    pub(crate) fn cell(&self) -> &Cell {
        &self.cell
    }

    #[inline]
    pub(crate) fn owned_cell(&self) -> Arc<Cell> {
        Arc::clone(&self.cell)
    }

    /// A clone that does not keep its name listed.
    #[inline]
    pub(crate) fn unclaimed(&self) -> Self {
        Self { cell: self.owned_cell(), _claim: None }
    }

    /// The breaker's name. A key has its parent's.
    pub fn name(&self) -> &str {
        &self.cell.family.name
    }

    /// The state as this process knows it. It never waits for a store.
    pub fn state(&self) -> State {
        self.cell.locked(|inner| {
            inner.replica.touch(self.cell.family.clock.now());
            inner.replica.machine.status().state
        })
    }

    /// Closes the breaker, clears its counts and ends any force. It reaches every key, and every
    /// process that shares the breaker.
    pub fn reset(&self) {
        self.cell.obey(Order::Reset);
    }

    /// Rejects every call until [`reset`](Self::reset), on every key and in every process.
    pub fn force_open(&self) {
        self.cell.obey(Order::Force(Force { open: true, until: Time::NEVER }));
    }

    /// Runs every call until [`reset`](Self::reset), on every key and in every process.
    pub fn force_closed(&self) {
        self.cell.obey(Order::Force(Force { open: false, until: Time::NEVER }));
    }

    /// Opens it as enough failures would.
    #[cfg(feature = "test-util")]
    pub(crate) fn trip(&self) {
        self.cell.locked(|inner| {
            let machine = &mut inner.replica.machine;
            let all_failed = crate::core::Counts::new(0, u32::MAX.into());
            if let Some(reason) = machine.settings().verdict(all_failed) {
                machine.trip(reason, self.cell.family.clock.now());
            }
        });
    }

    /// The breaker of one host, tenant or URL. It has this one's settings and store, counts on its
    /// own, and follows this one's resets and forces.
    ///
    /// Past `max_keys` the least used key is forgotten: one that is closed or past its deadline,
    /// and one in a break only when no other can go. A key is kept while a handle to it exists.
    /// A key of a key is one more key of the same parent.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, State};
    ///
    /// let regions = Breaker::builder("regions").threshold(1).build()?;
    /// let _ = regions.key("eu").try_call(|| Err::<(), _>("down"));
    /// assert_eq!(regions.key("eu").state(), State::Open);
    /// assert_eq!(regions.key("us").state(), State::Closed);
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    #[inline]
    pub fn key(&self, key: impl Key) -> Self {
        key.with_text(|key| self.key_by_text(key))
    }

    fn key_by_text(&self, key: &str) -> Self {
        self.known_key(key).unwrap_or_else(|| {
            self.add_key(key, self.cell.peek(|machine| *machine.settings()), (0, 0))
        })
    }

    #[inline]
    pub(crate) fn known_key(&self, key: &str) -> Option<Self> {
        Some(Self { cell: self.cell.keys.get()?.get((key, true))?, _claim: None })
    }

    /// Finds or makes a key. A new one gets `settings`, which its maker describes by `terms`.
    #[cold]
    pub(crate) fn add_key(&self, key: &str, settings: Settings, terms: (u32, u64)) -> Self {
        let name = self.cell.key.as_ref().map_or_else(|| KeyName::new(key), |own| own.join(key));
        let root = self.cell.family.root.upgrade().unwrap_or_else(|| self.owned_cell());
        let keys = root.keys.get_or_init(Box::default);
        let make = |name| Cell::key(&root.family, name, settings, terms);
        Self {
            cell: keys.get(name.parts()).unwrap_or_else(|| keys.get_or_insert(name, &root, make)),
            _claim: None,
        }
    }

    #[inline]
    pub(crate) fn has_terms(&self, terms: (u32, u64)) -> bool {
        self.cell.terms == terms
    }

    pub(crate) fn warn_of_other_terms(&self) {
        let level = self.cell.family.level_of(Warning::OtherKeySettings);
        log::log!(
            level,
            "{}: asked for with another threshold or failure rate; it keeps its first",
            self.cell
        );
    }

    /// Calls `listener` for each change of this breaker's state, and of its keys'.
    ///
    /// The events of one breaker or key arrive one at a time and in order, with no lock held. A
    /// listener may use the breaker, and a panic in it harms nothing. It runs on the thread that
    /// made the change, which can be a caller's or a store's, so it should not block. One that
    /// captures its breaker keeps that alive until it is [`remove`](Listener::remove)d.
    ///
    /// ```
    /// use breaker_runtime::{Breaker, Reason, State};
    ///
    /// let breaker = Breaker::builder("db").threshold(1).build()?;
    /// let (sender, events) = std::sync::mpsc::channel();
    /// breaker.on_change(move |event| _ = sender.send((event.to(), event.reason())));
    ///
    /// let _ = breaker.try_call(|| Err::<(), _>("down"));
    /// assert_eq!(events.try_recv(), Ok((State::Open, Reason::FailuresInARow)));
    /// # Ok::<(), breaker_runtime::BuildError>(())
    /// ```
    pub fn on_change(&self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Listener {
        self.cell.family.listeners.add(self.cell.key.clone(), Arc::new(listener))
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breaker")
            .field("name", &self.name())
            .field("key", &self.cell.key.as_ref().map(KeyName::label))
            .field("state", &self.cell.peek(|machine| machine.status().state))
            .finish_non_exhaustive()
    }
}
