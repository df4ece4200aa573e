/// A store, or why there is none.
pub(super) type Opened<S> = Result<S, super::StoreError>;

/// A built-in store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "only breakerctl sees it")]
pub enum StoreKind {
    Redis,
    Postgres,
    Mongo,
}

impl StoreKind {
    /// Every one, whether or not its feature is on.
    pub const ALL: [Self; 3] = [Self::Redis, Self::Postgres, Self::Mongo];

    /// Its name in `store = ".."`, which is also that of its feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Redis => "redis",
            Self::Postgres => "postgres",
            Self::Mongo => "mongodb",
        }
    }

    /// The environment variable that holds its address.
    pub fn variable(self) -> String {
        format!("BREAKER_{}_URL", self.name().to_ascii_uppercase())
    }

    /// Opens the store at the address in its variable, and names the variable in any error.
    #[cfg(any(feature = "postgres", feature = "mongodb"))]
    pub(super) fn open_from_env<S>(self, open: fn(&str) -> Opened<S>) -> Opened<S> {
        use std::env::{self, VarError};

        let variable = self.variable();
        let problem = match env::var(&variable).map(|address| open(&address)) {
            Ok(Ok(store)) => return Ok(store),
            Ok(Err(error)) => format!("{variable}: {error}"),
            Err(VarError::NotPresent) => format!("{variable} is not set"),
            Err(VarError::NotUnicode(_)) => format!("{variable} is not UTF-8"),
        };
        Err(super::StoreError::new(problem))
    }
}
