use std::time::Duration;

use smol_str::SmolStr;

use super::overrides::Overrides;
use super::{BreakerFactory, Recipe, recipe, registry};
use crate::breaker::Breaker;
use crate::clock::{Clock, ManualClock};
use crate::core::{BuildError, Options, limits};
use crate::store::{IntoStore, Source, StoreSource};

/// Sets up a [`Breaker`] or a [`BreakerFactory`]. Its methods are the attribute's settings.
///
/// Durations are from 1 ms to 24 h. A `BREAKER_<NAME>_<OPTION>` variable replaces what is set here.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    name: SmolStr,
    pub(super) options: Options,
    store: StoreSource,
    clock: Option<ManualClock>,
}

impl Breaker {
    /// Starts to set up a breaker. Built breakers are independent of each other, whatever their
    /// names, unless a store joins them.
    pub fn builder(name: impl AsRef<str>) -> Builder {
        Builder {
            name: name.as_ref().into(),
            options: Options::NONE,
            store: StoreSource::MEMORY,
            clock: None,
        }
    }
}

impl Builder {
    /// Opens on this failure: the Nth in a row or, with a window, the Nth inside it. The default
    /// is 5.
    pub fn threshold(mut self, failures: u32) -> Self {
        self.options.threshold = Some(failures);
        self
    }

    /// How long it stays open. It does not limit a call. The default is 5 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Counts over this sliding span of time instead of in a row. With `failure_rate` the default
    /// is 60 s.
    pub fn window(mut self, window: Duration) -> Self {
        self.options.window = Some(window);
        self
    }

    /// The share of failures in the window must also exceed this. It is at least 0 and below 1.
    pub fn failure_rate(mut self, rate: f64) -> Self {
        self.options.failure_rate = Some(rate);
        self
    }

    /// The window must also hold this many calls. It needs `window` or `failure_rate`.
    pub fn min_calls(mut self, calls: u32) -> Self {
        self.options.min_calls = Some(calls);
        self
    }

    /// Trial calls when half-open, from 1 (the default) to 1,000. All must succeed.
    pub fn probes(mut self, probes: u32) -> Self {
        self.options.probes = Some(probes);
        self
    }

    /// Each failed probe doubles the break up to this, less up to 10% of jitter.
    pub fn max_timeout(mut self, max_timeout: Duration) -> Self {
        self.options.max_timeout = Some(max_timeout);
        self
    }

    /// A call that runs longer counts as a failure, whether it then succeeds or is dropped. Its
    /// result is still returned.
    pub fn slow_call(mut self, limit: Duration) -> Self {
        self.options.slow_call = Some(limit);
        self
    }

    /// How many [keys](Breaker::key) are kept. The default is 10,000.
    pub fn max_keys(mut self, keys: u32) -> Self {
        self.options.max_keys = Some(keys);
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

    /// Takes the time from `clock`, for tests. It does not go with a shared store, whose own clock
    /// rules.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// Makes the breaker. The `Err` names a setting that is out of range.
    pub fn build(self) -> Result<Breaker, BuildError> {
        limits::name(&self.name).map_err(|rule| BuildError::new("name", rule))?;
        if self.clock.is_some() && !matches!(self.store.0, Source::Memory) {
            return Err(BuildError::new(
                "clock",
                "does not go with a shared store, which keeps the time itself",
            ));
        }
        let overrides = Overrides::of(&self.name);
        let recipe = Recipe {
            name: self.name,
            options: self.options,
            store: Box::new(|| self.store),
            clock: self.clock.map(Clock::of),
        };
        let breaker = recipe.cook(overrides)?;
        recipe::log_problems(&breaker);
        Ok(registry::enlist(breaker))
    }

    /// Makes a factory, whose breakers have these settings, but a threshold and a failure rate of
    /// their own.
    pub fn factory(self) -> Result<BreakerFactory, BuildError> {
        BreakerFactory::new(self)
    }
}
