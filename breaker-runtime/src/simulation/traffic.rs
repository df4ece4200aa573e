//! A fleet under random traffic, with its breakers shared or each in memory.

use std::time::Duration;

use super::ms;
use super::stepwise::{Admitted, Permit, Waiting};
use super::world::World;
use crate::breaker::{Breaker, Shared};
use crate::machine::{Config, Outcome};

const STEP: Duration = ms(2);

/// What one process does.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// Calls a second, at random moments.
    pub rate: f64,
    pub latency: Duration,
    /// The share of its calls that fail.
    pub failing: f64,
    /// How often a call that fails is made again at once.
    pub retries: u32,
    pub restarts_each_second: bool,
}

impl Caller {
    pub const fn healthy(rate: f64) -> Self {
        Self { rate, latency: ms(4), failing: 0.0, retries: 0, restarts_each_second: false }
    }

    pub const fn failing(self, failing: f64) -> Self {
        Self { failing, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub config: Config,
    pub is_keyed: bool,
    pub is_shared: bool,
    pub seed: u64,
}

/// What became of one process's calls.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub succeeded: u64,
    /// When each of these calls began.
    pub rejected: Vec<Duration>,
    pub failed: Vec<Duration>,
    pub first_success: Option<Duration>,
}

struct Running {
    node: usize,
    permit: Permit,
    began: Duration,
    retries: u32,
}

pub struct Traffic {
    pub world: World,
    setup: Setup,
    pub breakers: Vec<Breaker>,
    waiting: Vec<(usize, u32, Waiting)>,
    running: Vec<Running>,
    /// Apart from the world's, so that shared and unshared runs get the same arrivals.
    arrivals: fastrand::Rng,
}

impl Traffic {
    pub fn new(nodes: usize, setup: Setup) -> Self {
        let world = World::seeded(nodes, setup.config, setup.seed);
        let (breakers, waiting, running) = Default::default();
        let arrivals = fastrand::Rng::with_seed(setup.seed);
        let mut traffic = Self { world, setup, breakers, waiting, running, arrivals };
        traffic.breakers = (0..nodes).map(|node| traffic.breaker(node)).collect();
        traffic
    }

    fn breaker(&mut self, node: usize) -> Breaker {
        let parent = if self.setup.is_shared {
            self.world.breaker(node)
        } else {
            let clock = self.world.nodes[node].client().clock.clone();
            let shared =
                Shared::new("unshared".into(), clock, None).with_seed(self.world.rng.u64(..));
            Breaker::new(shared, self.setup.config.validate().unwrap())
        };
        if self.setup.is_keyed { parent.key("eu") } else { parent }
    }

    /// Each process makes calls as `callers` says, for `span`.
    pub fn run(&mut self, span: Duration, callers: &[Caller]) -> Vec<Calls> {
        let mut calls = vec![Calls::default(); callers.len()];
        for step in 0..span.as_millis() / STEP.as_millis() {
            for (node, caller) in callers.iter().enumerate() {
                if caller.restarts_each_second && (step + 37 * node as u128).is_multiple_of(500) {
                    self.restart(node);
                }
                let expected = caller.rate * STEP.as_secs_f64();
                for _ in 0..(expected + self.arrivals.f64()) as u32 {
                    self.call(node, caller.retries, &mut calls);
                    self.finish_calls(callers, &mut calls);
                }
            }
            self.world.run(STEP);
            let answered = Vec::from_iter(self.waiting.extract_if(.., |it| it.2.is_answered()));
            for (node, retries, waiting) in answered {
                self.start(node, retries, waiting.end(), &mut calls);
            }
            self.finish_calls(callers, &mut calls);
        }
        calls
    }

    fn restart(&mut self, node: usize) {
        self.waiting.retain(|call| call.0 != node);
        self.running.retain(|call| call.node != node);
        self.world.crash(node, self.setup.config);
        self.breakers[node] = self.breaker(node);
    }

    fn call(&mut self, node: usize, retries: u32, calls: &mut [Calls]) {
        match self.breakers[node].begin() {
            Ok(answer) => self.start(node, retries, answer, calls),
            Err(waiting) => self.waiting.push((node, retries, waiting)),
        }
    }

    fn start(&mut self, node: usize, retries: u32, answer: Admitted, calls: &mut [Calls]) {
        let began = self.world.now();
        match answer {
            Ok(permit) => self.running.push(Running { node, permit, began, retries }),
            Err(_) => calls[node].rejected.push(began),
        }
    }

    fn finish_calls(&mut self, callers: &[Caller], calls: &mut [Calls]) {
        let now = self.world.now();
        let has_ended = |call: &Running| call.began + callers[call.node].latency <= now;
        while let Some(place) = self.running.iter().position(has_ended) {
            let Running { node, permit, began, retries } = self.running.remove(place);
            if self.world.rng.f64() >= callers[node].failing {
                permit.end(Outcome::Success);
                calls[node].succeeded += 1;
                calls[node].first_success.get_or_insert(now);
                continue;
            }
            permit.end(Outcome::Failure);
            calls[node].failed.push(began);
            if retries > 0 {
                self.call(node, retries - 1, calls);
            }
        }
    }
}
