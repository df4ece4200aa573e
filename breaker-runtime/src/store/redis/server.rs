//! The servers that hold the data, in any deployment.

use std::time::Duration;

use super::address::{Address, Deployment, Endpoint};
use super::cluster::{self, SLOTS};
use super::link::Link;
use super::sentinel::MasterWatch;
use crate::store::StoreError;

/// Servers and firewalls drop idle connections, and a request that met one could not be sent
/// again. So a link that has been idle this long is replaced before it is used.
const STALE_AFTER: Duration = Duration::from_secs(5);

/// A place in [`Servers`].
pub(super) type ServerIndex = usize;

/// One server, or each master of a cluster.
pub(super) struct Servers {
    address: Address,
    links: Vec<(Endpoint, Link)>,
    /// The server of each slot. Empty outside a cluster.
    owners: Vec<ServerIndex>,
    watch: Option<MasterWatch>,
}

impl Servers {
    /// Connects to all of them: while one is down the store is down, and does not come and go
    /// with the keys in each round.
    pub fn open(address: &Address) -> Result<Self, StoreError> {
        let (endpoint, mut link, watch) = first_link(address)?;
        let mut servers =
            Self { address: address.clone(), links: Vec::new(), owners: Vec::new(), watch };
        if !matches!(address.deployment, Deployment::Cluster(_)) {
            servers.links.push((endpoint, link));
            return Ok(servers);
        }
        servers.owners = vec![0; SLOTS];
        for shard in cluster::shards(&mut link, &endpoint)? {
            let owner = servers.reach(shard.master)?;
            let slots = servers.owners.get_mut(shard.slots);
            slots.ok_or_else(|| link.error("unexpected slots"))?.fill(owner);
        }
        Ok(servers)
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn count(&self) -> usize {
        self.links.len()
    }

    /// Fails if Sentinel has replaced the master.
    pub fn check_master(&mut self) -> Result<(), StoreError> {
        self.watch.as_mut().map_or(Ok(()), MasterWatch::check)
    }

    pub fn owner(&self, key: &str) -> ServerIndex {
        self.owners.get(cluster::slot(key)).copied().unwrap_or(0)
    }

    pub fn set_owner(&mut self, key: &str, owner: ServerIndex) {
        self.owners[cluster::slot(key)] = owner;
    }

    /// Finds the server at `endpoint`, and connects if it is new.
    pub fn reach(&mut self, endpoint: Endpoint) -> Result<ServerIndex, StoreError> {
        if let Some(known) = self.links.iter().position(|(at, _)| *at == endpoint) {
            return Ok(known);
        }
        let link = Link::open(&self.address, &endpoint)?;
        self.links.push((endpoint, link));
        Ok(self.links.len() - 1)
    }

    pub fn endpoint(&self, server: ServerIndex) -> &Endpoint {
        &self.links[server].0
    }

    /// The link on which to receive.
    pub fn link(&mut self, server: ServerIndex) -> &mut Link {
        &mut self.links[server].1
    }

    /// The link on which to send. No reply may be outstanding.
    pub fn fresh_link(&mut self, server: ServerIndex) -> Result<&mut Link, StoreError> {
        let (endpoint, link) = &mut self.links[server];
        if link.silence() > STALE_AFTER {
            *link = Link::open(&self.address, endpoint)?;
        }
        Ok(link)
    }
}

/// Connects to the one server, the master, or any node of a cluster.
pub(super) fn first_link(
    address: &Address,
) -> Result<(Endpoint, Link, Option<MasterWatch>), StoreError> {
    let open = |at: &Endpoint, watch| Ok((at.clone(), Link::open(address, at)?, watch));
    match &address.deployment {
        Deployment::Single(endpoint) => open(endpoint, None),
        Deployment::Cluster(seeds) => seeds.ask_any(|seed| open(seed, None)),
        Deployment::Sentinel(sentinels) => {
            let watch = MasterWatch::start(address, sentinels)?;
            open(&watch.master().clone(), Some(watch))
        }
    }
}
