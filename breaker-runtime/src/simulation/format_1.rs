//! What release 0.1 stored opens whole, and what is stored now is what that release can read.

use std::collections::BTreeMap;
use std::time::Duration;

use super::world::World;
use super::{BY_RATE, IN_A_ROW, ms, node};
use crate::breaker::Breaker;
use crate::machine::{Config, Counts, Outcome, State};
use crate::store::{Action, Batch, Edit, Request, Swap};

const HOUR: Duration = Duration::from_secs(3_600);

/// That release overwrites a record with any other word.
pub fn assert_first_release_can_read(request: &Request) {
    const PHASES: &str = "closed open half-open forced-open forced-closed";
    const REASONS: &str =
        "streak window rate due failed passed forced unforced reset withdrawn rejoined";
    let Action::Swap(Swap { record, .. }) = &request.action else { return };
    let words = Vec::from_iter(record.split(' '));
    let is_number = |word: &&str| word.parse::<u64>().is_ok_and(|number| number < 1 << 53);
    assert!(
        words[0] == "1"
            && PHASES.split(' ').any(|it| it == words[1])
            && REASONS.split(' ').any(|it| it == words[2])
            && words[3..].iter().all(is_number)
            && (12..=2_012).step_by(2).any(|length| length == words.len()),
        "{record}"
    );
}

/// One process, and the store as the release left it.
fn world() -> World {
    let mut hashes = BTreeMap::<&str, BTreeMap<&str, &str>>::new();
    for line in include_str!("format_1.tsv").lines().filter(|line| !line.starts_with('#')) {
        let [id, field, value] = Vec::from_iter(line.split('\t')).try_into().unwrap();
        hashes.entry(id).or_default().insert(field, value);
    }
    let mut world = World::seeded(1, IN_A_ROW, 1);
    world.store_epoch = Duration::from_micros(hashes.remove("now").unwrap()[""].parse().unwrap());
    for (id, hash) in hashes {
        let number = |field| hash.get(field).map_or(0, |value| value.parse().unwrap());
        let pieces = hash.iter().filter(|(field, _)| field.starts_with("@record"));
        let (record, generation) = (pieces.map(|it| *it.1).collect(), number("@generation"));
        let swap =
            Swap { expected: 0, version: number("@version"), generation, record, keep: None };
        if generation != 0 {
            world.request(id, Action::Swap(swap));
        }
        let counts = hash.keys().filter(|field| !field.starts_with('@'));
        let edits = counts.map(|field| (field.to_string(), Edit::Set(number(field)))).collect();
        world.request(id, Action::Apply(Batch { generation, edits, keep: 9 * HOUR }));
    }
    world
}

fn open(world: &World, name: &str, config: Config) -> Breaker {
    node::breaker(name, Config { timeout: Some(HOUR), ..config }, &world.nodes[0].fleet, 1)
}

/// How many failures it takes, up to 20, before a call is rejected.
fn failures_left(world: &mut World, breaker: &Breaker) -> usize {
    let mut fail = || {
        let ran = world.call_on(breaker, Outcome::Failure);
        world.run(ms(20));
        ran
    };
    (0..20).take_while(|_| fail()).count()
}

#[test]
fn its_breakers_keep_their_forces_breaks_and_counts() {
    let mut world = world();
    for (name, left, is_forced, has_an_end) in [
        ("forced-open", 0, true, false),
        ("forced-for-an-hour", 0, true, true),
        ("forced-closed", 20, true, false),
        ("open", 0, false, true),
        ("streak", 2, false, true),
    ] {
        let breaker = open(&world, name, IN_A_ROW);
        assert_eq!(failures_left(&mut world, &breaker), left, "{name}");
        let snapshot = breaker.snapshot();
        let ends_in_an_hour = snapshot.time_left.is_some_and(|left| HOUR - left < ms(10_000));
        assert_eq!((snapshot.forced, ends_in_an_hour), (is_forced, has_an_end), "{name}");
        assert!(!breaker.has_warned(), "{name}");
    }
    let by_rate = open(&world, "rate", Config { window: Some(HOUR), ..BY_RATE });
    world.run(ms(10));
    assert_eq!((by_rate.state(), by_rate.snapshot().counts), (State::Closed, Counts::new(6, 6)));
    assert_eq!(failures_left(&mut world, &by_rate), 1);
}

#[test]
fn its_keys_keep_theirs_unless_their_parent_was_reset_since() {
    // The second process finds the index that the first has made.
    for is_second in [false, true] {
        let mut world = world();
        if is_second {
            world.call_on(&open(&world, "keys", IN_A_ROW).key("first"), Outcome::Ignored);
            world.run(ms(100));
            world.crash(0, IN_A_ROW);
        }
        let (parent, forced) =
            (open(&world, "keys", IN_A_ROW), open(&world, "forced-parent", IN_A_ROW));
        for (key, left) in [
            (parent.key("healthy"), 5),
            (parent.key("forced-open"), 0),
            (parent.key("forced-by-breakerctl"), 0),
            (parent.key("forced-closed"), 20),
            (parent.key("open"), 0),
            (parent.key("streak"), 2),
            (parent.key("cleared-force"), 5),
            (parent.key("cleared-break"), 5),
            (parent.key("cleared-streak"), 5),
            (forced.key("any"), 0),
            (forced.key("forced-closed"), 20),
        ] {
            assert_eq!(failures_left(&mut world, &key), left, "{key:?}");
        }
    }
}
