use std::time::Duration;

use test_servers::{Redis, Server, wait_until};

use crate::fleet::*;
use crate::node::Node;

fn annotated(fleet: &Fleet, function: &str) -> Node {
    Node::spawn(fleet.command(env!("CARGO_BIN_EXE_fleet-annotated")).arg(function))
}

fn assert_failures_add_up(one: &Node, other: &Node) {
    one.fail(3);
    other.fail(1);
    assert_stay_closed(&[one, other]);
    other.fail(1);
    one.wait_until_it_rejects();
    other.wait_until_it_rejects();
}

#[test]
fn a_sync_and_an_async_function_open_and_close_together() {
    let redis = Redis::start();
    let fleet = Fleet::on(&redis, "");
    let (blocking, awaiting) = (annotated(&fleet, "sync"), annotated(&fleet, "async"));
    assert_failures_add_up(&blocking, &awaiting);
    for newcomer in [annotated(&fleet, "async"), annotated(&fleet, "sync"), fleet.cold_node()] {
        assert!(!newcomer.admits(), "its first call");
    }

    wait_until("the probe", || awaiting.ask("call success") == "ran");
    fleet.node().wait_for_state("Closed");
    assert_stay_closed(&[&blocking, &awaiting]);
}

#[test]
fn a_function_gives_the_store() {
    let (own, unused) = (Redis::start(), Redis::start());
    let fleet = Fleet::on(&unused, "").with_variable("OWN_STORE_URL", &own.url());
    assert_failures_add_up(&annotated(&fleet, "own-store"), &annotated(&fleet, "own-store"));
    assert!(own.run::<bool>(&["EXISTS", "breaker:v1::orders"]));
    assert_eq!(unused.run::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn each_key_of_a_function_is_shared_by_itself() {
    let redis = Redis::start();
    let fleet = Fleet::on(&redis, "");
    let [one, other, apart] = ["eu", "eu", "us"].map(|shard| annotated(&fleet, shard));
    assert_failures_add_up(&one, &other);
    assert_stay_closed(&[&apart]);
}

#[test]
fn an_async_call_that_waits_for_the_store_leaves_its_executor_free() {
    let mut redis = Redis::start();
    redis.freeze();
    let answer = annotated(&Fleet::on(&redis, ""), "async").ask("race");
    let (ticks, took) = answer.split_once(' ').unwrap();
    assert!(ticks.parse::<u32>().unwrap() >= 5, "{ticks} ticks");
    assert!(Duration::from_millis(took.parse().unwrap()) < WAIT + SLACK, "{took} ms");
}
