//! Seeded runs with random traffic and faults. `CIRCUIT_BREAKER_TEST_SEEDS=1000` makes a longer run.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::Line;
use super::stepwise::{Admitted, Permit, Waiting};
use super::world::World;
use super::{BY_RATE, IN_A_ROW, ms};
use crate::fleet::MAX_CALL_WAIT;
use crate::machine::{Config, Generation, Outcome, State};

const STEP: Duration = ms(10);
const BREAK: Duration = ms(1_000);

/// Many seeds for small fleets, and fewer as they grow.
fn runs() -> impl Iterator<Item = (usize, u64)> {
    let seeds = super::seeds(12);
    let sizes = [(2, seeds), (5, seeds), (30, seeds.div_ceil(4)), (1_000, seeds.div_ceil(100))];
    sizes.into_iter().flat_map(|(nodes, seeds)| (0..seeds).map(move |seed| (nodes, seed)))
}

struct Call {
    node: usize,
    permit: Permit,
    began: Duration,
    ends: Duration,
    /// For a probe with a lease from the store.
    leased_in: Option<Generation>,
}

struct Run {
    world: World,
    config: Config,
    label: String,
    waiting: Vec<(usize, Waiting)>,
    running: Vec<Call>,
    /// The calls that reached the dependency, and how many of them failed.
    admitted: i64,
    failed: i64,
}

impl Run {
    fn new(nodes: usize, config: Config, seed: u64) -> Self {
        let mut world = World::seeded(nodes, config, seed);
        for node in 0..nodes {
            world.nodes[node].delay = Duration::from_micros(world.rng.u64(50..5_000));
            if world.rng.u8(..5) == 0 {
                world.unsubscribe(node);
            }
        }
        world.run(ms(20));
        let label = format!("{nodes} processes, seed {seed}");
        Self {
            world,
            config,
            label,
            waiting: Vec::new(),
            running: Vec::new(),
            admitted: 0,
            failed: 0,
        }
    }

    /// Traffic for `span`, of which `failing` fails, with a fault at `faults` of the steps.
    fn traffic(&mut self, span: Duration, failing: f64, faults: f64) {
        let nodes = self.world.nodes.len();
        for _ in 0..span.as_millis() / STEP.as_millis() {
            if self.world.rng.f64() < faults {
                self.fault();
            }
            for _ in 0..nodes.div_ceil(50) {
                let node = self.world.rng.usize(..nodes);
                match self.world.breaker(node).begin() {
                    Ok(admitted) => self.start(node, admitted),
                    Err(waiting) => self.waiting.push((node, waiting)),
                }
                self.world.pump(node);
            }
            self.step(failing);
        }
    }

    fn quiet(&mut self, span: Duration, failing: f64) {
        (0..span.as_millis() / STEP.as_millis()).for_each(|_| self.step(failing));
    }

    fn step(&mut self, failing: f64) {
        self.world.run_pumped(STEP);
        let now = self.world.now();
        let ended: Vec<_> =
            self.waiting.extract_if(.., |(_, waiting)| waiting.is_answered()).collect();
        for (node, waiting) in ended {
            self.start(node, waiting.end());
            self.world.pump(node);
        }
        self.check_probe_limit();
        for call in self.running.extract_if(.., |call| call.ends <= now) {
            let fails = self.world.rng.f64() < failing;
            self.failed += i64::from(fails);
            call.permit.end(if fails { Outcome::Failure } else { Outcome::Success });
            self.world.pump(call.node);
        }
    }

    fn start(&mut self, node: usize, admitted: Admitted) {
        let Ok(permit) = admitted else { return };
        let entry = permit.lease().map(|lease| (self.world.entry(), format!(" {} ", lease.0)));
        let leased_in =
            entry.filter(|(entry, id)| entry.record.contains(id)).map(|it| it.0.generation);
        let began = self.world.now();
        let ends = began + ms(self.world.rng.u64(..60));
        self.running.push(Call { node, permit, began, ends, leased_in });
        self.admitted += 1;
    }

    fn check_probe_limit(&self) {
        let mut probes = BTreeMap::<Generation, u32>::new();
        let leased = self
            .running
            .iter()
            .filter(|call| self.world.now() < call.began + BREAK - MAX_CALL_WAIT);
        leased
            .filter_map(|call| call.leased_in)
            .for_each(|generation| *probes.entry(generation).or_default() += 1);
        assert!(
            probes.values().all(|&probes| probes <= self.config.probes.unwrap_or(1)),
            "{}",
            self.label
        );
    }

    fn fault(&mut self) {
        let rng = &mut self.world.rng;
        let (node, kind) = (rng.usize(..self.world.nodes.len()), rng.u8(..12));
        let line = rng.choice([Line::Refused, Line::Cut, Line::Deaf, Line::ReadOnly]).unwrap();
        match kind {
            0 => self.world.wipe(),
            1 => self.world.set_lines(line),
            2..=3 => self.world.set_lines(Line::Fine),
            4..=6 => self.world.nodes[node].line = line,
            7..=8 => self.world.nodes[node].line = Line::Fine,
            9 => self.world.nodes[node].delay = ms(rng.u64(1..300)),
            _ => {
                self.waiting.retain(|(owner, ..)| *owner != node);
                self.running.retain(|call| call.node != node);
                self.world.crash(node, self.config);
                self.world.pump(node);
            }
        }
    }

    fn heal(&mut self) {
        for node in 0..self.world.nodes.len() {
            let node = &mut self.world.nodes[node];
            (node.line, node.delay) = (Line::Fine, node.delay.min(ms(5)));
            // Looking at it keeps it awake, as a breaker in use would be.
            node.breaker.state();
        }
        self.world.run(ms(0));
    }

    /// A process may be open by itself, but all have the same record of the fleet.
    fn assert_converged(&self) {
        let mut views = Vec::from_iter(self.world.nodes.iter().map(|it| it.breaker.generation()));
        views.dedup();
        assert_eq!(views.len(), 1, "{}: {views:?}", self.label);
    }
}

fn policy(seed: u64) -> Config {
    let policy =
        [IN_A_ROW, BY_RATE, Config { window: Some(ms(3_000)), ..IN_A_ROW }][seed as usize % 3];
    Config { timeout: Some(BREAK), probes: Some([1, 3][seed as usize / 3 % 2]), ..policy }
}

#[test]
fn after_any_faults_the_fleet_converges_and_closes_once_the_dependency_is_well() {
    for (nodes, seed) in runs() {
        let mut run = Run::new(nodes, policy(seed), seed);
        for _ in 0..if nodes < 1_000 { 6 } else { 2 } {
            let failing = run.world.rng.choice([0.0, 0.4, 1.0, 1.0]).unwrap();
            run.traffic(ms(2_000), failing, 0.05);
        }
        run.heal();
        run.quiet(ms(4_000), 1.0);
        run.assert_converged();

        run.traffic(3 * BREAK, 0.0, 0.0);
        run.quiet(ms(1_000), 0.0);
        run.assert_converged();
        for node in 0..nodes.min(30) {
            run.world.succeed(node, 4);
            assert_eq!(run.world.breaker(node).state(), State::Closed, "{}", run.label);
        }
    }
}

#[test]
fn a_dead_dependency_gets_only_the_probes() {
    for (nodes, seed) in runs() {
        let mut run = Run::new(nodes, policy(seed), seed);
        run.traffic(ms(1_500), 1.0, 0.0);
        run.admitted = 0;
        run.traffic(3 * BREAK, 1.0, 0.0);
        let probes = i64::from(run.config.probes.unwrap());
        assert!(
            (2..=4 * (probes + 1)).contains(&run.admitted),
            "{}: {} calls",
            run.label,
            run.admitted
        );
    }
}

#[test]
fn no_outcome_counts_twice_and_without_faults_none_is_lost() {
    let never_trips = Config { window: Some(ms(3_600_000)), threshold: Some(u32::MAX), ..IN_A_ROW };
    for (nodes, seed) in runs() {
        let mut run = Run::new(nodes, never_trips, seed);
        run.traffic(ms(500), 0.3, 0.0);
        run.quiet(ms(250), 0.3);
        let stored = (run.world.stored('s'), run.world.stored('f'));
        assert_eq!(stored, (run.admitted - run.failed, run.failed), "{}", run.label);

        // Short rounds, so that outcomes lost in one fault cannot hide those doubled in another.
        for _ in 0..if nodes < 1_000 { 20 } else { 2 } {
            let before = (run.world.stored('f'), run.failed);
            run.world.set_lines(Line::Deaf);
            run.traffic(ms(20), 1.0, 0.0);
            run.heal();
            run.traffic(ms(50), 1.0, 0.2);
            run.heal();
            run.quiet(ms(1_500), 1.0);
            assert!(run.world.stored('f') - before.0 <= run.failed - before.1, "{}", run.label);
        }
    }
}
