//! A fleet under `adaptive`, in the incidents of the benchmark of decisions.

use std::time::Duration;

use test_incidents::{Ending, Guard, Incident, Score, Shape, Stage};

use super::stepwise::Permit;
use super::traffic::{Caller, Setup, Traffic};
use super::world::World;
use super::{ADAPTIVE, ms, seeds};
use crate::machine::{Origin, Outcome, Reason, State};

const NODES: usize = 20;

/// Each call goes to a process at random.
struct Fleet(Traffic, fastrand::Rng);

impl Guard for Fleet {
    type Call = (usize, Permit);

    /// A call that waited for the store has taken the world a little ahead.
    fn advance_to(&mut self, now: Duration) {
        self.0.world.run_pumped(now.saturating_sub(self.0.world.now()));
    }

    fn start(&mut self) -> Option<Self::Call> {
        let node = self.1.usize(..NODES);
        let permit = self.0.world.admit_on(&self.0.breakers[node]);
        self.0.world.pump(node);
        Some((node, permit.ok()?))
    }

    fn end(&mut self, (node, permit): Self::Call, ending: Ending) {
        match ending {
            Ending::Success => permit.end(Outcome::Success),
            Ending::Error => permit.end(Outcome::Failure),
            Ending::Dropped => drop(permit),
        }
        self.0.world.pump(node);
    }
}

fn traffic(is_shared: bool, seed: u64) -> Traffic {
    Traffic::new(NODES, Setup { config: ADAPTIVE, is_keyed: false, is_shared, seed })
}

/// `CIRCUIT_BREAKER_TEST_SEEDS` makes a longer run, with more rates of calls.
#[test]
fn in_no_incident_is_a_shared_fleet_worse_than_an_unshared_one() {
    let rates = if seeds(1) > 1 { &[20.0, 200.0, 1_000.0][..] } else { &[200.0] };
    let mut kinds = test_incidents::tuning();
    kinds.dedup_by_key(|incident| incident.name);
    let mut worse = Vec::new();
    for (kind, &rate) in kinds.iter().flat_map(|kind| rates.iter().map(move |rate| (kind, rate))) {
        let stage = Stage { rate, latency: 0.02, shape: Shape::LongTailed(0.5), timeout: 1.0 };
        let [shared, unshared] = [true, false].map(|is_shared| {
            let fleet = |seed| Fleet(traffic(is_shared, seed), fastrand::Rng::with_seed(!seed));
            let run = |seed| Incident { stage, ..*kind }.run(seed, fleet(seed));
            Score::mean((0..seeds(1)).map(run)).regret()
        });
        let figures = format!("{} at {rate}: {shared:.1} against {unshared:.1}", kind.name);
        println!("{figures}");
        worse.extend((shared > unshared + 0.5).then_some(figures));
    }
    assert!(worse.is_empty(), "{worse:#?}");
}

#[test]
fn a_fleet_comes_back_from_an_outage_with_no_stampede() {
    let busy = Caller { latency: ms(100), ..Caller::healthy(500.0) };
    let mut traffic = traffic(true, 1);
    traffic.run(ms(300), &[busy; NODES]);
    traffic.run(ms(3_000), &[busy.failing(1.0); NODES]);
    let mut sent = Vec::new();
    while sent.iter().filter(|it| **it > 0).count() < 12 {
        sent.push(traffic.run(ms(100), &[busy; NODES]).iter().map(|it| it.succeeded).sum::<u64>());
    }
    sent.retain(|it| *it > 0);
    // All that they would send is 1,000 in each 100 ms.
    assert!(sent[0] + sent[1] <= 6 * NODES as u64 && sent[11] >= 900, "{sent:?}");
}

#[test]
fn failures_add_up_across_processes_and_a_new_one_is_rejected() {
    let mut world = World::new(12, ADAPTIVE);
    for node in 0..10 {
        world.run(ms(250));
        world.fail(node, 1);
    }
    world.run(ms(10));
    assert!(world.admit(11).is_err());
    assert_eq!(world.events(11), [(State::Open, Reason::MostCallsFail, Origin::Fleet)]);
}
