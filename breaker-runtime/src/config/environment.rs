//! Settings from the environment, which replace those in the code.

use super::variables;
use crate::machine::Config;
use crate::machine::settings::PARSERS;
use crate::machine::value::{Parsed, parse_flag};
use crate::store::source::MEMORY;
use crate::store::{IntoStore, StoreSource};
use crate::text::{Escaped, quoted};

/// What a breaker is made with, after any variables.
pub(crate) struct Setup {
    pub config: Config,
    /// Replaces the store in the code.
    pub store: Option<StoreSource>,
    pub is_disabled: bool,
    /// Why each variable that is not used was refused.
    pub problems: Vec<String>,
}

impl Setup {
    /// Applies each variable of the breaker `name` that is good, and describes the others. A
    /// sandbox's breaker takes none.
    pub fn new(name: &str, config: Config, is_sandboxed: bool) -> Self {
        let mut this = Self { config, store: None, is_disabled: false, problems: Vec::new() };
        if is_sandboxed {
            return this;
        }
        let variable = |option| variables::of(name, option);
        // One value can depend on another, as `timeout` does on `max_timeout`, so those refused
        // are tried again for as long as others are taken.
        loop {
            let before = this.config;
            this.problems.clear();
            for (option, parse) in PARSERS {
                let (base, mut one) = (this.config, Config::NONE);
                let taken = this.read(&variable(option), |text| {
                    parse(&mut one, text)?;
                    one.over(base).validate().map_err(|error| error.to_string())
                });
                this.config = taken.map_or(base, |_| one.over(base));
            }
            if this.config == before {
                break;
            }
        }
        this.is_disabled = this.read(variables::DISABLED, parse_flag).unwrap_or(false);
        let for_all = this.read(variables::STORE, |text| match text.eq_ignore_ascii_case(MEMORY) {
            true => Ok(StoreSource::Memory),
            false => Err("it can only be `memory`; BREAKER_<NAME>_STORE shares one breaker".into()),
        });
        let own = this.read(&variable("store"), |text| match text.into_store() {
            StoreSource::Invalid(cause) => Err(cause.to_string()),
            store => Ok(store),
        });
        Self { store: own.or(for_all), ..this }
    }

    fn read<T>(&mut self, variable: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Option<T> {
        let value = variables::read(variable)?;
        // The value is cut, as a store's address is an easy thing to put in the wrong variable.
        let refused = format!("{variable}={} is not used", quoted(&value));
        let refuse = |cause: String| self.problems.push(format!("{refused}: {}", Escaped(&cause)));
        parse(&value).map_err(refuse).ok()
    }
}
