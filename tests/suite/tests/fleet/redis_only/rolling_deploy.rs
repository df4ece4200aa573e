//! Processes of release 0.1 beside today's. `tests/rolling-deploy` builds that release's node.

use std::env;

use test_servers::{Redis, Server};

use crate::fleet::*;
use crate::node::Node;

/// An old node and a new one, in both orders, on a breaker and on a key.
fn for_each_pair(settings: &str, check: impl Fn(&Fleet, &Node, &Node)) {
    let released =
        env::var("CIRCUIT_BREAKER_TEST_RELEASED_NODE").expect("tests/rolling-deploy sets it");
    for (is_old_first, is_keyed) in [(true, false), (false, false), (true, true), (false, true)] {
        let redis = Redis::start();
        let fleet = Fleet::on(&redis, settings);
        let mut nodes = [fleet.cold_node_of(&released), fleet.cold_node()];
        nodes.rotate_left(usize::from(!is_old_first));
        for node in &nodes {
            assert_eq!(node.ask("check"), "ok");
            node.order(if is_keyed { "key eu" } else { "parent" });
            node.admits();
        }
        check(&fleet, &nodes[0], &nodes[1]);
        assert_eq!(nodes.each_ref().map(Node::complaints), [[""; 0]; 2]);
    }
}

#[test]
#[ignore = "tests/rolling-deploy runs it"]
fn they_share_counts_breaks_and_forces() {
    for settings in [LONG_BREAK, "failure_rate=0.5 timeout=1h"] {
        for_each_pair(settings, |_, one, other| {
            assert_share(one, other);
            assert_stay_open(&[one, other]);
        });
    }
}

#[test]
#[ignore = "tests/rolling-deploy runs it"]
fn they_share_probes() {
    for_each_pair("timeout=2s probes=2", |_, one, other| {
        one.fail(5);
        other.wait_for_state("Open");
        for node in [one, other] {
            test_servers::wait_until("a probe", || node.ask("begin") == "done");
        }
        settle(other);
        assert!(!one.admits() && !other.admits());
        for node in [one, other] {
            node.order("finish success");
        }
        [one, other].into_iter().for_each(|node| node.wait_for_state("Closed"));
    });
}

#[test]
#[ignore = "tests/rolling-deploy runs it"]
fn they_agree_on_keys_that_only_one_has_used_and_on_their_parents_commands() {
    for_each_pair(LONG_BREAK, |fleet, one, other| {
        let order = |node: &Node, commands: &[&str]| {
            commands.iter().for_each(|command| node.order(command));
            settle(node);
        };
        // That release orders commands by their times, which it knows only to a millisecond.
        order(one, &["parent", "reset"]);
        order(one, &["key forced", "force-open", "key open"]);
        one.fail(5);
        settle(one);
        for key in ["key forced", "key open"] {
            let newcomer = fleet.cold_node();
            [other, &newcomer].into_iter().for_each(|node| node.order(key));
            assert_stay_open(&[other, &newcomer]);
        }
        order(other, &["parent", "reset"]);
        for key in ["key forced", "key open"] {
            [one, other].into_iter().for_each(|node| node.order(key));
            assert_stay_closed(&[one, other]);
        }
        order(one, &["parent", "force-open"]);
        other.wait_until_it_rejects();
    });
}
