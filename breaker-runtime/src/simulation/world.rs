//! The store, the network and the passing of time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ms;
use super::node::{Line, Node};
use super::stepwise::Admitted;
use crate::breaker::Breaker;
use crate::clock::{ManualClock, Source};
use crate::fleet::StoreHealth;
use crate::machine::{Config, Origin, Outcome, Reason, State, Time};
use crate::store::{Action, Connection, Entry, IO_TIMEOUT, Reply, Request, StoreError};
use crate::test_util::memory_store::Table;

pub const ID: &str = "breaker:v1::payments";

enum Step {
    Wake,
    Arrive,
    Reply(Result<Vec<Reply>, StoreError>),
    Push(String),
}

pub struct World {
    time: ManualClock,
    pub rng: fastrand::Rng,
    pub table: Table,
    /// What the store's clock read when the simulation began.
    pub store_epoch: Duration,
    /// An id under which the store holds something that is no entry.
    pub foreign: Option<String>,
    pub nodes: Vec<Node>,
    /// The requests so far that have not been reads.
    pub writes: usize,
    agenda: BTreeMap<(Duration, u64), (usize, Step)>,
    serial: u64,
}

impl World {
    pub fn seeded(nodes: usize, config: Config, seed: u64) -> Self {
        let mut world = Self {
            time: ManualClock::new(),
            rng: fastrand::Rng::with_seed(seed),
            table: Table::default(),
            store_epoch: Duration::from_secs(1_800_000_000),
            foreign: None,
            nodes: Vec::new(),
            writes: 0,
            agenda: BTreeMap::new(),
            serial: 0,
        };
        (0..nodes).for_each(|_| _ = world.join(config));
        world
    }

    /// Processes that have all read their entry.
    pub fn new(nodes: usize, config: Config) -> Self {
        let mut world = Self::seeded(nodes, config, 1);
        world.run(ms(10));
        world
    }

    pub fn join(&mut self, config: Config) -> usize {
        self.nodes.push(Node::start(config, &self.time, &mut self.rng));
        self.nodes.len() - 1
    }

    /// Kills a process, and starts another in its place.
    pub fn crash(&mut self, node: usize, config: Config) {
        self.nodes[node] = Node::start(config, &self.time, &mut self.rng);
        self.agenda.retain(|_, (owner, _)| *owner != node);
    }

    pub fn now(&self) -> Duration {
        self.time.now().since(Time(0))
    }

    pub fn run(&mut self, span: Duration) {
        (0..self.nodes.len()).for_each(|node| self.pump(node));
        self.run_pumped(span);
    }

    /// For a caller that has [`pump`](Self::pump)ed each process that it touched.
    pub fn run_pumped(&mut self, span: Duration) {
        let end = self.now() + span;
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            let ((at, _), (node, step)) = next.remove_entry();
            self.time.advance(at - self.now());
            self.take(node, step);
            self.pump(node);
        }
        self.time.advance(end - self.now());
    }

    /// Does what a process's sending thread would.
    pub fn pump(&mut self, index: usize) {
        for _ in 0..10_000 {
            let (now, node) = (self.now(), &mut self.nodes[index]);
            let local = node.client().clock.now();
            match node.worker.next_due() {
                _ if node.in_flight.is_some() => return,
                Time::NEVER => return,
                due if due > local => {
                    let wake = now + due.since(local);
                    if node.wake_at.is_none_or(|booked| booked <= now || wake < booked) {
                        node.wake_at = Some(wake);
                        self.book(due.since(local), index, Step::Wake);
                    }
                    return;
                }
                _ => {
                    let Some(round) = node.worker.next_round() else {
                        continue;
                    };
                    node.requests += round.requests.len();
                    node.in_flight = Some((round, local));
                    let delay = node.delay;
                    self.book(delay, index, Step::Arrive);
                }
            }
        }
        panic!("the worker spins");
    }

    fn book(&mut self, after: Duration, node: usize, step: Step) {
        self.serial += 1;
        self.agenda.insert((self.now() + after, self.serial), (node, step));
    }

    fn take(&mut self, index: usize, step: Step) {
        let node = &mut self.nodes[index];
        match step {
            Step::Wake => {}
            Step::Push(id) if node.is_subscribed && node.line == Line::Fine => {
                node.client().announce(&id)
            }
            Step::Push(_) => {}
            Step::Reply(result) => {
                let (round, sent) = node.in_flight.take().unwrap();
                node.worker.finish(round, sent, result);
                if let Some(job) = node.client().take_job() {
                    job(Ok(self));
                }
            }
            Step::Arrive => {
                let (line, delay) = (node.line, node.delay);
                let requests = node.in_flight.as_ref().unwrap().0.requests.clone();
                requests.iter().for_each(super::format_1::assert_first_release_can_read);
                let writes = requests.iter().any(|request| request.action != Action::Read);
                let (after, result) = match line {
                    Line::Refused => (delay, Err("refused")),
                    Line::ReadOnly if writes => (delay, Err("read-only")),
                    Line::Picky if writes && !requests[0].id.ends_with("%health") => {
                        (delay, Err("a trigger failed"))
                    }
                    Line::Cut => (IO_TIMEOUT, Err("timed out")),
                    Line::Deaf => (
                        delay,
                        Err::<Vec<Reply>, _>("reset")
                            .inspect_err(|_| drop(self.exchange(&requests))),
                    ),
                    Line::Fine | Line::ReadOnly | Line::Picky => {
                        (delay, Ok(self.exchange(&requests)))
                    }
                };
                self.book(after, index, Step::Reply(result.map_err(StoreError::new)));
            }
        }
    }

    fn store_now(&self) -> Duration {
        self.store_epoch + ms(self.now().as_millis() as u64)
    }

    pub fn exchange(&mut self, requests: &[Request]) -> Vec<Reply> {
        let ids: std::collections::BTreeSet<_> =
            requests.iter().map(|request| &request.id).collect();
        assert_eq!(ids.len(), requests.len(), "a round holds an id twice");
        self.writes += requests.iter().filter(|request| request.action != Action::Read).count();
        let now = self.store_now();
        let (mut replies, swapped) = self.table.exchange(requests, now);
        if let Some(foreign) =
            requests.iter().position(|request| Some(&request.id) == self.foreign.as_ref())
        {
            replies[foreign] = Err(StoreError::new("wrong type"));
        }
        for id in swapped {
            (0..self.nodes.len())
                .for_each(|node| self.book(self.nodes[node].delay, node, Step::Push(id.clone())));
        }
        replies
    }

    pub fn request(&mut self, id: &str, action: Action) -> Entry {
        self.exchange(&[Request { id: id.into(), action }]).remove(0).unwrap()
    }

    pub fn entry(&mut self) -> Entry {
        self.request(ID, Action::Read)
    }

    /// The sum of the entry's fields that start with `prefix` and name a bucket.
    pub fn stored(&mut self, prefix: char) -> i64 {
        let is_bucket = |field: &str| field.starts_with(prefix) && field.contains('_');
        self.entry()
            .counts
            .iter()
            .filter(|(field, _)| is_bucket(field))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn wipe(&mut self) {
        self.table = Table::default();
    }

    pub fn set_lines(&mut self, line: Line) {
        self.nodes.iter_mut().for_each(|node| node.line = line);
    }

    pub fn unsubscribe(&mut self, node: usize) {
        self.nodes[node].is_subscribed = false;
        self.nodes[node].client().set_pushing(false);
    }

    pub fn breaker(&self, node: usize) -> Breaker {
        self.nodes[node].breaker.clone()
    }

    /// Starts a call, and lets time pass for as long as it waits.
    pub fn admit_on(&mut self, breaker: &Breaker) -> Admitted {
        breaker.begin().unwrap_or_else(|waiting| {
            while !waiting.is_answered() {
                self.run(Duration::from_micros(250));
            }
            waiting.end()
        })
    }

    pub fn admit(&mut self, node: usize) -> Admitted {
        self.admit_on(&self.breaker(node))
    }

    /// Returns whether the call ran.
    pub fn call_on(&mut self, breaker: &Breaker, outcome: Outcome) -> bool {
        self.admit_on(breaker).map(|permit| permit.end(outcome)).is_ok()
    }

    #[track_caller]
    pub fn calls(&mut self, node: usize, outcome: Outcome, times: usize) {
        for call in 0..times {
            assert!(
                self.call_on(&self.breaker(node), outcome),
                "call {call} of process {node} was rejected"
            );
        }
    }

    #[track_caller]
    pub fn fail(&mut self, node: usize, times: usize) {
        self.calls(node, Outcome::Failure, times);
    }

    #[track_caller]
    pub fn succeed(&mut self, node: usize, times: usize) {
        self.calls(node, Outcome::Success, times);
    }

    /// A snapshot, unlike `state`, does not wake an idle breaker.
    pub fn states(&self) -> Vec<State> {
        self.nodes.iter().map(|node| node.breaker.snapshot().state).collect()
    }

    pub fn health(&self, node: usize) -> StoreHealth {
        self.nodes[node].breaker.snapshot().store.unwrap()
    }

    pub fn events(&self, node: usize) -> Vec<(State, Reason, Origin)> {
        self.nodes[node]
            .events
            .lock()
            .iter()
            .map(|event| (event.to(), event.reason(), event.origin()))
            .collect()
    }
}

/// For a survey of keys, which takes no time here.
impl Connection for World {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        Ok(World::exchange(self, requests))
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.table.list(prefix, self.store_now()))
    }
}
