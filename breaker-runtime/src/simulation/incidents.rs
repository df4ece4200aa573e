//! What sharing does in each kind of incident: for each policy, and for breakers and keys.
//! `CIRCUIT_BREAKER_TEST_SEEDS=100` makes a longer run, and `--nocapture` shows the figures.

use std::time::Duration;

use super::traffic::{Caller, Calls, Setup, Traffic};
use super::{ADAPTIVE, BY_RATE, IN_A_ROW, ms, seeds};
use crate::machine::Config;

const BREAK: Duration = ms(1_000);
const BUSY: Caller = Caller::healthy(50.0);
const QUIET: Caller = Caller::healthy(1.0);

fn setups(timeout: Duration) -> impl Iterator<Item = Setup> {
    let kinds = [IN_A_ROW, BY_RATE, ADAPTIVE]
        .into_iter()
        .flat_map(|config| [(config, false), (config, true)]);
    kinds.flat_map(move |(config, is_keyed)| {
        let config = Config { timeout: Some(timeout), ..config };
        (0..seeds(1)).map(move |seed| Setup { config, is_keyed, is_shared: true, seed })
    })
}

fn policy(setup: Setup) -> &'static str {
    match setup.config {
        Config { adaptive: Some(true), .. } => "adaptive",
        Config { failure_rate: Some(_), .. } => "by rate",
        _ => "in a row",
    }
}

fn label(setup: Setup) -> String {
    let what = if setup.is_keyed { "a key" } else { "a breaker" };
    format!("{}, {what}, seed {}", policy(setup), setup.seed)
}

fn sum(calls: &[Calls], figure: fn(&Calls) -> u64) -> u64 {
    calls.iter().map(figure).sum()
}

fn doomed(calls: &[Calls]) -> u64 {
    sum(calls, |it| it.failed.len() as u64)
}

/// When calls were rejected, in order.
fn rejections(calls: &[Calls]) -> Vec<Duration> {
    let mut times = Vec::from_iter(calls.iter().flat_map(|it| it.rejected.iter().copied()));
    times.sort();
    times
}

/// The ways in which a process that makes `rate` calls a second can fail every one.
fn sicknesses(rate: f64) -> [Caller; 7] {
    let sick = Caller::healthy(rate).failing(1.0);
    let fast = Caller { rate: 2_000.0, latency: ms(0), ..sick };
    let restarting = Caller { restarts_each_second: true, ..fast };
    let (slow, hanging) =
        (Caller { latency: ms(1_500), ..sick }, Caller { latency: ms(8_000), ..sick });
    let slow_restarting = Caller { latency: ms(600), rate: 50.0, ..restarting };
    [sick, fast, slow, Caller { retries: 5, ..sick }, restarting, hanging, slow_restarting]
}

/// The first `sick` of the callers are `sickness`, and the others `healthy`.
fn mixed(nodes: usize, sick: usize, sickness: Caller, healthy: Caller) -> Vec<Caller> {
    (0..nodes).map(|node| if node < sick { sickness } else { healthy }).collect()
}

/// The sick ones have been idle while the others have succeeded for a while.
fn with_sick(
    nodes: usize,
    sick: usize,
    sickness: Caller,
    healthy: Caller,
    setup: Setup,
) -> Vec<Calls> {
    let mut traffic = Traffic::new(nodes, setup);
    let warm_up = ms(300).max(Duration::from_secs_f64(6.0 / healthy.rate));
    traffic.run(warm_up, &mixed(nodes, sick, Caller::healthy(0.0), healthy));
    let span = setup.config.timeout.unwrap() * 6;
    traffic.run(span, &mixed(nodes, sick, sickness, healthy))
}

#[test]
fn a_third_of_a_busy_fleet_that_fails_every_call_opens_only_itself() {
    for setup in setups(BREAK) {
        for (sickness, nodes) in sicknesses(50.0).into_iter().flat_map(|it| [(it, 3), (it, 9)]) {
            let sick = nodes / 3;
            let shared = with_sick(nodes, sick, sickness, BUSY, setup);
            let unshared =
                with_sick(nodes, sick, sickness, BUSY, Setup { is_shared: false, ..setup });
            let (lost, ran) =
                (rejections(&shared[sick..]).len() as u64, sum(&shared[sick..], |it| it.succeeded));
            let (doomed, in_memory) = (doomed(&shared), doomed(&unshared));
            let figures = format!(
                "{}, {sick} of {nodes}, {sickness:?}: {lost} lost of {ran}, {doomed} doomed against {in_memory}",
                label(setup)
            );
            println!("{figures}");
            assert!(lost * 100 < ran && doomed <= in_memory + in_memory / 20 + 2, "{figures}");
        }
    }
}

#[test]
fn a_third_of_a_quiet_fleet_that_fails_every_call_costs_the_others_one_break_at_most() {
    let timeout = ms(5_000);
    for setup in setups(timeout) {
        for (sickness, nodes) in sicknesses(1.0).into_iter().flat_map(|it| [(it, 3), (it, 9)]) {
            let sickness = Caller { rate: sickness.rate.min(200.0), ..sickness };
            let healthy = &with_sick(nodes, nodes / 3, sickness, QUIET, setup)[nodes / 3..];
            let lost = rejections(healthy);
            // A sick process may take the probe, and the second opinion comes 250 ms later. After
            // that, a call or two may meet the one that decides.
            let later = lost.iter().filter(|at| **at > lost[0] + timeout + ms(250)).count();
            let figures = format!(
                "{}, {nodes}, {sickness:?}: {} lost, {later} of them after one break",
                label(setup),
                lost.len()
            );
            println!("{figures}");
            assert!(later <= 2, "{figures}");
        }
    }
}

#[test]
fn with_errors_everywhere_as_many_calls_succeed_as_without_sharing() {
    // One run has few breaks, so the runs with each policy are taken together.
    let runs = Vec::from_iter(setups(ms(5_000)));
    for runs in runs.chunk_by(|a, b| a.config == b.config) {
        for (nodes, rate, seconds) in
            [(2, 20.0, 240), (4, 50.0, 120), (10, 20.0, 90), (10, 1.0, 300)]
        {
            let share = |is_shared| {
                let callers = vec![Caller::healthy(rate).failing(0.3); nodes];
                let run = |setup: &Setup| {
                    Traffic::new(nodes, Setup { is_shared, ..*setup })
                        .run(Duration::from_secs(seconds), &callers)
                };
                let calls = Vec::from_iter(runs.iter().flat_map(run));
                let succeeded = sum(&calls, |it| it.succeeded) as f64;
                100.0 * succeeded
                    / (succeeded + doomed(&calls) as f64 + rejections(&calls).len() as f64)
            };
            let (shared, unshared) = (share(true), share(false));
            let figures = format!(
                "{}, {nodes} at {rate}: {shared:.1}% against {unshared:.1}%",
                policy(runs[0])
            );
            println!("{figures}");
            assert!(shared > unshared - 5.0, "{figures}");
        }
    }
}

#[test]
fn a_real_outage_gets_few_calls_and_all_resume_together() {
    // Under `adaptive` the breaks vary, and processes come back in turns.
    let fixed = setups(BREAK).filter(|setup| setup.config.adaptive.is_none());
    for (setup, probes) in fixed.flat_map(|setup| [(setup, 1), (setup, 3)]) {
        // A rate has to outweigh the successes in its window, shared or not.
        let warm_ups = [ms(0), ms(2_000)]
            .map(|span| (span, span.is_zero() || setup.config.failure_rate.is_none()));
        for (warm_up, is_bounded) in warm_ups {
            let run = |is_shared| {
                let config = Config { probes: Some(probes), ..setup.config };
                let mut traffic = Traffic::new(20, Setup { config, is_shared, ..setup });
                traffic.run(warm_up, &[BUSY; 20]);
                let outage = traffic.run(ms(10_000), &[BUSY.failing(1.0); 20]);
                (outage, traffic.run(ms(2_000), &[BUSY; 20]))
            };
            let ((outage, recovery), (unshared, _)) = (run(true), run(false));
            let (doomed, in_memory) = (doomed(&outage), doomed(&unshared));
            let late = outage
                .iter()
                .flat_map(|it| &it.failed)
                .filter(|at| **at > warm_up + ms(4_000))
                .count();
            // A process whose probe failed just as the dependency came back may sit out its own break.
            let mut resumed = Vec::from_iter(
                recovery.iter().map(|it| it.rejected.last().copied().unwrap_or_default()),
            );
            resumed.sort();
            let resumed = resumed[18];
            let spread = resumed
                .saturating_sub(recovery.iter().filter_map(|it| it.first_success).min().unwrap());
            let figures = format!(
                "{}, {probes} probes, after {warm_up:?}: {doomed} doomed against {in_memory}, {late} in the last six breaks, resumed within {spread:?}",
                label(setup)
            );
            println!("{figures}");
            let most = if is_bounded { 70 + 9 * (u64::from(probes) - 1) } else { in_memory };
            assert!(
                doomed <= most && late <= 6 * 2 * probes as usize && spread <= ms(50),
                "{figures}"
            );
        }
    }
}

#[test]
fn healthy_processes_that_start_behind_a_sick_one_are_not_kept_out() {
    for setup in setups(BREAK) {
        for (sickness, breaks) in [(sicknesses(50.0)[1], 1), (sicknesses(50.0)[4], 3)] {
            let mut traffic = Traffic::new(6, setup);
            traffic.run(ms(100), &mixed(6, 2, sickness, Caller::healthy(0.0)));
            let calls = traffic.run(BREAK * 6, &mixed(6, 2, sickness, BUSY));
            let shut_until = rejections(&calls[2..]).pop().unwrap_or_default();
            assert!(
                shut_until <= BREAK * breaks + ms(300),
                "{}, {sickness:?}: {shut_until:?}",
                label(setup)
            );
        }
    }
}

#[test]
fn while_nobody_succeeds_failures_add_up_and_quiet_and_new_processes_are_rejected() {
    for setup in setups(BREAK).filter(|setup| setup.config.adaptive.is_none()) {
        let mut traffic = Traffic::new(7, setup);
        let call = |traffic: &mut Traffic, node, outcome| {
            let parent = traffic.world.breaker(node);
            let breaker = if setup.is_keyed { parent.key("eu") } else { parent };
            let ran = traffic.world.call_on(&breaker, outcome);
            traffic.world.run(ms(250));
            ran
        };
        assert!(call(&mut traffic, 5, crate::Outcome::Success));
        assert!((0..5).all(|node| call(&mut traffic, node, crate::Outcome::Failure)));
        assert!([5, 6].iter().all(|node| !call(&mut traffic, *node, crate::Outcome::Success)));
    }
}
