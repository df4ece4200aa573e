//! Starts nodes, and holds them to the promises of a shared store.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use test_servers::{Server, wait_within};

use crate::node::Node;

/// Outcomes this far apart count as they would in one process.
pub const APART: Duration = Duration::from_millis(250);

/// The most that a call waits for the store.
pub const WAIT: Duration = Duration::from_millis(250);

/// The most that a change of state takes to arrive, even without push.
pub const SPREAD: Duration = Duration::from_secs(1);

/// The most that an exit waits for a failure to be sent.
pub const EXIT: Duration = Duration::from_secs(2);

/// The most that rejoining takes once the store is back.
pub const REJOIN: Duration = Duration::from_secs(3);

/// Added to the short bounds for a loaded machine. It is too little to hide a wait for a store's
/// timeout of 1 s.
pub const SLACK: Duration = Duration::from_millis(500);

/// The settings of a breaker whose break outlasts any test.
pub const LONG_BREAK: &str = "timeout=1h";

/// Nodes that have the same store and settings.
#[derive(Clone)]
pub struct Fleet {
    store: &'static str,
    name: &'static str,
    settings: String,
    variables: Vec<(&'static str, String)>,
}

impl Fleet {
    pub fn on<S: Server>(server: &S, settings: &str) -> Self {
        Self::at::<S>(&server.url(), settings)
    }

    pub fn at<S: Server>(url: &str, settings: &str) -> Self {
        Self {
            store: S::STORE,
            name: "payments",
            settings: settings.to_owned(),
            variables: vec![(S::URL_VARIABLE, url.to_owned())],
        }
    }

    pub fn named(&self, name: &'static str) -> Self {
        Self { name, ..self.clone() }
    }

    pub fn with_variable(&self, name: &'static str, value: &str) -> Self {
        let mut fleet = self.clone();
        fleet.variables.push((name, value.to_owned()));
        fleet
    }

    /// Runs `program` with none of the developer's `BREAKER_` variables.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.iter().cloned());
        command
    }

    /// A node that has made no call yet.
    pub fn cold_node(&self) -> Node {
        self.cold_node_of(env!("CARGO_BIN_EXE_fleet-node"))
    }

    /// The same, from another build of the node.
    pub fn cold_node_of(&self, program: &str) -> Node {
        let mut command = self.command(program);
        command.args([self.store, self.name]);
        Node::spawn(command.args(self.settings.split_whitespace()))
    }

    /// A node that has reached the store and read its breaker.
    pub fn node(&self) -> Node {
        let node = self.cold_node();
        assert_eq!(node.ask("check"), "ok");
        node.admits();
        node.flush();
        node
    }

    pub fn nodes<const N: usize>(&self) -> [Node; N] {
        [(); N].map(|()| self.node())
    }
}

/// Puts what `node` has done before anything that any node does next.
pub fn settle(node: &Node) {
    node.flush();
    sleep(APART);
}

/// Asserts that all admit every call for as long as a trip could take to reach them.
#[track_caller]
pub fn assert_stay_closed(nodes: &[&Node]) {
    assert_stay(nodes, true);
}

/// Asserts that all reject every call for as long as a change could take to reach them.
#[track_caller]
pub fn assert_stay_open(nodes: &[&Node]) {
    assert_stay(nodes, false);
}

#[track_caller]
fn assert_stay(nodes: &[&Node], admitting: bool) {
    let start = Instant::now();
    while start.elapsed() < SPREAD {
        for (place, node) in nodes.iter().enumerate() {
            assert_eq!(node.admits(), admitting, "whether node {place} admits");
        }
        sleep(Duration::from_millis(50));
    }
}

/// Asserts that two nodes with a threshold of 5 share their counts and their state, whatever state
/// they are in now. It leaves them open.
#[track_caller]
pub fn assert_share(one: &Node, other: &Node) {
    one.order("force-open");
    one.flush();
    other.wait_until_it_rejects();
    settle(other);
    other.order("reset");
    one.wait_until_it_admits();
    settle(one);

    one.fail(3);
    settle(one);
    other.fail(2);
    one.wait_until_it_rejects();
    other.wait_until_it_rejects();
}

/// Asserts that nodes that have met one outage rejoin in time, and logged it once.
#[track_caller]
pub fn assert_rejoin(nodes: &[&Node]) {
    wait_within(REJOIN, "all to rejoin", || {
        let has_rejoined = |node: &&Node| {
            node.admits();
            node.rejoins() > 0
        };
        nodes.iter().all(has_rejoined).then_some(())
    });
    for node in nodes {
        node.complaint();
        assert_eq!(node.rejoins(), 1);
    }
}

/// Asserts that a closed node with a threshold of 5 is a breaker of its own, which never makes a
/// call wait too long. It leaves it open.
#[track_caller]
pub fn assert_works_alone(node: &Node) {
    node.fail(4);
    node.succeed(1);
    node.fail(5);
    assert!(!node.admits(), "the sixth call is rejected");
    assert_waits_were_short(node);
}

#[track_caller]
pub fn assert_waits_were_short(node: &Node) {
    let longest = node.longest_wait();
    assert!(longest < WAIT + SLACK, "a call took {longest:?}");
}

/// Asserts that `node` is in a break that ends within `expected`, but for the time of round trips.
#[track_caller]
pub fn assert_deadline(node: &Node, expected: (Instant, Instant)) {
    let (soonest, latest) = node.deadline();
    let gap = (soonest - expected.1).max(expected.0 - latest);
    assert!(gap < SLACK, "the deadline moved by {gap:?}");
}
