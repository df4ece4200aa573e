//! Keys in a fleet.

use std::time::Duration;

use super::world::World;
use super::{IN_A_ROW, ms, node};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Outcome};

const LONG_BREAK: Config = Config { timeout: Some(ms(600_000)), ..IN_A_ROW };

fn fail(world: &mut World, node: usize, key: &str, times: usize) {
    (0..times)
        .for_each(|_| assert!(world.call_on(&world.breaker(node).key(key), Outcome::Failure)));
    world.run(ms(20));
}

/// The ids of the keys' entries, `later` from now.
fn stored_keys(world: &World, later: Duration) -> Vec<String> {
    let ids = world.table.list("", world.store_epoch + later);
    ids.into_iter().filter(|id| id.contains('#')).collect()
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
    assert_eq!(stored_keys(&world, ms(0)), [id]);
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
fn a_parents_command_is_one_write_however_many_keys_are_in_trouble() {
    let mut world = World::new(2, LONG_BREAK);
    let keys = Vec::from_iter((0..60).map(|key| key.to_string()));
    for (key, failures) in keys.iter().zip([5, 4].into_iter().cycle()) {
        fail(&mut world, 0, key, failures);
        runs(&mut world, 1, key);
    }
    world.run(ms(500));
    let before = world.writes;
    world.breaker(0).reset();
    world.run(ms(5_000));
    assert_eq!(world.writes - before, 1);
    let late = world.join(LONG_BREAK);
    for key in &keys {
        fail(&mut world, 1, key, 1);
        assert!(runs(&mut world, 0, key) && runs(&mut world, late, key));
    }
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
        world.nodes[1].client().set_pushing(!polled);
        world.run(ms(100));
        fail(&mut world, 0, "eu", 5);
        if !pushed && !polled {
            world.nodes[1].client().set_pushing(true);
        }
        world.run(ms(900));
        assert!(!runs(&mut world, 1, "eu"));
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
    assert_eq!(world.nodes[0].client().slots(), 3, "the parent, its index and one key");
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
        assert_eq!(
            [runs(&mut world, 0, "eu"), runs(&mut world, 1, "eu")],
            [false, success_elsewhere]
        );
        assert_eq!(world.events(1).is_empty(), success_elsewhere);
    }
}

#[test]
fn a_success_in_a_process_that_never_held_the_key_ends_its_streak() {
    let mut world = World::new(3, LONG_BREAK);
    assert!(runs(&mut world, 1, "another"));
    fail(&mut world, 0, "eu", 4);
    world.run(ms(250));
    assert!(world.call_on(&world.breaker(1).key("eu"), Outcome::Success));
    world.run(ms(250));
    fail(&mut world, 2, "eu", 4);
    assert!(runs(&mut world, 0, "eu"));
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
fn a_keys_force_and_its_parents_reset_keep_their_order_whatever_the_stores_clock_does() {
    const HOUR: Duration = Duration::from_secs(3_600);
    // The clock is set back before the first command, between the two, or after both.
    for (step, is_force_last) in (0..3).flat_map(|step| [(step, true), (step, false)]) {
        let mut world = World::new(1, LONG_BREAK);
        world.breaker(0).reset();
        for (moment, is_force) in [!is_force_last, is_force_last, false].into_iter().enumerate() {
            world.run(ms(1_000));
            world.store_epoch -= if moment == step { HOUR } else { ms(0) };
            world.crash(0, LONG_BREAK);
            match (moment, is_force) {
                (2, _) => {}
                (_, true) => world.breaker(0).key("eu").force_open(),
                (_, false) => world.breaker(0).reset(),
            }
        }
        for _ in 0..2 {
            assert_eq!(runs(&mut world, 0, "eu"), !is_force_last, "step {step}");
            world.run(ms(1_000));
            world.crash(0, LONG_BREAK);
        }
    }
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
    let listed = |seconds: u64| stored_keys(&world, ms(seconds * 1_000)).len();
    assert_eq!([listed(4_199), listed(4_201)], [1, 0]);
}

#[test]
fn many_keys_share_a_round_and_a_push_stirs_only_its_own() {
    let mut world = World::new(2, LONG_BREAK);
    let waiting: Vec<_> =
        (0..100).map(|key| world.breaker(0).key(key).begin().err().unwrap()).collect();
    world.run(ms(1));
    assert!(waiting.iter().all(|call| call.is_answered()));
    world.run(ms(20));
    let before = world.nodes[0].requests;
    world.breaker(1).key(7).force_open();
    world.run(ms(10));
    assert_eq!(world.nodes[0].requests - before, 2, "the key is read, and listed");
}

#[test]
fn a_new_key_is_rejected_at_once_even_if_more_are_open_than_the_index_lists() {
    for open in [3, 300] {
        let mut world = World::new(2, Config { threshold: Some(1), ..LONG_BREAK });
        world.unsubscribe(1);
        assert!(runs(&mut world, 1, "another"));
        (0..open).for_each(|key| _ = world.call_on(&world.breaker(0).key(key), Outcome::Failure));
        world.run(ms(300));
        assert!((0..open).all(|key| !runs(&mut world, 1, &key.to_string())));
        let index = world.request("breaker:v1::payments:%keys", crate::store::Action::Read);
        assert!(index.counts.len() <= 101);

        world.breaker(0).reset();
        world.run(ms(1_000));
        assert!(world.breaker(1).key("new").begin().is_ok(), "it waits");
    }
}

#[test]
fn a_key_that_outlives_its_parent_follows_the_fleets_commands() {
    let mut world = World::new(2, LONG_BREAK);
    let parent = node::breaker(node::NAME, LONG_BREAK, &world.nodes[1].fleet, 7);
    let key = parent.key("eu");
    drop(parent);
    let keys = [key.key("west"), key];
    for is_forced in [true, false, true] {
        if is_forced {
            world.breaker(0).force_open()
        } else {
            world.breaker(0).reset()
        }
        world.run(ms(20));
        assert!(keys.iter().all(|key| world.call_on(key, Outcome::Ignored) != is_forced));
    }
    drop(keys);
    world.run(ms(20));
    assert_eq!(world.nodes[1].client().slots(), 2);
}
