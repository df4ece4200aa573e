//! The load on Redis and on a process, as counts.

use std::thread::sleep;
use std::time::{Duration, Instant};

use test_servers::{Redis, Server, wait_until};

use super::ID;
use crate::fleet::*;

const IDLE_AFTER: Duration = Duration::from_secs(10);

fn requests(redis: &Redis) -> u64 {
    redis.calls("evalsha")
}

/// Asserts that `work` causes at most `per_second` requests for each second, and a few more.
#[track_caller]
fn assert_rate(redis: &Redis, per_second: f64, work: impl FnOnce()) {
    let (start, before) = (Instant::now(), requests(redis));
    work();
    let (sent, took) = (requests(redis) - before, start.elapsed());
    let most = 3.0 + per_second * took.as_secs_f64();
    assert!(sent > 0 && sent as f64 <= most, "{sent} requests in {took:?}");
}

#[test]
fn two_hundred_thousand_calls_cause_a_few_requests() {
    let redis = Redis::start();
    for settings in ["", "failure_rate=0.5"] {
        let node = Fleet::on(&redis, settings).node();
        assert_rate(&redis, 20.0, || {
            assert_eq!(node.ask("succeed 200000"), "200000");
            node.flush();
        });
    }
}

fn assert_steady_rate(settings: &str, fail_every: u32, per_second: f64) {
    let redis = Redis::start();
    let node = Fleet::on(&redis, settings).node();
    assert_rate(&redis, per_second, || {
        node.order(&format!("load 50 {fail_every}"));
        sleep(Duration::from_secs(3));
        assert!(node.stop_load().0 > 1000);
    });
}

#[test]
fn a_healthy_breaker_sends_at_most_20_requests_a_second() {
    assert_steady_rate("failure_rate=0.5", 0, 20.0);
}

#[test]
fn healthy_breakers_and_keys_that_count_in_a_row_write_nothing() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, "").node();
    node.succeed(1);
    node.order("key eu");
    wait_until("the index", || {
        node.admits() && redis.run(&["HEXISTS", &format!("{ID}:%keys"), "complete"])
    });
    node.order("parent");
    node.flush();
    let writes = redis.calls("hset");
    node.order("load 50 0");
    assert_rate(&redis, 40.0, || {
        assert_eq!(node.ask("call-keys 20000 success 1"), "20000");
        sleep(SPREAD);
    });
    node.flush();
    assert_eq!(redis.calls("hset"), writes);
}

#[test]
fn ignored_probes_cause_few_requests() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, "timeout=1s").node();
    node.fail(5);
    node.wait_until_it_admits();
    assert_rate(&redis, 60.0, || (0..5_000).for_each(|_| assert!(node.admits())));
}

#[test]
fn a_breaker_under_constant_failures_sends_at_most_200_requests_a_second() {
    assert_steady_rate("", 2, 200.0);
    assert_steady_rate("threshold=1000000 window=1s", 1, 200.0);
}

#[test]
fn rejected_calls_cause_no_requests_of_their_own() {
    let redis = Redis::start();
    let node = Fleet::on(&redis, LONG_BREAK).node();
    node.fail(5);
    node.flush();
    assert_rate(&redis, 20.0, || {
        node.order("load 50 0");
        sleep(Duration::from_secs(3));
        assert!(node.stop_load().1 > 1000);
    });
}

#[test]
fn idle_keys_cause_no_requests_and_catch_up_at_their_next_call() {
    let redis = Redis::start();
    let fleet = Fleet::on(&redis, LONG_BREAK);
    let idle = fleet.node();
    assert_eq!(idle.ask("call-keys 100 failure 1"), "100");
    sleep(IDLE_AFTER + 2 * SPREAD);
    let before = requests(&redis);
    sleep(3 * SPREAD);
    assert_eq!(requests(&redis), before);

    let other = fleet.node();
    other.order("key k7");
    other.fail(4);
    other.wait_until_it_rejects();
    settle(&other);
    idle.order("key k7");
    assert!(!idle.admits(), "its first call after the pause");
    assert!(idle.complaints().is_empty());
}

#[test]
fn ten_thousand_keys_take_a_kibibyte_each_and_one_pair_of_threads() {
    let redis = Redis::start();
    let used = || redis.info("memory", "used_memory_dataset").unwrap().parse::<i64>().unwrap();
    let node = Fleet::on(&redis, "threshold=1 window=1h timeout=1h").node();
    let before = used();
    // A key's first call waits for a round, which many callers can share.
    assert_eq!(node.ask("call-keys 10000 failure 50"), "10000");
    wait_until("all keys to be stored", || redis.run::<u64>(&["DBSIZE"]) >= 10_000);
    node.flush();

    assert!(used() - before <= 10_000 * 1024, "{} bytes", used() - before);
    assert!(redis.run::<u64>(&["MEMORY", "USAGE", &format!("{ID}:%keys")]) <= 4_096);
    wait_until("the survey of its keys to end", || node.status("Threads") == 3);
    // On a loaded machine a call may wait in vain, but no round may fail.
    assert!(!node.log().contains("is unavailable"));
    for complaint in node.complaints() {
        assert!(complaint.contains("did not answer within"), "{complaint}");
    }
}

#[test]
fn an_entry_does_not_grow_as_its_window_slides() {
    let redis = Redis::start();
    let nodes = Fleet::on(&redis, "threshold=1000000 window=500ms").nodes::<2>();
    nodes[0].order("reset");
    nodes.iter().for_each(|node| node.order("load 500 3"));
    for _ in 0..10 {
        sleep(Duration::from_millis(500));
        let bytes: Option<u64> = redis.run(&["MEMORY", "USAGE", ID]);
        assert!(bytes.unwrap() <= 1024, "{bytes:?}");
        assert!(redis.run::<u64>(&["HLEN", ID]) <= 40);
    }
}

#[test]
fn memory_stays_flat_through_an_outage() {
    let mut redis = Redis::start();
    // It trips and probes hundreds of times a second, and its window keeps sliding.
    let churning = Fleet::on(&redis, "threshold=2 window=100ms timeout=1ms").node();
    let counting = Fleet::on(&redis, "threshold=1000000 window=10ms").named("other").node();
    redis.kill();
    let nodes = [churning, counting];
    nodes.iter().for_each(|node| node.order("load 1 2"));
    sleep(Duration::from_secs(2));
    let before = nodes.each_ref().map(|node| node.status("RssAnon"));
    sleep(Duration::from_secs(8));
    for (node, before) in nodes.iter().zip(before) {
        let grown = node.status("RssAnon").saturating_sub(before);
        assert!(grown <= 64, "it grew by {grown} KiB");
        assert!(node.stop_load().0 > 1000);
    }
}
