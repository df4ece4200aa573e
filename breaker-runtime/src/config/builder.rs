use std::time::Duration;

use smol_str::SmolStr;

use super::assemble::{from_config, log_environment};
use super::built;
use super::environment::Setup;
use super::factory::BreakerFactory;
use crate::breaker::Breaker;
use crate::clock::{Clock, ManualClock};
use crate::machine::{BuildError, Config, limits, settings};
use crate::store::{IntoStore, StoreSource};

/// The failure rate of a factory's parent, if the builder names none.
const FACTORY_RATE: f64 = 0.5;

/// Sets up a [`Breaker`] or a [`BreakerFactory`]. Its methods are the attribute's settings.
///
/// Durations are from 1 ms to 24 h. A `BREAKER_<NAME>_<OPTION>` variable replaces what is set here.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    name: SmolStr,
    config: Config,
    store: StoreSource,
    clock: Option<ManualClock>,
}

impl Breaker {
    /// Starts to set up a breaker. Built breakers are independent of each other, whatever their
    /// names, unless a store joins them.
    pub fn builder(name: impl AsRef<str>) -> Builder {
        Builder {
            name: name.as_ref().into(),
            config: Config::NONE,
            store: StoreSource::Memory,
            clock: None,
        }
    }
}

impl Builder {
    settings::builder_methods!();

    /// Takes each setting that `config` has, in place of what was set before. If it turns `adaptive`
    /// on, the earlier settings that `adaptive` excludes are dropped.
    pub fn config(mut self, config: &Config) -> Self {
        self.config = config.over(self.config);
        self
    }

    /// Shares the breaker with every other that has this name and store. It takes `"memory"` (the
    /// default), `"redis"`, `"postgres"`, `"mongodb"`, or any [`Store`](crate::store::Store).
    ///
    /// Building does not wait for the store, and succeeds while it is down.
    pub fn store(mut self, store: impl IntoStore) -> Self {
        self.store = store.into_store();
        self
    }

    /// Takes the time from `clock`, for tests. It does not go with a shared store, which keeps the
    /// time itself.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// Makes the breaker. The `Err` names a setting that is out of range.
    pub fn build(self) -> Result<Breaker, BuildError> {
        limits::name(&self.name).map_err(|rule| BuildError::new("name", rule))?;
        if self.clock.is_some() && !matches!(self.store, StoreSource::Memory) {
            return Err(BuildError::new(
                "clock",
                "does not go with a shared store, which keeps the time itself",
            ));
        }
        self.build_with_any_name()
    }

    pub(super) fn build_with_any_name(self) -> Result<Breaker, BuildError> {
        self.config.validate()?;
        let (sandbox, its_clock) = super::sandbox().unzip();
        let setup = Setup::new(&self.name, self.config, sandbox.is_some());
        let clock = self.clock.map(Clock::of).or(its_clock);
        let breaker = from_config(self.name, setup, || self.store, clock)?;
        if sandbox.is_none() {
            log_environment(&breaker, &[]);
        }
        Ok(built::register(breaker, sandbox))
    }

    /// Makes a factory, whose breakers have these settings, but a threshold and a failure rate of
    /// their own.
    pub fn factory(mut self) -> Result<BreakerFactory, BuildError> {
        if self.config.adaptive == Some(true) {
            let problem = "does not go with a factory, which sets a threshold and a rate for each \
                           key: use `Breaker::key`";
            return Err(BuildError::new("adaptive", problem));
        }
        self.config.failure_rate.get_or_insert(FACTORY_RATE);
        self.build().map(BreakerFactory::new)
    }
}
