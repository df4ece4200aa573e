//! Which store is meant.

use std::env;

use breaker_runtime::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Redis,
    Postgres,
    Mongo,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Redis, Self::Postgres, Self::Mongo];

    fn name(self) -> &'static str {
        match self {
            Self::Redis => "redis",
            Self::Postgres => "postgres",
            Self::Mongo => "mongodb",
        }
    }

    fn variable(self) -> String {
        format!("BREAKER_{}_URL", self.name().to_ascii_uppercase())
    }

    /// Without an address it reads its variable.
    fn store(self, address: Option<&str>) -> Result<Box<dyn Store>, String> {
        #[allow(unused_macros, reason = "with no feature on")]
        macro_rules! built_in {
            ($store:ident) => {{
                use breaker_runtime::store::$store;
                match address.map_or_else($store::from_env, $store::new) {
                    Ok(store) => Ok(Box::new(store)),
                    Err(cause) => Err(cause.to_string()),
                }
            }};
        }
        match (self, address) {
            #[cfg(feature = "redis")]
            (Self::Redis, _) => built_in!(RedisStore),
            #[cfg(feature = "postgres")]
            (Self::Postgres, _) => built_in!(PostgresStore),
            #[cfg(feature = "mongodb")]
            (Self::Mongo, _) => built_in!(MongoStore),
            #[allow(unreachable_patterns, reason = "with every feature on")]
            _ => Err(format!("it was built without the feature `{}`", self.name())),
        }
    }
}

/// The store that `--store` gives, or else the environment.
pub fn choose(option: Option<&str>) -> Result<Box<dyn Store>, String> {
    let is_set = |variable: &str| {
        env::var_os(variable).is_some_and(|value| !value.to_string_lossy().trim().is_empty())
    };
    let (kind, address) = match option {
        Some(option) => from_option(option.trim())?,
        None => (from_variables(is_set)?, None),
    };
    kind.store(address)
}

/// No error quotes the option, which may hold a password.
fn from_option(option: &str) -> Result<(Kind, Option<&str>), String> {
    let lower = option.to_ascii_lowercase();
    let scheme = lower.split_once("://").map(|(scheme, _)| scheme);
    let kind = match scheme.unwrap_or(&lower) {
        // An unset shell variable must not send an order to some other store.
        "" => return Err("--store is empty".into()),
        "memory" => {
            return Err("breakers in memory cannot be reached from outside their process".into());
        }
        "postgres" | "postgresql" => Kind::Postgres,
        "mongo" | "mongodb" | "mongodb+srv" => Kind::Mongo,
        "redis" | "valkey" => Kind::Redis,
        _ if scheme.is_some() => return by_other_scheme(&lower).map(|kind| (kind, Some(option))),
        pairs if pairs.split_whitespace().any(|it| it.starts_with("host=")) => {
            return Ok((Kind::Postgres, Some(option)));
        }
        _ => return Ok((Kind::Redis, Some(option))),
    };
    Ok((kind, scheme.map(|_| option)))
}

/// Redis has many schemes, and its store names them if this one is wrong.
fn by_other_scheme(url: &str) -> Result<Kind, String> {
    let is_redis = ["redis", "valkey", "unix"].iter().any(|it| url.starts_with(it));
    is_redis.then_some(Kind::Redis).ok_or_else(|| {
        "--store takes a URL that starts with redis://, postgres:// or mongodb://".to_owned()
    })
}

fn from_variables(is_set: impl Fn(&str) -> bool) -> Result<Kind, String> {
    let mut set = Kind::ALL.into_iter().filter(|it| is_set(&it.variable()));
    match (set.next(), set.next()) {
        (Some(one), Some(other)) => Err(format!(
            "{} and {} are both set; choose with --store {} or --store {}",
            one.variable(),
            other.variable(),
            one.name(),
            other.name()
        )),
        (only, _) => Ok(only.unwrap_or(Kind::Redis)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_takes_its_address_from_the_environment() {
        for (name, kind) in
            [("redis", Kind::Redis), ("PostgreSQL", Kind::Postgres), ("mongodb", Kind::Mongo)]
        {
            assert_eq!(from_option(name), Ok((kind, None)));
        }
    }

    #[test]
    fn an_address_picks_its_store_and_keeps_its_case() {
        for (address, kind) in [
            ("cache:6379", Kind::Redis),
            ("redis:6379", Kind::Redis),
            ("/run/redis.sock", Kind::Redis),
            ("REDISS+sentinel://:Pw@a,b/main", Kind::Redis),
            ("postgresql://db/shop", Kind::Postgres),
            ("user=app host=db", Kind::Postgres),
            ("mongodb+srv://db", Kind::Mongo),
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
        assert_eq!(from_variables(|_| false), Ok(Kind::Redis));
        let only_mongodb = |variable: &str| variable == "BREAKER_MONGODB_URL";
        assert_eq!(from_variables(only_mongodb), Ok(Kind::Mongo));
        assert!(from_variables(|_| true).unwrap_err().contains("--store"));
    }
}
