use std::io::{BufRead, BufReader};
use std::process::Stdio;

use breaker_runtime::Breaker;
use serde_json::json;

use crate::rig::{HOUR, RedisRig, assert_refused, fail, stdout, succeed, trip};

#[test]
fn the_table_has_each_breakers_state_time_left_and_failure_rate() {
    let rig = RedisRig::start();
    let window = |name| rig.build(Breaker::builder(name).window(HOUR));
    let (rate, tripped) = (window("rate"), window("tripped"));
    let (streak, well) = (rig.breaker("streak"), rig.breaker("well"));
    for breaker in [&rate, &tripped, &well] {
        (0..3).for_each(|_| succeed(breaker));
    }
    fail(&rate);
    fail(&streak);
    trip(&tripped);
    rig.lists(&[
        "rate closed - 25.0% 1 of 4",
        "streak closed - - 1 in a row",
        "tripped open * 40.0% 2 of 5",
        "well closed - - -",
    ]);

    let mut shown = rig.json("show tripped").remove(0);
    let left = shown["time_left_seconds"].take().as_f64().unwrap();
    assert!((3_000.0..3_601.0).contains(&left), "{left}");
    assert!(shown["since"].take().as_str().unwrap().ends_with('Z'));
    let expected = json!({
        "name": "tripped", "key": null, "key_digest": null, "state": "open", "forced": false,
        "inherited": false, "time_left_seconds": null, "failure_rate": 0.4, "successes": 3,
        "failures": 2, "reason": "too many failures in the window", "since": null,
    });
    assert_eq!(shown, expected);
}

#[test]
fn buckets_that_have_left_the_window_are_not_counted() {
    let rig = RedisRig::start();
    let (seconds, _): (u64, u64) = rig.0.run(&["TIME"]);
    let step = 3_600_000_000;
    let bucket = |side, age: u64| format!("{side}{step:x}_{:x}", seconds * 1_000_000 / step - age);
    let (old, fresh, good) = (bucket('f', 10), bucket('f', 1), bucket('s', 0));
    let id = "breaker:v1::db";
    rig.0.run::<()>(&["HSET", id, &old, "90", &fresh, "1", &good, "9"]);
    rig.lists(&["db closed - 10.0% 1 of 10"]);
}

#[test]
fn columns_line_up_with_wide_names_and_are_coloured_only_on_demand() {
    let rig = RedisRig::start();
    rig.run("open 支払い --create");
    rig.run("reset db --create");
    let plain = "\
NAME    STATE        TIME LEFT  FAILURE RATE  FAILURES
db      closed       -          -             -
支払い  forced-open  -          -             -
";
    assert_eq!(rig.run("list"), plain);
    let coloured = stdout(rig.ctl("list").env("CLICOLOR_FORCE", "1"));
    assert!(coloured.contains("db      \x1b[32mclosed\x1b[0m       -"));
}

#[test]
fn text_from_the_store_reaches_the_terminal_only_as_text() {
    let rig = RedisRig::start();
    let name = "a\x1b[2J\u{9b}\n\u{202e}\x7f:b";
    let breaker = rig.breaker(name);
    trip(&breaker);
    rig.plant("breaker:v1::k:\x1b]0;x\x07#\x1b[1", "junk");
    rig.lists(&[
        r"a\u{1b}[2J\u{9b}\n\u{202e}\u{7f}:b - open * of 2",
        "k - closed - - -",
        r"k \u{1b}]0;x\u{7} unreadable - - -",
    ]);
    // With colours on, nothing strips escape codes on the way out.
    let coloured = stdout(rig.ctl("list").env("CLICOLOR_FORCE", "1"));
    assert!(!coloured.contains("\x1b[2J") && !coloured.contains("\x1b]"));
    let json = stdout(rig.ctl("list --json").env("CLICOLOR_FORCE", "1"));
    assert!(json.trim_end().bytes().all(|it| (b' '..=b'~').contains(&it)));
    assert_eq!(rig.json("list")[0]["name"], name);
    assert!(stdout(rig.ctl("reset").arg(name)).contains("closed"));
}

#[test]
fn a_listing_holds_one_namespace_and_no_test_of_health() {
    let rig = RedisRig::start();
    rig.0.run::<()>(&["HSET", "breaker:v1::%health", "n", "1"]);
    rig.0.run::<()>(&["SET", "unrelated", "1"]);
    rig.run("open db --create --namespace eu*");
    rig.run("open other --create --namespace europe");
    assert_eq!(rig.run("list"), "");
    assert_eq!(rig.run("list --json"), "[]\n");

    let by_variable = stdout(rig.ctl("list").env("BREAKER_NAMESPACE", "eu*"));
    assert!(by_variable.contains("db") && !by_variable.contains("other"));
    let mut both = rig.ctl("show db --namespace europe");
    assert_refused(both.env("BREAKER_NAMESPACE", "eu*"), "namespace \"europe\"");
}

#[test]
fn show_leaves_out_names_that_only_start_alike() {
    let rig = RedisRig::start();
    rig.run("open payments --create");
    assert_refused(&mut rig.ctl("show pay"), "no breaker \"pay\"");
    rig.run("open pay --create");
    assert_eq!(rig.json("show pay").len(), 1);
}

#[test]
fn ten_thousand_are_listed_without_keys_and_a_closed_pipe_is_no_error() {
    let rig = RedisRig::start();
    let fill = "for i = 1, 10000 do redis.call('HSET', 'breaker:v1::b' .. i, 'streak', i) end";
    rig.0.run::<()>(&["EVAL", fill, "0"]);
    assert_eq!(rig.run("list").lines().count(), 10_001);
    assert_eq!(rig.0.calls("keys"), 0);

    let mut command = rig.ctl("list");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let head = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let output = child.wait_with_output().unwrap();
    assert!(head.unwrap().unwrap().starts_with("NAME"));
    assert!(output.status.success() && output.stderr.is_empty());
}
