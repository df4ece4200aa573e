//! Annotated functions on tokio, with its time paused.

use std::future::pending;
use std::time::Duration;

use anyhow::Context;
use breaker_runtime::test_util::Sandbox;
use breaker_runtime::{State, circuit_breaker};
use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};

use crate::support::{Error, rejection};

const SECOND: Duration = Duration::from_secs(1);

async fn answer(hangs: bool) -> Result<(), Error> {
    if hangs {
        pending().await
    } else {
        sleep(SECOND / 50).await
    }
    Ok(())
}

#[circuit_breaker]
async fn direct(hangs: bool) -> Result<(), Error> {
    answer(hangs).await
}

#[circuit_breaker]
fn returned(hangs: bool) -> BoxFuture<'static, Result<(), Error>> {
    Box::pin(answer(hangs))
}

#[tokio::test(start_paused = true)]
async fn a_hang_under_the_callers_timeout_opens_it() {
    async fn check<F: Future<Output = Result<(), Error>>>(call: fn(bool) -> F) {
        let _sandbox = Sandbox::new();
        call(false).await.unwrap();
        for _ in 0..5 {
            timeout(SECOND, call(true)).await.unwrap_err();
        }
        rejection(call(false).await);
    }
    check(direct).await;
    check(returned).await;
}

#[tokio::test(start_paused = true)]
async fn the_time_before_a_returned_futures_first_poll_is_no_part_of_its_call() {
    let _sandbox = Sandbox::new();
    returned(false).await.unwrap();
    let (unpolled, late) = ([true; 5].map(returned), [true; 5].map(returned));
    sleep(100 * SECOND).await;
    drop(unpolled);
    for call in late {
        timeout(SECOND / 100, call).await.unwrap_err();
    }
    returned(false).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_fails_with_the_rejection_of_its_own_task_closes_it() {
    #[circuit_breaker(name = "spawning")]
    async fn connect() -> Result<(), Error> {
        Ok(())
    }
    #[circuit_breaker(name = "spawning")]
    async fn with_enum() -> Result<(), Error> {
        tokio::spawn(connect()).await.unwrap()
    }
    #[circuit_breaker(name = "spawning")]
    async fn inner() -> anyhow::Result<()> {
        Ok(())
    }
    #[circuit_breaker(name = "spawning")]
    async fn with_context() -> anyhow::Result<()> {
        tokio::spawn(inner()).await?.context("connecting")
    }
    #[circuit_breaker(name = "spawning")]
    async fn with_text(is_own_fault: bool) -> Result<(), String> {
        let result = tokio::spawn(inner()).await.unwrap().map_err(|error| format!("oh: {error}"));
        if is_own_fault { Err("down".into()) } else { result }
    }
    let sandbox = Sandbox::new();
    let after = async |probe: BoxFuture<'_, bool>| {
        sandbox.trip("spawning");
        sandbox.advance(5 * SECOND);
        assert!(probe.await);
        sandbox.breaker("spawning").state()
    };
    assert_eq!(after(Box::pin(async { with_enum().await.is_err() })).await, State::Closed);
    assert_eq!(after(Box::pin(async { with_context().await.is_err() })).await, State::Closed);
    assert_eq!(after(Box::pin(async { with_text(false).await.is_err() })).await, State::Closed);
    assert_eq!(after(Box::pin(async { with_text(true).await.is_err() })).await, State::Open);
}

#[tokio::test(start_paused = true)]
async fn call_timeout_ends_a_call_that_always_uses_up_its_tasks_budget() {
    #[circuit_breaker(call_timeout = "1s")]
    async fn spin() -> Result<(), Error> {
        loop {
            tokio::task::consume_budget().await;
        }
    }
    let call = tokio::spawn(spin());
    tokio::task::yield_now().await;
    tokio::time::advance(2 * SECOND).await;
    assert!(rejection(call.await.unwrap()).is_timeout());
}

#[tokio::test(start_paused = true)]
async fn adaptive_is_a_flag_and_limits_the_futures_in_flight() {
    const IS_ADAPTIVE: bool = false;
    #[circuit_breaker(name = "limited", adaptive, key = host, timeout = "1s")]
    async fn limited(host: &str, hangs: bool) -> Result<(), Error> {
        answer(hangs).await
    }
    #[circuit_breaker(name = "not limited", adaptive = IS_ADAPTIVE, threshold = 1)]
    fn _fixed() -> Result<(), Error> {
        Ok(())
    }
    let sandbox = Sandbox::new();
    assert!(!sandbox.breaker("not limited").snapshot().settings.adaptive());
    sandbox.trip_key("limited", "eu");
    rejection(limited("eu", false).await);
    sandbox.advance(SECOND);
    limited("eu", false).await.unwrap();

    let calls = futures_util::future::join_all([0; 5].map(|_| limited("eu", false))).await;
    assert_eq!(calls.iter().flatten().count(), 2);
    assert_eq!(sandbox.breaker("limited").snapshot().keys[0].limit, Some(4));
}
