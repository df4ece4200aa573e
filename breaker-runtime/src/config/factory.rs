use std::sync::Arc;

use super::environment::Setup;
use crate::breaker::{Breaker, BreakerInner};
use crate::key::{Key, KeyOverrides};
use crate::machine::{BuildError, Config};

/// Hands out a breaker for each key, with a threshold and a failure rate of its own. Clones share
/// their breakers.
///
/// ```
/// use breaker_runtime::{Breaker, State};
/// use std::time::Duration;
///
/// let factory = Breaker::builder("catalog").window(Duration::from_secs(30)).factory()?;
/// let _ = factory.create("https://a.test/items", 1, 0.5)?.try_call(|| Err::<(), _>("down"));
///
/// assert_eq!(factory.create("https://a.test/items", 1, 0.5)?.state(), State::Open);
/// assert_eq!(factory.create("https://b.test/items", 20, 0.5)?.state(), State::Closed);
/// # Ok::<(), breaker_runtime::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct BreakerFactory {
    parent: Breaker,
    /// From the environment. They replace the arguments of `create`.
    threshold: Option<u32>,
    failure_rate: Option<f64>,
}

impl BreakerFactory {
    pub(super) fn new(parent: Breaker) -> Self {
        let Config { threshold, failure_rate, .. } =
            Setup::new(parent.name(), Config::NONE, super::sandbox().is_some()).config;
        Self { parent, threshold, failure_rate }
    }

    /// The breaker for `key`, which opens once its window holds `threshold` failures and their
    /// share exceeds `failure_rate`. It is a cheap lookup, meant for every request.
    ///
    /// The same key gives the same breaker, which keeps the values that it was first made with.
    #[inline]
    pub fn create(
        &self,
        key: impl Key,
        threshold: u32,
        failure_rate: f64,
    ) -> Result<Breaker, BuildError> {
        let overrides = KeyOverrides::new(threshold, failure_rate);
        key.with_text(|key| match self.parent.inner().known_key(key) {
            Some(known) if overrides.is_some() && known.overrides() == overrides => Ok(known),
            _ => self.add_key(key, threshold, failure_rate),
        })
        .map(Breaker::unregistered)
    }

    /// The parent of the factory's breakers. Its resets, forces, listeners and snapshot cover them
    /// all.
    pub fn parent(&self) -> &Breaker {
        &self.parent
    }

    #[cold]
    fn add_key(
        &self,
        key: &str,
        threshold: u32,
        rate: f64,
    ) -> Result<Arc<BreakerInner>, BuildError> {
        let parent = self.parent.inner();
        let inherited = parent.settings();
        let mut config = Config { adaptive: None, ..inherited.to_config() };
        (config.threshold, config.failure_rate) = (Some(threshold), Some(rate));
        config.validate()?;
        config.threshold = self.threshold.or(config.threshold);
        config.failure_rate = self.failure_rate.or(config.failure_rate);
        let settings = if inherited.adaptive() { inherited } else { config.validate()?.into() };
        Ok(parent.add_key(key, settings, KeyOverrides::new(threshold, rate)))
    }
}
