//! Settings from the environment, which replace those in the code.

use std::fmt::Display;

use crate::machine::Config;
use crate::machine::settings::PARSERS;
use crate::store::source::MEMORY;
use crate::store::{IntoStore, Source, StoreSource};
use crate::text;

/// The variables that apply to one breaker.
pub(crate) struct Environment {
    /// `BREAKER_<NAME>_`, or `None` to read nothing.
    prefix: Option<String>,
}

impl Environment {
    #[cfg(feature = "test-util")]
    pub const EMPTY: Self = Self { prefix: None };

    pub fn of(name: &str) -> Self {
        let upper = |c: char| {
            if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }
        };
        Self { prefix: Some(format!("BREAKER_{}_", name.chars().map(upper).collect::<String>())) }
    }

    /// Applies each value that is good, and describes the others.
    pub fn apply_to(&self, mut config: Config) -> (Config, Vec<String>) {
        let mut left: Vec<_> =
            PARSERS.iter().filter_map(|(name, parse)| Some((self.own(name)?, parse))).collect();
        // One value can depend on another, as `timeout` does on `max_timeout`, so those refused
        // are tried again for as long as others are taken.
        loop {
            let (before, mut problems) = (left.len(), Vec::new());
            left.retain(|(variable, parse)| {
                let mut changed = config;
                let tried = parse(&mut changed, &variable.value)
                    .and_then(|()| changed.validate().map_err(|e| e.to_string()));
                match &tried {
                    Ok(_) => config = changed,
                    Err(cause) => problems.push(variable.problem(cause)),
                }
                tried.is_err()
            });
            if left.len() == before {
                return (config, problems);
            }
        }
    }

    pub fn is_disabled(&self, problems: &mut Vec<String>) -> bool {
        let Some(variable) = self.read("BREAKER_DISABLED".into()) else {
            return false;
        };
        let is_any =
            |words: [&str; 4]| words.iter().any(|word| variable.value.eq_ignore_ascii_case(word));
        let disabled = is_any(["1", "true", "yes", "on"]);
        if !disabled && !is_any(["0", "false", "no", "off"]) {
            problems.push(variable.problem("write 1 or 0"));
        }
        disabled
    }

    /// The breaker's own variable comes before the one for all.
    pub fn store(&self, problems: &mut Vec<String>) -> Option<StoreSource> {
        let for_all =
            self.read("BREAKER_STORE".into()).and_then(|variable| {
                let is_memory = variable.value.eq_ignore_ascii_case(MEMORY);
                if !is_memory {
                    problems.push(variable.problem(
                        "it can only be `memory`; BREAKER_<NAME>_STORE shares one breaker",
                    ));
                }
                is_memory.then_some(StoreSource::MEMORY)
            });
        let own =
            self.own("store").and_then(|variable| match variable.value.as_str().into_store() {
                StoreSource(Source::Invalid(cause)) => {
                    problems.push(variable.problem(cause));
                    None
                }
                store => Some(store),
            });
        own.or(for_all)
    }

    fn own(&self, option: &str) -> Option<Variable> {
        self.read(format!("{}{}", self.prefix.as_ref()?, option.to_ascii_uppercase()))
    }

    /// A blank value is no value, as deployment templates write one for "not set".
    fn read(&self, name: String) -> Option<Variable> {
        self.prefix.as_ref()?;
        let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(Variable { name, value })
    }
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    /// The value is redacted, as a store's address is an easy thing to put in the wrong variable.
    fn problem(&self, cause: impl Display) -> String {
        format!(
            "{}={} is not used: {}",
            self.name,
            text::quoted(&self.value),
            text::Escaped(&cause.to_string())
        )
    }
}
