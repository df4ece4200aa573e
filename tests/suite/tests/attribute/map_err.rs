//! `map_err`, for error types that cannot implement `From<CircuitBreakerError>`.

use std::future::{Future, pending, ready};

use breaker_runtime::{CircuitBreakerError, circuit_breaker};
use tonic::{Code, Status};

use crate::support::send;

fn to_status(error: CircuitBreakerError) -> Status {
    let code = if error.is_timeout() { Code::DeadlineExceeded } else { Code::Unavailable };
    Status::new(code, error.to_string())
}

#[test]
fn it_makes_a_rejections_error_and_leaves_the_functions_own_alone() {
    #[circuit_breaker(name = "map-err", threshold = 1, map_err = |error| (host, error.name().len()))]
    fn ping(host: String) -> Result<(), (String, usize)> {
        Err((host, 0))
    }
    assert_eq!(ping("eu".into()), Err(("eu".into(), 0)));
    assert_eq!(ping("us".into()), Err(("us".into(), "map-err".len())));
}

#[tokio::test(start_paused = true)]
async fn it_makes_the_error_of_a_call_timeout() {
    #[circuit_breaker(threshold = 1, call_timeout = "1s", map_err = to_status)]
    async fn hang() -> Result<(), Status> {
        pending().await
    }
    assert_eq!(hang().await.unwrap_err().code(), Code::DeadlineExceeded);
    assert_eq!(hang().await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_answers_the_rejection_and_it_the_timeout() {
    #[circuit_breaker(
        threshold = 1, call_timeout = "1s", fallback = |_| Ok(0), map_err = |_| host.len(),
    )]
    async fn hang(host: &str) -> Result<usize, usize> {
        pending::<()>().await;
        Ok(host.len())
    }
    assert_eq!(hang("eu").await, Err(2));
    assert_eq!(hang("eu").await, Ok(0));
}

#[test]
fn it_may_read_an_argument_that_the_future_outlives() {
    #[circuit_breaker(threshold = 1, map_err = |_| host.len())]
    fn ping(host: &str) -> impl Future<Output = Result<(), usize>> + Send + 'static + use<> {
        ready(Err(host.len() * 10))
    }
    assert_eq!(send(ping("eu")), Err(20));
    let rejected = ping(&String::from("asia"));
    assert_eq!(send(rejected), Err(4));
}
