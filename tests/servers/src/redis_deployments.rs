use std::ops::Range;

use crate::{Certificates, PASSWORD, Port, Redis, wait_for, wait_until};

/// A master, its replica and three sentinels, which all have [`PASSWORD`].
#[derive(Debug)]
pub struct RedisSentinel {
    /// The master at the start.
    pub master: Redis,
    /// The replica at the start.
    pub replica: Redis,
    /// Two of them must agree to a failover.
    pub sentinels: [Redis; 3],
}

impl RedisSentinel {
    /// Starts them all, with the master named `main`.
    pub fn start() -> Self {
        let common = format!("masterauth {PASSWORD}\nrepl-diskless-sync-delay 0");
        let master = Redis::with_config(&common);
        let at = format!("127.0.0.1 {}", master.port());
        let replica = Redis::with_config(&format!("{common}\nreplicaof {at}"));
        wait_until("the replica to have copied the master", || {
            master.info("replication", "slave0").is_some_and(|it| it.contains("online"))
        });
        let config = format!(
            "sentinel monitor main {at} 2\nsentinel auth-pass main {PASSWORD}\n\
             sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000"
        );
        let sentinels = [(); 3].map(|()| Redis::with_config(&config));
        Self { master, replica, sentinels }
    }

    /// The address of the master by way of the sentinels.
    pub fn url(&self) -> String {
        let hosts = hosts(&self.sentinels);
        format!("redis+sentinel://:{PASSWORD}@{hosts}/main?sentinel_pass={PASSWORD}")
    }

    /// Waits until the sentinels know each other and the replica, so that they can fail over.
    pub fn wait_until_acquainted(&self) {
        wait_until("the sentinels to meet", || {
            self.sentinels.iter().all(|sentinel| {
                let master = sentinel.info("sentinel", "master0").unwrap_or_default();
                master.ends_with("slaves=1,sentinels=3")
            })
        });
    }

    /// Has the sentinels promote the replica while the master is well.
    pub fn order_failover(&self) {
        wait_for("a sentinel to accept the order", || {
            self.sentinels[0].try_run::<()>(&["SENTINEL", "FAILOVER", "main"]).ok()
        });
    }

    /// Waits until all sentinels name the replica as the master.
    pub fn wait_for_failover(&self) {
        wait_until("the failover", || {
            self.sentinels.iter().all(|sentinel| {
                let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"];
                sentinel.run::<(String, u16)>(&question).1 == self.replica.port()
            })
        });
    }
}

/// A cluster of three masters, which all have [`PASSWORD`].
#[derive(Debug)]
pub struct RedisCluster {
    /// Each starts with a third of the slots.
    pub nodes: [Redis; 3],
}

const THIRDS: [Range<u16>; 3] = [0..5461, 5461..10_922, 10_922..16_384];

impl RedisCluster {
    /// Starts the nodes, and waits until they agree.
    pub fn start() -> Self {
        let nodes = THIRDS.map(|slots| {
            let node = Redis::with_config("cluster-enabled yes");
            node.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &slots.end.to_string()]);
            node.add_slots(slots);
            node
        });
        for (one, other) in [(0, 1), (0, 2), (1, 2)] {
            nodes[one].meet(&nodes[other]);
        }
        nodes.iter().for_each(Redis::wait_for_cluster);
        Self { nodes }
    }

    /// The address of the cluster.
    pub fn url(&self) -> String {
        format!("redis+cluster://:{PASSWORD}@{}", hosts(&self.nodes))
    }

    /// Starts a replica of `master`, and waits until it has caught up and all nodes know it.
    pub fn add_replica(&self, master: &Redis) -> Redis {
        let replica = Redis::with_config(&format!("cluster-enabled yes\nmasterauth {PASSWORD}"));
        master.run::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
        self.nodes.iter().for_each(|node| node.meet(&replica));
        let id: String = master.run(&["CLUSTER", "MYID"]);
        wait_for("the replica to know its master", || {
            replica.try_run::<()>(&["CLUSTER", "REPLICATE", &id]).ok()
        });
        wait_until("the replica to catch up and be known", || {
            let knows = |node: &Redis| node.run::<String>(&["CLUSTER", "NODES"]).contains("slave");
            replica.info("replication", "master_link_status").as_deref() == Some("up")
                && self.nodes.iter().all(knows)
        });
        replica.wait_for_cluster();
        replica
    }

    /// The place in `nodes` of the one that serves `key`.
    pub fn owner(&self, key: &str) -> usize {
        let serves = |node: &Redis| node.try_run::<()>(&["EXISTS", key]).is_ok();
        self.nodes.iter().position(serves).expect("it has an owner")
    }

    /// Moves the slot of `key` to the next node. `meanwhile` runs before the keys move, after they
    /// have, and once the slot has its new owner. Returns that owner.
    pub fn move_slot(&self, key: &str, mut meanwhile: impl FnMut()) -> &Redis {
        let owner = self.owner(key);
        let [from, to, third] = [0, 1, 2].map(|step| &self.nodes[(owner + step) % 3]);
        let slot: String = from.run(&["CLUSTER", "KEYSLOT", key]);
        let set_slot = |node: &Redis, state, other: &Redis| {
            let id: String = other.run(&["CLUSTER", "MYID"]);
            node.run::<()>(&["CLUSTER", "SETSLOT", &slot, state, &id]);
        };

        set_slot(to, "IMPORTING", from);
        set_slot(from, "MIGRATING", to);
        meanwhile();
        let port = to.port().to_string();
        for key in from.run::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "1000"]) {
            from.run::<()>(&["MIGRATE", "127.0.0.1", &port, &key, "0", "9000", "AUTH", PASSWORD]);
        }
        meanwhile();
        for node in [to, from, third] {
            set_slot(node, "NODE", to);
        }
        meanwhile();
        to
    }
}

/// A server that also speaks TLS, on a second port.
#[derive(Debug)]
pub struct RedisTls {
    /// The server.
    pub redis: Redis,
    /// Its TLS port.
    pub port: Port,
}

impl RedisTls {
    /// Starts one that asks for no client certificate, unless `lines` say so.
    pub fn start(certificates: &Certificates, lines: &str) -> Self {
        let port = Port::reserve();
        let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|n| certificates.path(n));
        let redis = Redis::with_config(&format!(
            "tls-port {port}\ntls-ca-cert-file {ca:?}\ntls-cert-file {cert:?}\n\
             tls-key-file {key:?}\ntls-auth-clients no\n{lines}"
        ));
        Self { redis, port }
    }

    /// Its address, with no options.
    pub fn url(&self) -> String {
        format!("rediss://:{PASSWORD}@127.0.0.1:{}", self.port)
    }
}

impl Redis {
    /// Runs the `ACL SETUSER` command of docs/sharing.md, and gives that user's address.
    pub fn add_documented_user(&self) -> String {
        let manual = include_str!("../../../docs/sharing.md");
        let command = manual.lines().find(|line| line.starts_with("ACL SETUSER"));
        self.run::<()>(&Vec::from_iter(command.expect("the manual has it").split(' ')));
        format!("redis://breaker:PASSWORD@127.0.0.1:{}", self.port())
    }

    /// Gives these slots to a cluster node.
    pub fn add_slots(&self, slots: Range<u16>) {
        let slots: Vec<String> = slots.map(|slot| slot.to_string()).collect();
        let mut command = vec!["CLUSTER", "ADDSLOTS"];
        command.extend(slots.iter().map(String::as_str));
        self.run::<()>(&command);
    }

    fn meet(&self, other: &Self) {
        self.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]);
    }

    /// Waits until a cluster node serves requests.
    pub fn wait_for_cluster(&self) {
        wait_until("the cluster to form", || {
            self.run::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
        });
    }
}

fn hosts(servers: &[Redis; 3]) -> String {
    let host = |server: &Redis| format!("127.0.0.1:{}", server.port());
    servers.each_ref().map(host).join(",")
}
