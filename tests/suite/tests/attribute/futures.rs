//! A future keeps its auto traits and its size.

use std::cell::Cell;
use std::hint::black_box;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::Poll;

use breaker_runtime::{Breaker, circuit_breaker};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::support::{Error, assert_guarded, remote, send};

/// What the attribute may add to a future, beside a copy of its by-value arguments.
const ALLOWANCE: usize = 128;

async fn large(up: bool) -> Result<u32, Error> {
    let buffer = [0_u8; 4096];
    let result = remote(up).await;
    black_box(&buffer);
    result
}

#[test]
fn an_argument_that_is_send_but_not_sync_leaves_the_future_send() {
    #[circuit_breaker(fallback = |error| Err(Error::Breaker(black_box((error, up.get())).0)))]
    async fn get(up: Cell<bool>) -> Result<u32, Error> {
        let value = remote(up.get()).await?;
        up.set(true);
        Ok(value)
    }
    assert_guarded(|up| send(get(Cell::new(up))));
}

#[test]
fn a_result_that_is_not_send_leaves_the_future_send() {
    #[circuit_breaker(threshold = 1, failure_if = |error| error.to_string() == "down")]
    async fn get() -> Result<(), Box<dyn std::error::Error>> {
        remote(true).await.unwrap();
        Err("down".into())
    }
    assert_eq!(send(get()).unwrap_err().to_string(), "down");
    assert!(send(get()).unwrap_err().is::<breaker_runtime::CircuitBreakerError>());
}

#[tokio::test]
async fn a_future_with_borrows_and_every_per_call_option_can_be_spawned() {
    struct Client(String);
    impl Client {
        #[circuit_breaker(
            key = host,
            call_timeout = "1m",
            failure_if = |error| !error.to_string().is_empty(),
            fallback = async |_| Ok(self.0.as_str()),
        )]
        async fn get<'a>(
            &'a self,
            host: &'a str,
        ) -> Result<&'a str, Box<dyn std::error::Error + Send + Sync>> {
            tokio::task::yield_now().await;
            Ok(host)
        }
    }
    let task =
        tokio::spawn(async { Client(String::new()).get(&String::from("eu")).await.unwrap().len() });
    assert_eq!(task.await.unwrap(), 2);
}

#[track_caller]
fn assert_grows_at_most<A, B>(plain: A, guarded: B, allowance: usize) {
    let (plain, guarded) = (size_of_val(&plain), size_of_val(&guarded));
    assert!(guarded <= plain + allowance, "{plain} bytes became {guarded}");
}

#[test]
fn a_large_future_is_not_stored_twice() {
    async fn plain(up: bool) -> Result<u32, Error> {
        large(up).await
    }
    #[circuit_breaker]
    async fn guarded(up: bool) -> Result<u32, Error> {
        large(up).await
    }
    #[circuit_breaker]
    fn returned(up: bool) -> impl Future<Output = Result<u32, Error>> {
        async move { large(black_box(up)).await }
    }
    #[circuit_breaker(breaker = breaker, key = 1, fallback = async |_| remote(up).await)]
    async fn with_options(breaker: &Breaker, up: bool) -> Result<u32, Error> {
        large(up).await
    }
    let breaker = Breaker::builder("size").build().unwrap();
    assert_grows_at_most(plain(true), guarded(true), ALLOWANCE);
    assert_grows_at_most(plain(true), returned(true), ALLOWANCE);
    assert_grows_at_most(plain(true), with_options(&breaker, true), ALLOWANCE);
}

#[test]
fn a_small_future_stays_small() {
    async fn plain() -> Result<u32, Error> {
        Ok(7)
    }
    #[circuit_breaker]
    async fn guarded() -> Result<u32, Error> {
        Ok(7)
    }
    assert_grows_at_most(plain(), guarded(), ALLOWANCE);
}

#[test]
fn a_large_argument_is_copied_once_at_most() {
    async fn plain(buffer: [u8; 4096]) -> Result<u32, Error> {
        remote(black_box(&buffer)[0] == 0).await
    }
    #[circuit_breaker]
    async fn guarded(buffer: [u8; 4096]) -> Result<u32, Error> {
        remote(black_box(&buffer)[0] == 0).await
    }
    assert_grows_at_most(plain([0; 4096]), guarded([0; 4096]), ALLOWANCE + 4096);
}

#[test]
fn call_timeout_adds_only_its_timer() {
    #[circuit_breaker(call_timeout = "1s")]
    async fn guarded(up: bool) -> Result<u32, Error> {
        large(up).await
    }
    assert_grows_at_most(large(true), guarded(true), ALLOWANCE + size_of::<tokio::time::Sleep>());
}

#[test]
fn a_future_keeps_its_auto_traits() {
    fn check<F>(future: F)
    where
        F: Future<Output = Result<u32, Error>> + Send + Sync + UnwindSafe + RefUnwindSafe,
    {
        assert_eq!(send(future.catch_unwind()).unwrap().unwrap(), 7);
    }
    #[circuit_breaker]
    async fn plain() -> Result<u32, Error> {
        Ok(7)
    }
    #[circuit_breaker(breaker = breaker, key = 1, call_timeout = "1s", fallback = async |_| Ok(0))]
    async fn with_options(breaker: &Breaker) -> Result<u32, Error> {
        Ok(7)
    }
    #[circuit_breaker(key = 1, call_timeout = "1s")]
    fn returned() -> impl Future<Output = Result<u32, Error>> {
        std::future::poll_fn(|_| Poll::Ready(Ok(7)))
    }
    #[circuit_breaker(fallback = |_| Ok(0))]
    fn movable() -> impl Future<Output = Result<u32, Error>> {
        std::future::ready(Ok(7))
    }
    #[circuit_breaker(fallback = |_| Ok(()))]
    fn result_not_send() -> impl Future<Output = Result<(), Box<dyn std::error::Error>>> {
        std::future::poll_fn(|_| Poll::Ready(Ok(())))
    }
    let breaker = Breaker::builder("auto traits").build().unwrap();
    check(plain());
    check(with_options(&breaker));
    check(returned());
    check(breaker.call_async(plain));
    assert_eq!(send(&mut movable()).unwrap(), 7);
    send(result_not_send()).unwrap();
}

#[test]
fn a_future_that_a_body_makes_is_neither_stored_nor_boxed_twice() {
    #[circuit_breaker]
    fn opaque(up: bool) -> impl Future<Output = Result<u32, Error>> {
        large(up)
    }
    #[circuit_breaker]
    fn boxed(up: bool) -> BoxFuture<'static, Result<u32, Error>> {
        let up = black_box(up);
        Box::pin(async move { remote(up).await })
    }
    assert_grows_at_most(large(true), opaque(true), ALLOWANCE);
    send(boxed(true)).unwrap();
    assert_eq!(allocation_counter::measure(|| _ = send(boxed(true))).count_total, 1);
}
