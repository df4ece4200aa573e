//! Which store is meant.

use std::env;

use breaker_runtime::__admin::{StoreKind, open_built_in};
use breaker_runtime::store::Store;

/// The store that `--store` gives, or else the environment.
pub fn choose(option: Option<&str>) -> Result<Box<dyn Store>, String> {
    let is_set = |variable: &str| {
        env::var_os(variable).is_some_and(|value| !value.to_string_lossy().trim().is_empty())
    };
    let (kind, address) = match option {
        Some(option) => from_option(option.trim())?,
        None => (from_variables(is_set)?, None),
    };
    let opened = open_built_in(kind, address)
        .ok_or_else(|| format!("it was built without the feature `{}`", kind.name()))?;
    opened.map_err(|cause| cause.to_string())
}

/// No error quotes the option, which may hold a password.
fn from_option(option: &str) -> Result<(StoreKind, Option<&str>), String> {
    let lower = option.to_ascii_lowercase();
    let scheme = lower.split_once("://").map(|(scheme, _)| scheme);
    let kind = match scheme.unwrap_or(&lower) {
        // An unset shell variable must not send an order to some other store.
        "" => return Err("--store is empty".into()),
        "memory" => {
            return Err("breakers in memory cannot be reached from outside their process".into());
        }
        "postgres" | "postgresql" => StoreKind::Postgres,
        "mongo" | "mongodb" | "mongodb+srv" => StoreKind::Mongo,
        "redis" | "valkey" => StoreKind::Redis,
        _ if scheme.is_some() => return by_other_scheme(&lower).map(|kind| (kind, Some(option))),
        pairs if pairs.split_whitespace().any(|it| it.starts_with("host=")) => {
            return Ok((StoreKind::Postgres, Some(option)));
        }
        _ => return Ok((StoreKind::Redis, Some(option))),
    };
    Ok((kind, scheme.map(|_| option)))
}

/// Redis has many schemes, and its store names them if this one is wrong.
fn by_other_scheme(url: &str) -> Result<StoreKind, String> {
    let is_redis = ["redis", "valkey", "unix"].iter().any(|it| url.starts_with(it));
    is_redis.then_some(StoreKind::Redis).ok_or_else(|| {
        "--store takes a URL that starts with redis://, postgres:// or mongodb://".to_owned()
    })
}

fn from_variables(is_set: impl Fn(&str) -> bool) -> Result<StoreKind, String> {
    let mut set = StoreKind::ALL.into_iter().filter(|it| is_set(&it.variable()));
    match (set.next(), set.next()) {
        (Some(one), Some(other)) => Err(format!(
            "{} and {} are both set; choose with --store {} or --store {}",
            one.variable(),
            other.variable(),
            one.name(),
            other.name()
        )),
        (only, _) => Ok(only.unwrap_or(StoreKind::Redis)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_takes_its_address_from_the_environment() {
        for (name, kind) in [
            ("redis", StoreKind::Redis),
            ("PostgreSQL", StoreKind::Postgres),
            ("mongodb", StoreKind::Mongo),
        ] {
            assert_eq!(from_option(name), Ok((kind, None)));
        }
    }

    #[test]
    fn an_address_picks_its_store_and_keeps_its_case() {
        for (address, kind) in [
            ("cache:6379", StoreKind::Redis),
            ("redis:6379", StoreKind::Redis),
            ("/run/redis.sock", StoreKind::Redis),
            ("REDISS+sentinel://:Pw@a,b/main", StoreKind::Redis),
            ("postgresql://db/shop", StoreKind::Postgres),
            ("user=app host=db", StoreKind::Postgres),
            ("mongodb+srv://db", StoreKind::Mongo),
        ] {
            assert_eq!(from_option(address), Ok((kind, Some(address))));
        }
    }

    #[test]
    fn what_is_no_shared_store_is_refused_without_being_quoted() {
        for (option, cause) in [
            ("", "empty"),
            ("memory", "outside their process"),
            ("mysql://app:s3cret@db", "starts with redis://"),
        ] {
            let error = from_option(option).unwrap_err();
            assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn the_one_variable_that_is_set_picks_the_store() {
        assert_eq!(from_variables(|_| false), Ok(StoreKind::Redis));
        let only_mongodb = |variable: &str| variable == "BREAKER_MONGODB_URL";
        assert_eq!(from_variables(only_mongodb), Ok(StoreKind::Mongo));
        assert!(from_variables(|_| true).unwrap_err().contains("--store"));
    }
}
