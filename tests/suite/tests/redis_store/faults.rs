use std::thread::sleep;
use std::time::Instant;

use breaker_runtime::store::IO_TIMEOUT;
use test_servers::{Port, Redis, Relay, Server, wait_until};

use super::*;

#[test]
fn flushed_scripts_are_loaded_again_and_nothing_counts_twice() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    let requests = ["a", "b", "c"].map(add);
    for round in 1..=3 {
        for reply in connection.exchange(&requests).unwrap() {
            assert_eq!(n(&reply.unwrap()), round);
        }
        redis.run::<()>(&["SCRIPT", "FLUSH"]);
    }
}

#[test]
fn a_request_whose_reply_is_lost_is_not_sent_again() {
    let redis = Redis::start();
    let relay = Relay::to(redis.port());
    let mut connection = connect(&relay.url(&redis.url()));
    run(&mut connection, add(ID));
    relay.lose_replies();
    assert_fails(connection.exchange(&[add(ID)]), "timed out");
    assert_eq!(n(&run(&mut connect(&redis.url()), read(ID))), 2);
}

#[test]
fn a_frozen_server_costs_one_timeout_and_not_one_for_each_request() {
    let mut redis = Redis::start();
    let mut connection = connect(&redis.url());
    redis.freeze();
    let requests: Vec<_> = (0..50).map(|key| add(&key.to_string())).collect();
    let start = Instant::now();
    assert_fails(connection.exchange(&requests), "timed out");
    assert!(start.elapsed() < 10 * IO_TIMEOUT);
    assert_fails(store(&redis.url()).connect(), "timed out");
    assert_fails(store(&redis.url()).subscribe(), "timed out");
}

#[test]
fn a_killed_server_is_an_error_everywhere() {
    let mut redis = Redis::start();
    let (mut connection, mut subscription) = (connect(&redis.url()), subscribe(&redis.url()));
    redis.kill();
    assert_fails(subscription.next(), "closed the connection");
    assert!(connection.exchange(&[read(ID)]).is_err());
    assert_fails(store(&redis.url()).connect(), "refused");
}

#[test]
fn a_quiet_subscription_lives_on_and_a_dead_one_is_noticed() {
    let mut redis = Redis::start();
    let mut subscription = subscribe(&redis.url());
    for _ in 0..6 {
        assert_eq!(subscription.next(), Ok(None));
    }
    run(&mut connect(&redis.url()), swap(ID, 0, "1"));
    assert_eq!(wait_for("the news", || subscription.next().unwrap()), ID);

    redis.freeze();
    let noticed = (0..8).try_for_each(|_| subscription.next().map(drop));
    assert_fails(noticed, "timed out");
}

#[test]
fn a_connection_that_was_dropped_while_idle_loses_no_request() {
    let redis = Redis::with_config("timeout 2");
    let mut connection = connect(&redis.url());
    sleep(Duration::from_millis(5100));
    wait_until("the server to drop it", || {
        redis.info("clients", "connected_clients").unwrap() == "1"
    });
    assert_eq!(n(&run(&mut connection, add(ID))), 1);
}

#[test]
fn a_full_server_fails_the_exchange_and_changes_nothing() {
    let redis = Redis::start();
    let before = run(&mut connect(&redis.url()), add(ID));
    redis.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let replace = vec![("n".into(), Edit::Delete), ("m".into(), Edit::Set(1))];
    for request in [add(ID), apply(ID, replace), swap(ID, 0, "1")] {
        assert_fails(connect(&redis.url()).exchange(&[request]), "OOM");
    }
    let after = run(&mut connect(&redis.url()), read(ID));
    assert_eq!((after.version, after.counts), (0, before.counts));
}

#[test]
fn a_replica_fails_the_exchange() {
    let absent_master = Port::reserve();
    let redis = Redis::with_config(&format!("replicaof 127.0.0.1 {absent_master}"));
    assert_fails(connect(&redis.url()).exchange(&[add(ID)]), "READONLY");
}
