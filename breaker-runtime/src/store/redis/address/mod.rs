//! What an address says: where the servers are, and how to log in.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::store::StoreError;

/// `Display` is safe to show. `Debug` holds the passwords, and serves as the store's identity.
#[derive(Clone, Debug)]
pub(super) struct Address {
    pub deployment: Deployment,
    pub login: Login,
    pub tls: Option<TlsFiles>,
}

#[derive(Clone, Debug)]
pub(super) enum Deployment {
    Single(Endpoint),
    Sentinel(Sentinels),
    Cluster(Seeds),
}

#[derive(Clone, Debug)]
pub(super) struct Sentinels {
    pub seeds: Seeds,
    pub master: String,
    pub login: Login,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TlsFiles {
    /// Trusted in place of the system's authorities.
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub client: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Endpoint {
    Tcp(String, u16),
    #[cfg(unix)]
    Unix(PathBuf),
}

/// Servers of which any one can say where the data is.
#[derive(Clone)]
pub(super) struct Seeds {
    endpoints: Vec<Endpoint>,
    /// Outlives connections, so that a silent seed costs one timeout and not one at each attempt.
    turn: Arc<AtomicUsize>,
}

impl Seeds {
    fn new(endpoints: Vec<Endpoint>) -> Self {
        let turn = Arc::default();
        Self { endpoints, turn }
    }

    /// Asks the seed whose turn it is. If that fails, the turn passes to the next.
    pub fn ask_one<T>(
        &self,
        ask: impl FnOnce(&Endpoint) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.ask_at(self.turn.load(Relaxed), ask)
    }

    /// Asks each seed until one answers.
    pub fn ask_any<T>(
        &self,
        mut ask: impl FnMut(&Endpoint) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let first = self.turn.load(Relaxed);
        let mut causes = Vec::new();
        for turn in first..first + self.endpoints.len() {
            match self.ask_at(turn, &mut ask) {
                Ok(answer) => return Ok(answer),
                Err(cause) => causes.push(cause.to_string()),
            }
        }
        Err(StoreError::new(causes.join("; ")))
    }

    fn ask_at<T>(
        &self,
        turn: usize,
        ask: impl FnOnce(&Endpoint) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let turn = turn % self.endpoints.len();
        ask(&self.endpoints[turn]).inspect_err(|_| self.turn.store(turn + 1, Relaxed))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.deployment {
            Deployment::Single(endpoint) => write!(f, "redis at {endpoint}")?,
            Deployment::Sentinel(Sentinels { seeds, master, .. }) => {
                write!(f, "redis master {master:?} of the sentinels at {seeds:?}")?;
            }
            Deployment::Cluster(seeds) => write!(f, "redis cluster at {seeds:?}")?,
        }
        match self.login.database {
            0 => Ok(()),
            database => write!(f, ", database {database}"),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            #[cfg(unix)]
            Self::Unix(path) => crate::text::Escaped(&path.to_string_lossy()).fmt(f),
        }
    }
}

impl fmt::Debug for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoints: Vec<_> = self.endpoints.iter().map(Endpoint::to_string).collect();
        f.write_str(&endpoints.join(","))
    }
}
