//! From what a user names as a store to the store itself.

use std::fmt;
use std::sync::Arc;

use super::{Connection, Store, StoreError};

/// What [`Builder::store`](crate::Builder::store) takes, and what a `store = function` returns.
///
/// That is a built-in store's name (`"memory"`, `"redis"`, `"postgres"` or `"mongodb"`), any
/// [`Store`], or a `Result` that holds one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store",
    label = "this has to give a store",
    note = "a store is a type that implements `Store`, a `Result` of one, or the name of a built-in one"
)]
pub trait IntoStore {
    #[doc(hidden)]
    fn into_store(self) -> StoreSource;
}

#[diagnostic::do_not_recommend]
impl<S: Store> IntoStore for S {
    fn into_store(self) -> StoreSource {
        StoreSource(Source::Shared(Arc::new(self)))
    }
}

impl<S: Store, E: fmt::Display> IntoStore for Result<S, E> {
    fn into_store(self) -> StoreSource {
        self.map_or_else(StoreSource::invalid, IntoStore::into_store)
    }
}

impl IntoStore for &str {
    fn into_store(self) -> StoreSource {
        match self.trim().to_ascii_lowercase().as_str() {
            "memory" => StoreSource::MEMORY,
            #[cfg(feature = "redis")]
            "redis" => super::RedisStore::from_env().into_store().or_unusable(),
            #[cfg(feature = "postgres")]
            "postgres" => super::PostgresStore::from_env().into_store().or_unusable(),
            #[cfg(feature = "mongodb")]
            "mongodb" => super::MongoStore::from_env().into_store().or_unusable(),
            #[allow(unreachable_patterns, reason = "with every feature on")]
            name @ ("redis" | "postgres" | "mongodb") => StoreSource::invalid(format_args!(
                "\"{name}\" needs the `{name}` feature of breaker-runtime"
            )),
            _ => StoreSource::invalid(format_args!(
                "{} is not \"memory\", \"redis\", \"postgres\" or \"mongodb\"",
                crate::text::quoted(self)
            )),
        }
    }
}

impl IntoStore for String {
    fn into_store(self) -> StoreSource {
        self.as_str().into_store()
    }
}

/// A choice of store.
#[doc(hidden)]
#[derive(Clone)]
pub struct StoreSource(pub(crate) Source);

#[derive(Clone)]
pub(crate) enum Source {
    Memory,
    Shared(Arc<dyn Store>),
    Invalid(StoreError),
}

impl StoreSource {
    pub(crate) const MEMORY: Self = Self(Source::Memory);

    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self(Source::Invalid(StoreError::new(cause)))
    }

    /// For a choice that may not stop a service from starting: an invalid one becomes a store
    /// that is down.
    pub(crate) fn or_unusable(self) -> Self {
        match self.0 {
            Source::Invalid(cause) => Unusable(cause).into_store(),
            _ => self,
        }
    }
}

impl fmt::Debug for StoreSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Memory => f.write_str("memory"),
            Source::Shared(store) => f.write_str(&store.describe()),
            Source::Invalid(cause) => write!(f, "invalid ({cause})"),
        }
    }
}

/// Stands in for a store that could not be set up, so that the cause is logged and checked like
/// any outage.
pub(crate) struct Unusable(pub StoreError);

impl Store for Unusable {
    fn describe(&self) -> String {
        "the store".into()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        Err(self.0.clone())
    }

    fn identity(&self) -> Option<String> {
        Some(format!("unusable: {}", self.0))
    }
}
