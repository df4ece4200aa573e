//! A user's program: failures in one process make another reject.

use std::io::{Error, Result};
use std::process::Command;

use breaker_runtime::circuit_breaker;
use test_servers::{Redis, Server};

#[circuit_breaker(name = "payments", threshold = 5, timeout = "5s", store = "redis")]
fn charge() -> Result<()> {
    Err(Error::other("down"))
}

fn main() {
    if let Some(calls) = std::env::args().nth(1) {
        return (0..calls.parse().unwrap()).for_each(|_: u32| println!("{}", charge().unwrap_err()));
    }
    let redis = Redis::start();
    let process = |calls| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.arg(calls).env("BREAKER_REDIS_URL", redis.url()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(process("5"), "down\n".repeat(5));
    assert_eq!(process("1"), "payments: The circuit is now open and is not allowing calls.\n");
}
