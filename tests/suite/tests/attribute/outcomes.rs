//! What counts as a failure, and how a rejection reaches each kind of error.

use std::panic::catch_unwind;
use std::time::Duration;

use breaker_runtime::{CircuitBreakerError, Outcome, circuit_breaker};
use futures_util::FutureExt;

use crate::support::{Error, assert_down, rejection, remote, send};

#[derive(Debug, thiserror::Error)]
enum HttpError {
    #[error("status {0}")]
    Status(u16),
    #[error(transparent)]
    Breaker(#[from] CircuitBreakerError),
}

impl HttpError {
    fn is_server_error(&self) -> bool {
        matches!(self, Self::Status(500..))
    }
}

/// With a threshold of 2: an error that is turned down ends the run of failures.
#[track_caller]
fn assert_client_errors_succeed(get: impl Fn(u16) -> Result<(), HttpError>) {
    for status in [404, 404, 404, 500, 404, 500, 500] {
        assert!(matches!(get(status), Err(HttpError::Status(same)) if same == status));
    }
    assert!(matches!(get(404), Err(HttpError::Breaker(_))));
}

#[test]
fn failure_if_takes_a_closure_without_types() {
    #[circuit_breaker(threshold = 2, failure_if = |error| error.is_server_error())]
    fn now(status: u16) -> Result<(), HttpError> {
        Err(HttpError::Status(status))
    }
    #[circuit_breaker(threshold = 2, failure_if = |error| error.is_server_error())]
    async fn later(status: u16) -> Result<(), HttpError> {
        Err(HttpError::Status(status))
    }
    assert_client_errors_succeed(now);
    assert_client_errors_succeed(|status| send(later(status)));
}

#[test]
fn failure_if_takes_a_path() {
    #[circuit_breaker(threshold = 2, failure_if = HttpError::is_server_error)]
    async fn get(status: u16) -> Result<(), HttpError> {
        Err(HttpError::Status(status))
    }
    assert_client_errors_succeed(|status| send(get(status)));
}

#[test]
fn failure_if_may_read_a_shared_receiver() {
    struct Client {
        worst_harmless: u16,
    }
    impl Client {
        #[circuit_breaker(threshold = 2, failure_if = |_| status > self.worst_harmless)]
        async fn get(&self, status: u16) -> Result<(), HttpError> {
            Err(HttpError::Status(status.max(self.worst_harmless)))
        }
    }
    assert_client_errors_succeed(|status| send(Client { worst_harmless: 404 }.get(status)));
}

#[test]
fn classify_may_count_an_ok_as_a_failure_and_an_err_as_a_success() {
    fn by_status(result: &Result<u16, Error>) -> Outcome {
        match result {
            Ok(500..) => Outcome::Failure,
            Ok(400..) => Outcome::Ignored,
            _ => Outcome::Success,
        }
    }
    #[circuit_breaker(threshold = 2, classify = by_status)]
    fn now(status: Option<u16>) -> Result<u16, Error> {
        status.ok_or(Error::Down)
    }
    #[circuit_breaker(threshold = 2, classify = |result| result.as_ref().map_or(Outcome::Success, |_| by_status(result)))]
    async fn later(status: Option<u16>) -> Result<u16, Error> {
        status.ok_or(Error::Down)
    }
    for get in [now, |status| send(later(status))] {
        for status in [Some(503), None, Some(503), Some(404), Some(503)] {
            assert_eq!(get(status).map_err(|error| assert_down::<()>(Err(error))).ok(), status);
        }
        rejection(get(Some(200)));
    }
}

#[test]
fn a_panic_counts_and_goes_on_unwinding() {
    #[circuit_breaker(threshold = 1)]
    fn now() -> Result<(), Error> {
        std::panic::resume_unwind(Box::new("bug"))
    }
    #[circuit_breaker(threshold = 1)]
    async fn later() -> Result<(), Error> {
        std::panic::resume_unwind(Box::new("bug"))
    }
    for get in [now, || send(later())] {
        assert_eq!(catch_unwind(get).unwrap_err().downcast_ref(), Some(&"bug"));
        rejection(get());
    }
}

#[test]
fn a_dropped_future_is_not_a_failure() {
    #[circuit_breaker(threshold = 1)]
    async fn get(up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    assert!(get(false).now_or_never().is_none());
    assert_eq!(send(get(true)).unwrap(), 7);
}

#[test]
fn the_outcome_is_recorded_in_the_poll_that_produced_it() {
    #[circuit_breaker(threshold = 1)]
    async fn get() -> Result<u32, Error> {
        Err(Error::Down)
    }
    assert_down(get().now_or_never().unwrap());
    rejection(get().now_or_never().unwrap());
}

#[tokio::test(start_paused = true)]
async fn call_timeout_cancels_the_call_and_counts_a_failure() {
    #[circuit_breaker(threshold = 1, call_timeout = "2s", failure_if = |_| false)]
    async fn get(seconds: u64, finished: &mut u32) -> Result<(), Error> {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        *finished += 1;
        Ok(())
    }
    let mut finished = 0;
    get(1, &mut finished).await.unwrap();
    assert!(rejection(get(3, &mut finished).await).is_timeout());
    assert!(!rejection(get(1, &mut finished).await).is_timeout());
    assert_eq!(finished, 1);
}

#[tokio::test(start_paused = true)]
async fn call_timeout_may_be_a_constant_or_known_only_at_run_time() {
    const LIMIT: Duration = Duration::from_secs(2);
    struct Client {
        limit: Duration,
    }
    impl Client {
        #[circuit_breaker(call_timeout = self.limit)]
        async fn configured(&mut self) -> Result<(), Error> {
            std::future::pending().await
        }
        #[circuit_breaker(call_timeout = LIMIT, fallback = |_| Ok(()))]
        fn constant() -> impl Future<Output = Result<(), Error>> {
            std::future::pending()
        }
    }
    let start = tokio::time::Instant::now();
    let mut client = Client { limit: Duration::from_secs(5) };
    assert!(rejection(client.configured().await).is_timeout());
    assert_eq!(start.elapsed().as_secs(), 5);
    assert!(
        rejection(Client::constant().await).is_timeout(),
        "the fallback is for rejections only"
    );
    assert_eq!(start.elapsed().as_secs(), 7);
}

/// A function that fails once with `$failure`, and the error of the call after that.
macro_rules! rejected_as {
    ($result:ty, $failure:expr) => {{
        #[circuit_breaker(threshold = 1)]
        fn get() -> $result {
            $failure
        }
        assert_eq!(get().unwrap_err().to_string(), "down");
        get().unwrap_err()
    }};
}

#[test]
fn anyhow_carries_a_rejection() {
    let error = rejected_as!(anyhow::Result<()>, anyhow::bail!("down"));
    assert!(error.is::<CircuitBreakerError>());
}

#[test]
fn eyre_carries_a_rejection() {
    let error = rejected_as!(eyre::Result<()>, Err(eyre::eyre!("down")));
    assert!(error.is::<CircuitBreakerError>());
}

#[test]
fn a_boxed_error_carries_a_rejection() {
    let error = rejected_as!(Result<(), Box<dyn std::error::Error>>, Err("down".into()));
    assert!(error.is::<CircuitBreakerError>());
}

#[test]
fn an_io_error_carries_a_rejection() {
    let error = rejected_as!(std::io::Result<()>, Err(std::io::Error::other("down")));
    assert!(error.get_ref().unwrap().is::<CircuitBreakerError>());
}

#[test]
fn a_string_carries_a_rejection() {
    let error = rejected_as!(Result<(), String>, Err("down".into()));
    assert!(error.ends_with("The circuit is now open and is not allowing calls."));
}

#[test]
fn bail_and_the_question_mark_leave_an_async_body_as_failures() {
    #[circuit_breaker(threshold = 2)]
    async fn parse(text: &str) -> anyhow::Result<u32> {
        if text.is_empty() {
            anyhow::bail!("empty");
        }
        Ok(text.parse()?)
    }
    assert_eq!(send(parse("")).unwrap_err().to_string(), "empty");
    assert!(send(parse("x")).unwrap_err().is::<std::num::ParseIntError>());
    assert!(send(parse("1")).unwrap_err().is::<CircuitBreakerError>());
}
