use std::sync::Arc;

use super::Builder;
use super::overrides::Overrides;
use crate::breaker::Breaker;
use crate::core::{BuildError, Options};
use crate::key::Key;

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
    options: Arc<KeyOptions>,
}

#[derive(Debug)]
struct KeyOptions {
    common: Options,
    /// Overrides, which replace the arguments of `create`.
    threshold: Option<u32>,
    failure_rate: Option<f64>,
}

impl BreakerFactory {
    /// The failure rate of the parent itself, if the builder names none.
    const RATE: f64 = 0.5;

    pub(super) fn new(mut builder: Builder) -> Result<Self, BuildError> {
        builder.options.failure_rate.get_or_insert(Self::RATE);
        let written = builder.options;
        let parent = builder.build()?;
        let overrides = Overrides::of(parent.name());
        let (common, _) = overrides.options(written);
        let (replaced, _) = overrides.options(Options::NONE);
        let options = KeyOptions {
            common,
            threshold: replaced.threshold,
            failure_rate: replaced.failure_rate,
        };
        Ok(Self { parent, options: Arc::new(options) })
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
        // A key made by `Breaker::key` has a threshold of 0 in its terms.
        let terms = (threshold, failure_rate.to_bits());
        match self.parent.known_key(key) {
            Some(breaker) if threshold != 0 && breaker.has_terms(terms) => Ok(breaker),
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
        let KeyOptions { common, threshold: fixed_threshold, failure_rate: fixed_rate } =
            *self.options;
        let asked =
            Options { threshold: Some(threshold), failure_rate: Some(failure_rate), ..common };
        asked.validate()?;
        let options = Options {
            threshold: fixed_threshold.or(asked.threshold),
            failure_rate: fixed_rate.or(asked.failure_rate),
            ..asked
        };
        let terms = (threshold, failure_rate.to_bits());
        let breaker = self.parent.add_key(key, options.validate()?, terms);
        if !breaker.has_terms(terms) {
            breaker.warn_of_other_terms();
        }
        Ok(breaker)
    }
}
