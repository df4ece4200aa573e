//! The PostgreSQL store: one row for each entry.

mod address;
mod error;
mod listener;
mod session;
mod table;
mod tls;

use std::fmt;
use std::sync::Arc;

use super::blocking::Blocking;
use super::kind::StoreKind;
use super::{Connection, Store, StoreError, Subscription};
use address::Address;
use listener::Listener;
use table::Table;

/// Shares breakers through a PostgreSQL table, which it creates on first use.
///
/// ```
/// use breaker_runtime::store::{PostgresStore, Store};
///
/// let store = PostgresStore::new("postgres://app:secret@db.internal/shop?sslmode=verify-full")?;
/// assert_eq!(store.describe(), "postgres at db.internal:5432/shop");
/// # Ok::<(), breaker_runtime::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct PostgresStore(Arc<Address>);

impl PostgresStore {
    /// The statement that creates the store's table, for a migration to run when the
    /// application's role may not.
    pub const CREATE_TABLE: &str = table::CREATE;

    /// A store at `address`: a `postgres://` URL, whose scheme may be left out, or libpq's
    /// `key=value` form. This does not connect.
    pub fn new(address: &str) -> Result<Self, StoreError> {
        match Address::parse(address) {
            Ok(address) => Ok(Self(Arc::new(address))),
            Err(problem) => Err(StoreError::new(format!("bad PostgreSQL address: {problem}"))),
        }
    }

    /// A store at the address in `BREAKER_POSTGRES_URL`, which must be set.
    pub fn from_env() -> Result<Self, StoreError> {
        StoreKind::Postgres.open_from_env(Self::new)
    }
}

impl Store for PostgresStore {
    fn describe(&self) -> String {
        format!("postgres at {}", self.0.place())
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let table = Blocking::open(self.0.open_timeout(), Table::open(&self.0))?;
        Ok(Box::new(table))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        let mut listener = Blocking::open(self.0.open_timeout(), Listener::open(&self.0))?;
        let is_pushed_to = listener.run(async |listener| listener.start(&self.0).await)?;
        Ok(is_pushed_to.then(|| Box::new(listener) as _))
    }

    fn identity(&self) -> Option<String> {
        Some(format!("postgres {}", self.0.text))
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.0.place()).finish()
    }
}
