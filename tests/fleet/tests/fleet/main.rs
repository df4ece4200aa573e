//! Real processes that share breakers through real servers.

#[macro_use]
mod every_store;
mod fleet;
mod node;
#[cfg(feature = "redis")]
mod redis_only;

#[cfg(feature = "redis")]
test_store!(redis, test_servers::Redis);
