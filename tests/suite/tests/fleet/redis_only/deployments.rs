//! Each is chosen by `BREAKER_REDIS_URL` alone.

use test_servers::{
    Certificates, PASSWORD, Redis, RedisCluster, RedisSentinel, RedisTls, Server, wait_until,
    wait_within,
};

use super::ID;
use crate::every_store::faults::ride_out;
use crate::fleet::*;
use crate::node::Node;

fn assert_shared_at(url: &str) {
    let [one, other] = Fleet::at::<Redis>(url, LONG_BREAK).nodes();
    assert_share(&one, &other);
    assert!(one.complaints().is_empty());
}

#[test]
fn an_acl_user_and_a_database() {
    let redis = Redis::start();
    assert_shared_at(&format!("{}/3", redis.add_documented_user()));
    assert!(redis.info("keyspace", "db3").is_some());
    assert_eq!(redis.info("keyspace", "db0"), None);
}

#[test]
fn a_unix_socket() {
    let redis = Redis::with_config("unixsocket redis.sock");
    let socket = redis.folder().join("redis.sock");
    assert_shared_at(&format!("unix://{}?pass={PASSWORD}", socket.display()));
}

#[test]
fn tls_with_a_private_authority() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "");
    assert_shared_at(&format!("{}?ca={}", server.url(), certificates.path("ca.pem").display()));
}

#[test]
fn tls_with_the_systems_authorities() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "");
    let [one, other] = Fleet::at::<Redis>(&server.url(), LONG_BREAK)
        .with_variable("SSL_CERT_FILE", certificates.path("ca.pem").to_str().unwrap())
        .nodes();
    assert_share(&one, &other);
}

#[test]
fn sentinel_with_a_master_that_dies_during_a_break() {
    let mut servers = RedisSentinel::start();
    servers.wait_until_acquainted();
    let fleet = Fleet::at::<Redis>(&servers.url(), LONG_BREAK);
    let [one, other] = fleet.nodes();
    assert_share(&one, &other);
    let deadline = one.deadline();

    servers.master.kill();
    assert_stay_open(&[&one, &other]);
    servers.wait_for_failover();
    assert_rejoin(&[&one, &other]);
    one.flush();
    assert_deadline(&fleet.node(), deadline);
    assert_share(&one, &other);
    assert_waits_were_short(&one);
}

#[test]
fn sentinel_with_a_master_that_is_replaced_while_it_is_well() {
    let servers = RedisSentinel::start();
    let fleet = Fleet::at::<Redis>(&servers.url(), LONG_BREAK);
    let before = fleet.node();
    servers.order_failover();
    wait_until("the promotion", || {
        before.admits();
        servers.replica.info("replication", "role").unwrap() == "master"
    });
    servers.wait_for_failover();

    let after = fleet.node();
    after.fail(5);
    wait_within(REJOIN, "the trip to arrive", || (!before.admits()).then_some(()));
    assert_share(&before, &after);
}

#[test]
fn a_cluster_whose_slot_moves_loses_no_count_and_doubles_none() {
    let cluster = RedisCluster::start();
    let [one, other] = Fleet::at::<Redis>(&cluster.url(), "threshold=9 timeout=1h").nodes();
    let fail_both = || {
        for node in [&one, &other] {
            node.fail(1);
            settle(node);
        }
    };
    fail_both();
    let owner = cluster.move_slot(ID, fail_both);
    assert!(owner.run::<bool>(&["EXISTS", ID]));
    assert_stay_closed(&[&one, &other]);
    one.fail(1);
    other.wait_until_it_rejects();
    assert!(one.complaints().is_empty() && other.complaints().is_empty());
}

/// Nodes whose breaker lives on another server than the entry by which they test the store, and
/// the place of that server.
fn nodes_apart_from_their_health(cluster: &RedisCluster) -> ([Node; 2], usize) {
    let owner = |name: &str| cluster.owner(&format!("breaker:v1::{name}"));
    let name =
        ["a", "b", "c", "d"].into_iter().find(|name| owner(name) != owner("%health")).unwrap();
    (Fleet::at::<Redis>(&cluster.url(), LONG_BREAK).named(name).nodes(), owner(name))
}

#[test]
fn a_cluster_with_one_node_killed() {
    let mut cluster = RedisCluster::start();
    let (nodes, owner) = nodes_apart_from_their_health(&cluster);
    let server = &mut cluster.nodes[owner];
    server.kill();
    ride_out(&nodes, || {
        server.restart_empty();
        server.wait_for_cluster();
    });
}

#[test]
fn a_cluster_with_one_node_full() {
    let cluster = RedisCluster::start();
    let (nodes, owner) = nodes_apart_from_their_health(&cluster);
    let limit = |bytes| cluster.nodes[owner].run::<()>(&["CONFIG", "SET", "maxmemory", bytes]);
    limit("1");
    let cause = ride_out(&nodes, || limit("0"));
    assert!(cause.contains("OOM"), "{cause}");
}
