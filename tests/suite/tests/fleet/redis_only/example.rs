//! Runs examples/fleet.

use std::process::{Command, Output};

use test_servers::{Redis, Server, WRONG_PASSWORD};

fn run(redis_url: Option<String>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleet-example"));
    command.env_remove(Redis::URL_VARIABLE);
    command.envs(redis_url.map(|url| (Redis::URL_VARIABLE, url)));
    command.output().unwrap()
}

fn assert_timeline(output: Output) {
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let summary: Vec<u32> = text.lines().last().unwrap().split(' ').flat_map(str::parse).collect();
    let [failed, rejected, probes] = summary[..] else {
        panic!("{text}");
    };
    // Four breakers of their own would take 20 failures and send four probes.
    assert!((5..20).contains(&failed) && rejected >= 4, "{text}");
    assert_eq!(probes, 1, "{text}");
}

#[test]
fn it_starts_its_own_redis_and_shows_one_trip_and_one_probe() {
    assert_timeline(run(None));
}

#[test]
fn it_uses_the_redis_that_it_is_given() {
    let redis = Redis::start();
    assert_timeline(run(Some(redis.url())));
    assert!(!redis.run::<Vec<String>>(&["KEYS", "breaker:v1:example-*:flaky"]).is_empty());
}

#[test]
fn it_ends_with_the_cause_when_that_redis_is_unfit() {
    let redis = Redis::start();
    let output = run(Some(redis.url_with_wrong_password()));
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(errors.contains("WRONGPASS") && !errors.contains(WRONG_PASSWORD), "{errors}");
}
