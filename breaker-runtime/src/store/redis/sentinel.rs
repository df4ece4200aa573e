//! Finds the master through its sentinels, and notices when they replace it.

use std::time::{Duration, Instant};

use redis::cmd;

use super::address::{Address, Endpoint, Sentinels};
use super::link::Link;
use crate::store::{IO_TIMEOUT, StoreError};

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Short, because outcomes wait behind a check.
const CHECK_TIMEOUT: Duration = Duration::from_millis(100);

/// A replaced master goes on accepting writes for seconds, so its answers prove nothing.
pub(super) struct MasterWatch {
    address: Address,
    sentinels: Sentinels,
    master: Endpoint,
    /// To the sentinel that answered last.
    link: Option<Link>,
    checked: Instant,
}

impl MasterWatch {
    pub fn start(address: &Address, sentinels: &Sentinels) -> Result<Self, StoreError> {
        let (master, mut link) = sentinels.seeds.ask_any(|seed| {
            let mut link = Link::open_as(address, seed, &sentinels.login, IO_TIMEOUT)?;
            Ok((ask(&mut link, &sentinels.master)?, link))
        })?;
        link.set_timeout(CHECK_TIMEOUT)?;
        Ok(Self {
            address: address.clone(),
            sentinels: sentinels.clone(),
            master,
            link: Some(link),
            checked: Instant::now(),
        })
    }

    pub fn master(&self) -> &Endpoint {
        &self.master
    }

    /// Fails once a sentinel names another master. Sentinels that are down change nothing.
    pub fn check(&mut self) -> Result<(), StoreError> {
        if self.checked.elapsed() < CHECK_EVERY {
            return Ok(());
        }
        let named = self.sentinels.seeds.ask_one(|seed| {
            let open = || Link::open_as(&self.address, seed, &self.sentinels.login, CHECK_TIMEOUT);
            let mut link = self.link.take().map_or_else(open, Ok)?;
            let named = ask(&mut link, &self.sentinels.master)?;
            self.link = Some(link);
            Ok(named)
        });
        self.checked = Instant::now();
        match named {
            Ok(named) if named != self.master => {
                Err(StoreError::new(format!("the master moved from {} to {named}", self.master)))
            }
            _ => Ok(()),
        }
    }
}

fn ask(sentinel: &mut Link, name: &str) -> Result<Endpoint, StoreError> {
    match sentinel.query(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name))? {
        Some((host, port)) => Ok(Endpoint::Tcp(host, port)),
        None => Err(sentinel.error(format_args!("the sentinel knows no master {name:?}"))),
    }
}
