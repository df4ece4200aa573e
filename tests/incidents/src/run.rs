//! One run of an incident.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use crate::dependency::{Dependency, Luck, nanos};
use crate::incident::{Fault, Incident, UNITS};

/// A breaker under test.
pub trait Guard {
    type Call;

    /// Moves its clock to this time after the start.
    fn advance_to(&mut self, now: Duration);

    /// `None` is a rejection.
    fn start(&mut self) -> Option<Self::Call>;

    fn end(&mut self, call: Self::Call, ending: Ending);
}

/// How a call ends, as the breaker sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Success,
    Error,
    Dropped,
}

/// Sends every call.
pub struct NoBreaker;

impl Guard for NoBreaker {
    type Call = ();

    fn advance_to(&mut self, _: Duration) {}

    fn start(&mut self) -> Option<()> {
        Some(())
    }

    fn end(&mut self, (): (), _: Ending) {}
}

/// What became of the calls of some runs. Each figure is for each 100 calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// The successes that the knowing caller has more.
    pub lost: f64,
    /// The failures that the knowing caller has fewer.
    pub doomed: f64,
    pub rejected: f64,
    /// The percentage of the dependency's capacity that it served while the fault lasted.
    pub served: f64,
}

impl Score {
    pub fn regret(&self) -> f64 {
        self.lost + self.doomed
    }

    pub fn mean(scores: impl IntoIterator<Item = Self>) -> Self {
        let scores = Vec::from_iter(scores);
        let mean =
            |figure: fn(&Self) -> f64| scores.iter().map(figure).sum::<f64>() / scores.len() as f64;
        Self {
            lost: mean(|it| it.lost),
            doomed: mean(|it| it.doomed),
            rejected: mean(|it| it.rejected),
            served: mean(|it| it.served),
        }
    }
}

/// The calls of one caller, and the dependency as they have left it.
struct Tally {
    dependency: Dependency,
    succeeded: f64,
    failed: f64,
}

impl Tally {
    /// Returns when the call ends, and how. Its caller hangs up after `patience`.
    fn send(&mut self, incident: &Incident, now: f64, luck: Luck, patience: f64) -> (f64, Ending) {
        let (time, succeeds) = self.dependency.send(now, luck);
        let timeout = incident.stage.timeout;
        let timed_out = if incident.is_timeout_outside { Ending::Dropped } else { Ending::Error };
        let (time, ending) = match succeeds {
            _ if patience < time.min(timeout) => return (now + patience, Ending::Dropped),
            _ if time >= timeout => (timeout, timed_out),
            true => (time, Ending::Success),
            false => (time, Ending::Error),
        };
        *if ending == Ending::Success { &mut self.succeeded } else { &mut self.failed } += 1.0;
        (now + time, ending)
    }
}

impl Incident {
    /// Runs it with `guard`, and beside it with the knowing caller, on the same calls.
    pub fn run<G: Guard>(&self, seed: u64, mut guard: G) -> Score {
        let new = || Tally { dependency: Dependency::new(*self), succeeded: 0.0, failed: 0.0 };
        let (mut tested, mut knowing, mut rng) = (new(), new(), Rng::with_seed(seed));
        let mut running = BTreeMap::<(u64, u64), (G::Call, Ending)>::new();
        let (mut now, mut calls, mut rejected, mut served, mut capacity) = (0.0, 0, 0.0, 0.0, 0.0);
        while now < UNITS * self.stage.unit() {
            let gap = -(1.0 - rng.f64()).ln() / tested.dependency.traffic(now);
            now += gap;
            while let Some(next) = running.first_entry().filter(|it| it.key().0 <= nanos(now)) {
                let ((at, _), (call, ending)) = next.remove_entry();
                guard.advance_to(Duration::from_nanos(at));
                guard.end(call, ending);
            }
            guard.advance_to(Duration::from_nanos(nanos(now)));

            let luck = Luck { length: self.stage.shape.draw(&mut rng), dice: rng.f64() };
            let patience = match (self.fault, rng.f64()) {
                (Fault::Impatience(share), dice) if dice < share => {
                    self.stage.latency * dice / share
                }
                _ => f64::MAX,
            };
            let is_during = f64::from(u8::from(tested.dependency.is_during(now)));
            capacity += is_during * gap * tested.dependency.capacity(now);
            calls += 1;
            if knowing.dependency.is_worth_a_call(now) {
                knowing.send(self, now, luck, patience);
            }
            let Some(call) = guard.start() else {
                rejected += 1.0;
                continue;
            };
            let (end, ending) = tested.send(self, now, luck, patience);
            served += if ending == Ending::Success { is_during } else { 0.0 };
            running.insert((nanos(end), calls), (call, ending));
        }
        let percent = |count: f64| 100.0 * count / calls as f64;
        Score {
            lost: percent(knowing.succeeded - tested.succeeded),
            doomed: percent(tested.failed - knowing.failed),
            rejected: percent(rejected),
            served: 100.0 * served / capacity,
        }
    }
}
