//! How many requests a store gets.

use std::time::Duration;

use super::node::Line;
use super::world::World;
use super::{BY_RATE, IN_A_ROW, ms};
use crate::machine::{Config, Outcome};
use crate::store::Action;

fn requests_in_a_second(outcome: Outcome) -> usize {
    let mut world = World::new(1, Config { threshold: Some(u32::MAX), ..IN_A_ROW });
    world.nodes[0].delay = Duration::from_micros(20);
    let before = world.nodes[0].requests;
    for _ in 0..10_000 {
        world.calls(0, outcome, 1);
        world.run(Duration::from_micros(100));
    }
    world.nodes[0].requests - before
}

#[test]
fn the_load_does_not_depend_on_the_call_rate() {
    assert!((6..=14).contains(&requests_in_a_second(Outcome::Success)));
    assert!((100..=200).contains(&requests_in_a_second(Outcome::Failure)));
    assert!(requests_in_a_second(Outcome::Ignored) <= 7);
}

#[test]
fn a_failure_reaches_the_store_within_ten_milliseconds() {
    let mut world =
        World::new(1, Config { window: Some(ms(60_000)), threshold: Some(100), ..IN_A_ROW });
    for failures in 1..50 {
        world.fail(0, 1);
        world.run(ms(10));
        assert_eq!(world.stored('f'), failures);
    }
}

#[test]
fn quiet_keys_cause_no_requests_and_idle_breakers_none_at_all() {
    let mut world = World::new(1, IN_A_ROW);
    (0..300).for_each(|key| {
        assert!(
            world
                .call_on(&world.breaker(0).key(key), [Outcome::Success, Outcome::Failure][key % 2])
        )
    });
    world.run(ms(200));
    let before = world.nodes[0].requests;
    world.run(ms(5_000));
    assert!(world.nodes[0].requests - before <= 2 * 32 + 8, "only the parent and its index poll");

    world.fail(0, 5);
    world.run(ms(10_200));
    let before = world.nodes[0].requests;
    world.run(ms(60_000));
    assert_eq!(world.nodes[0].requests, before);
}

#[test]
fn a_breaker_in_use_never_waits_again() {
    let mut world = World::new(1, IN_A_ROW);
    for _ in 0..10 {
        world.run(ms(9_900));
        let permit = world.breaker(0).begin().ok().unwrap().unwrap();
        permit.end(Outcome::Success);
    }
}

#[test]
fn keys_that_come_and_go_during_an_outage_leave_nothing_behind() {
    for line in [Line::Refused, Line::Cut] {
        let mut world = World::new(1, Config { max_keys: Some(10), ..IN_A_ROW });
        world.set_lines(line);
        (0..6_000)
            .for_each(|key| assert!(world.call_on(&world.breaker(0).key(key), Outcome::Failure)));
        assert!(world.nodes[0].client().slots() <= 4_096 + 20);
        world.run(ms(3_000));
        assert!(world.nodes[0].client().slots() <= 20);
    }
}

#[test]
fn a_dropped_breaker_stays_only_if_it_has_something_to_send() {
    let mut world = World::new(1, IN_A_ROW);
    let slots_after_dropping = |world: &mut World, outcome, settle| {
        let brief = super::node::breaker("brief", IN_A_ROW, &world.nodes[0].fleet, 1);
        assert!(world.call_on(&brief, outcome));
        world.run(ms(settle));
        drop(brief);
        let slots = world.nodes[0].client().slots();
        world.run(ms(10));
        slots
    };
    // Each breaker has a slot, and so has the index of its keys.
    assert_eq!(slots_after_dropping(&mut world, Outcome::Success, 0), 4);
    assert_eq!(slots_after_dropping(&mut world, Outcome::Success, 200), 2);
}

#[test]
fn a_flush_does_not_wait_for_a_breaker_that_is_dropped_meanwhile() {
    let mut world = World::new(1, IN_A_ROW);
    let brief = super::node::breaker("brief", IN_A_ROW, &world.nodes[0].fleet, 1);
    let flush = world.nodes[0].client().flush();
    world.run(ms(0));
    drop(brief);
    world.run(ms(5));
    assert_eq!(flush.close(), Some(true));
}

#[test]
fn a_break_is_polled_slowly_unless_a_breaker_lacks_push() {
    for (is_pushed, is_key, most) in
        [(true, false, 8), (true, true, 2 * 32 + 8), (false, true, 2 * 32 + 8), (false, false, 64)]
    {
        let mut world =
            World::new(1, Config { timeout: Some(ms(60_000)), threshold: Some(1), ..IN_A_ROW });
        world.nodes[0].client().set_pushing(is_pushed);
        let breaker = if is_key { world.breaker(0).key("eu") } else { world.breaker(0) };
        world.call_on(&breaker, Outcome::Failure);
        world.run(ms(100));
        let before = world.nodes[0].requests;
        world.run(ms(5_000));
        assert!(
            (most - most / 8..=most).contains(&(world.nodes[0].requests - before)),
            "{is_pushed} {is_key}"
        );
    }
}

#[test]
fn a_healthy_breaker_writes_once_an_hour_to_stay_listed() {
    let mut world = World::new(1, IN_A_ROW);
    for _ in 0..7_000 {
        world.succeed(0, 3);
        world.run(ms(1_000));
    }
    assert_eq!((world.writes, world.entry().counts.is_empty()), (2, false));
}

/// A process whose index is complete, and whose store is 50 ms away.
fn with_known_keys(config: Config) -> World {
    let mut world = World::new(1, config);
    world.nodes[0].delay = ms(25);
    world.call_on(&world.breaker(0).key("first"), Outcome::Ignored);
    world.run(ms(500));
    world
}

#[test]
fn new_healthy_keys_wait_for_nothing_and_cause_no_request() {
    let mut world = with_known_keys(IN_A_ROW);
    let (requests, writes) = (world.nodes[0].requests, world.writes);
    for key in 0..30_000 {
        let call = world.breaker(0).key(key).begin().ok().expect("it waits");
        call.unwrap().end(Outcome::Success);
    }
    world.run(ms(1_000));
    assert!(world.nodes[0].requests - requests <= 14, "only the parent and its index poll");
    assert_eq!(world.writes, writes);
}

#[test]
fn a_healthy_key_writes_nothing_however_busy() {
    let mut world = with_known_keys(IN_A_ROW);
    let (key, writes) = (world.breaker(0).key("eu"), world.writes);
    for _ in 0..3_000 {
        assert!(world.call_on(&key, Outcome::Success));
        world.run(ms(1));
    }
    assert_eq!(world.writes, writes);
}

#[test]
fn keys_with_nothing_to_send_are_not_visited() {
    for config in [IN_A_ROW, BY_RATE] {
        let mut world = with_known_keys(config);
        for (key, calls) in (0..500).zip([1, 20].into_iter().cycle()) {
            (0..calls)
                .for_each(|_| _ = world.call_on(&world.breaker(0).key(key), Outcome::Success));
        }
        world.run(ms(1_000));
        assert_eq!(world.nodes[0].client().booked(), 2, "the parent and its index");
    }
}

#[test]
fn a_key_that_has_recovered_or_was_reset_makes_no_call_wait() {
    let mut world = with_known_keys(Config { max_keys: Some(1), ..IN_A_ROW });
    world.breaker(0).key("eu").force_open();
    world.run(ms(300));
    assert!(world.breaker(0).key("us").begin().is_ok());
    world.breaker(0).key("eu").reset();
    world.run(ms(300));
    drop(world.breaker(0).key("us"));
    assert!(world.breaker(0).key("eu").begin().is_ok());
}

#[test]
fn ignored_probes_cause_no_more_requests_however_many_there_are() {
    let mut world = World::new(2, IN_A_ROW);
    world.fail(0, 5);
    world.run(ms(5_010));
    let (start, writes) = (world.now(), world.writes);
    while world.now() < start + ms(1_000) {
        world.calls(0, Outcome::Ignored, 10);
        world.run(ms(1));
    }
    assert!(world.writes - writes <= 27, "{}", world.writes - writes);
}

#[test]
fn ten_thousand_keys_hold_up_neither_a_breaker_nor_a_command() {
    let mut world = with_known_keys(BY_RATE);
    let operator = world.join(BY_RATE);
    let other = super::node::breaker("other", BY_RATE, &world.nodes[0].fleet, 1);
    let forced = world.breaker(0).key("eu");
    world.call_on(&other, Outcome::Ignored);
    (0..9_000).for_each(|key| _ = world.call_on(&world.breaker(0).key(key), Outcome::Failure));
    world.call_on(&other, Outcome::Success);
    world.breaker(operator).key("eu").force_open();
    world.run(ms(250));
    assert!(!world.request("breaker:v1::other", Action::Read).counts.is_empty());
    assert!(world.admit_on(&forced).is_err());
    world.breaker(operator).force_open();
    world.run(ms(150));
    assert!(world.admit_on(&world.breaker(0).key("new")).is_err());
    assert!(world.nodes[0].client().booked() > 1_000, "the backlog is still there");
}
