use std::thread::sleep;
use std::time::{Duration, Instant};

use test_servers::{Port, Redis, Relay, Server, wait_until, wait_within};

use crate::every_store::faults::ride_out;
use crate::fleet::*;
use crate::node::Node;

#[track_caller]
fn assert_trip_arrives(from: &Node, to: &Node) {
    from.fail(5);
    wait_within(SPREAD + SLACK, "the trip to arrive", || (to.ask("state") == "Open").then_some(()));
}

/// The relay, the node behind it, and a node that is not.
fn one_node_behind_a_relay(redis: &Redis) -> (Relay, Node, Node) {
    let relay = Relay::to(redis.port());
    let behind = Fleet::at::<Redis>(&relay.url(&redis.url()), LONG_BREAK).node();
    (relay, behind, Fleet::on(redis, LONG_BREAK).node())
}

#[test]
fn out_of_memory() {
    let redis = Redis::start();
    let nodes = Fleet::on(&redis, LONG_BREAK).nodes();
    redis.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let cause = ride_out(&nodes, || redis.run(&["CONFIG", "SET", "maxmemory", "0"]));
    assert!(cause.contains("OOM"), "{cause}");
}

#[test]
fn read_only() {
    let redis = Redis::start();
    let nodes = Fleet::on(&redis, LONG_BREAK).nodes();
    let absent_master = Port::reserve();
    redis.run::<()>(&["REPLICAOF", "127.0.0.1", &absent_master.to_string()]);
    let cause = ride_out(&nodes, || redis.run(&["REPLICAOF", "NO", "ONE"]));
    assert!(cause.contains("READONLY"), "{cause}");
}

#[test]
fn slow() {
    let redis = Redis::start();
    let relay = Relay::to(redis.port());
    let [one, other] = Fleet::at::<Redis>(&relay.url(&redis.url()), LONG_BREAK).nodes();
    // Longer than a call waits, and shorter than the store's timeout.
    relay.delay_replies(WAIT + SLACK + Duration::from_millis(50));
    one.order("key eu");
    assert_works_alone(&one);
    one.complaint();
    let start = Instant::now();
    assert_eq!(one.ask("call-keys 100 success 1"), "100");
    assert!(start.elapsed() < 10 * WAIT, "first calls no longer wait");
    sleep(REJOIN);

    relay.delay_replies(Duration::ZERO);
    assert_rejoin(&[&one]);
    other.order("key eu");
    assert_share(&one, &other);
}

#[test]
fn a_break_outlasts_its_eviction() {
    let redis = Redis::with_config("maxmemory 8mb\nmaxmemory-policy volatile-lru");
    let fleet = Fleet::on(&redis, LONG_BREAK);
    let [one, other] = fleet.nodes();
    assert_share(&one, &other);
    let deadline = one.deadline();

    // Only the breaker's keys can be evicted, and this leaves no room for them.
    redis.run::<()>(&["SETRANGE", "ballast", "9000000", "x"]);
    wait_until("the eviction", || !redis.run::<bool>(&["EXISTS", super::ID]));
    assert_stay_open(&[&one, &other]);
    redis.run::<()>(&["DEL", "ballast"]);
    assert_ne!(redis.info("stats", "evicted_keys").unwrap(), "0");

    let newcomer = fleet.node();
    wait_within(REJOIN, "the break to be restored", || (!newcomer.admits()).then_some(()));
    assert_deadline(&newcomer, deadline);
    assert!(one.complaints().len() <= 1);
}

#[test]
fn a_change_is_pushed_and_not_only_polled() {
    let redis = Redis::start();
    let [one, other] = Fleet::on(&redis, LONG_BREAK).nodes();
    wait_until("both to subscribe", || subscribers(&redis) == 2);
    // Polling alone would see at most one change in each of its periods.
    let start = Instant::now();
    for _ in 0..10 {
        for (order, state) in [("force-open", "Open"), ("reset", "Closed")] {
            one.order(order);
            other.wait_for_state(state);
        }
    }
    assert!(start.elapsed() < 7 * SPREAD);
}

fn subscribers(redis: &Redis) -> u64 {
    redis.run::<(String, u64)>(&["PUBSUB", "NUMSUB", "breaker:changes"]).1
}

#[test]
fn with_channels_denied_the_fleet_polls_until_they_are_allowed() {
    let redis = Redis::start();
    let url = redis.add_documented_user();
    redis.run::<()>(&["ACL", "SETUSER", "breaker", "resetchannels"]);
    let [one, other] = Fleet::at::<Redis>(&url, LONG_BREAK).nodes();
    assert_trip_arrives(&one, &other);
    assert_share(&one, &other);
    assert!(other.complaint().contains("NOPERM"));

    redis.run::<()>(&["ACL", "SETUSER", "breaker", "&breaker:changes"]);
    wait_until("both to subscribe", || subscribers(&redis) == 2);
    other.complaint();
}

#[test]
fn a_trip_arrives_from_a_process_that_may_not_publish() {
    let redis = Redis::start();
    let url = redis.add_documented_user();
    redis.run::<()>(&["ACL", "SETUSER", "breaker", "-publish"]);
    let [one, other] = Fleet::at::<Redis>(&url, LONG_BREAK).nodes();
    assert_trip_arrives(&one, &other);
}

#[test]
fn a_subscription_that_dies_silently_misses_nothing_and_is_replaced() {
    let redis = Redis::start();
    let (relay, deaf, other) = one_node_behind_a_relay(&redis);
    wait_until("both to subscribe", || subscribers(&redis) == 2);
    relay.silence_subscriptions();
    assert_trip_arrives(&other, &deaf);
    wait_within(REJOIN, "a new subscription", || (relay.subscriptions() == 2).then_some(()));
    assert_share(&deaf, &other);
    assert!(deaf.complaints().len() <= 1);
}

#[test]
fn a_process_that_was_cut_off_does_not_reopen_a_fleet_that_has_recovered() {
    let redis = Redis::start();
    let (relay, cut_off, other) = one_node_behind_a_relay(&redis);
    relay.cut();
    cut_off.complaint();
    cut_off.fail(5);
    other.fail(5);
    settle(&other);
    other.order("reset");
    settle(&other);

    relay.mend();
    assert_rejoin(&[&cut_off]);
    cut_off.wait_until_it_admits();
    assert_stay_closed(&[&cut_off, &other]);
    assert_eq!(other.trips(), 1);
}

#[test]
fn a_process_that_was_cut_off_takes_the_break_that_it_missed() {
    let redis = Redis::start();
    let (relay, cut_off, other) = one_node_behind_a_relay(&redis);
    relay.cut();
    other.fail(5);
    cut_off.complaint();
    cut_off.succeed(10);
    sleep(2 * SLACK);

    relay.mend();
    assert_rejoin(&[&cut_off]);
    cut_off.wait_until_it_rejects();
    assert_deadline(&cut_off, other.deadline());
}

#[test]
fn failures_whose_reply_was_lost_count_once() {
    let redis = Redis::start();
    let (relay, unsure, other) = one_node_behind_a_relay(&redis);
    relay.lose_replies();
    unsure.fail(4);
    unsure.complaint();
    assert_rejoin(&[&unsure]);
    unsure.flush();
    assert_stay_closed(&[&unsure, &other]);
}

#[test]
fn a_key_that_the_acl_denies_leaves_the_other_breakers_shared() {
    let redis = Redis::start();
    let url = redis.add_documented_user();
    redis.run::<()>(&["ACL", "SETUSER", "breaker", "resetkeys", "~breaker:v1::payments"]);
    let fleet = Fleet::at::<Redis>(&url, LONG_BREAK);
    let [one, other] = [fleet.cold_node(), fleet.cold_node()];
    one.order("key eu");
    assert_works_alone(&one);
    assert!(one.complaint().contains("denies the key"));
    one.order("parent");
    // The entry that tests the store is denied too.
    redis.run::<()>(&["CLIENT", "KILL", "USER", "breaker"]);
    sleep(SPREAD);
    assert_share(&one, &other);
}

#[test]
fn check_passes_after_the_server_has_closed_an_idle_connection() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, LONG_BREAK).node();
    for _ in 0..10 {
        redis.run::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
        assert_eq!(node.ask("check"), "ok");
    }
}
