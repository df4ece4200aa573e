use breaker_runtime::State::{Closed, Open};
use breaker_runtime::{Breaker, ManualClock};
use log::Level;

use crate::support::*;

fn open_keys(parent: &Breaker) -> Vec<String> {
    parent.snapshot().keys.into_iter().flat_map(|key| key.key).collect()
}

fn churn(parent: &Breaker, keys: std::ops::Range<u32>) {
    keys.for_each(|key| succeed(&parent.key(key), 1));
}

#[test]
fn awkward_keys_stay_distinct() {
    let long = "x".repeat(100_000);
    let keys = [
        "",
        " ",
        "a",
        "A",
        "a\n",
        "a:b",
        "{a}",
        "é",
        "e\u{301}",
        "a?1",
        "a?2",
        "u:1@h",
        "u:2@h",
        &long,
        &long[1..],
        &long[..200],
    ];
    let (parent, _) = breaker(|b| b.threshold(1));
    keys.iter().for_each(|key| fail(&parent.key(key), 1));
    assert!(keys.iter().all(|key| parent.key(key).state() == Open));
    assert!(
        open_keys(&parent)
            .iter()
            .all(|label| label.len() <= 200 && label.bytes().all(|b| b.is_ascii_graphic()))
    );
    assert_eq!((open_keys(&parent).len(), parent.state()), (keys.len(), Closed));
}

#[test]
fn a_number_and_its_text_are_one_key() {
    let (parent, _) = breaker(|b| b.threshold(1));
    fail(&parent.key(-7i8), 1);
    assert_eq!(
        [
            parent.key("-7").state(),
            parent.key(String::from("-7")).state(),
            parent.key(7u128).state()
        ],
        [Open, Open, Closed]
    );
}

#[test]
fn a_key_of_a_key_is_distinct_and_follows_the_parent() {
    let (parent, _) = breaker(|b| b.threshold(1));
    fail(&parent.key("eu").key("https://ann:secret@a.test"), 1);
    assert_eq!(open_keys(&parent), ["eu/https://a.test"]);
    succeed(&parent.key("us").key("https://ann:secret@a.test"), 1);
    parent.reset();
    succeed(&parent.key("eu").key("https://ann:secret@a.test"), 1);
}

#[test]
fn a_parents_orders_reach_every_key_even_a_new_one() {
    let (parent, _) = breaker(|b| b.threshold(2));
    fail(&parent.key("open"), 2);
    fail(&parent.key("nearly"), 1);
    parent.force_open();
    assert_eq!([rejected(&parent.key("open")), rejected(&parent.key("new"))], [None; 2]);
    parent.key("spared").force_closed();
    succeed(&parent.key("spared"), 1);
    parent.reset();
    ["open", "nearly", "new", "spared"].iter().for_each(|key| fail(&parent.key(key), 2));
    assert_eq!(open_keys(&parent).len(), 4);
}

#[test]
fn healthy_keys_push_out_neither_a_break_nor_a_force_nor_a_much_used_key() {
    let (parent, _) = breaker(|b| b.threshold(2).max_keys(10));
    fail(&parent.key("open"), 2);
    parent.key("forced").force_closed();
    fail(&parent.key("busy"), 1);
    for batch in 0..300 {
        churn(&parent, batch * 5..batch * 5 + 5);
        drop(parent.key("busy"));
    }
    fail(&parent.key("busy"), 1);
    assert_eq!(open_keys(&parent), ["busy", "open"]);
    assert!(parent.key("forced").snapshot().forced);
    let snapshot = parent.snapshot();
    assert_eq!(
        (snapshot.key_count, snapshot.totals.successes, snapshot.totals.failures),
        (10, 1_500, 4)
    );
}

#[test]
fn abandoned_keys_go_once_past_their_deadline_or_reset() {
    for by_reset in [false, true] {
        let (parent, clock) = breaker(|b| b.threshold(1).max_keys(10));
        (100..109).for_each(|key| fail(&parent.key(key), 1));
        churn(&parent, 0..50);
        assert_eq!(open_keys(&parent).len(), 9);
        if by_reset {
            (100..109).for_each(|key| parent.key(key).reset());
        } else {
            clock.advance(ms(5_000));
        }
        (0..10).for_each(|_| churn(&parent, 0..9));
        let counted = |key| parent.key(key).snapshot().totals.successes;
        assert!((0..9).all(|key| counted(key) > 1), "they have room, and so keep their totals");
    }
}

#[test]
fn when_all_are_in_a_break_the_one_that_ends_first_goes() {
    let (parent, clock) = breaker(|b| b.threshold(1).max_keys(3));
    for key in ["a", "b", "c", "d"] {
        fail(&parent.key(key), 1);
        clock.advance(ms(1));
    }
    assert_eq!(open_keys(&parent), ["b", "c", "d"]);
}

#[test]
fn a_key_that_someone_holds_stays_the_same_breaker() {
    let (parent, _) = breaker(|b| b.threshold(1).max_keys(2));
    let held: Vec<_> = (1_000..1_200).map(|key| parent.key(key)).collect();
    churn(&parent, 0..500);
    held.iter().for_each(|key| fail(key, 1));
    assert!((1_000..1_200).all(|key| parent.key(key).state() == Open));
    drop(held);
    churn(&parent, 0..5);
    assert_eq!(parent.snapshot().key_count, 2);
}

#[test]
fn a_factory_gives_each_key_its_own_threshold_and_rate() {
    let clock = ManualClock::new();
    let factory =
        Breaker::builder("catalog").timeout(ms(700)).min_calls(2).clock(clock).factory().unwrap();
    let (touchy, calm) =
        (|| factory.create("a", 1, 0.1).unwrap(), || factory.clone().create("b", 2, 0.7).unwrap());
    [touchy(), calm()].iter().for_each(|key| succeed(key, 1));
    fail(&touchy(), 1);
    fail(&calm(), 2);
    assert_eq!((rejected(&touchy()), calm().state()), (Some(ms(700)), Closed));
    fail(&calm(), 1);
    assert_eq!(open_keys(factory.parent()), ["a", "b"]);
}

#[test]
fn a_factory_refuses_bad_values_and_keeps_a_keys_first_good_ones() {
    let log = log_of("logged factory");
    let factory = Breaker::builder("logged factory").factory().unwrap();
    factory.create("a", 20, 0.5).unwrap();
    factory.parent().key("b");
    assert_eq!(factory.create("b", 0, 0.0).unwrap_err().setting(), "threshold");
    assert_eq!(factory.create("a", 20, 50.0).unwrap_err().setting(), "failure_rate");
    (0..3).for_each(|_| {
        assert_eq!(factory.create("a", 3, 0.5).unwrap().snapshot().settings.threshold(), 20)
    });
    assert_eq!(log().iter().map(|(level, _)| *level).collect::<Vec<_>>(), [Level::Warn]);
}

#[test]
fn ten_thousand_keys_that_trip_log_a_summary() {
    let log = log_of("logged keys");
    let (parent, clock) = named("logged keys", |b| b.threshold(1).max_keys(20_000));
    (0..10_000).for_each(|key| fail(&parent.key(key), 1));
    let lines = log();
    assert_eq!(lines.len(), 13);
    assert!(lines[12].1.contains("keys have opened more than 1000 times"), "{lines:?}");

    clock.advance(ms(60_000));
    fail(&parent.key("later"), 1);
    let lines = &log()[13..];
    assert!(
        lines[0].1.contains("opened 10000 times") && lines[1].1.contains("[later]"),
        "{lines:?}"
    );
}

/// Calls each of these dead hosts, and returns the share of the calls that were rejected.
fn call_dead(parent: &Breaker, hosts: impl IntoIterator<Item = u32>) -> f64 {
    let call = |host| parent.key(host).try_call(|| Err::<(), _>("down")).is_err();
    let rejected: Vec<_> = hosts.into_iter().map(call).collect();
    rejected.iter().filter(|it| **it).count() as f64 / rejected.len() as f64
}

#[test]
fn new_dead_hosts_open_in_a_table_that_is_full_of_open_keys() {
    for (new_hosts, among_healthy) in [(2, false), (2, true), (20, false), (20, true), (200, false)]
    {
        let (parent, _) = breaker(|b| b.max_keys(1_000));
        (0..5).for_each(|_| _ = call_dead(&parent, 0..1_000));
        let mut rejected = 0.0;
        for round in 0..20 {
            rejected = call_dead(&parent, 5_000..5_000 + new_hosts);
            if among_healthy {
                churn(&parent, 10_000 + round * 3..10_003 + round * 3);
            }
        }
        assert!(rejected >= 0.95, "{rejected} of {new_hosts}");
        assert_eq!(parent.snapshot().key_count, 1_000);
    }
}

#[test]
fn protection_falls_off_gradually_past_max_keys() {
    for (threshold, hosts) in
        [1, 5].into_iter().flat_map(|it| [1_001, 1_100, 2_000, 4_000].map(|hosts| (it, hosts)))
    {
        let best = 1_000.0 / f64::from(hosts);
        let new = || breaker(|b| b.threshold(threshold).max_keys(1_000)).0;
        let parent = new();
        (0..5).for_each(|_| _ = call_dead(&parent, 0..hosts));
        let in_turn = call_dead(&parent, 0..hosts);

        let (parent, mut rng) = (new(), fastrand::Rng::with_seed(1));
        let mut at_random = || call_dead(&parent, (0..10 * hosts).map(|_| rng.u32(..hosts)));
        let (_, at_random) = (at_random(), at_random());
        assert!(in_turn > 0.98 * best && at_random > 0.2 * best, "{hosts}: {in_turn} {at_random}");
    }
}

#[test]
fn a_held_key_does_not_let_dead_hosts_grow_the_table() {
    let (parent, _) = breaker(|b| b.threshold(1).max_keys(100));
    let _held: Vec<_> = (10_000..10_080).map(|key| parent.key(key)).collect();
    call_dead(&parent, 0..2_000);
    assert!(parent.snapshot().key_count <= 101);
}

#[test]
fn a_forced_key_outlasts_any_number_of_dead_hosts() {
    let (parent, _) = breaker(|b| b.threshold(1).max_keys(10));
    call_dead(&parent, 0..20);
    parent.key("forced").force_closed();
    (0..20).for_each(|round| _ = call_dead(&parent, (0..30).map(|host| round * 7 + host % 3)));
    assert!(parent.key("forced").snapshot().forced);
}

#[test]
fn evictions_are_counted_and_logged_once() {
    let log = log_of("logged evictions");
    let (parent, _) = named("logged evictions", |b| b.max_keys(10));
    churn(&parent, 0..10);
    assert_eq!(log(), []);
    churn(&parent, 10..100);
    let [(level, line)] = log().try_into().unwrap();
    assert!(level == Level::Warn && line.contains("`max_keys`"));
    assert_eq!(parent.snapshot().evicted_keys, 90);
}
