use super::environment::Environment;
use crate::breaker::Breaker;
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
        let (Config { threshold, failure_rate, .. }, _) =
            Environment::of(parent.name()).apply_to(Config::NONE);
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
        key.with_text(|key| self.create_by_text(key, threshold, failure_rate))
    }

    /// The parent of the factory's breakers. Its resets, forces, listeners and snapshot cover them
    /// all.
    pub fn parent(&self) -> &Breaker {
        &self.parent
    }

    fn create_by_text(
        &self,
        key: &str,
        threshold: u32,
        failure_rate: f64,
    ) -> Result<Breaker, BuildError> {
        let asked = KeyOverrides::new(threshold, failure_rate);
        match self.parent.known_key(key) {
            Some(breaker) if asked.is_some() && breaker.inner().overrides() == asked => Ok(breaker),
            _ => self.create_anew(key, threshold, failure_rate),
        }
    }

    #[cold]
    fn create_anew(
        &self,
        key: &str,
        threshold: u32,
        failure_rate: f64,
    ) -> Result<Breaker, BuildError> {
        let common = self.parent.settings().to_config();
        let asked =
            Config { threshold: Some(threshold), failure_rate: Some(failure_rate), ..common };
        asked.validate()?;
        let config = Config {
            threshold: self.threshold.or(asked.threshold),
            failure_rate: self.failure_rate.or(asked.failure_rate),
            ..common
        };
        Ok(self.parent.add_key(key, config.validate()?, KeyOverrides::new(threshold, failure_rate)))
    }
}
