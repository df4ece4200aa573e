//! The Redis store.
//!
//! It uses the redis crate's commands and parser over sockets of its own. That crate's clients
//! resend after a timeout (Cluster), wait without one (Sentinel), and take their TLS provider from
//! a process-wide setting that belongs to the application.

mod address;
mod cluster;
mod connection;
mod link;
mod script;
mod sentinel;
mod server;
mod subscription;
#[cfg(feature = "redis-tls")]
mod tls;

use std::env::{self, VarError};
use std::fmt;

use self::address::Address;
use self::connection::{RedisConnection, Refused};
use self::subscription::RedisSubscription;
use super::kind::StoreKind;
use super::{Connection, Store, StoreError, Subscription};

const DEFAULT_ADDRESS: &str = "127.0.0.1:6379";

/// Where swaps are announced, in all namespaces.
const CHANNEL: &str = "breaker:changes";

/// Shares breakers through Redis 6.2 or later, or Valkey.
///
/// | Deployment | Address |
/// |---|---|
/// | One server | `host:6379`, `redis://user:password@host:6379/2` |
/// | Unix socket | `/run/redis.sock`, `unix:///run/redis.sock?user=app&pass=password&db=2` |
/// | Sentinel | `redis+sentinel://user:password@one:26379,two:26379/mymaster/2` |
/// | Cluster | `redis+cluster://user:password@one:6379,two:6379` |
/// | TLS (feature `redis-tls`) | `rediss://`, `rediss+sentinel://`, `rediss+cluster://` |
///
/// TLS takes the options `ca`, `cert` and `key`, each the path of a PEM file. Sentinels that ask
/// for a login take `sentinel_user` and `sentinel_pass`.
///
/// ```
/// use breaker_runtime::store::{RedisStore, Store};
///
/// let store = RedisStore::new("redis://app@cache.internal/2")?.password("p@ss/word");
/// assert_eq!(store.describe(), "redis at cache.internal:6379, database 2");
/// # Ok::<(), breaker_runtime::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct RedisStore {
    address: Address,
    refused: Refused,
}

impl RedisStore {
    /// A store at this address. It connects later, in the background.
    ///
    /// # Errors
    ///
    /// When the address is malformed. The error quotes no part of it.
    pub fn new(address: &str) -> Result<Self, StoreError> {
        Self::parse(address, "the Redis address")
    }

    /// The store at `BREAKER_REDIS_URL`, or at `127.0.0.1:6379` if that is unset or empty.
    ///
    /// # Errors
    ///
    /// When the address is malformed.
    pub fn from_env() -> Result<Self, StoreError> {
        Self::from_variable(env::var(StoreKind::Redis.variable()))
    }

    /// Replaces the address's password with one that needs no percent-encoding.
    #[must_use]
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.address.login.password = Some(password.into());
        self
    }

    fn from_variable(value: Result<String, VarError>) -> Result<Self, StoreError> {
        let variable = StoreKind::Redis.variable();
        match value {
            Ok(address) if !address.trim().is_empty() => Self::parse(&address, &variable),
            Ok(_) | Err(VarError::NotPresent) => Self::new(DEFAULT_ADDRESS),
            Err(VarError::NotUnicode(_)) => {
                Err(StoreError::new(format!("{variable} is not UTF-8")))
            }
        }
    }

    fn parse(address: &str, origin: &str) -> Result<Self, StoreError> {
        match address.parse() {
            Ok(address) => Ok(Self { address, refused: Refused::default() }),
            Err(flaw) => Err(StoreError::new(format!("{origin} is not valid: {flaw}"))),
        }
    }
}

impl Store for RedisStore {
    fn describe(&self) -> String {
        self.address.to_string()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        Ok(Box::new(RedisConnection::open(&self.address, &self.refused)?))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        Ok(Some(Box::new(RedisSubscription::open(&self.address)?)))
    }

    fn identity(&self) -> Option<String> {
        Some(format!("redis {:?}", self.address))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisStore").field(&self.describe()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_variable_the_address_is_the_local_default() {
        for value in [Err(VarError::NotPresent), Ok(" ".to_owned())] {
            let store = RedisStore::from_variable(value).unwrap();
            assert_eq!(store.describe(), "redis at 127.0.0.1:6379");
        }
    }

    #[test]
    fn a_malformed_variable_is_named_and_not_replaced_by_the_default() {
        for value in [Ok("host:x".into()), Err(VarError::NotUnicode("".into()))] {
            let error = RedisStore::from_variable(value).unwrap_err();
            assert!(error.to_string().starts_with("BREAKER_REDIS_URL is not"));
        }
    }
}
