//! How many requests a store gets.

use std::time::Duration;

use super::node::Line;
use super::world::World;
use super::{IN_A_ROW, ms};
use crate::machine::{Config, Outcome};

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
    assert!((12..=20).contains(&requests_in_a_second(Outcome::Success)));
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
    assert!(world.nodes[0].requests - before <= 32, "only the parent polls");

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
        assert!(world.nodes[0].hub().seats() <= 4_096 + 20);
        world.run(ms(3_000));
        assert!(world.nodes[0].hub().seats() <= 20);
    }
}

#[test]
fn a_dropped_breaker_stays_only_if_it_has_something_to_send() {
    let mut world = World::new(1, IN_A_ROW);
    let seats_after_dropping = |world: &mut World, outcome, settle| {
        let brief = super::node::breaker("brief", IN_A_ROW, &world.nodes[0].fleet, 1);
        assert!(world.call_on(&brief, outcome));
        world.run(ms(settle));
        drop(brief);
        let seats = world.nodes[0].hub().seats();
        world.run(ms(10));
        seats
    };
    assert_eq!(seats_after_dropping(&mut world, Outcome::Success, 0), 2);
    assert_eq!(seats_after_dropping(&mut world, Outcome::Success, 200), 1);
}

#[test]
fn a_flush_does_not_wait_for_a_breaker_that_is_dropped_meanwhile() {
    let mut world = World::new(1, IN_A_ROW);
    let brief = super::node::breaker("brief", IN_A_ROW, &world.nodes[0].fleet, 1);
    let flush = world.nodes[0].hub().flush();
    world.run(ms(0));
    drop(brief);
    world.run(ms(5));
    assert_eq!(flush.close(), Some(true));
}

#[test]
fn a_break_is_polled_slowly_unless_a_breaker_lacks_push() {
    for (is_pushed, is_key, most) in
        [(true, false, 8), (true, true, 8 + 32), (false, true, 8 + 32), (false, false, 64)]
    {
        let mut world =
            World::new(1, Config { timeout: Some(ms(60_000)), threshold: Some(1), ..IN_A_ROW });
        world.nodes[0].hub().set_pushing(is_pushed);
        let breaker = if is_key { world.breaker(0).key("eu") } else { world.breaker(0) };
        world.call_on(&breaker, Outcome::Failure);
        world.run(ms(100));
        let before = world.nodes[0].requests;
        world.run(ms(5_000));
        assert!(
            (most - 3..=most).contains(&(world.nodes[0].requests - before)),
            "{is_pushed} {is_key}"
        );
    }
}
