//! The MongoDB store: one document for each entry.

mod changes;
mod document;
mod entries;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use mongodb::bson::Document;
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, ConnectionString, HostInfo, WriteConcern};
use mongodb::{Client, Collection};
use tokio::runtime::Builder;

use super::blocking::{Blocking, OPEN_TIMEOUT, within};
use super::kind::StoreKind;
use super::{Connection, IO_TIMEOUT, Store, StoreError, Subscription, url};
use crate::text::Escaped;
use entries::Entries;

const DEFAULT_DATABASE: &str = "breaker";
const COLLECTION: &str = "breaker_v1";

/// The server's code for a missing privilege.
const UNAUTHORIZED: i32 = 13;

/// Shares breakers through a MongoDB collection, which it creates on first use.
///
/// ```
/// use breaker_runtime::store::{MongoStore, Store};
///
/// let store = MongoStore::new("mongodb://app:secret@db.internal/shop?tls=true")?;
/// assert_eq!(store.describe(), "mongodb at db.internal:27017/shop");
/// # Ok::<(), breaker_runtime::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct MongoStore {
    url: Arc<str>,
    place: Arc<str>,
    open_timeout: Duration,
}

impl MongoStore {
    /// A store at `address`: a `mongodb+srv://` URL, or a `mongodb://` one, whose scheme may be
    /// left out. It uses the URL's database, or else `breaker`. This does not connect.
    pub fn new(address: &str) -> Result<Self, StoreError> {
        let bad = |problem| StoreError::new(format!("bad MongoDB address: {problem}"));
        let url = url::for_driver(address, &["mongodb", "mongodb+srv"]).map_err(bad)?;
        let parsed = ConnectionString::parse(&url).map_err(|error| bad(error.kind.to_string()))?;
        let hosts = match &parsed.host_info {
            HostInfo::HostIdentifiers(hosts) => {
                Vec::from_iter(hosts.iter().map(ToString::to_string)).join(",")
            }
            HostInfo::DnsRecord(name) => name.clone(),
            _ => return Err(bad("its kind of host is unknown".to_owned())),
        };
        let database = parsed.default_database.as_deref().unwrap_or(DEFAULT_DATABASE);
        Ok(Self {
            url: url.into(),
            place: Escaped(&format!("{hosts}/{database}")).to_string().into(),
            open_timeout: parsed.connect_timeout.unwrap_or_default().max(OPEN_TIMEOUT),
        })
    }

    /// A store at the address in `BREAKER_MONGODB_URL`, which must be set.
    pub fn from_env() -> Result<Self, StoreError> {
        StoreKind::Mongo.open_from_env(Self::new)
    }

    async fn collection(&self) -> Result<Collection<Document>, Error> {
        let mut options = ClientOptions::parse(&*self.url).await?;
        options.retry_writes = Some(false);
        options.retry_reads = Some(false);
        // A secondary's or a majority's view may be older than this process's own last write.
        options.selection_criteria = None;
        options.read_concern = None;
        // Ends before the open does, because the driver's error says why it found no server.
        options.server_selection_timeout = Some(self.open_timeout - IO_TIMEOUT);
        options.min_pool_size = None;
        options.write_concern.get_or_insert(WriteConcern::nodes(1));
        options.app_name.get_or_insert_with(|| "breaker".to_owned());
        let database = options.default_database.clone();
        let database = database.as_deref().unwrap_or(DEFAULT_DATABASE);
        Ok(Client::with_options(options)?.database(database).collection(COLLECTION))
    }
}

impl Store for MongoStore {
    fn describe(&self) -> String {
        format!("mongodb at {}", self.place)
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let opening = self.collection().and_then(Entries::open).map_err(explain);
        // The driver's monitors have to run between rounds too, or they time out on a sound server.
        let mut runtime = Builder::new_multi_thread();
        let entries = Blocking::open_on(runtime.worker_threads(1), self.open_timeout, opening)?;
        Ok(Box::new(entries))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        let opening = self.collection().and_then(changes::watch).map_err(explain);
        let mut changes = Blocking::open(self.open_timeout, opening)?;
        let is_pushed_to = changes.run(async |changes| changes.is_some());
        Ok(is_pushed_to.then(|| Box::new(changes) as _))
    }

    fn identity(&self) -> Option<String> {
        Some(self.url.to_string())
    }
}

impl fmt::Debug for MongoStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MongoStore").field(&self.place).finish()
    }
}

/// Waits for one command.
async fn answer<T>(command: impl IntoFuture<Output = Result<T, Error>>) -> Result<T, StoreError> {
    within(IO_TIMEOUT, command.into_future().map_err(explain)).await
}

/// Leaves out the raw response that the driver appends.
fn explain(error: Error) -> StoreError {
    StoreError::new(error.kind)
}

fn has_code(error: &Error, codes: &[i32]) -> bool {
    matches!(&*error.kind, ErrorKind::Command(refusal) if codes.contains(&refusal.code))
}
