use std::thread::sleep;
use std::time::{Duration, Instant};

use test_servers::{PASSWORD, Server, WRONG_PASSWORD, wait_until, wait_within};

use crate::fleet::*;
use crate::node::Node;

/// Long enough for several attempts to reconnect, none of which may be logged.
const OUTAGE: Duration = Duration::from_secs(3);

/// Takes two nodes through an outage that has begun, until `mend` ends it. Gives the cause that
/// they logged.
pub fn ride_out(nodes: &[Node; 2], mend: impl FnOnce()) -> String {
    let [one, other] = nodes;
    assert_works_alone(one);
    other.succeed(1);
    let [cause, _] = nodes.each_ref().map(Node::complaint);
    assert_ne!(one.ask("check"), "ok");
    assert_eq!(one.ask("flush"), "false");
    sleep(OUTAGE);
    other.succeed(1);
    assert_waits_were_short(other);

    mend();
    assert_rejoin(&[one, other]);
    assert_eq!(one.ask("check"), "ok");
    assert_share(one, other);
    cause
}

pub fn absent_at_start<S: Server>() {
    let mut server = S::start();
    server.kill();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let nodes = [fleet.cold_node(), fleet.cold_node()];
    let cause = ride_out(&nodes, || server.restart_empty());
    assert!(cause.contains(S::STORE), "{cause}");
}

pub fn killed_and_restarted_empty<S: Server>() {
    let mut server = S::start();
    let nodes = Fleet::on(&server, LONG_BREAK).nodes();
    assert_share(&nodes[0], &nodes[1]);
    nodes[0].order("reset");
    nodes[1].wait_until_it_admits();
    server.kill();
    ride_out(&nodes, || server.restart_empty());
}

pub fn frozen_and_thawed<S: Server>() {
    let mut server = S::start();
    let nodes = Fleet::on(&server, LONG_BREAK).nodes();
    server.freeze();
    ride_out(&nodes, || server.thaw());
}

pub fn frozen_before_the_first_call<S: Server>() {
    let mut server = S::start();
    server.freeze();
    let node = Fleet::on(&server, LONG_BREAK).cold_node();
    assert_works_alone(&node);
    node.complaint();

    // Now that it is known to be down, not even a first call waits.
    let start = Instant::now();
    assert_eq!(node.ask("call-keys 100 success 1"), "100");
    assert!(start.elapsed() < 10 * WAIT);
    server.thaw();
    assert_rejoin(&[&node]);
}

pub fn a_freeze_counts_nothing_twice<S: Server>() {
    let mut server = S::start();
    let [one, other] = Fleet::on(&server, "threshold=7 window=1h timeout=1h").nodes();
    one.fail(1);
    settle(&one);
    // The server finds these in its socket when it thaws, long after the sender gave up.
    server.freeze();
    one.fail(3);
    other.fail(2);
    one.complaint();
    other.complaint();
    server.thaw();
    assert_rejoin(&[&one, &other]);
    one.flush();
    other.flush();
    assert_stay_closed(&[&one, &other]);
}

pub fn a_breaker_recovers_alone_while_the_store_is_frozen<S: Server>() {
    let mut server = S::start();
    let node = Fleet::on(&server, "timeout=500ms").node();
    node.fail(5);
    node.flush();
    server.freeze();
    wait_within(REJOIN, "a probe", || (node.ask("call success") == "ran").then_some(()));
    node.succeed(10);
    assert_waits_were_short(&node);
}

pub fn wiped_during_a_break<S: Server>() {
    let mut server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let [one, other] = fleet.nodes();
    assert_share(&one, &other);
    let deadline = one.deadline();
    sleep(2 * SLACK);
    server.wipe();
    assert_stay_open(&[&one, &other]);

    let newcomer = fleet.node();
    wait_within(REJOIN, "the break to be restored", || (!newcomer.admits()).then_some(()));
    assert_deadline(&newcomer, deadline);
    assert_share(&newcomer, &other);
}

pub fn wiped_while_forced<S: Server>() {
    let mut server = S::start();
    let fleet = Fleet::on(&server, "timeout=100ms");
    let [operator, other] = fleet.nodes();
    operator.order("force-open");
    operator.end();
    other.wait_until_it_rejects();
    server.wipe();
    assert_stay_open(&[&other]);

    let newcomer = fleet.node();
    newcomer.wait_until_it_rejects();
    assert_stay_open(&[&newcomer, &other]);
}

pub fn wiped_while_closed<S: Server>() {
    let mut server = S::start();
    let [one, other, earlier] = Fleet::on(&server, LONG_BREAK).nodes();
    earlier.order("reset");
    earlier.fail(4);
    settle(&earlier);
    server.wipe();
    assert_stay_closed(&[&one, &other]);

    one.fail(2);
    other.fail(2);
    assert_stay_closed(&[&one, &other]);
    other.fail(1);
    one.wait_until_it_rejects();
}

/// Gives what the log and `check()` say of an address that cannot work.
fn complaints_about<S: Server>(url: &str) -> [String; 2] {
    let node = Fleet::at::<S>(url, LONG_BREAK).cold_node();
    assert_works_alone(&node);
    node.complaint();
    sleep(OUTAGE);
    let checked = node.ask("check");
    assert!(!checked.contains(PASSWORD) && !checked.contains(WRONG_PASSWORD), "{checked}");
    [node.complaint(), checked]
}

pub fn a_wrong_password_is_named_and_never_shown<S: Server>() {
    let server = S::start();
    for text in complaints_about::<S>(&server.url_with_wrong_password()) {
        assert!(text.to_lowercase().contains("authentication failed"), "{text}");
    }
}

pub fn a_malformed_address_is_named_and_never_shown<S: Server>() {
    let url = format!("{}://user:{PASSWORD}@127.0.0.1:no-port", S::STORE);
    for text in complaints_about::<S>(&url) {
        assert!(text.contains(S::URL_VARIABLE), "{text}");
    }
}

pub fn a_fleet_that_an_outage_split_converges<S: Server>() {
    let mut server = S::start();
    let nodes = Fleet::on(&server, LONG_BREAK).nodes::<3>();
    server.kill();
    nodes[0].fail(5);
    nodes[1].fail(5);
    let deadline = nodes[0].deadline();
    nodes.iter().for_each(|node| drop(node.complaint()));
    assert!(nodes[2].admits());

    server.restart_empty();
    assert_rejoin(&nodes.each_ref());
    nodes[2].wait_until_it_rejects();
    assert_stay_open(&nodes.each_ref());
    nodes.iter().for_each(|node| assert_deadline(node, deadline));
}

pub fn a_break_that_ended_during_an_outage_reopens_nothing<S: Server>() {
    let mut server = S::start();
    let [recovered, lapsed, well] = Fleet::on(&server, "timeout=1s").nodes();
    server.kill();
    for node in [&recovered, &lapsed, &well] {
        node.complaint();
    }
    lapsed.fail(5);
    recovered.fail(5);
    wait_until("the probe", || recovered.ask("call success") == "ran");

    server.restart_empty();
    assert_rejoin(&[&lapsed, &recovered, &well]);
    assert_stay_closed(&[&lapsed, &recovered, &well]);
    assert_eq!((well.trips(), recovered.trips()), (0, 1));
}

pub fn exit_gives_up_on_a_frozen_store<S: Server>() {
    let mut server = S::start();
    let [returning, exiting] = Fleet::on(&server, LONG_BREAK).nodes();
    server.freeze();
    for (node, last) in [(returning, "call failure"), (exiting, "fail-and-exit")] {
        assert_eq!(node.ask(last), "ran");
        let took = node.end();
        assert!(took < EXIT + SLACK, "{took:?}");
    }
}
