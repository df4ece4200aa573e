use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use test_servers::{Server, wait_for, wait_until};

use crate::fleet::*;
use crate::node::Node;

/// Also the length of a lease, within which the assertions on a probe have to fit.
const BREAK: Duration = Duration::from_secs(4);
const SETTINGS: &str = "timeout=4s";

fn trip(nodes: &[Node]) {
    nodes[0].fail(5);
    nodes.iter().for_each(|node| node.wait_for_state("Open"));
}

/// All try to begin a call at the same moment. Gives those that were admitted.
fn race(nodes: &[Node]) -> Vec<&Node> {
    nodes.iter().for_each(|node| node.tell("begin"));
    nodes.iter().filter(|node| node.answer() == "done").collect()
}

/// Races until the break has ended, and for a second more.
fn probers(nodes: &[Node]) -> Vec<&Node> {
    let mut admitted = wait_for("a probe", || Some(race(nodes)).filter(|it| !it.is_empty()));
    let start = Instant::now();
    while start.elapsed() < SPREAD {
        admitted.extend(race(nodes));
        sleep(Duration::from_millis(20));
    }
    admitted
}

pub fn eight_processes_send_one_probe<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, SETTINGS).nodes::<8>();
    trip(&nodes);
    let probers = probers(&nodes);
    assert_eq!(probers.len(), 1);
    probers[0].order("finish success");
    for node in &nodes {
        node.wait_for_state("Closed");
        node.succeed(1);
        assert_waits_were_short(node);
    }
}

pub fn three_probes_are_shared_among_eight_processes<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, &format!("{SETTINGS} probes=3")).nodes::<8>();
    trip(&nodes);
    let probers = probers(&nodes);
    assert_eq!(probers.len(), 3);
    probers[0].order("finish success");
    probers[1].order("finish success");
    settle(probers[1]);
    assert!(race(&nodes).is_empty(), "the third still has to succeed");
    probers[2].order("finish success");
    nodes.iter().for_each(|node| node.wait_for_state("Closed"));
}

pub fn a_failed_probe_reopens_the_fleet_for_longer<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, &format!("{SETTINGS} max_timeout=1m")).nodes::<3>();
    trip(&nodes);
    wait_until("the probe", || nodes[1].ask("call failure") == "ran");
    let deadline = nodes[1].deadline();
    assert!(deadline.0 > Instant::now() + BREAK.mul_f64(1.5));
    sleep(SPREAD);
    for node in &nodes {
        node.wait_for_state("Open");
        assert_deadline(node, deadline);
    }
}

pub fn an_ignored_probe_frees_its_slot_for_another_process<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, SETTINGS).nodes::<2>();
    trip(&nodes);
    nodes[0].wait_until_it_admits();
    let freed = Instant::now();
    wait_until("the next probe", || nodes[1].ask("call success") == "ran");
    assert!(freed.elapsed() < BREAK / 2, "it waited for the lease");
    nodes[0].wait_for_state("Closed");
}

pub fn another_probes_when_the_lease_of_a_killed_process_ends<S: Server>() {
    let server = S::start();
    let nodes = Fleet::on(&server, SETTINGS).nodes::<4>();
    trip(&nodes);
    let [doomed, others @ ..] = nodes;
    let leased = wait_for("the probe", || {
        let now = Instant::now();
        (doomed.ask("begin") == "done").then_some(now)
    });
    drop(doomed);

    let probers = probers(&others);
    assert!(leased.elapsed() > BREAK + SPREAD - APART);
    assert_eq!(probers.len(), 1);
    probers[0].order("finish success");
    others.iter().for_each(|node| node.wait_for_state("Closed"));
}

pub fn processes_that_start_during_a_break_do_not_move_its_deadline<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let first = fleet.node();
    first.fail(5);
    let deadline = first.deadline();
    first.end();
    for _ in 0..3 {
        sleep(2 * SLACK);
        let node = fleet.cold_node();
        assert_deadline(&node, deadline);
        node.end();
    }
}

pub fn a_late_result_from_another_process_decides_nothing<S: Server>() {
    let server = S::start();
    let [slow, other] = Fleet::on(&server, "threshold=1 timeout=1s").nodes();
    slow.order("begin");
    other.fail(1);
    slow.wait_until_tripped();
    wait_until("the probe", || other.ask("call success") == "ran");
    slow.wait_for_state("Closed");
    slow.order("finish failure");
    assert_stay_closed(&[&slow, &other]);
}

pub fn wall_clocks_an_hour_apart_play_no_part<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, &format!("{SETTINGS} window=1m"));
    let nodes = [-3600, 0, 3600].map(|seconds| node_with_clock_shifted(&fleet, seconds));
    for (node, failures) in nodes.iter().zip([2, 2, 1]) {
        node.fail(failures);
        settle(node);
    }
    nodes.iter().for_each(|node| node.wait_for_state("Open"));
    let deadline = nodes[1].deadline();
    assert!(deadline.0 <= Instant::now() + BREAK);
    nodes.iter().for_each(|node| assert_deadline(node, deadline));

    let probers = probers(&nodes);
    assert!(Instant::now() > deadline.0 + SPREAD - APART);
    assert_eq!(probers.len(), 1);
    probers[0].order("finish success");
    nodes.iter().for_each(|node| node.wait_for_state("Closed"));
}

/// Preloads faketime's library, since the `faketime` program would outlive a kill as its parent.
fn node_with_clock_shifted(fleet: &Fleet, seconds: i64) -> Node {
    let ask = ["-m", "-f", "+0", "printenv", "LD_PRELOAD"];
    let output = Command::new("faketime").args(ask).output();
    let library = String::from_utf8(output.expect("faketime is installed").stdout).unwrap();
    let node = fleet
        .with_variable("LD_PRELOAD", library.trim())
        .with_variable("FAKETIME", &format!("{seconds:+}"))
        .with_variable("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .with_variable("FAKETIME_FORCE_MONOTONIC_FIX", "0")
        .node();
    let ours = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let shift = node.ask_for::<i64>("wall-clock") - ours.cast_signed();
    assert!((shift - seconds).abs() < 60, "its clock is {shift} s off");
    node
}

pub fn an_adaptive_fleet_opens_together_and_comes_back_under_a_limit<S: Server>() {
    let server = S::start();
    let [failing, other] = Fleet::on(&server, "adaptive=true").nodes();
    wait_until("the fleet's trip", || {
        failing.ask("call failure");
        other.ask("state") != "Closed"
    });
    wait_until("the fleet's recovery", || {
        other.ask("call success");
        failing.ask("call success");
        [&failing, &other].iter().all(|node| node.log().contains("it takes all calls again"))
    });
    assert_stay_closed(&[&failing, &other]);
}

pub fn a_break_that_was_asked_for_and_a_timed_force_outlive_their_process<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, "");
    let asked = fleet.node();
    assert_eq!(asked.ask("call retry-in-an-hour"), "ran");
    asked.end();
    let later = fleet.node();
    let left: u64 = later.ask("call success").strip_prefix("rejected ").unwrap().parse().unwrap();
    assert!((300_000..=600_100).contains(&left), "{left}");

    later.order("force-open-for 500");
    later.end();
    fleet.node().wait_until_it_admits();
}
