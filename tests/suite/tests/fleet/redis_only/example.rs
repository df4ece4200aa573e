//! Runs examples/fleet.

use std::ops::RangeFrom;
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
    let (sickness, outage) = text.split_once("The server is down").unwrap();
    // Each row has the time, and then eleven columns for each process.
    let count = |part: &str, columns: RangeFrom<usize>, mark| {
        let rows = part.lines().filter(|row| row.get(..6).is_some_and(|it| it.contains('.')));
        rows.filter_map(|row| row.get(columns.clone())).flat_map(|it| it.matches(mark)).count()
    };
    assert_eq!((count(sickness, 8.., 'x'), count(sickness, 19.., '-')), (5, 0), "{text}");
    // Four breakers of their own would take 20 failures and send four probes.
    assert!((5..20).contains(&count(outage, 8.., 'x')), "{text}");
    assert_eq!(count(outage, 8.., 'P'), 1, "{text}");
}

#[test]
fn it_starts_its_own_redis_and_shows_a_sick_process_and_an_outage() {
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
