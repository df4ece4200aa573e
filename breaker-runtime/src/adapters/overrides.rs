//! Settings from the environment, which replace those in the code.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use crate::core::Options;
use crate::store::source::MEMORY;
use crate::store::{IntoStore, Source, StoreSource};
use crate::text;

type Setter = fn(&mut Options, &str) -> Result<(), String>;

const SETTERS: [(&str, Setter); 9] = [
    ("THRESHOLD", |options, text| parse(text).map(|value| options.threshold = Some(value))),
    ("TIMEOUT", |options, text| duration(text).map(|value| options.timeout = Some(value))),
    ("WINDOW", |options, text| duration(text).map(|value| options.window = Some(value))),
    ("FAILURE_RATE", |options, text| parse(text).map(|value| options.failure_rate = Some(value))),
    ("MIN_CALLS", |options, text| parse(text).map(|value| options.min_calls = Some(value))),
    ("PROBES", |options, text| parse(text).map(|value| options.probes = Some(value))),
    ("MAX_TIMEOUT", |options, text| duration(text).map(|value| options.max_timeout = Some(value))),
    ("SLOW_CALL", |options, text| duration(text).map(|value| options.slow_call = Some(value))),
    ("MAX_KEYS", |options, text| parse(text).map(|value| options.max_keys = Some(value))),
];

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|cause: T::Err| cause.to_string())
}

fn duration(text: &str) -> Result<Duration, String> {
    parse::<humantime::Duration>(text).map(Into::into)
}

/// The variables that bear on one breaker.
pub(crate) struct Overrides {
    /// `BREAKER_<NAME>_`, or `None` to read nothing.
    prefix: Option<String>,
}

impl Overrides {
    #[cfg(feature = "test-util")]
    pub const NONE: Self = Self { prefix: None };

    pub fn of(name: &str) -> Self {
        let upper = |c: char| {
            if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }
        };
        Self { prefix: Some(format!("BREAKER_{}_", name.chars().map(upper).collect::<String>())) }
    }

    /// Applies each value that is good, and describes the others.
    pub fn options(&self, mut options: Options) -> (Options, Vec<String>) {
        let mut left: Vec<_> =
            SETTERS.iter().filter_map(|(option, set)| Some((self.own(option)?, set))).collect();
        // One value can depend on another, as `timeout` does on `max_timeout`, so those refused
        // are tried again for as long as others are taken.
        loop {
            let (before, mut problems) = (left.len(), Vec::new());
            left.retain(|(variable, set)| {
                let mut changed = options;
                let tried = set(&mut changed, &variable.value)
                    .and_then(|()| changed.validate().map_err(|e| e.to_string()));
                match &tried {
                    Ok(_) => options = changed,
                    Err(cause) => problems.push(variable.problem(cause)),
                }
                tried.is_err()
            });
            if left.len() == before {
                return (options, problems);
            }
        }
    }

    pub fn disabled(&self, problems: &mut Vec<String>) -> bool {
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
            self.own("STORE").and_then(|variable| match variable.value.as_str().into_store() {
                StoreSource(Source::Invalid(cause)) => {
                    problems.push(variable.problem(cause));
                    None
                }
                store => Some(store),
            });
        own.or(for_all)
    }

    fn own(&self, option: &str) -> Option<Variable> {
        self.read(format!("{}{option}", self.prefix.as_ref()?))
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
