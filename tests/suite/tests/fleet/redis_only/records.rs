use std::collections::BTreeMap;

use test_servers::{Redis, Server};

use super::ID;
use crate::fleet::*;

fn fields(redis: &Redis) -> BTreeMap<String, String> {
    redis.run(&["HGETALL", ID])
}

/// Seconds until the entry expires, or -1 for never.
fn lifetime(redis: &Redis) -> i64 {
    redis.run(&["TTL", ID])
}

#[test]
fn corrupt_fields_heal() {
    let redis = Redis::start();
    let [one, other] = Fleet::on(&redis, LONG_BREAK).nodes();
    assert_share(&one, &other);
    for junk in ["junk", "-1", "9007199254740992"] {
        one.order("reset");
        other.wait_until_it_admits();
        one.fail(1);
        settle(&one);
        for field in fields(&redis).keys() {
            redis.run::<()>(&["HSET", ID, field, junk]);
        }
        other.succeed(1);
        settle(&other);
        assert_share(&one, &other);
    }
}

#[test]
fn a_corrupt_record_counts_as_closed_and_is_replaced() {
    let redis = Redis::start();
    let huge = "1 open 99999999999999999999999 -1";
    for record in ["", "junk", "1", "1 \u{1b}[2J ü", huge] {
        redis.run::<()>(&["DEL", ID]);
        redis.run::<()>(&["HSET", ID, "@version", "7", "@generation", "7", "@record1", record]);
        let [one, other] = Fleet::on(&redis, LONG_BREAK).nodes();
        one.fail(5);
        other.wait_until_it_rejects();
        assert!(one.complaints().len() <= 1 && !one.log().contains('\u{1b}'));
    }
}

/// Asserts that the nodes' breaker is local and says why, and that other breakers are shared.
fn assert_only_this_breaker_is_local(redis: &Redis, cause: &str) {
    let fleet = Fleet::on(redis, LONG_BREAK);
    let [one, other] = [fleet.cold_node(), fleet.cold_node()];
    assert_works_alone(&one);
    assert_stay_closed(&[&other]);
    one.order("force-open");
    assert_stay_closed(&[&other]);
    one.order("reset");
    assert!(one.complaint().contains(cause));

    one.order("key eu");
    other.order("key eu");
    assert_share(&one, &other);
}

#[test]
fn a_key_of_another_type_is_left_alone_until_it_is_gone() {
    let redis = Redis::start();
    redis.run::<()>(&["SET", ID, "theirs"]);
    assert_only_this_breaker_is_local(&redis, "WRONGTYPE");
    assert_eq!(redis.run::<String>(&["GET", ID]), "theirs");

    let fleet = Fleet::on(&redis, LONG_BREAK);
    let node = fleet.cold_node();
    node.complaint();
    redis.run::<()>(&["DEL", ID]);
    let other = fleet.node();
    other.fail(5);
    node.wait_until_it_rejects();
    assert_share(&node, &other);
}

#[test]
fn a_record_in_a_newer_format_is_not_overwritten() {
    let redis = Redis::start();
    redis.run::<()>(&["HSET", ID, "@version", "7", "@generation", "7", "@record1", "2 new"]);
    let before = fields(&redis);
    assert_only_this_breaker_is_local(&redis, "newer");
    assert_eq!((fields(&redis), lifetime(&redis)), (before, -1));
}

/// As after a failover to a replica that had fallen behind.
#[test]
fn an_old_break_that_comes_back_does_not_reopen_the_fleet() {
    let redis = Redis::start();
    let fleet = Fleet::on(&redis, LONG_BREAK);
    let [one, other] = fleet.nodes();
    assert_share(&one, &other);
    redis.run::<()>(&["COPY", ID, "behind"]);
    one.order("reset");
    other.wait_until_it_admits();
    settle(&one);

    redis.run::<()>(&["RENAME", "behind", ID]);
    assert_stay_closed(&[&one, &other]);
    fleet.node().wait_until_it_admits();
    assert_share(&one, &other);
}

#[test]
fn an_entry_expires_but_not_during_a_break_or_while_forced() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, "timeout=24h").node();
    node.fail(1);
    node.flush();
    assert!(lifetime(&redis) > 0);
    node.fail(4);
    node.flush();
    assert!(lifetime(&redis) > 24 * 3600);
    for force in ["force-open", "force-closed"] {
        node.order(force);
        node.ask("call failure");
        node.ask("call success");
        node.flush();
        assert_eq!(lifetime(&redis), -1, "{force}");
    }
    node.order("reset");
    node.flush();
    for key in redis.run::<Vec<String>>(&["KEYS", "*"]) {
        assert!(key.starts_with("breaker:v1::"), "{key}");
        assert_ne!(redis.run::<i64>(&["TTL", &key]), -1, "{key}");
    }
}

#[test]
fn a_stored_key_holds_no_secret() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, LONG_BREAK).node();
    node.order("key https://user:hunter2@example.com/path?token=hunter2");
    node.fail(5);
    node.flush();
    let keys = redis.run::<Vec<String>>(&["KEYS", "*"]).join(" ");
    assert!(keys.contains("example.com") && !keys.contains("hunter2"), "{keys}");
}
