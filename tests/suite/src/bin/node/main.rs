//! One process of a fleet: `fleet-node STORE NAME [SETTING=VALUE]...`.
//!
//! It builds one breaker, answers each line of its input with one line, logs to standard error, and
//! returns from `main` when the input ends.

mod load;
mod settings;

use std::time::{Duration, Instant, SystemTime};
use std::{env, io, process};

use breaker_runtime::{Breaker, Outcome};

use crate::load::Load;

fn main() {
    env_logger::init();
    let arguments: Vec<String> = env::args().skip(1).collect();
    let parent = settings::breaker(&arguments);
    let mut breaker = parent.clone();
    let mut held = Vec::new();
    let (mut load, mut seed) = (None::<Load>, 0);
    let mut longest_wait = Duration::ZERO;

    for line in io::stdin().lines() {
        let line = line.expect("the input is text");
        let words: Vec<&str> = line.split_whitespace().collect();
        let start = Instant::now();
        let answer = match words[..] {
            ["call", outcome] => {
                let answer = call(&breaker, parse_outcome(outcome));
                longest_wait = longest_wait.max(start.elapsed());
                answer
            }
            // A call that goes on until `finish`.
            ["begin"] => match Box::leak(Box::new(breaker.clone())).try_acquire() {
                Ok(permit) => done(|| held.push(permit)),
                Err(_) => "rejected".to_owned(),
            },
            ["finish", outcome] => done(|| {
                let permit = held.pop().expect("a call has begun");
                permit.record(parse_outcome(outcome));
            }),
            ["succeed", times] => {
                let calls = (0..number(times)).map(|_| load::call(&breaker, Outcome::Success));
                calls.filter(|ran| *ran).count().to_string()
            }
            ["call-keys", count, outcome, threads] => {
                load::call_keys(&parent, number(count), parse_outcome(outcome), number(threads))
                    .to_string()
            }
            ["load", pause, fail_every] => done(|| {
                let pause = Duration::from_micros(number(pause));
                load = Some(Load::start(breaker.clone(), pause, number(fail_every), seed));
            }),
            ["stop"] => {
                let [succeeded, failed, rejected] = load.take().expect("a load runs").stop();
                format!("{} {rejected}", succeeded + failed)
            }
            ["seed", new] => done(|| seed = number(new)),
            ["failing", percent] => {
                done(|| load.as_ref().expect("a load runs").fail_at_random(number(percent)))
            }
            ["calls"] => {
                load.as_ref().expect("a load runs").take_calls().map(|it| it.to_string()).join(" ")
            }
            ["key", key] => done(|| breaker = parent.key(key)),
            ["parent"] => done(|| breaker = parent.clone()),
            ["reset"] => done(|| breaker.reset()),
            ["force-open"] => done(|| breaker.force_open()),
            ["force-closed"] => done(|| breaker.force_closed()),
            ["force-open-for", millis] => {
                done(|| breaker.force_open_for(Duration::from_millis(number(millis))))
            }
            ["state"] => format!("{:?}", breaker.state()),
            ["flush"] => breaker_runtime::flush().to_string(),
            ["check"] => match breaker_runtime::check() {
                Ok(()) => "ok".to_owned(),
                Err(error) => format!("{error} {error:?} {breaker:?}").replace('\n', " "),
            },
            ["longest-wait"] => std::mem::take(&mut longest_wait).as_millis().to_string(),
            ["wall-clock"] => SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().to_string(),
            ["fail-and-exit"] => {
                println!("{}", call(&breaker, Outcome::Failure));
                process::exit(0)
            }
            _ => panic!("unknown command: {line}"),
        };
        println!("{answer}");
    }
}

/// `ran`, or `rejected` and the milliseconds that are left of a break.
fn call(breaker: &Breaker, outcome: Outcome) -> String {
    match breaker.try_acquire() {
        Ok(permit) => {
            permit.record(outcome);
            "ran".to_owned()
        }
        Err(rejection) => match rejection.retry_after() {
            Some(left) => format!("rejected {}", left.as_millis()),
            None => "rejected".to_owned(),
        },
    }
}

fn done(act: impl FnOnce()) -> String {
    act();
    "done".to_owned()
}

fn number(word: &str) -> u64 {
    word.parse().expect("a number")
}

fn parse_outcome(word: &str) -> Outcome {
    match word {
        "success" => Outcome::Success,
        "failure" => Outcome::Failure,
        "ignored" => Outcome::Ignored,
        "retry-in-an-hour" => Outcome::RetryAfter(Duration::from_secs(3_600)),
        _ => panic!("unknown outcome: {word}"),
    }
}
