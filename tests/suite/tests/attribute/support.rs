//! A dependency that is up or down on demand, and proof that a function is guarded.

use std::fmt::Debug;
use std::future::Future;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use breaker_runtime::CircuitBreakerError;

#[derive(Debug)]
pub enum Error {
    Down,
    Breaker(CircuitBreakerError),
}

impl From<CircuitBreakerError> for Error {
    fn from(error: CircuitBreakerError) -> Self {
        Self::Breaker(error)
    }
}

pub fn dependency(up: bool) -> Result<u32, Error> {
    if up { Ok(7) } else { Err(Error::Down) }
}

/// Is pending once, so that whatever the caller holds is held across a real suspension.
pub async fn remote(up: bool) -> Result<u32, Error> {
    let mut first = true;
    std::future::poll_fn(move |context| {
        context.waker().wake_by_ref();
        if std::mem::take(&mut first) { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
    dependency(up)
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

/// `block_on` for futures that have to be `Send`.
pub fn send<F: Future + Send>(future: F) -> F::Output {
    block_on(future)
}

#[track_caller]
pub fn rejection<T: Debug>(result: Result<T, Error>) -> CircuitBreakerError {
    match result {
        Err(Error::Breaker(rejection)) => rejection,
        other => panic!("expected a rejection, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_down<T: Debug>(result: Result<T, Error>) {
    assert!(matches!(result, Err(Error::Down)), "expected the function's own error: {result:?}");
}

/// Takes a function with the default settings through a success, five failures and a rejection.
#[track_caller]
pub fn assert_guarded(mut call: impl FnMut(bool) -> Result<u32, Error>) {
    assert_eq!(call(true).unwrap(), 7);
    for _ in 0..5 {
        assert_down(call(false));
    }
    rejection(call(true));
}
