//! From what a user names as a store to the store itself.

use std::fmt;
use std::sync::Arc;

use super::kind::{Opened, StoreKind};
use super::{Connection, Store, StoreError};
use crate::text;

/// The name that stands for no shared store.
pub(crate) const MEMORY: &str = "memory";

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
        StoreSource::Shared(Arc::new(self))
    }
}

impl<S: Store, E: fmt::Display> IntoStore for Result<S, E> {
    fn into_store(self) -> StoreSource {
        self.map_or_else(StoreSource::invalid, IntoStore::into_store)
    }
}

impl IntoStore for &str {
    fn into_store(self) -> StoreSource {
        let is_named = |name: &str| self.trim().eq_ignore_ascii_case(name);
        if is_named(MEMORY) {
            return StoreSource::Memory;
        }
        let Some(kind) = StoreKind::ALL.into_iter().find(|kind| is_named(kind.name())) else {
            let [others @ .., last] = StoreKind::ALL.map(|kind| format!("{:?}", kind.name()));
            let (name, others) = (text::quoted(self), others.join(", "));
            return StoreSource::invalid(format!("{name} is not {MEMORY:?}, {others} or {last}"));
        };
        match open_built_in(kind, None) {
            Some(Ok(store)) => StoreSource::Shared(store.into()),
            Some(Err(cause)) => Unusable(cause).into_store(),
            None => StoreSource::invalid(format_args!(
                "\"{0}\" needs the `{0}` feature of breaker-runtime",
                kind.name()
            )),
        }
    }
}

/// The store at `address`, or else at the one in its variable. `None` if its feature is off.
pub fn open_built_in(kind: StoreKind, address: Option<&str>) -> Option<Opened<Box<dyn Store>>> {
    #[allow(unused_macros, reason = "with no feature on")]
    macro_rules! open {
        ($store:ty) => {
            Some(address.map_or_else(<$store>::from_env, <$store>::new).map(|it| Box::new(it) as _))
        };
    }
    match (kind, address) {
        #[cfg(feature = "redis")]
        (StoreKind::Redis, _) => open!(super::RedisStore),
        #[cfg(feature = "postgres")]
        (StoreKind::Postgres, _) => open!(super::PostgresStore),
        #[cfg(feature = "mongodb")]
        (StoreKind::Mongo, _) => open!(super::MongoStore),
        #[allow(unreachable_patterns, reason = "with every feature on")]
        _ => None,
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
pub enum StoreSource {
    Memory,
    Shared(Arc<dyn Store>),
    Invalid(StoreError),
}

impl StoreSource {
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(StoreError::new(cause))
    }

    /// For a choice that may not stop a service from starting: an invalid one becomes a store
    /// that is down.
    pub(crate) fn or_unusable(self) -> Self {
        match self {
            Self::Invalid(cause) => Unusable(cause).into_store(),
            _ => self,
        }
    }
}

impl fmt::Debug for StoreSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str(MEMORY),
            Self::Shared(store) => f.write_str(&store.describe()),
            Self::Invalid(cause) => write!(f, "invalid ({cause})"),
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
