//! What sharing does in each kind of incident, with real processes: for both policies, and for keys.

use std::thread::sleep;
use std::time::{Duration, Instant};

use test_servers::{Redis, Server, wait_until};

use crate::fleet::*;
use crate::node::{ALONE, Node};

const BREAK: Duration = Duration::from_secs(1);

/// A policy, and whether calls go through a key.
#[derive(Clone, Copy)]
struct Kind(&'static str, bool);

macro_rules! for_each_kind {
    ($($test:ident)+) => {$(
        mod $test {
            use super::Kind;

            #[test]
            fn in_a_row() {
                super::$test(Kind("", false));
            }

            #[test]
            fn by_rate() {
                super::$test(Kind("failure_rate=0.5", false));
            }

            #[test]
            fn on_a_key() {
                super::$test(Kind("", true));
            }
        }
    )+};
}

for_each_kind! {
    a_sick_third_of_a_busy_fleet_opens_only_itself
    a_sick_third_of_a_quiet_fleet_costs_the_others_one_break_at_most
    with_errors_everywhere_as_many_calls_succeed_as_without_sharing
    a_real_outage_gets_few_calls_and_all_resume_together
    while_nobody_succeeds_failures_add_up_and_a_quiet_or_new_process_is_rejected
    one_process_alone_decides_as_in_memory_while_its_store_comes_and_goes
}

impl Kind {
    fn fleet(self, redis: &Redis, timeout: Duration) -> Fleet {
        Fleet::on(redis, &format!("{} timeout={timeout:?}", self.0))
    }

    fn node(self, fleet: &Fleet) -> Node {
        let node = fleet.cold_node();
        if self.1 {
            node.order("key eu");
        }
        node
    }

    /// Processes that have reached the store, and have made no call that counts.
    fn nodes(self, fleet: &Fleet, count: usize) -> Vec<Node> {
        let nodes = Vec::from_iter((0..count).map(|_| self.node(fleet)));
        for node in &nodes {
            assert_eq!(node.ask("check"), "ok");
            node.admits();
        }
        nodes
    }
}

fn order(nodes: &[Node], command: &str) {
    nodes.iter().for_each(|node| node.tell(command));
    nodes.iter().for_each(|node| assert_eq!(node.answer(), "done"));
}

/// The calls that succeeded, failed and were rejected since this was last asked.
fn calls(nodes: &[Node]) -> [u64; 3] {
    nodes.iter().map(Node::calls).fold([0; 3], |sum, it| [0, 1, 2].map(|n| sum[n] + it[n]))
}

/// Starts a process each second that fails as fast as it can, and gives how many calls each made.
fn restart_for(seconds: u32, kind: Kind, fleet: &Fleet) -> Vec<u64> {
    let run = |_| {
        let node = kind.node(fleet);
        node.order("load 100 1");
        sleep(Duration::from_secs(1));
        node.stop_load().0
    };
    (0..seconds).map(run).collect()
}

fn a_sick_third_of_a_busy_fleet_opens_only_itself(kind: Kind) {
    let redis = Redis::start();
    let fleet = kind.fleet(&redis, 5 * BREAK);
    let (healthy, sick) = (kind.nodes(&fleet, 6), kind.nodes(&fleet, 2));
    order(&healthy, "load 10000 0");
    sleep(BREAK);
    for (node, pause) in sick.iter().zip([10, 100_000]) {
        node.order(&format!("load {pause} 1"));
    }
    let restarted = restart_for(4, kind, &fleet);

    let [succeeded, _, lost] = calls(&healthy);
    assert!(lost * 100 < succeeded, "{lost} lost of {succeeded}");
    assert!(restarted.iter().all(|calls| *calls <= 6), "{restarted:?}");
    for node in &sick {
        assert!((5..=7).contains(&node.stop_load().0));
        assert_eq!(node.log().matches(ALONE).count(), 1);
    }
}

fn a_sick_third_of_a_quiet_fleet_costs_the_others_one_break_at_most(kind: Kind) {
    let redis = Redis::start();
    let fleet = kind.fleet(&redis, 2 * BREAK);
    let (healthy, sick) = (kind.nodes(&fleet, 4), kind.node(&fleet));
    order(&healthy, "load 1000000 0");
    sleep(BREAK.mul_f64(2.5));
    sick.order("load 1000 1");
    restart_for(9, kind, &fleet);
    for node in &healthy {
        // The break holds two of its calls, and a third may meet the probe or its second opinion.
        let [succeeded, _, lost] = node.calls();
        assert!(lost <= 3 && succeeded >= 7, "{lost} lost of {succeeded}");
    }
}

fn with_errors_everywhere_as_many_calls_succeed_as_without_sharing(kind: Kind) {
    let redis = Redis::start();
    // Short breaks, so that a few seconds hold enough of them for a steady figure.
    let fleet = kind.fleet(&redis, BREAK / 5);
    let fleets = [fleet.clone(), fleet.with_variable("BREAKER_PAYMENTS_STORE", "memory")];
    let fleets = fleets.map(|fleet| kind.nodes(&fleet, 4));
    for (seed, node) in fleets.iter().flat_map(|nodes| nodes.iter().enumerate()) {
        ["seed {seed}", "load 2000 0", "failing 30"]
            .iter()
            .for_each(|command| node.order(&command.replace("{seed}", &seed.to_string())));
    }
    sleep(8 * BREAK);
    let share = |calls: [u64; 3]| 100.0 * calls[0] as f64 / calls.iter().sum::<u64>() as f64;
    let [shared, unshared] = fleets.each_ref().map(|nodes| share(calls(nodes)));
    println!("{shared:.1}% against {unshared:.1}%");
    assert!(shared > unshared - 5.0, "{shared:.1}% against {unshared:.1}%");
}

fn a_real_outage_gets_few_calls_and_all_resume_together(kind: Kind) {
    let redis = Redis::start();
    let nodes = kind.nodes(&kind.fleet(&redis, BREAK), 20);
    // A rate would first have to outweigh the successes in its window, shared or not.
    order(&nodes, if kind.0.is_empty() { "load 50000 0" } else { "load 1000000000 0" });
    sleep(BREAK);
    let start = Instant::now();
    if !kind.0.is_empty() {
        nodes.iter().for_each(|node| _ = node.stop_load());
        order(&nodes, "load 50000 0");
    }
    order(&nodes, "failing 100");
    sleep(3 * BREAK);
    let (early, middle) = (calls(&nodes)[1], Instant::now());
    sleep((10 * BREAK).saturating_sub(start.elapsed()));
    order(&nodes, "failing 0");
    let probes = calls(&nodes)[1];
    println!("{early} doomed calls in 3 s, and then {probes}");
    assert!(
        early + probes <= 70 && probes <= 2 * (middle.elapsed().as_secs() + 1),
        "{early}, {probes}"
    );

    wait_until("the probe", || calls(&nodes)[0] > 0);
    sleep(SLACK);
    calls(&nodes);
    sleep(SLACK);
    assert!(
        nodes
            .iter()
            .map(Node::calls)
            .all(|[succeeded, _, rejected]| succeeded > 0 && rejected == 0)
    );
}

fn while_nobody_succeeds_failures_add_up_and_a_quiet_or_new_process_is_rejected(kind: Kind) {
    let redis = Redis::start();
    let fleet = kind.fleet(&redis, 3_600 * BREAK);
    let quiet = kind.nodes(&fleet, 1).remove(0);
    quiet.succeed(1);
    settle(&quiet);
    for run in 1..=6 {
        let one_shot = kind.node(&fleet);
        assert_eq!(one_shot.ask("call failure") == "ran", run < 6, "run {run}");
        one_shot.end();
    }
    sleep(APART);
    assert!(!quiet.admits());
}

fn one_process_alone_decides_as_in_memory_while_its_store_comes_and_goes(kind: Kind) {
    let mut redis = Redis::start();
    let fleet = kind.fleet(&redis, 3_600 * BREAK);
    let nodes =
        [kind.node(&fleet), kind.node(&fleet.with_variable("BREAKER_PAYMENTS_STORE", "memory"))];
    let faults: [fn(&mut Redis); 5] =
        [Redis::freeze, Redis::thaw, Redis::wipe, Redis::kill, Redis::restart_empty];
    let mut rejections = 0;
    for (outcome, fault) in "ssffffsffffffsff".chars().zip(faults.iter().cycle()) {
        fault(&mut redis);
        sleep(APART);
        let call = if outcome == 's' { "call success" } else { "call failure" };
        let [shared, in_memory] = nodes.each_ref().map(|node| node.ask(call) == "ran");
        assert_eq!(shared, in_memory);
        rejections += u32::from(!shared);
    }
    assert!(rejections >= 4);
}
