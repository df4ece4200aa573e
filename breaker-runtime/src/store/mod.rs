//! Where processes keep the state that they share.
//!
//! A store knows no rule of a breaker. It keeps an [`Entry`] for each id, and carries out each
//! [`Request`] atomically. Batching, leases, reconnecting and merging happen above it, in the same
//! code for every store.

#[cfg(any(feature = "postgres", feature = "mongodb"))]
mod blocking;
mod entry;
mod error;
pub(crate) mod kind;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
mod request;
pub(crate) mod source;
#[cfg(any(test, feature = "test-util", feature = "mongodb"))]
pub(crate) mod step;
#[cfg(any(feature = "redis-tls", feature = "postgres"))]
mod tls;
pub(crate) mod url;

use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "mongodb")]
pub use self::mongodb::MongoStore;
#[cfg(feature = "postgres")]
pub use self::postgres::PostgresStore;
#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
pub use entry::{Entry, Token};
pub use error::StoreError;
pub use request::{Action, Batch, Edit, Request, Swap};
pub use source::IntoStore;
#[doc(hidden)]
pub use source::StoreSource;
pub(crate) use source::Unusable;

/// How long a store should wait for its server before it gives up with an error.
pub const IO_TIMEOUT: Duration = Duration::from_secs(1);

/// A place where processes share their breakers.
///
/// Its methods, and those of its connections, run on background threads that have no async
/// runtime. They may block, and should give up after about [`IO_TIMEOUT`].
pub trait Store: Send + Sync + 'static {
    /// Names the store in logs and errors, such as `redis at 10.0.0.7:6379`. It holds no password.
    fn describe(&self) -> String;

    /// Opens a connection. After any error the connection is dropped and this is called again,
    /// with back-off.
    fn connect(&self) -> Result<Box<dyn Connection>, StoreError>;

    /// Starts to listen for swaps. Every swap made after this returns must be announced.
    ///
    /// `None` means that this store cannot push, and processes poll it instead.
    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        Ok(None)
    }

    /// Stores with equal identities share one pair of threads and connections in a process.
    ///
    /// It is never shown, so it may be the whole address. With `None`, only clones of one
    /// `Arc<impl Store>` share.
    fn identity(&self) -> Option<String> {
        None
    }
}

/// What became of one request. `Err` says that this one entry cannot be used, as when another
/// program keeps something else under its id.
pub type Reply = Result<Entry, StoreError>;

/// An open connection to a [`Store`].
pub trait Connection: Send {
    /// Carries out each request atomically, and returns a reply for each, in the same order.
    ///
    /// The requests are for different ids, so they may run in any order or all at once. One that
    /// may have reached the server must never be sent again: return `Err` instead. `Err` is also
    /// the answer when the whole store is unfit, such as read-only or full.
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError>;

    /// Lists the ids that start with `prefix`, taken literally, and have counts or a record.
    /// The order is free, and an id may repeat.
    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError>;
}

/// A stream of announcements from a [`Store`].
pub trait Subscription: Send {
    /// Waits for the id of an entry whose record was swapped, or returns `None` after about half
    /// a second without one. It returns `Err` once announcements may have been missed, so it has
    /// to notice a server that has gone silent.
    fn next(&mut self) -> Result<Option<String>, StoreError>;
}

impl<S: Store + ?Sized> Store for Arc<S> {
    fn describe(&self) -> String {
        S::describe(self)
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        S::connect(self)
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        S::subscribe(self)
    }

    fn identity(&self) -> Option<String> {
        S::identity(self).or_else(|| Some(format!("{:p}", Arc::as_ptr(self).cast::<()>())))
    }
}
