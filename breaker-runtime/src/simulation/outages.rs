//! A store that goes away and comes back.

use std::time::Duration;

use super::node::Line;
use super::world::World;
use super::{BY_RATE, IN_A_ROW, ms};
use crate::fleet::{MAX_CALL_WAIT, StoreHealth};
use crate::machine::State::{Closed, Open};
use crate::machine::{Config, Outcome};

const LONG_BREAK: Config = Config { timeout: Some(ms(60_000)), ..IN_A_ROW };

/// Ends with a record in the store.
fn recovered_once(nodes: usize, config: Config) -> World {
    let mut world = World::new(nodes, config);
    world.breaker(0).reset();
    world.run(ms(10));
    world
}

fn go_down(world: &mut World, line: Line) {
    world.set_lines(line);
    (0..world.nodes.len())
        .for_each(|node| _ = world.call_on(&world.breaker(node), Outcome::Success));
    world.run(ms(2_500));
    assert!(matches!(world.health(0), StoreHealth::Down(_)), "{line:?}");
}

fn come_back(world: &mut World) {
    world.set_lines(Line::Fine);
    world.run(ms(2_200));
    assert_eq!(world.health(0), StoreHealth::Up);
}

#[test]
fn a_process_goes_on_as_a_local_breaker_and_no_call_waits() {
    for line in [Line::Refused, Line::Cut, Line::Deaf, Line::ReadOnly] {
        let mut world = World::new(1, IN_A_ROW);
        go_down(&mut world, line);
        for _ in 0..5 {
            world.run(ms(3_000));
            world.fail(0, 1);
        }
        assert!(world.admit(0).is_err());
        world.run(ms(5_000));
        let before = world.now();
        world.succeed(0, 2);
        assert_eq!((world.now(), world.states()), (before, vec![Closed]));
    }
}

#[test]
fn a_store_that_is_absent_at_the_start_holds_up_no_call_for_long() {
    for (line, longest) in [(Line::Refused, ms(2)), (Line::Cut, MAX_CALL_WAIT)] {
        let mut world = World::seeded(1, IN_A_ROW, 1);
        world.set_lines(line);
        world.fail(0, 5);
        assert!(world.admit(0).is_err() && world.now() <= longest);
    }
}

#[test]
fn attempts_to_reconnect_back_off_to_one_a_second() {
    let mut world = World::new(1, IN_A_ROW);
    go_down(&mut world, Line::Refused);
    let before = world.nodes[0].requests;
    world.run(ms(10_000));
    // Each attempt is a test write, and a read of the entry that failed.
    assert!((18..=22).contains(&(world.nodes[0].requests - before)));
}

#[test]
fn a_store_that_passes_its_test_but_refuses_a_breakers_writes_is_not_hammered() {
    let mut world = World::new(1, LONG_BREAK);
    world.set_lines(Line::Picky);
    world.fail(0, 5);
    world.run(ms(3_000));
    let before = world.nodes[0].requests;
    world.run(ms(10_000));
    assert!(world.nodes[0].requests - before <= 44);
    assert!(matches!(world.health(0), StoreHealth::Down(_)) && world.states() == [Open]);
    come_back(&mut world);
    assert!(world.entry().record.starts_with("1 open"));
}

#[test]
fn one_broken_connection_is_no_outage_and_counts_nothing_twice() {
    let mut world = World::new(1, Config { window: Some(ms(60_000)), ..IN_A_ROW });
    world.set_lines(Line::Deaf);
    world.fail(0, 2);
    let flush = world.nodes[0].client().flush();
    world.run(Duration::from_micros(700));
    world.set_lines(Line::Fine);
    world.fail(0, 1);
    world.run(ms(1));
    assert_eq!(world.health(0), StoreHealth::Up);
    world.run(ms(500));
    assert_eq!((world.stored('f'), flush.close()), (3, Some(false)));
}

#[test]
fn a_probe_whose_reply_was_lost_does_not_count_twice() {
    let mut world = World::new(1, Config { probes: Some(2), ..IN_A_ROW });
    world.fail(0, 5);
    world.run(ms(5_010));
    world.succeed(0, 1);
    world.set_lines(Line::Deaf);
    world.run(Duration::from_micros(700));
    come_back(&mut world);
    assert!(world.admit(0).unwrap().is_probe());
}

#[test]
fn a_slow_store_is_not_waited_for_again_until_it_is_quick() {
    let mut world = World::seeded(1, IN_A_ROW, 1);
    world.nodes[0].delay = ms(200);
    world.succeed(0, 1);
    world.run(ms(2_000));
    assert_eq!(world.health(0), StoreHealth::Slow);
    world.fail(0, 5);
    world.run(ms(5_000));
    assert!(world.breaker(0).begin().is_ok_and(|admitted| admitted.is_ok()));
    world.nodes[0].delay = ms(1);
    world.run(ms(2_000));
    assert_eq!(world.health(0), StoreHealth::Up);
}

#[test]
fn a_store_that_takes_seconds_to_answer_is_down() {
    let mut world = World::new(1, IN_A_ROW);
    world.nodes[0].delay = ms(1_100);
    world.run(ms(8_000));
    assert!(
        matches!(world.health(0), StoreHealth::Down(cause) if cause.to_string() == "it took 2.2s to answer")
    );
}

#[test]
fn outcomes_from_before_a_slow_first_reply_are_kept() {
    let mut world = recovered_once(1, IN_A_ROW);
    let late = world.join(IN_A_ROW);
    world.nodes[late].delay = ms(150);
    world.fail(late, 3);
    world.run(ms(1_500));
    assert_eq!(world.breaker(0).snapshot().counts.failures, 3);
}

#[test]
fn on_rejoining_a_process_keeps_its_own_break_and_failures_and_opens_no_other() {
    let mut world = recovered_once(3, LONG_BREAK);
    world.run(ms(200));
    go_down(&mut world, Line::Refused);
    world.fail(0, 5);
    world.fail(1, 4);
    come_back(&mut world);
    assert_eq!(world.states(), [Open, Closed, Closed]);
    world.fail(1, 1);
    world.run(ms(100));
    assert_eq!(world.states(), [Open, Open, Closed]);
}

#[test]
fn a_process_that_was_apart_takes_the_break_that_the_others_began() {
    let mut world = World::new(2, LONG_BREAK);
    go_down(&mut world, Line::Cut);
    world.nodes[1].line = Line::Fine;
    world.run(ms(2_200));
    world.fail(1, 5);
    world.run(ms(10));
    assert_eq!(world.states(), [Closed, Open]);
    come_back(&mut world);
    assert_eq!(world.states(), [Open; 2]);
}

#[test]
fn where_the_record_is_missing_only_a_break_that_has_not_ended_is_restored() {
    for (config, state) in
        [(LONG_BREAK, Open), (Config { timeout: Some(ms(100)), ..IN_A_ROW }, Closed)]
    {
        for config in [config, Config { failure_rate: BY_RATE.failure_rate, ..config }] {
            let mut world = recovered_once(2, config);
            go_down(&mut world, Line::Refused);
            world.fail(0, 5);
            world.run(ms(200));
            world.wipe();
            come_back(&mut world);
            assert_eq!(world.states()[1], state);
        }
    }
}

#[test]
fn a_force_is_restored_after_a_wipe_even_by_an_idle_process() {
    let mut world = World::new(1, IN_A_ROW);
    world.breaker(0).force_open();
    world.run(ms(60_000));
    world.wipe();
    world.run(ms(1_000));
    let late = world.join(IN_A_ROW);
    assert!(world.admit(late).is_err());
}

#[test]
fn a_break_that_ended_during_the_outage_does_not_reopen_a_process_that_has_recovered() {
    let mut world = World::new(2, IN_A_ROW);
    world.fail(0, 5);
    world.run(ms(10));
    go_down(&mut world, Line::Refused);
    world.run(ms(3_000));
    world.succeed(0, 1);
    come_back(&mut world);
    assert_eq!(world.states(), [Closed; 2]);
    assert_eq!(world.events(0).len(), 3);
}

#[test]
fn an_old_break_that_is_restored_after_a_wipe_gives_way_to_the_newer_recovery() {
    let mut world = World::new(2, LONG_BREAK);
    world.fail(0, 5);
    world.run(ms(10));
    world.nodes[0].line = Line::Refused;
    world.breaker(1).reset();
    world.run(ms(2_000));
    world.wipe();
    world.run(ms(1_000));
    come_back(&mut world);
    assert!(world.entry().record.starts_with("1 closed"));
    assert_eq!((world.states()[1], world.events(1).len()), (Closed, 2));
}

#[test]
fn a_force_given_during_an_outage_holds_unless_a_later_order_came() {
    for (later_reset, state) in [(false, Open), (true, Closed)] {
        let mut world = recovered_once(2, IN_A_ROW);
        world.nodes[0].line = Line::Refused;
        world.breaker(0).force_open();
        world.run(ms(2_000));
        if later_reset {
            world.breaker(1).reset();
        } else {
            world.fail(1, 5);
        }
        world.run(ms(6_000));
        come_back(&mut world);
        assert_eq!(world.states(), [state; 2]);
        assert_eq!(world.breaker(1).snapshot().forced, !later_reset);
    }
}

#[test]
fn a_reset_given_during_an_outage_ends_only_a_break_from_before_it() {
    for (trip_first, state) in [(true, Closed), (false, Open)] {
        let mut world = World::new(2, LONG_BREAK);
        world.nodes[0].line = Line::Refused;
        world.fail(1, if trip_first { 5 } else { 0 });
        world.run(ms(2_000));
        world.breaker(0).reset();
        world.run(ms(100));
        world.fail(1, if trip_first { 0 } else { 5 });
        come_back(&mut world);
        assert_eq!(world.states(), [state; 2]);
    }
}

#[test]
fn a_checkup_and_a_flush_tell_of_a_store_that_takes_no_writes() {
    let mut world = World::new(1, IN_A_ROW);
    let healthy = world.nodes[0].client().checkup();
    world.run(ms(5));
    world.set_lines(Line::ReadOnly);
    let checkup = world.nodes[0].client().checkup();
    world.run(ms(5));
    let flush = world.nodes[0].client().flush();
    world.run(ms(1));
    assert_eq!(healthy.close(), Some(Ok(())));
    assert_eq!(checkup.close().unwrap().unwrap_err().to_string(), "read-only");
    assert_eq!(flush.close(), Some(false));
}

#[test]
fn a_store_whose_clock_is_set_back_an_hour_does_not_lengthen_a_break() {
    let mut world = World::new(1, IN_A_ROW);
    world.fail(0, 5);
    world.run(ms(10));
    world.store_epoch -= Duration::from_secs(3_600);
    let late = world.join(IN_A_ROW);
    assert!(world.admit(late).err().unwrap().retry_after().unwrap() <= ms(5_001));
    world.run(ms(5_010));
    world.succeed(late, 1);
    world.run(ms(10));
    assert_eq!(world.states(), [Closed; 2]);
}

#[test]
fn a_timeout_is_an_outage_at_once_and_a_flush_does_not_hurry_the_next_attempt() {
    let mut world = World::new(1, IN_A_ROW);
    world.set_lines(Line::Cut);
    world.fail(0, 1);
    world.run(ms(1_010));
    assert!(matches!(world.health(0), StoreHealth::Down(_)));
    let (before, _flush) = (world.nodes[0].requests, world.nodes[0].client().flush());
    world.run(ms(10));
    assert_eq!(world.nodes[0].requests, before);
}

#[test]
fn the_back_off_starts_again_with_each_outage() {
    let mut world = World::new(1, IN_A_ROW);
    go_down(&mut world, Line::Refused);
    come_back(&mut world);
    world.succeed(0, 1);
    world.run(ms(100));
    world.set_lines(Line::Refused);
    world.fail(0, 1);
    world.run(ms(20));
    world.set_lines(Line::Fine);
    world.run(ms(60));
    assert_eq!(world.health(0), StoreHealth::Up);
}

#[test]
fn a_store_that_refuses_the_entry_for_tests_fails_its_checkup() {
    let mut world = World::new(1, IN_A_ROW);
    world.foreign = Some("breaker:v1::%health".into());
    let checkup = world.nodes[0].client().checkup();
    world.run(ms(5));
    assert_eq!(checkup.close().unwrap().unwrap_err().to_string(), "wrong type");
}

#[test]
fn probes_that_pass_during_an_outage_count_and_ignored_ones_cost_no_write() {
    for (outcome, state) in [(Outcome::Success, Closed), (Outcome::Ignored, crate::State::HalfOpen)]
    {
        let mut world = World::new(2, Config { probes: Some(3), ..IN_A_ROW });
        world.fail(0, 5);
        world.run(ms(5_010));
        world.succeed(0, 1);
        world.run(ms(10));
        world.nodes[0].line = Line::Refused;
        world.run(ms(1_000));
        let version = world.entry().version;
        world.calls(0, outcome, 1);
        world.run(ms(100));
        come_back(&mut world);
        assert_eq!(world.entry().version == version, outcome == Outcome::Ignored);
        world.succeed(1, 1);
        world.run(ms(10));
        assert_eq!(world.states(), [state; 2]);
    }
}

#[test]
fn a_breaker_that_was_quiet_when_the_outage_began_also_reads_before_it_writes() {
    let mut world = World::new(2, LONG_BREAK);
    let key = world.breaker(0).key("eu");
    key.reset();
    world.run(ms(100));
    go_down(&mut world, Line::Refused);
    (0..5).for_each(|_| assert!(world.call_on(&key, Outcome::Failure)));
    come_back(&mut world);
    assert!(world.call_on(&world.breaker(1).key("eu"), Outcome::Success));
    assert_eq!(key.state(), Open);
}

#[test]
fn a_break_from_before_the_clock_was_set_back_ends_for_programs_that_come_and_go() {
    let mut world = World::new(1, BY_RATE);
    world.fail(0, 5);
    world.run(ms(10));
    world.store_epoch -= Duration::from_secs(3_600);
    let admitted = (0..7).map(|_| {
        world.crash(0, BY_RATE);
        let is_admitted = world.call_on(&world.breaker(0), Outcome::Success);
        world.run(ms(1_100));
        is_admitted
    });
    assert_eq!(Vec::from_iter(admitted), [false, false, false, false, false, true, true]);
}
