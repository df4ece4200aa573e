//! From what the code asks for to a breaker. The attribute and the builder both come through here.

use smol_str::SmolStr;

use super::overrides::Overrides;
use crate::breaker::{Blueprint, Breaker};
use crate::clock::Clock;
use crate::core::{BuildError, Options};
use crate::fleet::Fleet;
use crate::store::{Source, StoreSource};

pub(crate) struct Recipe {
    pub name: SmolStr,
    pub options: Options,
    /// Not called if an override replaces the store.
    pub store: Box<dyn FnOnce() -> StoreSource>,
    /// A clock of its own keeps the breaker in memory.
    pub clock: Option<Clock>,
}

impl Recipe {
    /// Logs nothing, as the breaker may yet lose a race to be the one with its name.
    pub fn cook(self, overrides: Overrides) -> Result<Breaker, BuildError> {
        self.options.validate()?;
        let (options, mut problems) = overrides.options(self.options);
        let mut blueprint = Blueprint::new(self.name, options.validate()?);
        blueprint.disabled = overrides.disabled(&mut problems);
        let replacement = overrides.store(&mut problems);
        blueprint.problems = problems;
        if let Some(clock) = self.clock {
            blueprint.clock = clock;
        } else if !blueprint.disabled {
            blueprint.fleet = match replacement.unwrap_or_else(self.store).0 {
                Source::Memory => None,
                Source::Shared(store) => Some(Fleet::join(store)),
                Source::Invalid(cause) => {
                    return Err(BuildError::new("store", format_args!("is not usable: {cause}")));
                }
            };
        }
        Ok(Breaker::new(blueprint))
    }
}

pub(super) fn log_problems(breaker: &Breaker) {
    let cell = breaker.cell();
    cell.family.problems.iter().for_each(|problem| log::error!("{cell}: {problem}"));
    if cell.family.disabled {
        log::info!("{cell}: disabled by BREAKER_DISABLED");
    }
}
