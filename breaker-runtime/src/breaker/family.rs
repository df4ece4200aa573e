//! What a breaker and its keys have in common.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::Cell;
use super::events::Listeners;
use crate::clock::Clock;
use crate::core::{Decree, Machine, Origin, Settings, Time};
use crate::fleet::Fleet;

/// Below this length a window's buckets are too short for the cheap clock.
const SHORT_WINDOW: Duration = Duration::from_secs(1);

/// All that a breaker is made from.
pub(crate) struct Blueprint {
    pub name: SmolStr,
    pub settings: Settings,
    pub clock: Clock,
    pub fleet: Option<Arc<Fleet>>,
    /// Forced closed for good, and deaf to orders.
    pub disabled: bool,
    /// The overrides that were not used, for `check` to report.
    pub problems: Vec<String>,
    pub seed: u64,
}

impl Blueprint {
    /// A breaker in memory, on the system's clock.
    pub fn new(name: SmolStr, settings: Settings) -> Self {
        let seed = RandomState::new().hash_one(());
        Self {
            name,
            settings,
            clock: Clock::default(),
            fleet: None,
            disabled: false,
            problems: Vec::new(),
            seed,
        }
    }
}

/// Things that are logged once for a breaker and all its keys.
#[derive(Clone, Copy)]
pub(crate) enum Warning {
    Unusable,
    Corrupt,
    OtherSettings,
    OtherKeySettings,
}

pub(crate) struct Family {
    pub name: SmolStr,
    pub clock: Clock,
    pub settings: Settings,
    pub fleet: Option<Arc<Fleet>>,
    pub disabled: bool,
    pub problems: Vec<String>,
    pub(super) root: Weak<Cell>,
    pub(super) listeners: Arc<Listeners>,
    /// The root's latest order, and how many there have been.
    pub(super) decree: Mutex<(u32, Decree)>,
    pub(super) warned: [AtomicBool; 4],
    seed: AtomicU64,
}

impl Family {
    pub(super) fn new(blueprint: Blueprint, root: Weak<Cell>) -> Self {
        let Blueprint { name, settings, clock, fleet, disabled, problems, seed } = blueprint;
        let is_short = settings.window().is_some_and(|window| window < SHORT_WINDOW);
        Self {
            name,
            clock: if is_short { clock.always_exact() } else { clock },
            settings,
            fleet,
            disabled,
            problems,
            root,
            listeners: Arc::default(),
            decree: Mutex::new((0, Decree { force: None, at: Time::DAWN, origin: Origin::Local })),
            warned: Default::default(),
            seed: AtomicU64::new(seed),
        }
    }

    pub(super) fn machine(&self, settings: Settings) -> Machine {
        Machine::new(settings, fastrand::Rng::with_seed(self.seed.fetch_add(1, Relaxed)).u64(..))
    }

    /// `warn` the first time, and `debug` from then on.
    pub fn level_of(&self, warning: Warning) -> log::Level {
        let warned = &self.warned[warning as usize];
        if warned.load(Relaxed) || warned.swap(true, Relaxed) {
            log::Level::Debug
        } else {
            log::Level::Warn
        }
    }
}
