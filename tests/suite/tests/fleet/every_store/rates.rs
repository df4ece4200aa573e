use std::thread::sleep;
use std::time::Duration;

use test_servers::Server;

use crate::fleet::*;

pub fn the_rate_is_the_fleets<S: Server>() {
    let server = S::start();
    let [well, sick] = Fleet::on(&server, "failure_rate=0.5 window=1h timeout=1h").nodes();
    well.succeed(20);
    settle(&well);
    sleep(SPREAD);
    // By itself it has failed every call. In the fleet, 20 of 40 does not exceed a half.
    sick.fail(20);
    settle(&sick);
    assert_stay_closed(&[&well, &sick]);
    assert_eq!(well.trips(), 0);

    sick.fail(1);
    well.wait_until_it_rejects();
    assert_stay_open(&[&well, &sick]);
}

pub fn failures_just_before_exit_count_towards_the_rate<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, "failure_rate=0.5 timeout=1h");
    let short_lived = fleet.node();
    short_lived.fail(5);
    assert!(!short_lived.admits());
    short_lived.end();
    assert!(!fleet.node().admits());
}

pub fn min_calls_counts_the_fleets_calls<S: Server>() {
    let server = S::start();
    let settings = "threshold=2 min_calls=9 window=1h timeout=1h";
    let nodes = Fleet::on(&server, settings).nodes::<3>();
    for node in &nodes[..2] {
        node.succeed(2);
        node.fail(2);
        settle(node);
    }
    assert_stay_closed(&nodes.each_ref());
    nodes[2].fail(1);
    nodes.iter().for_each(|node| node.wait_for_state("Open"));
}

pub fn failures_leave_the_fleets_window<S: Server>() {
    let server = S::start();
    let [one, other] = Fleet::on(&server, "window=4s timeout=1h").nodes();
    one.fail(4);
    one.flush();
    sleep(Duration::from_secs(4) + SLACK);
    other.fail(4);
    assert_stay_closed(&[&one, &other]);
    one.fail(1);
    other.wait_until_it_rejects();
}

pub fn one_sick_instance_among_ten_does_not_open_the_fleet<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, "failure_rate=0.5 timeout=1s");
    let (well, sick) = (fleet.nodes::<10>(), fleet.node());
    well.iter().for_each(|node| node.order("load 5000 0"));
    sleep(SPREAD);
    sick.order("load 5000 1");
    sleep(Duration::from_secs(3));
    assert!((5..=9).contains(&sick.stop_load().0), "five, and a probe each second");
    for node in &well {
        assert_eq!((node.stop_load().1, node.trips()), (0, 0));
    }
}
