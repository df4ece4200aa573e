//! A breaker going closed, open, half-open and closed again. It needs no server.
//!
//! `RUST_LOG=INFO cargo run --example simple`

use std::error::Error;
use std::thread::sleep;
use std::time::Duration;

use breaker_runtime::circuit_breaker;

#[circuit_breaker(name = "payments", threshold = 3, timeout = "1s")]
fn charge(bank_is_up: bool) -> Result<&'static str, Box<dyn Error>> {
    if bank_is_up { Ok("paid") } else { Err("the bank did not answer".into()) }
}

fn show(result: Result<&str, Box<dyn Error>>) {
    match result {
        Ok(receipt) => println!("  ok: {receipt}"),
        Err(error) => println!("  error: {error}"),
    }
}

fn main() {
    env_logger::init();

    println!("Closed: calls run.");
    show(charge(true));

    println!("The bank goes down. The third failure in a row opens the breaker.");
    for _ in 0..3 {
        show(charge(false));
    }

    println!("Open: calls are rejected without running.");
    show(charge(false));

    sleep(Duration::from_secs(1));
    println!(
        "Half-open, a second later: one call is let through as a probe, and the bank is back."
    );
    show(charge(true));

    println!("Closed again.");
    show(charge(true));
}
