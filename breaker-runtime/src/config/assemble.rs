//! Every breaker is made here, whether an attribute or a builder asks for it.

use smol_str::SmolStr;

use super::environment::Environment;
use crate::breaker::{Breaker, Shared};
use crate::clock::Clock;
use crate::fleet::Fleet;
use crate::machine::{BuildError, Config};
use crate::store::{Source, StoreSource};

/// Makes a breaker. It is in memory if it has its own `clock`, and `store` is called only if the
/// result is used.
///
/// Nothing is logged, as the breaker may yet lose a race to be the one with its name.
pub(crate) fn from_config(
    name: SmolStr,
    config: Config,
    store: impl FnOnce() -> StoreSource,
    clock: Option<Clock>,
    environment: &Environment,
) -> Result<Breaker, BuildError> {
    config.validate()?;
    let (config, mut problems) = environment.apply_to(config);
    let settings = config.validate()?;
    let is_disabled = environment.is_disabled(&mut problems);
    let store = match environment.store(&mut problems) {
        _ if is_disabled || clock.is_some() => StoreSource::MEMORY,
        replacement => replacement.unwrap_or_else(store),
    };
    let fleet = match store.0 {
        Source::Memory => None,
        Source::Shared(store) => Some(Fleet::join(store)),
        Source::Invalid(cause) => {
            return Err(BuildError::new("store", format_args!("is not usable: {cause}")));
        }
    };
    let shared = Shared::new(name, clock.unwrap_or_default(), fleet);
    Ok(Breaker::new(shared.with_environment(is_disabled, problems), settings))
}

/// Logs the variables that a new breaker refused, and whether it is disabled.
pub(crate) fn log_environment(breaker: &Breaker) {
    let breaker = breaker.inner();
    for problem in breaker.shared().bad_overrides() {
        log::error!("{breaker}: {problem}");
    }
    if breaker.shared().is_disabled() {
        log::info!("{breaker}: disabled by BREAKER_DISABLED");
    }
}
