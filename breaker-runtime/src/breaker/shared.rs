//! What a breaker and its keys have in common.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use log::Level;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::cause::Cause;
use super::events::{Event, Listeners};
#[cfg(feature = "tower")]
use super::parked::ParkedTasks;
use crate::clock::Clock;
use crate::fleet::{Fleet, Member, SharedIndex};
use crate::key::KeyName;
use crate::machine::{Change, Command, Machine, Origin, Record, Settings, State};
use crate::text::Escaped;
use crate::user_code::log_safely;
use crate::warning::Warnings;

/// Calls read its clock, so it is aligned to share no cache line with anything that they write.
#[repr(align(64))]
pub(crate) struct Shared {
    name: SmolStr,
    clock: Clock,
    /// The store, and the index of the breaker's keys in it.
    fleet: Option<(Arc<Fleet>, Arc<SharedIndex>)>,
    /// What hears the parent's commands for the keys that have outlived it.
    dropped_parent: OnceLock<Arc<dyn Member>>,
    /// Forced closed for good, whatever commands it gets.
    is_disabled: bool,
    /// Why each environment variable that is not used was refused.
    bad_overrides: Vec<String>,
    listeners: Arc<Listeners>,
    #[cfg(feature = "tower")]
    parked: Arc<ParkedTasks>,
    /// The parent's last command, and where it came from.
    command: Mutex<(Command, Origin)>,
    warnings: Warnings,
    next_seed: AtomicU64,
}

impl Shared {
    /// Without a `fleet` the breaker is in memory.
    pub fn new(name: SmolStr, clock: Clock, fleet: Option<Arc<Fleet>>) -> Self {
        let index = fleet.as_ref().map(|fleet| SharedIndex::new(&fleet.client, &name));
        Self {
            name,
            clock,
            fleet: fleet.zip(index),
            dropped_parent: OnceLock::new(),
            is_disabled: false,
            bad_overrides: Vec::new(),
            listeners: Arc::default(),
            #[cfg(feature = "tower")]
            parked: Arc::default(),
            command: Mutex::new((Record::INITIAL.last_command(), Origin::Local)),
            warnings: Warnings::default(),
            next_seed: AtomicU64::new(RandomState::new().hash_one(())),
        }
    }

    pub fn with_environment(self, is_disabled: bool, bad_overrides: Vec<String>) -> Self {
        Self { is_disabled, bad_overrides, ..self }
    }

    #[cfg(test)]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { next_seed: AtomicU64::new(seed), ..self }
    }

    #[inline]
    pub fn name(&self) -> &SmolStr {
        &self.name
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn fleet(&self) -> Option<&(Arc<Fleet>, Arc<SharedIndex>)> {
        self.fleet.as_ref()
    }

    pub(super) fn keep_dropped_parent(&self, parent: Arc<dyn Member>) {
        self.dropped_parent.get_or_init(|| parent);
    }

    pub fn is_disabled(&self) -> bool {
        self.is_disabled
    }

    pub fn bad_overrides(&self) -> &[String] {
        &self.bad_overrides
    }

    pub(super) fn listeners(&self) -> &Arc<Listeners> {
        &self.listeners
    }

    #[cfg(feature = "tower")]
    pub(super) fn parked(&self) -> &Arc<ParkedTasks> {
        &self.parked
    }

    /// Logs a change, and calls the listeners.
    pub(super) fn emit(&self, key: Option<&KeyName>, change: Change, cause: Option<Cause>) {
        let event = Event::new(&self.name, key, change, cause);
        let level = match event.to() {
            // The parent's line stands for its thousands of keys.
            _ if change.inherited => Level::Debug,
            State::Open => Level::Warn,
            _ => Level::Info,
        };
        let level = match key {
            Some(_) => self.warnings.level_for_key(Escaped(&self.name), level, self.clock.now()),
            None => level,
        };
        log_safely!(level, "{event}");
        self.listeners.call(key, &event);
    }

    pub(super) fn new_machine(&self, settings: Arc<Settings>) -> Machine {
        let seed = fastrand::Rng::with_seed(self.next_seed.fetch_add(1, Relaxed)).u64(..);
        Machine::new(settings, seed)
    }

    pub(super) fn command(&self) -> (Command, Origin) {
        *self.command.lock()
    }

    pub(super) fn set_command(&self, command: Command, origin: Origin) {
        *self.command.lock() = (command, origin);
    }

    pub fn warnings(&self) -> &Warnings {
        &self.warnings
    }
}
