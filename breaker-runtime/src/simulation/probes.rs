//! Leases.

use super::stepwise::Waiting;
use super::world::World;
use super::{IN_A_ROW, ms};
use crate::fleet::StoreHealth;
use crate::machine::State::{Closed, HalfOpen, Open};
use crate::machine::{Config, Origin, Outcome, Reason};

fn past_its_break(nodes: usize, probes: u32) -> World {
    let mut world = World::new(nodes, Config { probes: Some(probes), ..IN_A_ROW });
    world.fail(0, 5);
    world.run(ms(5_010));
    world
}

#[test]
fn processes_that_all_ask_at_once_get_exactly_the_probes_there_are() {
    for probes in [1, 3, 7] {
        let mut world = past_its_break(8, probes);
        let asking: Vec<_> = (0..16).map(|call| world.breaker(call % 8).begin()).collect();
        world.run(ms(50));
        let answers = asking.into_iter().map(|begun| {
            begun.unwrap_or_else(|waiting| {
                assert!(waiting.is_answered());
                waiting.end()
            })
        });
        let mut running: Vec<_> = answers.filter_map(Result::ok).collect();
        assert_eq!(running.len(), probes as usize);

        let last = running.pop().unwrap();
        running.into_iter().for_each(|probe| probe.end(Outcome::Success));
        world.run(ms(50));
        assert_eq!(world.states(), [HalfOpen; 8]);
        assert!((0..8).all(|node| world.admit(node).is_err()));
        last.end(Outcome::Success);
        world.run(ms(50));
        assert_eq!(world.states(), [Closed; 8]);
    }
}

#[test]
fn with_a_failure_rate_the_probes_of_all_processes_are_judged_by_it() {
    use Outcome::{Failure, Success};
    for (outcomes, state) in
        [([Failure, Success, Success], Closed), ([Success, Failure, Failure], Open)]
    {
        let mut world =
            World::new(4, Config { probes: Some(3), failure_rate: Some(0.5), ..IN_A_ROW });
        world.fail(0, 5);
        world.run(ms(5_300));
        for (node, outcome) in (1..).zip(outcomes) {
            assert_eq!(world.states(), [HalfOpen; 4]);
            world.admit(node).unwrap().end(outcome);
            world.run(ms(20));
        }
        assert_eq!(world.states(), [state; 4]);
    }
}

#[test]
fn only_as_many_calls_wait_as_could_probe() {
    let world = past_its_break(1, 2);
    let asking: Vec<_> = (0..5).map(|_| world.breaker(0).begin()).collect();
    assert_eq!(asking.iter().filter(|begun| begun.is_err()).count(), 2);
}

#[test]
fn successes_that_race_each_other_all_count() {
    let mut world = past_its_break(3, 3);
    let running: Vec<_> = (0..3).map(|node| world.admit(node).unwrap()).collect();
    world.run(ms(10));
    running.into_iter().for_each(|probe| probe.end(Outcome::Success));
    world.run(ms(20));
    assert_eq!(world.states(), [Closed; 3]);
}

#[test]
fn a_failed_probe_reopens_the_fleet_and_others_see_each_change() {
    let mut world = past_its_break(2, 1);
    let probe = world.admit(0).unwrap();
    world.run(ms(10));
    probe.end(Outcome::Failure);
    world.run(ms(10));
    let changes = [
        (Open, Reason::FailuresInARow),
        (HalfOpen, Reason::BreakEnded),
        (Open, Reason::ProbeFailed),
    ];
    assert_eq!(world.events(0), changes.map(|(state, reason)| (state, reason, Origin::Local)));
    assert_eq!(world.events(1), changes.map(|(state, reason)| (state, reason, Origin::Fleet)));
}

#[test]
fn a_process_that_missed_a_failed_probe_looks_at_the_new_deadline() {
    let mut world = past_its_break(3, 1);
    world.nodes[1].is_subscribed = false;
    world.fail(2, 1);
    world.run(ms(2));
    assert!(world.admit(1).err().unwrap().retry_after().unwrap() > ms(4_900));
}

#[test]
fn the_break_doubles_across_processes() {
    let mut world = World::new(
        2,
        Config { timeout: Some(ms(1_000)), max_timeout: Some(ms(8_000)), ..IN_A_ROW },
    );
    world.fail(0, 5);
    world.run(ms(1_010));
    world.fail(1, 1);
    world.run(ms(2_010));
    world.fail(0, 1);
    world.run(ms(10));
    assert!((ms(3_500)..ms(4_000)).contains(&world.breaker(1).snapshot().time_left.unwrap()));
}

#[test]
fn another_process_probes_once_a_dead_ones_lease_has_run_out() {
    let mut world = past_its_break(2, 1);
    std::mem::forget(world.admit(0).unwrap());
    world.crash(0, IN_A_ROW);
    world.run(ms(4_990));
    assert!(world.admit(1).is_err());
    world.run(ms(20));
    world.succeed(1, 1);
    world.run(ms(10));
    assert_eq!(world.states(), [Closed; 2]);
}

#[test]
fn a_probe_that_outlives_its_lease_can_still_close_the_fleet() {
    let mut world = past_its_break(2, 1);
    let slow = world.admit(0).unwrap();
    world.run(ms(5_010));
    let _next = world.admit(1).unwrap();
    world.run(ms(10));
    slow.end(Outcome::Success);
    world.run(ms(10));
    assert_eq!(world.states(), [Closed; 2]);
}

#[test]
fn a_dropped_probe_frees_its_slot_for_the_fleet() {
    let mut world = past_its_break(2, 1);
    drop(world.admit(0).unwrap());
    world.run(ms(90));
    assert!(world.admit(1).unwrap().is_probe());
}

#[test]
fn the_lease_of_a_call_that_is_dropped_while_it_waits_is_kept_for_a_second_only() {
    // Before its request is sent, while it travels, and after the answer.
    for waited in [0, 1, 10] {
        let mut world = past_its_break(2, 1);
        world.nodes[0].delay = ms(2);
        let waiting = world.breaker(0).begin().err().unwrap();
        if waited > 0 {
            world.run(ms(waited));
        }
        waiting.abandon();
        world.run(ms(1_020));
        assert!(world.admit(1).is_ok(), "after {waited} ms");
    }
}

#[test]
fn a_call_that_keeps_losing_to_other_processes_is_rejected_and_blames_no_store() {
    let mut world = past_its_break(2, 1_000);
    world.nodes[0].delay = ms(20);
    let waiting = world.breaker(0).begin().err().unwrap();
    let _rivals: Vec<_> = (0..240).map(|_| world.admit(1).unwrap()).collect();
    assert!(waiting.end().is_err());
    assert_eq!(world.health(0), StoreHealth::Up);
}

#[test]
fn a_process_that_wants_fewer_probes_than_have_passed_still_closes_the_fleet() {
    let mut world = past_its_break(1, 5);
    world.succeed(0, 3);
    world.run(ms(10));
    world.crash(0, IN_A_ROW);
    world.succeed(0, 1);
    assert_eq!(world.states(), [Closed]);
}

#[test]
fn failures_straight_after_the_closing_probe_count_in_the_new_period() {
    let mut world = past_its_break(2, 1);
    world.succeed(0, 1);
    world.fail(0, 4);
    world.run(ms(250));
    world.fail(1, 1);
    world.run(ms(10));
    assert_eq!(world.states(), [Open; 2]);
}

#[test]
fn a_probes_result_that_a_change_elsewhere_has_overtaken_is_forgotten() {
    let mut world = past_its_break(2, 3);
    let [slow, failing] = [0, 1].map(|node| world.admit(node).unwrap());
    world.run(ms(10));
    world.nodes[0].delay = ms(20);
    slow.end(Outcome::Success);
    failing.end(Outcome::Failure);
    world.run(ms(10));
    let reopened = world.entry().version;
    world.run(ms(200));
    assert_eq!((world.entry().version, world.states()), (reopened, vec![Open; 2]));
}

#[test]
fn a_store_that_is_too_far_to_wait_for_still_hands_out_the_probes() {
    for round_trip in [120, 220, 400, 800] {
        let mut world = past_its_break(6, 1);
        world.nodes.iter_mut().for_each(|node| node.delay = ms(round_trip / 2));
        let (mut waiting, mut probes) = (Vec::<Waiting>::new(), Vec::new());
        for _ in 0..300 {
            for node in 1..6 {
                match world.breaker(node).begin() {
                    Ok(answer) => probes.extend(answer),
                    Err(call) => waiting.push(call),
                }
            }
            world.run(ms(10));
            probes.extend(waiting.extract_if(.., |call| call.is_answered()).flat_map(Waiting::end));
        }
        assert_eq!(probes.len(), 1, "{round_trip} ms");
        assert!(round_trip > 240 || (0..6).all(|node| world.health(node) == StoreHealth::Up));
    }
}

#[test]
fn a_process_that_has_not_failed_gives_one_second_opinion_on_a_failed_probe() {
    for (outcome, state) in [(Outcome::Success, Closed), (Outcome::Failure, Open)] {
        let mut world = past_its_break(3, 1);
        world.fail(0, 1);
        world.run(ms(10));
        let opinion = world.admit(1).unwrap();
        assert!(world.admit(2).is_err() && world.admit(1).is_err());
        opinion.end(outcome);
        world.run(ms(10));
        assert_eq!(world.states(), [Open, state, state]);
        assert_eq!(world.admit(2).is_ok(), state == Closed);
    }
}

#[test]
fn a_process_that_has_succeeded_gives_one_second_opinion_on_a_slow_probe() {
    let mut world = World::new(4, IN_A_ROW);
    [1, 2].into_iter().for_each(|node| world.succeed(node, 1));
    world.run(ms(250));
    world.fail(0, 5);
    world.run(ms(5_010));
    let slow = world.admit(0).unwrap();
    assert!(world.admit(1).is_err());
    world.run(ms(250));
    assert!(world.admit(3).is_err());
    world.fail(1, 1);
    assert!(world.admit(2).is_err());
    slow.end(Outcome::Failure);
    world.run(ms(10));
    assert!(world.admit(2).is_err() && world.admit(3).is_err());
}
