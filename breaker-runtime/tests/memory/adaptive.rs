//! The adaptive policy, on a manual clock.

use std::sync::mpsc;
use std::time::Duration;

use breaker_runtime::State::{Closed, HalfOpen, Open};
use breaker_runtime::{Breaker, ManualClock, Outcome, OwnedPermit, Reason};
use test_incidents::{Ending, Fault, Guard, Incident, NoBreaker, Score, Shape, Stage};

use crate::support::*;

/// A breaker as the incidents call it.
struct Subject {
    breaker: Breaker,
    clock: ManualClock,
    now: Duration,
}

impl Subject {
    fn new() -> Self {
        let (breaker, clock) = breaker(|b| b.adaptive(true));
        Self { breaker, clock, now: Duration::ZERO }
    }
}

impl Guard for Subject {
    type Call = OwnedPermit;

    fn advance_to(&mut self, now: Duration) {
        self.clock.advance(now - std::mem::replace(&mut self.now, now));
    }

    fn start(&mut self) -> Option<OwnedPermit> {
        self.breaker.try_acquire_owned().ok()
    }

    fn end(&mut self, call: OwnedPermit, ending: Ending) {
        match ending {
            Ending::Success => call.record(Outcome::Success),
            Ending::Error => call.record(Outcome::Failure),
            Ending::Dropped => drop(call),
        }
    }
}

/// Calls of 20 ms at an even pace.
struct Steady {
    breaker: Breaker,
    clock: ManualClock,
    gap: Duration,
    running: std::collections::VecDeque<Option<(OwnedPermit, Outcome)>>,
}

impl Steady {
    fn new(rate: u32) -> Self {
        let (breaker, clock) = breaker(|b| b.adaptive(true));
        let running = (0..rate / 50).map(|_| None).collect();
        Self { breaker, clock, gap: Duration::from_secs(1) / rate, running }
    }

    /// Returns how many calls ran, and how many were rejected.
    fn run(&mut self, span: Duration, mut outcome: impl FnMut() -> Outcome) -> (u32, u32) {
        let (calls, mut ran) = (span.div_duration_f64(self.gap).round() as u32, 0);
        for _ in 0..calls {
            self.clock.advance(self.gap);
            if let Some((permit, outcome)) = self.running.pop_front().flatten() {
                permit.record(outcome);
            }
            let permit = self.breaker.try_acquire_owned().ok();
            ran += u32::from(permit.is_some());
            self.running.push_back(permit.map(|permit| (permit, outcome())));
        }
        (ran, calls - ran)
    }
}

/// One whose probe has just passed, after an outage of some seconds.
fn recovering() -> (Breaker, ManualClock) {
    let (breaker, clock) = breaker(|b| b.adaptive(true));
    fail_until_open(&breaker);
    clock.advance(ms(5_000));
    succeed(&breaker, 1);
    (breaker, clock)
}

fn fail_until_open(breaker: &Breaker) -> usize {
    (0..1_000).take_while(|_| breaker.try_call(|| Err::<(), _>("down")).is_ok()).count()
}

fn fill(breaker: &Breaker) -> Vec<OwnedPermit> {
    (0..1_000).map_while(|_| breaker.try_acquire_owned().ok()).collect()
}

#[test]
fn it_opens_when_most_calls_fail_and_not_when_half_do() {
    let (parent, _) = breaker(|b| b.adaptive(true));
    assert_eq!(fail_until_open(&parent.key("down")), 8);
    for _ in 0..1_000 {
        fail(&parent, 5);
        succeed(&parent, 5);
    }
    let mostly_failing = [Err(()), Err(()), Err(()), Ok(())].into_iter().cycle().take(100);
    assert!(mostly_failing.map(|result| parent.try_call(|| result)).any(|it| it.is_err()));
}

#[test]
fn it_probes_soon_then_less_often_and_at_least_once_in_each_timeout() {
    let (breaker, clock) = breaker(|b| b.adaptive(true).timeout(ms(2_000)));
    fail_until_open(&breaker);
    let next_break = |_| {
        let length = rejected(&breaker).unwrap();
        clock.advance(length);
        fail(&breaker, 1);
        length
    };
    let breaks = Vec::from_iter((0..20).map(next_break));
    assert!(breaks.is_sorted(), "{breaks:?}");
    assert_eq!((breaks[0], breaks[19]), (ms(25), ms(2_000)));
}

#[test]
fn after_a_good_probe_it_is_half_open_with_a_limit_until_that_no_longer_binds() {
    let (breaker, clock) = recovering();
    let (sender, events) = mpsc::channel();
    breaker.on_change(move |event| _ = sender.send((event.from(), event.to(), event.reason())));
    let seen = breaker.snapshot();
    assert_eq!((seen.state, seen.limit), (HalfOpen, Some(2)));
    for limit in [2, 4, 7, 12] {
        let calls = fill(&breaker);
        assert_eq!((calls.len(), rejected(&breaker)), (limit, None));
        calls.into_iter().for_each(|call| call.record(Outcome::Success));
    }
    clock.advance(ms(8_000));
    assert_eq!((breaker.state(), fill(&breaker).len()), (Closed, 1_000));
    assert_eq!(Vec::from_iter(events.try_iter()), [(HalfOpen, Closed, Reason::LimitLifted)]);
}

#[test]
fn a_call_that_is_dropped_leaked_or_endless_gives_up_its_place() {
    let (breaker, clock) = recovering();
    drop(fill(&breaker));
    std::mem::forget(fill(&breaker));
    for _ in 0..5 {
        rejected(&breaker);
        clock.advance(ms(1_000));
    }
    let endless = fill(&breaker);
    assert_eq!((endless.len(), breaker.state()), (2, HalfOpen));
}

#[test]
fn failures_just_after_a_good_probe_soon_open_it_again() {
    let (breaker, _) = recovering();
    assert_eq!((fail_until_open(&breaker), breaker.state()), (3, Open));
}

#[test]
fn a_reset_or_a_force_lifts_the_limit() {
    for command in [Breaker::reset, Breaker::force_closed] {
        let (breaker, _) = recovering();
        command(&breaker);
        assert_eq!((breaker.snapshot().limit, fill(&breaker).len()), (None, 1_000));
    }
}

#[test]
fn errors_that_load_does_not_cause_cost_under_one_call_in_a_hundred() {
    for (rate, seconds) in [(50, 600), (500, 100), (10_000, 15)] {
        let (mut steady, mut rng) = (Steady::new(rate), fastrand::Rng::with_seed(1));
        let flaky = || if rng.f64() < 0.3 { Outcome::Failure } else { Outcome::Success };
        let (ran, rejected) = steady.run(ms(seconds * 1_000), flaky);
        assert!(rejected * 100 < ran, "{rejected} at {rate}");
    }
}

#[test]
fn after_a_clean_outage_all_traffic_is_back_within_a_second_of_a_good_probe() {
    for rate in [50, 500, 10_000] {
        let mut steady = Steady::new(rate);
        steady.run(ms(2_000), || Outcome::Success);
        let (doomed, _) = steady.run(ms(10_000), || Outcome::Failure);
        assert!(doomed < rate, "{doomed} at {rate}");
        while steady.breaker.snapshot().limit.is_none() {
            steady.run(steady.gap, || Outcome::Success);
        }
        assert!(steady.run(ms(1_000), || Outcome::Success).0 > rate / 2);
        assert_eq!(steady.run(ms(3_000), || Outcome::Success).1, 0);
        assert_eq!(steady.breaker.state(), Closed);
    }
}

#[test]
fn a_start_with_quick_errors_and_slow_successes_does_not_open_it() {
    for (rate, latency) in [(5.0, 20.0), (50.0, 5.0), (500.0, 0.5)] {
        let stage = Stage { rate, latency, shape: Shape::Even, timeout: 2.0 * latency };
        let incident =
            Incident { name: "", fault: Fault::Background(0.3), stage, is_timeout_outside: false };
        assert_eq!(incident.run(1, Subject::new()).rejected, 0.0, "{stage:?}");
    }
}

#[test]
fn in_each_kind_of_incident_its_regret_is_small() {
    for incident in test_incidents::tuning()
        .into_iter()
        .filter(|it| it.stage.rate == 50.0 && it.stage.timeout == 1.0)
    {
        let score = Score::mean((0..3).map(|seed| incident.run(seed, Subject::new())));
        let without = Score::mean((0..3).map(|seed| incident.run(seed, NoBreaker)));
        assert!(score.regret() < 10.0_f64.min(without.regret() + 1.0), "{incident:?}: {score:?}");
        assert!(!incident.fault.is_overload() || score.served >= 85.0, "{incident:?}: {score:?}");
    }
}

#[test]
fn it_excludes_the_settings_of_the_fixed_policies() {
    let adaptive = || Breaker::builder("excluding").adaptive(true);
    for (setting, builder) in [
        ("threshold", adaptive().threshold(5)),
        ("window", adaptive().window(ms(1_000))),
        ("failure_rate", adaptive().failure_rate(0.5)),
        ("min_calls", adaptive().min_calls(5)),
        ("probes", adaptive().probes(1)),
        ("max_timeout", adaptive().max_timeout(ms(9_000))),
    ] {
        assert_eq!(builder.clone().build().unwrap_err().setting(), setting);
        assert_eq!(builder.adaptive(false).build().is_ok(), setting != "min_calls");
    }
    assert_eq!(adaptive().factory().unwrap_err().setting(), "adaptive");
    assert!(adaptive().timeout(ms(9_000)).slow_call(ms(100)).max_keys(9).build().is_ok());
}
