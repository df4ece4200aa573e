//! Real servers for tests. Each runs on a loopback port of its own, and is stopped by its process
//! id when it is dropped, so also when a test panics.
//!
//! Programs are found on `PATH`, and a missing one is a panic. `tests/run` installs them.
#![warn(missing_docs)]

mod certificates;
#[cfg(feature = "mongodb")]
mod mongodb;
mod port;
mod postgres;
mod process;
mod redis;
mod redis_deployments;
mod relay;
mod wait;

pub use certificates::Certificates;
#[cfg(feature = "mongodb")]
pub use mongodb::{Document, Mongo, MongoReplicaSet, Mongod, doc};
pub use port::Port;
pub use postgres::{Pooler, Postgres};
pub use process::Process;
pub use redis::Redis;
pub use redis_deployments::{RedisCluster, RedisSentinel, RedisTls};
pub use relay::Relay;
pub use wait::{PATIENCE, wait_for, wait_until, wait_within};

/// The password in [`Server::url`]. Tests look for it in logs.
pub const PASSWORD: &str = "right-s3cret";

/// The password in [`Server::url_with_wrong_password`].
pub const WRONG_PASSWORD: &str = "wrong-s3cret";

/// A store's server, and the faults that every store has to survive.
pub trait Server: Sized + Send + 'static {
    /// The store's name, as in `store = "redis"`.
    const STORE: &str;

    /// The environment variable from which that store takes its address.
    const URL_VARIABLE: &str;

    /// Starts an empty server that asks for [`PASSWORD`], and waits until it is ready.
    fn start() -> Self;

    /// Its address, which stays the same through every fault.
    fn url(&self) -> String;

    /// Its address with [`WRONG_PASSWORD`].
    fn url_with_wrong_password(&self) -> String {
        self.url().replace(PASSWORD, WRONG_PASSWORD)
    }

    /// Ends it without warning. No other test gets its port.
    fn kill(&mut self);

    /// Kills it if it runs, starts it again with no data, and waits until it is ready.
    fn restart_empty(&mut self);

    /// Stops it from answering, with its connections left open.
    fn freeze(&mut self);

    /// Lets it go on after [`freeze`](Self::freeze).
    fn thaw(&mut self);

    /// Removes all that a store has put there, with its connections left open.
    fn wipe(&mut self);
}
