use breaker_runtime::test_util::conformance;
use test_servers::{RedisCluster, Server, wait_until};

use super::*;

/// The cluster's address for the manual's user.
fn restricted_url(cluster: &RedisCluster) -> String {
    for node in &cluster.nodes {
        node.add_documented_user();
    }
    cluster.url().replace(&format!(":{PASSWORD}"), "breaker:PASSWORD")
}

fn many_keys() -> Vec<Request> {
    let shapes =
        |n| [format!("{n}"), format!("{{{n}}}x"), format!("{{}}{{{n}}}"), format!("}}{{{n}")];
    (0..20).flat_map(shapes).map(|key| add(&format!("{ID}:{key}"))).collect()
}

#[test]
fn a_cluster_passes_the_conformance_suite() {
    let cluster = RedisCluster::start();
    conformance::check(store(&restricted_url(&cluster))).unwrap();
}

#[test]
fn keys_go_straight_to_their_nodes_and_are_listed_from_all() {
    let cluster = RedisCluster::start();
    let mut connection = connect(&cluster.url());
    connection.exchange(&many_keys()).unwrap();
    for node in &cluster.nodes {
        assert!(node.run::<u64>(&["DBSIZE"]) > 0);
        assert_eq!(node.info("errorstats", "errorstat_MOVED"), None);
    }
    assert_eq!(connection.list(ID).unwrap().len(), many_keys().len());
}

#[test]
fn each_request_counts_once_while_its_slot_moves() {
    let cluster = RedisCluster::start();
    let mut connection = connect(&restricted_url(&cluster));
    let id = |name| format!("{ID}:{{slot}}{name}");
    run(&mut connection, add(&id(0)));
    let mut rounds = 1;
    let mut round = || {
        rounds += 1;
        let requests = [add(&id(0)), add(&id(rounds))];
        let replies = connection.exchange(&requests).unwrap();
        let counts: Vec<_> = replies.into_iter().map(|it| n(&it.unwrap())).collect();
        assert_eq!(counts, [rounds, 1]);
    };
    let owner = cluster.move_slot(&id(0), &mut round);
    assert_eq!(owner.run::<i64>(&["HGET", &id(0), "n"]), 4);

    let redirections =
        || cluster.nodes.each_ref().map(|it| it.info("errorstats", "errorstat_MOVED"));
    let before = redirections();
    round();
    assert_eq!(redirections(), before, "the new owner is remembered");
}

#[test]
fn a_replica_that_takes_over_is_followed() {
    let mut cluster = RedisCluster::start();
    let owner = cluster.owner(ID);
    let replica = cluster.add_replica(&cluster.nodes[owner]);
    let mut connection = connect(&cluster.url());
    run(&mut connection, add(ID));

    wait_until("the failover", || {
        // Refused once it is the master.
        let _ = replica.try_run::<()>(&["CLUSTER", "FAILOVER"]);
        std::thread::sleep(Duration::from_secs(1));
        cluster.nodes[owner].info("replication", "role").unwrap() == "slave"
    });
    assert_eq!(n(&run(&mut connection, add(ID))), 2);

    cluster.nodes[owner].kill();
    let mut connection = wait_for("the new layout", || store(&cluster.url()).connect().ok());
    assert_eq!(n(&run(&mut connection, add(ID))), 3);
}

#[test]
fn a_frozen_node_fails_the_exchange_and_nothing_is_sent_twice() {
    let mut cluster = RedisCluster::start();
    let mut connection = connect(&cluster.url());
    connection.exchange(&many_keys()).unwrap();
    cluster.nodes[0].freeze();
    let cause = format!("{}: timed out", cluster.nodes[0].port());
    assert_fails(connection.exchange(&many_keys()), &cause);
    assert_fails(store(&cluster.url()).connect(), &cause);

    cluster.nodes[0].thaw();
    for reply in connect(&cluster.url()).exchange(&many_keys()).unwrap() {
        assert_eq!(n(&reply.unwrap()), 3);
    }
}

#[test]
fn a_cluster_node_at_a_plain_address_gets_a_hint() {
    let cluster = RedisCluster::start();
    let mut connection = connect(&cluster.nodes[0].url());
    assert_fails(connection.exchange(&many_keys()), "use redis+cluster://");
}
