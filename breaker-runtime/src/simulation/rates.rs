//! Trips by rate.

use super::world::{ID, World};
use super::{BY_RATE, ms};
use crate::machine::Origin::{Fleet, Local};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Counts, Outcome, Reason};
use crate::store::{Action, Batch, Edit};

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
fn a_trip_opens_the_fleet_at_once_wherever_its_counting_is_said_to_have_begun() {
    for began_ahead in [ms(0), ms(19_000), ms(3_600_000)] {
        let mut world = World::new(2, BY_RATE);
        let began = (world.store_epoch + began_ahead).as_micros() as i64;
        let edits = vec![("began".into(), Edit::Set(began))];
        world.request(ID, Action::Apply(Batch { generation: 0, edits, keep: ms(60_000) }));
        world.run(ms(200));
        world.fail(0, 5);
        world.run(ms(10));
        assert_eq!(world.states(), [Open, Open]);
        world.run(ms(5_000));
        world.succeed(0, 2);
    }
}

#[test]
fn ten_successes_and_seconds_later_six_failures_elsewhere_open_nothing() {
    let mut world = World::new(2, BY_RATE);
    world.succeed(0, 10);
    world.run(ms(3_000));
    world.fail(1, 6);
    world.run(ms(500));
    assert_eq!(world.states(), [Closed; 2]);
    assert_eq!(world.breaker(1).snapshot().counts, Counts::new(10, 6));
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
    assert_eq!(world.events(0), [(Open, Reason::FailureRate, Local)]);
    world.breaker(5).reset();
    world.run(ms(10));
    one_sick_among_ten(&mut world);
    assert_eq!(world.events(0).len(), 3);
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
fn a_very_short_break_ends_in_one_probe() {
    let mut world = World::new(1, Config { timeout: Some(ms(50)), ..BY_RATE });
    world.fail(0, 5);
    world.run(ms(60));
    assert!(world.admit(0).unwrap().is_probe());
}

#[test]
fn a_very_short_window_trips_the_fleet_too() {
    let mut world = World::new(2, Config { window: Some(ms(60)), ..BY_RATE });
    world.fail(0, 5);
    world.run(ms(300));
    assert_eq!(world.states(), [Open; 2]);
}

#[test]
fn a_flush_waits_for_the_trip_that_the_stores_counts_bring() {
    let mut world = World::new(2, BY_RATE);
    world.fail(1, 4);
    world.run(ms(10));
    world.fail(0, 1);
    let flush = world.nodes[0].client().flush();
    world.run(ms(1));
    assert_eq!(flush.take(), None);
    world.run(ms(2));
    assert_eq!((flush.take(), world.states()), (Some(true), vec![Open; 2]));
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
