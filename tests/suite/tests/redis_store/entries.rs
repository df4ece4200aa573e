use breaker_runtime::test_util::conformance;
use test_servers::{Redis, Server};

use super::*;

#[test]
fn one_server_passes_the_conformance_suite() {
    let redis = Redis::start();
    conformance::check(store(&redis.url())).unwrap();
}

#[test]
fn a_count_that_is_no_integer_is_absent_and_is_overwritten() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    for junk in ["", "x", "1.5", "1e3", "0x10", " 7", "nan", "99999999999999999999"] {
        redis.run::<()>(&["HSET", ID, "n", junk, "Not A Field", "3"]);
        assert_eq!(run(&mut connection, read(ID)).counts, [], "{junk:?}");
        assert_eq!(n(&run(&mut connection, add(ID))), 1);
        assert_eq!(redis.run::<String>(&["HGET", ID, "n"]), "1");
    }
}

#[test]
fn a_malformed_version_means_no_record_and_is_overwritten() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    for junk in ["", "x", "-4", "2.5", "9007199254740992"] {
        redis.run::<()>(&["HSET", ID, "@version", junk, "@generation", "7"]);
        redis.run::<()>(&["HSET", ID, "@record1", "old", "@record2", "old"]);
        let entry = run(&mut connection, read(ID));
        assert_eq!((entry.version, entry.generation, &*entry.record), (0, 0, ""));

        run(&mut connection, swap(ID, 0, "new"));
        let entry = run(&mut connection, read(ID));
        assert_eq!((entry.version, &*entry.record), (1, "new"));
    }
}

#[test]
fn bytes_that_are_not_text_do_not_spoil_an_exchange() {
    let redis = Redis::start();
    let junk = r"redis.call('HSET', KEYS[1], '@version', 3, '@record1', '\255', '\255', 1)
                 redis.call('HSET', 'breaker:\255', 'n', 1)";
    redis.run::<()>(&["EVAL", junk, "1", ID]);
    let mut connection = connect(&redis.url());
    let entry = run(&mut connection, read(ID));
    assert_eq!((entry.version, &*entry.record, entry.counts), (3, "\u{fffd}", vec![]));
    assert_eq!(connection.list("breaker:").unwrap(), [ID]);
}

#[test]
fn a_key_of_another_type_fails_alone_and_is_left_alone() {
    let redis = Redis::start();
    redis.run::<()>(&["SET", ID, "theirs"]);
    let mut connection = connect(&redis.url());
    for request in [read(ID), add(ID), swap(ID, 0, "1")] {
        let mut replies = connection.exchange(&[add("other"), request]).unwrap();
        assert_fails(replies.remove(1), "WRONGTYPE");
        assert!(replies[0].is_ok());
    }
    assert_eq!(redis.run::<String>(&["GET", ID]), "theirs");
    assert_eq!(redis.run::<i64>(&["PTTL", ID]), -1);
    assert!(connection.list(ID).unwrap().is_empty());
}

#[test]
fn records_of_any_length_come_back_whole() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    for (version, length) in (0..).zip([1000, 129, 128, 65, 64, 1, 0]) {
        let record: String = ('a'..='z').cycle().take(length).collect();
        assert_eq!(run(&mut connection, swap(ID, version, &record)).record, record);
        assert_eq!(run(&mut connection, read(ID)).record, record);
    }
}

#[test]
fn an_entry_with_a_long_record_and_a_full_window_stays_under_a_kibibyte() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    run(&mut connection, swap(ID, 0, &"r".repeat(200)));
    let field = |bucket| (format!("f{}", 300_000_000 + bucket), Edit::Add(1_000_000));
    run(&mut connection, apply(ID, (0..24).map(field).collect()));
    let bytes: u64 = redis.run(&["MEMORY", "USAGE", ID]);
    assert!(bytes <= 1024, "{bytes}");
}

#[test]
fn ten_thousand_ids_are_listed_in_a_few_scans() {
    let redis = Redis::start();
    let mut connection = connect(&redis.url());
    let requests: Vec<_> = (0..10_000).map(|key| add(&format!("{ID}:{key}"))).collect();
    for round in requests.chunks(256) {
        connection.exchange(round).unwrap();
    }
    let ids: std::collections::HashSet<_> = connection.list(ID).unwrap().into_iter().collect();
    assert_eq!(ids.len(), 10_000);
    assert!(redis.calls("scan") <= 12);
    assert_eq!(redis.calls("keys"), 0);
}
