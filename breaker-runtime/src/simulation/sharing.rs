//! Counts and changes of state, with a healthy store.

use std::time::Duration;

use super::node::{self, NAME};
use super::world::World;
use super::{IN_A_ROW, ms};
use crate::machine::Origin::{Fleet, Local};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Origin, Outcome, Reason};

#[test]
fn one_process_alone_rejects_its_sixth_call() {
    let mut world = World::seeded(1, IN_A_ROW, 1);
    world.fail(0, 5);
    assert_eq!(world.admit(0).err().unwrap().retry_after(), Some(ms(5_000)));
}

#[test]
fn only_the_process_that_trips_the_fleet_has_its_cause() {
    let mut world = World::new(2, IN_A_ROW);
    world.fail(0, 4);
    let permit = world.breaker(1).try_acquire_owned().unwrap();
    world.run_pumped(Duration::ZERO);
    permit.record_with_cause(Outcome::Failure, "refused");
    assert_eq!(world.states(), [Closed; 2], "only the store can add them up");
    world.run(ms(600));
    assert_eq!(world.states(), [Open; 2]);
    let causes = Vec::from_iter((0..2).map(|node| world.breaker(node).snapshot().cause));
    assert_eq!(causes, [None, Some("refused".to_owned())]);
    assert!(!format!("{:?}", world.entry()).contains("refused"));
}

#[test]
fn failures_add_up_and_the_trip_reaches_everyone_within_ten_milliseconds() {
    let mut world = World::new(5, IN_A_ROW);
    for node in 0..5 {
        world.run(ms(250));
        assert_eq!(world.states(), [Closed; 5]);
        world.fail(node, 1);
    }
    world.run(ms(10));
    assert_eq!(world.events(4), [(Open, Reason::FailuresInARow, Local)]);
    assert_eq!(world.events(0), [(Open, Reason::FailuresInARow, Fleet)]);
    assert_eq!(world.breaker(0).snapshot().counts.failures, 5);
}

#[test]
fn a_success_elsewhere_ends_the_streak_whatever_the_timing() {
    for seed in 0..40 {
        let mut world = World::seeded(3, IN_A_ROW, seed);
        world.fail(0, 4);
        world.run(ms(250));
        world.succeed(1, 1);
        world.run(ms(250));
        world.fail(2, 4);
        world.run(ms(250));
        assert_eq!(world.states(), [Closed; 3], "seed {seed}");
        world.fail(1, 1);
        assert_eq!(world.states()[1], Open, "seed {seed}");
    }
}

#[test]
fn a_success_that_took_the_lock_free_path_ends_the_streak_too() {
    let mut world = World::new(2, IN_A_ROW);
    world.succeed(1, 1);
    world.run(ms(250));
    world.unsubscribe(1);
    world.run(ms(100));
    world.fail(0, 4);
    world.run(ms(20));
    world.succeed(1, 1);
    world.run(ms(250));
    assert_eq!(world.breaker(0).snapshot().counts.failures, 0);
}

#[test]
fn a_busy_fleet_that_fails_every_twentieth_call_never_opens() {
    let mut world = World::new(4, IN_A_ROW);
    for call in 0..8_000 {
        let outcome = if call % 20 == 0 { Outcome::Failure } else { Outcome::Success };
        (0..4).for_each(|node| world.calls(node, outcome, 1));
        world.run(Duration::from_micros(400));
    }
    assert_eq!(world.events(0), []);
}

#[test]
fn failures_in_a_window_add_up_until_they_slide_out() {
    let mut world = World::new(2, Config { window: Some(ms(2_000)), ..IN_A_ROW });
    world.fail(0, 4);
    world.run(ms(2_000));
    world.fail(1, 2);
    world.succeed(1, 3);
    world.run(ms(1_700));
    world.fail(0, 2);
    world.run(ms(20));
    assert_eq!(world.states(), [Closed; 2]);
    world.fail(0, 1);
    world.run(ms(20));
    assert_eq!(world.events(1), [(Open, Reason::FailuresInWindow, Fleet)]);
}

#[test]
fn a_process_that_starts_during_a_break_does_not_move_the_deadline() {
    let mut world = World::new(1, IN_A_ROW);
    world.fail(0, 5);
    world.run(ms(3_000));
    let (record, late) = (world.entry().record, world.join(IN_A_ROW));
    let left = world.admit(late).err().unwrap().retry_after().unwrap();
    assert!(left.abs_diff(ms(2_000)) < ms(3), "{left:?}");
    world.run(ms(1_000));
    assert_eq!(world.entry().record, record);
}

#[test]
fn without_push_a_change_arrives_within_a_second() {
    let mut world = World::new(2, IN_A_ROW);
    world.unsubscribe(1);
    world.fail(0, 5);
    world.run(ms(1_000));
    assert_eq!(world.states(), [Open, Open]);
    world.breaker(0).reset();
    world.run(ms(1_000));
    assert_eq!(world.states(), [Closed, Closed]);
}

#[test]
fn the_first_call_after_a_long_idle_time_hears_the_store_first() {
    let mut world = World::new(2, Config { timeout: Some(ms(60_000)), ..IN_A_ROW });
    world.unsubscribe(1);
    world.run(ms(10_200));
    world.fail(0, 5);
    world.run(ms(5_000));
    assert_eq!(world.states(), [Open, Closed]);
    assert!(world.admit(1).is_err());
}

#[test]
fn a_fifth_failure_that_ends_a_long_call_opens_its_process_and_asks_the_fleets_streak() {
    for (success_elsewhere, state) in [(1, Closed), (0, Open)] {
        let mut world = World::new(2, IN_A_ROW);
        world.fail(0, 4);
        let long = world.admit(0).unwrap();
        world.run(ms(11_000));
        world.succeed(1, success_elsewhere);
        world.run(ms(1_000));
        long.end(Outcome::Failure);
        world.run(ms(20));
        assert_eq!(world.states(), [Open, state]);
    }
}

#[test]
fn forces_and_resets_reach_everyone_and_a_force_never_expires() {
    let mut world = World::new(2, IN_A_ROW);
    world.breaker(0).force_open();
    world.run(ms(10));
    assert_eq!(world.events(1), [(Open, Reason::Forced, Fleet)]);

    world.store_epoch += Duration::from_secs(1_000 * 86_400);
    (0..2).for_each(|node| world.crash(node, IN_A_ROW));
    assert_eq!(world.admit(0).err().unwrap().retry_after(), None);

    world.breaker(1).force_closed();
    world.run(ms(10));
    world.fail(0, 50);
    world.breaker(0).reset();
    world.run(ms(10));
    world.fail(1, 5);
    assert_eq!(world.states()[1], Open);
}

#[test]
fn a_force_beats_a_trip_that_races_it() {
    let mut world = World::new(2, IN_A_ROW);
    world.nodes[0].delay = ms(20);
    world.breaker(0).force_closed();
    world.run(ms(2));
    world.fail(1, 5);
    world.run(ms(200));
    assert_eq!(world.states(), [Closed; 2]);
    assert!(world.breaker(1).snapshot().forced);
}

#[test]
fn a_call_from_before_the_fleets_latest_change_decides_nothing() {
    let mut world = World::new(2, Config { threshold: Some(1), ..IN_A_ROW });
    let late = world.admit(0).unwrap();
    world.breaker(1).reset();
    world.run(ms(10));
    late.end(Outcome::Failure);
    world.run(ms(100));
    assert_eq!(world.states(), [Closed; 2]);
}

#[test]
fn two_breakers_of_one_process_share_an_entry() {
    let mut world = World::new(1, IN_A_ROW);
    let twin = node::breaker(NAME, IN_A_ROW, &world.nodes[0].fleet, 7);
    world.call_on(&twin, Outcome::Ignored);
    world.run(ms(10));
    world.fail(0, 3);
    (0..2).for_each(|_| assert!(world.call_on(&twin, Outcome::Failure)));
    world.run(ms(20));
    assert_eq!((world.states()[0], twin.state()), (Open, Open));
}

#[test]
fn a_dropped_breaker_still_sends_its_outcomes_and_its_orders() {
    let mut world = World::new(2, IN_A_ROW);
    for run in 0..6 {
        let brief = node::breaker(NAME, IN_A_ROW, &world.nodes[0].fleet, run);
        assert_eq!(world.call_on(&brief, Outcome::Failure), run < 5);
        drop(brief);
        world.run(ms(20));
    }
    node::breaker(NAME, IN_A_ROW, &world.nodes[0].fleet, 9).reset();
    world.run(ms(20));
    assert_eq!(world.states(), [Closed; 2]);
    world.run(ms(11_000));
    assert_eq!(world.nodes[0].client().slots(), 2, "the breaker and its index");
}

#[test]
fn a_flush_ends_when_the_store_has_everything() {
    let mut world = World::new(1, Config { window: Some(ms(60_000)), ..IN_A_ROW });
    world.succeed(0, 7);
    let flush = world.nodes[0].client().flush();
    world.run(Duration::from_micros(600));
    assert_eq!(flush.close(), None);

    world.succeed(0, 2);
    let flush = world.nodes[0].client().flush();
    world.run(ms(2));
    assert_eq!((flush.close(), world.stored('s')), (Some(true), 9));

    world.breaker(0).force_open();
    let flush = world.nodes[0].client().flush();
    world.run(ms(2));
    assert_eq!(flush.close(), Some(true));
    assert!(world.entry().record.starts_with("1 forced-open"));
}

#[test]
fn each_process_judges_the_shared_counts_by_its_own_settings() {
    let mut world = World::new(1, IN_A_ROW);
    let strict = world.join(Config { threshold: Some(3), timeout: Some(ms(9_000)), ..IN_A_ROW });
    world.fail(0, 3);
    world.run(ms(250));
    assert_eq!(world.states(), [Closed; 2]);
    assert!(!world.breaker(0).has_warned() && world.breaker(strict).has_warned());
    world.fail(strict, 1);
    world.run(ms(10));
    assert!(world.breaker(0).snapshot().time_left.unwrap() > ms(8_900));
}

#[test]
fn unsent_failures_from_before_a_reset_elsewhere_are_dropped() {
    let mut world = World::new(2, IN_A_ROW);
    world.nodes[0].delay = ms(20);
    world.fail(0, 1);
    world.run(ms(1));
    world.fail(0, 3);
    world.breaker(1).reset();
    world.run(ms(500));
    assert_eq!(world.breaker(1).snapshot().counts.failures, 0);
}

#[test]
fn a_success_that_completes_the_fleets_min_calls_opens_nothing() {
    let mut world =
        World::new(2, Config { window: Some(ms(60_000)), min_calls: Some(6), ..IN_A_ROW });
    world.fail(0, 5);
    world.run(ms(250));
    world.succeed(1, 1);
    world.run(ms(250));
    assert_eq!(world.states(), [Closed; 2]);
}

#[test]
fn a_reply_from_before_a_reset_here_brings_no_old_counts_back() {
    let mut world = World::new(1, IN_A_ROW);
    world.nodes[0].delay = ms(20);
    world.fail(0, 4);
    world.run(ms(1));
    world.breaker(0).reset();
    world.run(ms(45));
    assert_eq!(world.breaker(0).snapshot().counts.failures, 0);
}

#[test]
fn two_quiet_keys_of_one_process_that_share_an_entry_both_hear_a_push() {
    let mut world = World::new(2, IN_A_ROW);
    let twin = node::breaker(NAME, IN_A_ROW, &world.nodes[0].fleet, 7);
    let keys = [twin.key("eu"), world.breaker(0).key("eu")];
    keys.iter().for_each(|key| assert!(world.call_on(key, Outcome::Ignored)));
    world.breaker(1).key("eu").force_open();
    world.run(ms(10));
    assert_eq!(keys.map(|key| key.snapshot().state), [Open; 2]);
}

#[test]
fn a_break_that_one_process_is_asked_for_stops_the_fleet_and_outlives_a_restart() {
    for config in [IN_A_ROW, super::BY_RATE, super::ADAPTIVE] {
        let mut world = World::new(2, config);
        world.calls(0, Outcome::RetryAfter(ms(60_000)), 1);
        world.run(ms(30_000));
        world.crash(0, config);
        for node in 0..2 {
            let left = world.admit(node).err().and_then(|it| it.retry_after()).unwrap();
            assert!(left.abs_diff(ms(30_000)) < ms(20), "{left:?}");
            assert_eq!(world.events(node), [(Open, Reason::RetryAfter, Origin::Fleet)]);
        }
        world.run(ms(30_020));
        world.succeed(1, 1);
    }
}

#[test]
fn a_break_that_is_asked_for_does_not_undo_a_force_that_is_on_its_way() {
    let mut world = World::new(2, IN_A_ROW);
    world.succeed(0, 1);
    world.unsubscribe(0);
    world.breaker(1).force_closed();
    world.run(ms(5));
    world.calls(0, Outcome::RetryAfter(ms(60_000)), 1);
    world.run(ms(100));
    (0..2).for_each(|node| world.fail(node, 10));
}
