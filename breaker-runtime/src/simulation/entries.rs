//! What the store holds, and what a process makes of an entry that it did not expect.

use std::time::Duration;

use super::world::{ID, World};
use super::{IN_A_ROW, ms};
use crate::fleet::StoreHealth;
use crate::machine::Config;
use crate::machine::State::{Closed, HalfOpen, Open};
use crate::store::{Action, Batch, Edit, Swap};

const HOUR: Duration = Duration::from_secs(3_600);

fn overwrite(world: &mut World, record: &str, generation: i64) {
    let expected = world.entry().version;
    let swap =
        Swap { expected, version: expected + 1, generation, record: record.into(), keep: None };
    world.request(ID, Action::Swap(swap));
}

/// The store's time in a record's unit.
fn micros(world: &mut World, ahead: Duration) -> u128 {
    (world.entry().now + ahead).as_micros()
}

#[test]
fn a_record_in_the_documented_format_is_read() {
    let mut world = World::new(1, Config { probes: Some(3), ..IN_A_ROW });
    let (now, soon) = (micros(&mut world, ms(0)), micros(&mut world, ms(2_000)));
    overwrite(&mut world, &format!("1 open rate {now} {now} {soon} 0 0 3 9 0 0"), 77);
    world.run(ms(5));
    let snapshot = world.breaker(0).snapshot();
    assert_eq!((snapshot.state, snapshot.counts.successes, snapshot.counts.failures), (Open, 3, 9));
    assert!(snapshot.time_left.unwrap().abs_diff(ms(1_995)) < ms(2));

    overwrite(&mut world, &format!("1 half-open due {soon} {now} 0 0 1 3 9 0 0 5 {soon}"), 78);
    world.run(ms(5));
    let third = world.admit(0);
    assert!(third.is_ok() && world.admit(0).is_err());
}

#[test]
fn a_force_with_a_time_limit_ends_by_itself_everywhere() {
    for phase in ["forced-open", "forced-closed"] {
        let mut world = World::new(2, IN_A_ROW);
        let key = world.breaker(0).key("eu");
        let (now, end) = (micros(&mut world, ms(0)), micros(&mut world, ms(2_000)));
        overwrite(&mut world, &format!("1 {phase} forced {now} {now} {end} 0 0 0 0 77 {now}"), 77);
        world.run(ms(1_990));
        assert!(world.breaker(1).snapshot().forced && key.snapshot().forced);
        assert_eq!(world.admit(0).is_ok(), phase == "forced-closed");
        world.run(ms(12));
        world.fail(0, 3);
        world.run(ms(250));
        assert!(!world.breaker(1).snapshot().forced && !key.snapshot().forced);
        assert_eq!(world.events(1)[1].1, crate::Reason::ForceEnded);
        world.fail(1, 2);
        world.run(ms(10));
        assert_eq!(world.states(), [Open; 2]);
    }
}

#[test]
fn a_corrupt_record_is_replaced() {
    let far = u64::MAX / 4_096;
    let too_many_leases = format!("1 half-open due 1 1 0 0 0 0 0 0 0{}", " 1 1".repeat(1_001));
    for (record, generation) in [
        ("", 7),
        ("", 0),
        ("\u{0}\u{fffd}", 7),
        ("0 open streak 1 1 1 0 0 0 0 0 0", 7),
        ("1", 7),
        ("1 open streak 1 1 1 0 0 0 0 0", 7),
        ("1 open streak 1 1 -1 0 0 0 0 0 0", 7),
        ("1 open streak 1 1 1 999 0 0 0 0 0", 7),
        ("1 open streak 1 1 0 0 0 0 0 0 0", 7),
        ("1 open streak 1 1 1 0 0 0 0 0 0", 0),
        (&format!("1 open streak 1 1 {far} 0 0 0 0 0 0"), 7),
        (&too_many_leases, 7),
    ] {
        let mut world = World::new(2, IN_A_ROW);
        overwrite(&mut world, record, generation);
        world.run(ms(20));
        assert!(world.entry().record.starts_with("1 closed"), "{record:?}");
        assert!(world.breaker(0).has_warned());
        world.fail(0, 5);
        world.run(ms(10));
        assert_eq!(world.states(), [Open; 2], "{record:?}");
    }
}

#[test]
fn an_unknown_reason_or_field_and_words_at_the_end_are_passed_over() {
    let mut world = World::new(1, IN_A_ROW);
    let (now, soon) = (micros(&mut world, ms(0)), micros(&mut world, ms(2_000)));
    let record = format!("1 open whim {now} {now} {soon} 0 9 3 9 0 0 5 by=ann 7");
    overwrite(&mut world, &record, 77);
    let edits = vec![("novelty".into(), Edit::Set(3))];
    world.request(ID, Action::Apply(Batch { generation: 77, edits, keep: HOUR }));
    world.run(ms(1_000));
    assert!(world.admit(0).is_err() && !world.breaker(0).has_warned());
    assert_eq!((world.entry().record, world.entry().counts.len()), (record, 1));
}

#[test]
fn a_break_survives_the_corruption_of_its_record() {
    let mut world = World::new(1, IN_A_ROW);
    world.fail(0, 5);
    world.run(ms(10));
    let generation = world.entry().generation;
    overwrite(&mut world, "noise", generation);
    world.run(ms(10));
    assert!(world.entry().record.starts_with("1 open"));
}

#[test]
fn a_newer_format_or_another_type_is_left_alone_until_it_goes() {
    let (newer, ajar) = ("2 from the future", "1 ajar streak 1 1 1 0 0 0 0 0 0");
    for (record, is_foreign) in [(newer, false), (ajar, false), (newer, true)] {
        let mut world = World::new(2, IN_A_ROW);
        overwrite(&mut world, record, 7);
        let before = world.entry();
        world.foreign = is_foreign.then(|| ID.into());
        world.run(ms(10));
        assert!(matches!(world.health(0), StoreHealth::Down(_)) && world.breaker(0).has_warned());
        world.fail(0, 5);
        world.run(ms(5_000));
        assert_eq!(world.states(), [HalfOpen, Closed]);
        world.succeed(0, 2);
        let flush = world.nodes[0].client().flush();
        world.run(ms(100));
        assert!(flush.close().is_some());

        world.foreign = None;
        let after = world.entry();
        assert_eq!((after.record, after.counts), (before.record, before.counts));
        world.wipe();
        world.run(ms(1_000));
        world.fail(0, 5);
        world.run(ms(10));
        assert_eq!(world.states(), [Open; 2]);
    }
}

#[test]
fn absurd_counts_cause_no_panic_and_no_trip() {
    for config in [IN_A_ROW, Config { window: Some(ms(1_000)), ..IN_A_ROW }] {
        let mut world = World::new(1, config);
        let fields = [
            "streak",
            "began",
            "f0_0",
            "f186a0_7fffffffffffffff",
            "f-1_1",
            "f186a0_-7fffffffffffffff",
            "é",
        ];
        let edits = fields.map(|field| (field.into(), Edit::Set(i64::MIN))).into();
        world.request(ID, Action::Apply(Batch { generation: 0, edits, keep: HOUR }));
        world.run(ms(1_000));
        world.fail(0, 4);
        world.run(ms(100));
        assert_eq!(world.states(), [Closed]);
    }
}

#[test]
fn an_entry_does_not_grow_with_time() {
    let mut world =
        World::new(2, Config { window: Some(ms(1_000)), threshold: Some(1_000), ..IN_A_ROW });
    for _ in 0..200 {
        world.fail(0, 1);
        world.succeed(1, 1);
        world.run(ms(50));
        assert!(world.entry().counts.len() <= 2 * 12 + 5);
    }
    assert!((17..=20).contains(&world.breaker(0).snapshot().counts.failures));
}

#[test]
fn an_idle_entry_expires_but_not_during_its_break() {
    for (failures, lives) in [(1, 50 * HOUR), (5, 74 * HOUR)] {
        let mut world = World::new(1, Config { timeout: Some(24 * HOUR), ..IN_A_ROW });
        world.fail(0, failures);
        world.run(ms(10));
        world.store_epoch += lives - ms(1_000);
        assert_eq!(world.table.list("", world.store_epoch), [ID]);
        assert_eq!(world.table.list("", world.store_epoch + ms(2_000)), [""; 0]);
    }
}

#[test]
fn the_counts_are_stored_in_the_documented_fields() {
    let mut world = World::new(1, Config { window: Some(ms(10_000)), ..IN_A_ROW });
    world.fail(0, 2);
    world.run(ms(20));
    let mut counts = world.entry().counts;
    counts.retain(|(field, _)| !["began", "batches", "signed"].contains(&field.as_str()));
    counts.sort();
    // A step of a million microseconds, the second 1,800,000,000, and 48 bits of a SHA-256.
    assert_eq!(counts, [("ff4240_6b49d200".into(), 2), ("rules".into(), 191_829_904_157_192)]);
}

#[test]
fn the_longest_break_and_the_most_leases_are_read_back() {
    let mut world =
        World::new(2, Config { timeout: Some(24 * HOUR), probes: Some(1_000), ..IN_A_ROW });
    world.fail(0, 5);
    world.run(ms(10));
    assert_eq!(world.states(), [Open; 2]);
    let (now, soon) = (micros(&mut world, ms(0)), micros(&mut world, ms(2_000)));
    overwrite(
        &mut world,
        &format!("1 half-open due {now} {now} 0 0 0 0 0 0 0{}", format!(" 1 {soon}").repeat(1_000)),
        9,
    );
    world.run(ms(10));
    assert!(world.admit(0).is_err() && !world.breaker(0).has_warned());
}

#[test]
fn a_lease_that_has_run_out_leaves_the_record() {
    let mut world = World::new(1, IN_A_ROW);
    world.fail(0, 5);
    for _ in 0..3 {
        world.run(ms(5_010));
        std::mem::forget(world.admit(0).unwrap());
        assert_eq!(world.entry().record.split(' ').count(), 14);
    }
}

#[test]
fn each_change_has_a_greater_serial_even_on_a_clock_that_was_set_back() {
    let mut world = World::new(1, IN_A_ROW);
    let mut serial_after_reset = |set_back| {
        world.store_epoch -= set_back;
        world.run(ms(500));
        world.breaker(0).reset();
        world.run(ms(10));
        world.entry().record.split(' ').nth(3).unwrap().parse::<i64>().unwrap()
    };
    assert!(serial_after_reset(ms(0)) < serial_after_reset(HOUR));
}
