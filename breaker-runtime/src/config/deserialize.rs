//! A [`Config`] from any format. Each value becomes text, and is then read as a variable's is.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use crate::machine::Config;
use crate::machine::settings::{PARSERS, Parser};
use crate::text::{Escaped, quoted};

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Table)
    }
}

struct Table;

impl<'de> Visitor<'de> for Table {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of a breaker's settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let (mut config, mut seen) = (Config::NONE, Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            let Some(&(name, parse)) = PARSERS.iter().find(|(name, _)| *name == key) else {
                let known = Vec::from_iter(PARSERS.iter().map(|(name, _)| *name)).join("`, `");
                let message = format!("unknown setting {}: use one of `{known}`", quoted(&key));
                return Err(Error::custom(message));
            };
            if seen.contains(&name) {
                return Err(Error::duplicate_field(name));
            }
            seen.push(name);
            map.next_value_seed(Setting { name, parse, config: &mut config })?;
        }
        Ok(config)
    }
}

/// Reads and checks one value, so that the format can say where a bad one stands.
struct Setting<'a> {
    name: &'static str,
    parse: Parser,
    config: &'a mut Config,
}

impl<'de> DeserializeSeed<'de> for Setting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Setting<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a single value for `{}`", self.name)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        (self.parse)(self.config, text.trim()).map_err(|cause| {
            E::custom(format!("`{}` cannot be {}: {}", self.name, quoted(text), Escaped(&cause)))
        })?;
        self.config.validate_each().map(drop).map_err(E::custom)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }
}
