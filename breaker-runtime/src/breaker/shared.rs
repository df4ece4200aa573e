//! What a breaker and its keys have in common.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::events::Listeners;
use crate::clock::Clock;
use crate::fleet::Fleet;
use crate::machine::{Command, Machine, Origin, Record, Settings};
use crate::warning::Warnings;

/// Calls read its clock, so it is aligned to share no cache line with anything that they write.
#[repr(align(64))]
pub(crate) struct Shared {
    name: SmolStr,
    clock: Clock,
    fleet: Option<Arc<Fleet>>,
    /// Forced closed for good, whatever commands it gets.
    is_disabled: bool,
    /// Why each environment variable that is not used was refused.
    bad_overrides: Vec<String>,
    listeners: Arc<Listeners>,
    /// The parent's last command, and where it came from.
    command: Mutex<(Command, Origin)>,
    warnings: Warnings,
    next_seed: AtomicU64,
}

impl Shared {
    /// Without a `fleet` the breaker is in memory.
    pub fn new(name: SmolStr, clock: Clock, fleet: Option<Arc<Fleet>>) -> Self {
        Self {
            name,
            clock,
            fleet,
            is_disabled: false,
            bad_overrides: Vec::new(),
            listeners: Arc::default(),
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

    pub fn fleet(&self) -> Option<&Fleet> {
        self.fleet.as_deref()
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

    pub(super) fn new_machine(&self, settings: Settings) -> Machine {
        let seed = fastrand::Rng::with_seed(self.next_seed.fetch_add(1, Relaxed)).u64(..);
        Machine::new(settings, seed)
    }

    pub(super) fn command(&self) -> (Command, Origin) {
        *self.command.lock()
    }

    /// The time never goes back, or what an earlier command cleared could return.
    pub(super) fn set_command(&self, command: Command, origin: Origin) {
        let mut last = self.command.lock();
        *last = (Command { at: command.at.max(last.0.at), ..command }, origin);
    }

    pub fn warnings(&self) -> &Warnings {
        &self.warnings
    }
}
