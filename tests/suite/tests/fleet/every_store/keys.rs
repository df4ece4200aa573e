use test_servers::Server;

use crate::fleet::*;
use crate::node::Node;

fn node_for_key(fleet: &Fleet, key: &str) -> Node {
    let node = fleet.node();
    node.order(&format!("key {key}"));
    node.admits();
    node.flush();
    node
}

pub fn each_key_is_shared_by_itself<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    // Both are shown alike, without the password and the query.
    let url = |query| format!("https://u:{}@eu/{{*}}'é?{query}", test_servers::PASSWORD);
    let [one, other, apart] = ["a", "a", "b"].map(|query| node_for_key(&fleet, &url(query)));
    assert_share(&one, &other);
    assert_stay_closed(&[&apart, &fleet.node()]);
}

pub fn a_force_on_the_parent_reaches_keys_in_every_process<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let (operator, running) = (fleet.node(), node_for_key(&fleet, "eu"));
    operator.order("force-open");
    running.wait_until_it_rejects();

    let started_later = fleet.cold_node();
    started_later.order("key us");
    assert_stay_open(&[&started_later, &running]);

    operator.order("force-closed");
    running.wait_until_it_admits();
    running.fail(20);

    operator.order("reset");
    started_later.wait_until_it_admits();
    operator.flush();
    assert_stay_closed(&[&running, &started_later]);
    running.fail(5);
    assert!(!running.admits());
}

pub fn a_reset_on_the_parent_reaches_keys_that_it_never_saw<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let [running, gone, counting] = ["eu", "us", "asia"].map(|key| node_for_key(&fleet, key));
    for (node, failures) in [(&running, 5), (&gone, 5), (&counting, 4)] {
        node.fail(failures);
        settle(node);
    }
    gone.end();
    assert!(!node_for_key(&fleet, "us").admits());

    let operator = fleet.cold_node();
    operator.order("reset");
    operator.end();
    running.wait_until_it_admits();
    assert_stay_closed(&[&running, &node_for_key(&fleet, "us")]);
    counting.fail(4);
    assert_stay_closed(&[&counting]);
}

pub fn a_new_key_that_is_open_elsewhere_rejects_its_first_call<S: Server>() {
    let server = S::start();
    let fleet = Fleet::on(&server, LONG_BREAK);
    let (running, tripping) = (node_for_key(&fleet, "eu"), node_for_key(&fleet, "us"));
    assert_stay_closed(&[&running]);
    tripping.fail(5);
    tripping.end();
    assert_stay_closed(&[&running]);
    for node in [running, node_for_key(&fleet, "asia")] {
        node.order("key us");
        assert!(!node.admits());
    }
}
