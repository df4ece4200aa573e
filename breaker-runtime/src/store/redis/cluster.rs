//! Which server of a cluster holds which key.

use std::ops::RangeInclusive;

use redis::{ServerError, Value, cmd};

use super::address::Endpoint;
use super::link::Link;
use crate::store::StoreError;

pub(super) const SLOTS: usize = 16_384;

pub(super) fn slot(key: &str) -> usize {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    let hashed = match tag {
        Some((tag, _)) if !tag.is_empty() => tag,
        _ => key,
    };
    usize::from(crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes())) % SLOTS
}

/// A run of slots and their master.
pub(super) struct Shard {
    pub slots: RangeInclusive<usize>,
    pub master: Endpoint,
}

/// Asks the node at `endpoint` for the layout of its cluster.
pub(super) fn shards(link: &mut Link, endpoint: &Endpoint) -> Result<Vec<Shard>, StoreError> {
    let rows: Vec<Value> = link.query(cmd("CLUSTER").arg("SLOTS"))?;
    if rows.is_empty() {
        return Err(link.error("the cluster has no slots assigned"));
    }
    let shard = |row| {
        let (first, last, master) = link.decode(leading(row, 3))?;
        let (host, port): (Option<String>, u16) = link.decode(leading(master, 2))?;
        Ok(Shard { slots: first..=last, master: beside(endpoint, &host.unwrap_or_default(), port) })
    };
    rows.into_iter().map(shard).collect()
}

/// Where a `MOVED` or an `ASK` from the node at `sender` points.
pub(super) fn redirection(refusal: &ServerError, sender: &Endpoint) -> Option<Endpoint> {
    let (_slot, target) = refusal.details()?.split_once(' ')?;
    let (host, port) = target.rsplit_once(':')?;
    Some(beside(sender, host, port.parse().ok()?))
}

/// A node that names no host means the one on which it was reached.
fn beside(sender: &Endpoint, host: &str, port: u16) -> Endpoint {
    match (host, sender) {
        ("", Endpoint::Tcp(own, _)) => Endpoint::Tcp(own.clone(), port),
        _ => Endpoint::Tcp(host.to_owned(), port),
    }
}

/// Replicas and newer servers add items to these arrays.
fn leading(mut array: Value, length: usize) -> Value {
    if let Value::Array(items) = &mut array {
        items.truncate(length);
    }
    array
}
