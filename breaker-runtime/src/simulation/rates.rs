//! Trips by rate, which the fleet's totals have to bear out.

use super::world::World;
use super::{BY_RATE, ms};
use crate::machine::Origin::{Fleet, Local};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Outcome, Reason};

#[test]
fn the_rate_is_the_fleets() {
    let mut world = World::new(2, BY_RATE);
    world.succeed(0, 10);
    world.run(ms(250));
    world.fail(1, 1);
    world.run(ms(250));
    world.fail(1, 9);
    world.run(ms(250));
    assert_eq!(world.events(1), []);
    world.fail(0, 1);
    world.run(ms(120));
    assert_eq!(world.events(1), [(Open, Reason::FailureRate, Fleet)]);
    assert_eq!(world.breaker(1).snapshot().counts.calls(), 21);
}

#[test]
fn a_trip_opens_its_process_at_once_and_the_fleet_when_the_counts_are_ripe() {
    let mut world = World::new(2, BY_RATE);
    world.fail(0, 5);
    assert_eq!(world.states(), [Open, Closed]);
    world.run(ms(248));
    assert_eq!(world.states(), [Open, Closed]);
    world.run(ms(10));
    assert_eq!(world.states(), [Open, Open]);
    assert!(world.breaker(1).snapshot().time_left.unwrap().abs_diff(ms(4_742)) < ms(3));
}

#[test]
fn counts_are_unripe_again_after_the_window_has_emptied() {
    let mut world = World::new(2, Config { window: Some(ms(1_000)), ..BY_RATE });
    world.succeed(0, 1);
    world.run(ms(3_000));
    world.fail(0, 5);
    world.run(ms(240));
    assert_eq!(world.states(), [Open, Closed]);
}

/// One process fails every call, and ten others make ten times as many.
fn one_sick_among_ten(world: &mut World) {
    for _ in 0..100 {
        (0..5).for_each(|_| _ = world.call_on(&world.breaker(0), Outcome::Failure));
        (1..11).for_each(|node| world.succeed(node, 5));
        world.run(ms(10));
    }
}

#[test]
fn one_sick_process_does_not_open_the_fleet_even_after_a_recovery() {
    let mut world = World::new(11, BY_RATE);
    one_sick_among_ten(&mut world);
    assert_eq!(
        world.events(0),
        [(Open, Reason::FailureRate, Local), (Closed, Reason::Withdrawn, Local)]
    );
    world.breaker(5).reset();
    world.run(ms(10));
    one_sick_among_ten(&mut world);
    assert_eq!(world.events(0).len(), 4);
    assert_eq!(world.events(1), []);
}

#[test]
fn a_sick_process_does_not_outrun_a_burst_on_old_counts() {
    let mut world = World::new(11, BY_RATE);
    world.succeed(1, 1);
    world.run(ms(5_000));
    one_sick_among_ten(&mut world);
    assert_eq!(world.events(1), []);
}

#[test]
fn a_break_shorter_than_the_hold_still_ends_in_one_probe() {
    let mut world = World::new(1, Config { timeout: Some(ms(50)), ..BY_RATE });
    world.fail(0, 5);
    world.run(ms(60));
    assert!(world.admit(0).unwrap().is_probe());
}

#[test]
fn a_window_shorter_than_the_hold_is_judged_as_it_was_at_the_trip() {
    let mut world = World::new(2, Config { window: Some(ms(60)), ..BY_RATE });
    world.fail(0, 5);
    world.run(ms(300));
    assert_eq!(world.states(), [Open; 2]);
}

#[test]
fn a_flush_waits_for_the_verdict() {
    let mut world = World::new(2, BY_RATE);
    world.succeed(0, 1);
    world.run(ms(400));
    world.fail(0, 5);
    let (early, late) = (world.nodes[0].hub().flush(), world.nodes[0].hub().flush());
    world.run(ms(50));
    assert_eq!(early.close(), None);
    world.run(ms(60));
    assert_eq!((late.close(), world.states()), (Some(true), vec![Open; 2]));
}

#[test]
fn a_process_one_failure_from_a_trip_keeps_its_view_fresh() {
    let mut world = World::new(2, BY_RATE);
    world.fail(0, 4);
    world.run(ms(250));
    world.succeed(1, 10);
    world.run(ms(250));
    world.fail(0, 1);
    assert_eq!(world.events(0), []);
}

#[test]
fn without_push_a_sick_process_waits_for_the_others_to_hear_of_the_recovery() {
    // A key polls slowly, and so does any breaker if this process alone has push.
    for (is_key, first_unsubscribed) in [(true, 0), (false, 1)] {
        let mut world = World::new(6, BY_RATE);
        (first_unsubscribed..6).for_each(|node| world.unsubscribe(node));
        let of = |node| if is_key { world.breaker(node).key("eu") } else { world.breaker(node) };
        let breakers: Vec<_> = (0..6).map(of).collect();
        for step in 0..400 {
            if step == 100 {
                assert!(breakers.iter().all(|breaker| breaker.state() == Open));
                breakers[0].reset();
            }
            for (node, breaker) in breakers.iter().enumerate() {
                let is_sick = node == 0 || step < 50;
                world.call_on(breaker, if is_sick { Outcome::Failure } else { Outcome::Success });
            }
            world.run(ms(10));
        }
        assert_eq!(breakers[1].state(), Closed);
    }
}

#[test]
fn failures_that_wait_behind_a_batch_reach_the_verdict() {
    let mut world = World::new(2, BY_RATE);
    world.fail(0, 1);
    world.run(ms(0));
    world.fail(0, 4);
    world.run(ms(300));
    assert_eq!(world.states(), [Open; 2]);
}
