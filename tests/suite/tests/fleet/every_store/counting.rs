use std::thread::sleep;
use std::time::Duration;

use test_servers::{Server, wait_within};

use crate::fleet::*;

pub fn one_process_alone_behaves_as_in_memory<S: Server>() {
    let server = S::start();
    let node = Fleet::on(&server, LONG_BREAK).cold_node();
    for _ in 0..30 {
        node.fail(4);
        node.succeed(1);
    }
    assert_works_alone(&node);
    assert_stay_open(&[&node]);
    assert_eq!(node.trips(), 1);
}

pub fn failures_add_up_across_processes<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, LONG_BREAK).nodes::<5>();
    for node in &nodes[..4] {
        node.fail(1);
        // Nothing is flushed: a failure has to travel by itself.
        sleep(APART);
    }
    assert_stay_closed(&nodes.each_ref());
    nodes[4].fail(1);
    for node in &nodes {
        node.wait_for_state("Open");
        assert!(!node.admits());
        assert_eq!((node.trips(), node.complaints()), (1, vec![]));
    }
}

pub fn a_success_elsewhere_ends_the_streak<S: Server>() {
    let server = S::start();
    let [first, other, one] = Fleet::on(&server, LONG_BREAK).nodes();
    first.fail(4);
    settle(&first);
    other.succeed(1);
    // Nothing is flushed: a success has to travel by itself.
    sleep(APART + SLACK);
    one.fail(4);
    assert_stay_closed(&[&one, &other]);
    one.fail(1);
    assert!(!one.admits());
    other.wait_until_it_rejects();
}

pub fn a_trip_reaches_processes_that_make_no_call<S: Server>() {
    let server = S::start();
    let [one, other] = Fleet::on(&server, LONG_BREAK).nodes();
    one.fail(5);
    wait_within(SPREAD + SLACK, "the trip to arrive", || {
        (other.ask("state") == "Open").then_some(())
    });
}

pub fn a_program_that_fails_once_and_ends_is_rejected_the_sixth_time<S: Server>() {
    six_short_runs::<S>(LONG_BREAK, "call failure");
}

pub fn a_program_that_calls_exit_sends_its_failure_first<S: Server>() {
    six_short_runs::<S>(LONG_BREAK, "fail-and-exit");
}

pub fn short_programs_trip_by_rate_as_well<S: Server>() {
    six_short_runs::<S>("failure_rate=0.5 timeout=1h", "call failure");
}

fn six_short_runs<S: Server>(settings: &str, command: &str) {
    let server = S::start();
    let fleet = Fleet::on(&server, settings);
    // A store's very first user may have to create its table.
    fleet.named("other").node();
    for run in 1..=6 {
        let node = fleet.cold_node();
        assert_eq!(node.ask(command) == "ran", run < 6, "run {run}");
        node.end();
    }
}

pub fn a_busy_fleet_that_fails_every_twentieth_call_never_opens<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, LONG_BREAK).nodes::<4>();
    nodes.iter().for_each(|node| node.order("load 200 20"));
    sleep(Duration::from_secs(4));
    for node in &nodes {
        let (ran, rejected) = node.stop_load();
        assert!(ran > 200, "{ran}");
        assert_eq!((rejected, node.trips()), (0, 0));
    }
}

pub fn forces_and_resets_reach_every_process<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, "timeout=100ms");
    let [one, other] = fleet.nodes();
    one.order("force-open");
    other.wait_for_state("Open");
    assert_stay_open(&[&one, &other, &fleet.node()]);
    assert_eq!(other.ask("call success"), "rejected", "with no deadline");

    other.order("force-closed");
    one.wait_for_state("Closed");
    one.fail(20);
    assert_stay_closed(&[&one, &other]);

    one.order("reset");
    settle(&one);
    one.fail(5);
    other.wait_until_tripped();
}

pub fn names_and_namespaces_are_apart<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let staging = fleet.with_variable("BREAKER_NAMESPACE", "staging");
    let [one, other] = staging.nodes();
    let no_namespace = fleet.node();
    let other_namespace = fleet.with_variable("BREAKER_NAMESPACE", "production").node();
    let other_name = staging.named("payments:eu").node();
    let same_letters = fleet.named("staging:payments").node();
    assert_share(&one, &other);
    assert_stay_closed(&[&no_namespace, &other_namespace, &other_name, &same_letters]);
}

pub fn different_settings_share_counts_and_are_logged_once<S: Server>() {
    let server = S::start();
    let old = Fleet::on(&server, "threshold=10 timeout=1h").node();
    let new = Fleet::on(&server, "threshold=3 timeout=1h").node();
    old.fail(2);
    settle(&old);
    new.fail(1);
    old.wait_until_it_rejects();
    assert_stay_open(&[&old, &new]);

    for node in [&old, &new] {
        node.order("reset");
        node.flush();
        sleep(SPREAD + SLACK);
        node.fail(1);
        assert_stay_closed(&[&old, &new]);
    }
    for node in [&old, &new] {
        assert!(node.complaint().contains("settings"));
    }
}
