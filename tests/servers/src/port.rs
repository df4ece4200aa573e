use std::fmt;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// A Redis Cluster node also listens this far above its port.
const CLUSTER_BUS: u16 = 10_000;

/// Below the kernel's ephemeral ports, the cluster bus included, so that no client takes the port
/// of a server that is down.
const RANGE: Range<u16> = 20_000..22_700;

/// A free loopback TCP port that no other test gets, in any process, until this is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number serves as a lock, which dies with its process.
    _lock: UdpSocket,
}

impl Port {
    /// Reserves a port.
    pub fn reserve() -> Self {
        let is_free = |number| TcpListener::bind((Ipv4Addr::LOCALHOST, number)).is_ok();
        let reserve = |number| {
            let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            (is_free(number) && is_free(number + CLUSTER_BUS)).then_some(Self { number, _lock })
        };
        RANGE.map(|_| fastrand::u16(RANGE)).find_map(reserve).expect("no loopback port is free")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}
