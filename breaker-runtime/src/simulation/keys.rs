//! Keys in a fleet.

use super::world::World;
use super::{IN_A_ROW, ms};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Outcome};

const LONG_BREAK: Config = Config { timeout: Some(ms(600_000)), ..IN_A_ROW };

fn fail(world: &mut World, node: usize, key: &str, times: usize) {
    (0..times)
        .for_each(|_| assert!(world.call_on(&world.breaker(node).key(key), Outcome::Failure)));
    world.run(ms(20));
}

fn runs(world: &mut World, node: usize, key: &str) -> bool {
    world.call_on(&world.breaker(node).key(key), Outcome::Ignored)
}

#[test]
fn each_key_is_shared_on_its_own_and_stored_without_its_secrets() {
    let mut world = World::new(2, LONG_BREAK);
    let (first, second) = ("https://ann:pw@a.test/x?t=1", "https://ann:pw@a.test/x?t=2");
    fail(&mut world, 0, first, 3);
    fail(&mut world, 1, first, 2);
    assert!(!runs(&mut world, 0, first) && runs(&mut world, 0, second));
    assert_eq!(world.states(), [Closed; 2]);
    let id = format!("breaker:v1::payments:https://a.test/x#{}", crate::key::digest(first));
    assert_eq!(world.table.list("", world.store_epoch), [id]);
}

#[test]
fn a_parents_force_reaches_keys_in_every_process_and_is_stored_once() {
    let mut world = World::new(2, LONG_BREAK);
    assert!(runs(&mut world, 1, "known"));
    world.breaker(0).force_open();
    world.run(ms(20));
    let late = world.join(LONG_BREAK);
    assert!(
        !runs(&mut world, 1, "known")
            && !runs(&mut world, 1, "new")
            && !runs(&mut world, late, "new")
    );
    assert_eq!(world.table.list("", world.store_epoch + ms(1 << 40)).len(), 1);
    world.breaker(late).reset();
    world.run(ms(20));
    assert!(runs(&mut world, 1, "known") && runs(&mut world, 1, "new"));
}

#[test]
fn a_parents_reset_reaches_keys_that_no_process_holds() {
    let mut world = World::new(2, LONG_BREAK);
    fail(&mut world, 0, "open", 5);
    fail(&mut world, 0, "nearly", 4);
    world.crash(0, LONG_BREAK);
    world.breaker(1).reset();
    world.run(ms(20));
    assert!(runs(&mut world, 0, "open"));
    fail(&mut world, 0, "nearly", 4);
    fail(&mut world, 1, "nearly", 1);
    assert!(!runs(&mut world, 0, "nearly"));
}

#[test]
fn a_break_that_began_after_the_parents_reset_stands() {
    let mut world = World::new(2, LONG_BREAK);
    world.unsubscribe(1);
    assert!(runs(&mut world, 1, "eu"));
    world.run(ms(11_000));
    world.breaker(0).reset();
    world.run(ms(20));
    fail(&mut world, 0, "eu", 5);
    let late = world.join(LONG_BREAK);
    assert!(!runs(&mut world, 1, "eu") && !runs(&mut world, late, "eu"));
    world.run(ms(1_000));
    assert!(!runs(&mut world, 0, "eu"));
}

#[test]
fn a_parents_reset_clears_an_idle_keys_break_in_the_store_at_once() {
    let mut world = World::new(1, LONG_BREAK);
    fail(&mut world, 0, "eu", 5);
    world.run(ms(11_000));
    world.breaker(0).reset();
    world.run(ms(20));
    let id = world.table.list("breaker:v1::payments:", world.store_epoch).remove(0);
    assert!(world.request(&id, crate::store::Action::Read).record.starts_with("1 closed reset"));
}

#[test]
fn a_busy_key_keeps_its_parent_listening_for_orders() {
    let mut world = World::new(2, LONG_BREAK);
    world.unsubscribe(1);
    world.run(ms(11_000));
    for _ in 0..30 {
        assert!(runs(&mut world, 1, "eu"));
        world.run(ms(1_000));
    }
    world.breaker(0).force_open();
    world.run(ms(1_000));
    assert!(!runs(&mut world, 1, "eu"));
}

#[test]
fn a_quiet_key_hears_of_a_trip_by_push_or_by_polling_or_on_subscribing_again() {
    for (pushed, polled) in [(true, false), (false, true), (false, false)] {
        let mut world = World::new(2, LONG_BREAK);
        assert!(runs(&mut world, 1, "eu"));
        world.nodes[1].is_subscribed = pushed;
        world.nodes[1].hub().set_pushing(!polled);
        world.run(ms(100));
        fail(&mut world, 0, "eu", 5);
        if !pushed && !polled {
            world.nodes[1].hub().set_pushing(true);
        }
        world.run(ms(900));
        assert_eq!(world.breaker(1).key("eu").snapshot().state, Open);
    }
}

#[test]
fn an_evicted_key_finds_its_counts_in_the_store_again() {
    let mut world = World::new(1, Config { max_keys: Some(1), ..LONG_BREAK });
    for round in 0..6 {
        assert_eq!(world.call_on(&world.breaker(0).key("eu"), Outcome::Failure), round < 5);
        drop(world.breaker(0).key("us"));
        world.run(ms(20));
    }
    assert_eq!(world.nodes[0].hub().seats(), 2);
}

#[test]
fn a_keys_streak_that_a_success_elsewhere_has_ended_does_not_open_the_fleet() {
    for success_elsewhere in [true, false] {
        let mut world = World::new(2, LONG_BREAK);
        fail(&mut world, 0, "eu", 1);
        world.run(ms(250));
        let outcome = if success_elsewhere { Outcome::Success } else { Outcome::Ignored };
        assert!(world.call_on(&world.breaker(1).key("eu"), outcome));
        world.run(ms(250));
        fail(&mut world, 0, "eu", 4);
        assert_eq!([runs(&mut world, 0, "eu"), runs(&mut world, 1, "eu")], [success_elsewhere; 2]);
        assert_eq!(world.events(1).is_empty(), success_elsewhere);
    }
}

#[test]
fn a_key_one_failure_from_a_trip_keeps_its_view_fresh() {
    let mut world = World::new(2, LONG_BREAK);
    fail(&mut world, 0, "eu", 4);
    assert!(world.call_on(&world.breaker(1).key("eu"), Outcome::Success));
    world.run(ms(250));
    fail(&mut world, 0, "eu", 1);
    assert_eq!(world.events(0), []);
}

#[test]
fn a_keys_first_call_hears_of_a_force_that_its_idle_parent_missed() {
    let mut world = World::new(2, LONG_BREAK);
    world.unsubscribe(1);
    world.run(ms(11_000));
    world.breaker(0).force_open();
    world.run(ms(20));
    assert!(!runs(&mut world, 1, "eu"));
}

#[test]
fn a_parents_reset_clears_the_counts_of_keys_in_use_at_once_and_leaves_idle_ones_asleep() {
    let mut world = World::new(2, LONG_BREAK);
    fail(&mut world, 0, "idle", 1);
    world.run(ms(11_000));
    fail(&mut world, 0, "busy", 1);
    world.breaker(1).reset();
    world.run(ms(10));
    let ids = world.table.list("breaker:v1::payments:", world.store_epoch);
    let has_record = |id: &String| !world.request(id, crate::store::Action::Read).record.is_empty();
    assert_eq!(ids.iter().map(has_record).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_parents_order_from_elsewhere_ends_a_keys_earlier_break_and_spares_a_later_one() {
    let mut world = World::new(2, LONG_BREAK);
    fail(&mut world, 1, "before", 5);
    world.nodes[1].is_subscribed = false;
    world.nodes[1].delay = ms(40);
    world.breaker(0).reset();
    world.run(ms(5));
    world.breaker(1).key("after").force_open();
    world.run(ms(500));
    let states = ["before", "after"].map(|key| world.breaker(1).key(key).snapshot().state);
    assert_eq!(states, [Closed, Open]);
}

#[test]
fn a_keys_entry_expires_an_hour_after_its_last_use() {
    let mut world = World::new(1, LONG_BREAK);
    fail(&mut world, 0, "eu", 1);
    let listed = |seconds: u64| world.table.list("", world.store_epoch + ms(seconds * 1_000)).len();
    assert_eq!([listed(4_199), listed(4_201)], [1, 0]);
}

#[test]
fn many_keys_share_a_round_and_a_push_stirs_only_its_own() {
    let mut world = World::new(2, LONG_BREAK);
    let waiting: Vec<_> =
        (0..100).map(|key| world.breaker(0).key(key).begin().err().unwrap()).collect();
    world.run(ms(1));
    assert!(waiting.iter().all(|call| call.is_answered()));
    let before = world.nodes[0].requests;
    world.breaker(1).key(7).force_open();
    world.run(ms(10));
    assert_eq!(world.nodes[0].requests - before, 1);
}
