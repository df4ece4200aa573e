//! A process of a fleet whose breakers come from the attribute: `fleet-annotated FUNCTION`.
//!
//! It answers `call OUTCOME` as `fleet-node` does.

use std::time::{Duration, Instant};
use std::{env, io};

use breaker_runtime::store::{RedisStore, StoreError};
use breaker_runtime::{CircuitBreakerError, Outcome, circuit_breaker};
use tokio::time::sleep;

#[derive(Clone, Copy)]
enum Error {
    Failed,
    Ignored,
    Rejected,
}

impl From<CircuitBreakerError> for Error {
    fn from(_: CircuitBreakerError) -> Self {
        Self::Rejected
    }
}

type Answer = Result<(), Error>;

fn outcome(answer: &Answer) -> Outcome {
    if matches!(answer, Err(Error::Ignored)) { Outcome::Ignored } else { Outcome::of(answer) }
}

#[circuit_breaker(name = "payments", threshold = 5, timeout = "5s", store = "redis", classify = outcome)]
fn charge(answer: Answer) -> Answer {
    answer
}

#[circuit_breaker(name = "payments", threshold = 5, timeout = "5s", store = "redis", classify = outcome)]
async fn charge_async(answer: Answer) -> Answer {
    tokio::task::yield_now().await;
    answer
}

fn own_store() -> Result<RedisStore, StoreError> {
    RedisStore::new(&env::var("OWN_STORE_URL").map_err(StoreError::new)?)
}

#[circuit_breaker(name = "orders", timeout = "1h", store = own_store, classify = outcome)]
fn order(answer: Answer) -> Answer {
    answer
}

#[circuit_breaker(name = "shards", timeout = "1h", store = "redis", key = shard, classify = outcome)]
fn query(shard: &str, answer: Answer) -> Answer {
    answer
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    env_logger::init();
    let function = env::args().nth(1).expect("usage: fleet-annotated FUNCTION");
    for line in io::stdin().lines() {
        let answer = match &*line.expect("the input is text") {
            "call success" => Ok(()),
            "call failure" => Err(Error::Failed),
            "call ignored" => Err(Error::Ignored),
            "race" => {
                println!("{}", race().await);
                continue;
            }
            line => panic!("unknown command: {line}"),
        };
        let result = match &*function {
            "sync" => charge(answer),
            "async" => charge_async(answer).await,
            "own-store" => order(answer),
            shard => query(shard, answer),
        };
        let rejected = matches!(result, Err(Error::Rejected));
        println!("{}", if rejected { "rejected" } else { "ran" });
    }
}

/// Makes a call beside a task that ticks on the same thread. Gives the ticks during the call, and
/// the milliseconds that it took.
async fn race() -> String {
    let start = Instant::now();
    let mut call = std::pin::pin!(charge_async(Ok(())));
    let mut ticks = 0;
    loop {
        tokio::select! {
            _ = &mut call => return format!("{ticks} {}", start.elapsed().as_millis()),
            () = sleep(Duration::from_millis(1)) => ticks += 1,
        }
    }
}
