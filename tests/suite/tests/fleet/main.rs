//! Real processes that share breakers through real servers.

#[macro_use]
mod every_store;
mod fleet;
mod node;
#[cfg(feature = "redis")]
mod redis_only;

#[cfg(feature = "redis")]
test_store!(redis, test_servers::Redis);
#[cfg(feature = "postgres")]
test_store!(postgres, test_servers::Postgres);
#[cfg(feature = "mongodb")]
test_store!(mongodb, test_servers::Mongo);
#[cfg(feature = "mongodb")]
test_store!(mongodb_replica_set, test_servers::MongoReplicaSet);
