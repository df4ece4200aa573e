//! Every breaker is made here, whether an attribute or a builder asks for it.

use smol_str::SmolStr;

use super::environment::Setup;
use super::variables::{self, Unmatched};
use crate::breaker::{Breaker, Shared};
use crate::clock::Clock;
use crate::fleet::Fleet;
use crate::machine::BuildError;
use crate::store::StoreSource;
use crate::user_code::log_safely;

/// Makes a breaker. It is in memory if it has its own `clock`, and `store` is called only if the
/// result is used.
///
/// Nothing is logged, as the breaker may yet lose a race to be the one with its name.
pub(crate) fn from_config(
    name: SmolStr,
    setup: Setup,
    store: impl FnOnce() -> StoreSource,
    clock: Option<Clock>,
) -> Result<Breaker, BuildError> {
    let settings = setup.config.validate()?;
    let is_local = setup.is_disabled || clock.is_some();
    let store = if is_local { StoreSource::Memory } else { setup.store.unwrap_or_else(store) };
    let fleet = match store {
        StoreSource::Memory => None,
        StoreSource::Shared(store) => Some(Fleet::join(store)),
        StoreSource::Invalid(cause) => {
            return Err(BuildError::new("store", format_args!("is not usable: {cause}")));
        }
    };
    let shared = Shared::new(name, clock.unwrap_or_default(), fleet);
    Ok(Breaker::new(shared.with_environment(setup.is_disabled, setup.problems), settings))
}

/// Logs the variables that a new breaker refused, whether it is disabled, and the variables that
/// are misspelt, as far as the names of the `annotated` functions' breakers show.
pub(crate) fn log_environment(breaker: &Breaker, annotated: &[&str]) {
    let unmatched = variables::unmatched(annotated);
    unmatched.iter().filter(|it| it.is_surely_wrong).for_each(Unmatched::log);
    let breaker = breaker.inner();
    for problem in breaker.shared().bad_overrides() {
        log_safely!(log::Level::Error, "{breaker}: {problem}");
    }
    if breaker.shared().is_disabled() {
        log_safely!(log::Level::Info, "{breaker}: disabled by BREAKER_DISABLED");
    }
}
