use std::future::{pending, poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use breaker_runtime::Outcome;
use breaker_runtime::State::{Closed, HalfOpen, Open};
use futures_executor::block_on;

use crate::support::*;

type Call = Result<(), String>;

fn poll<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn yield_once() {
    let mut yielded = false;
    poll_fn(
        |_| {
            if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }
        },
    )
    .await;
}

#[test]
fn every_async_form_counts_and_is_rejected_without_making_its_future() {
    let (breaker, _) = breaker(|b| b.threshold(6));
    let down = || ready(Call::Err("down".into()));
    block_on(async {
        assert_eq!(breaker.call_async(down).await, Err("down".into()));
        assert_eq!(breaker.try_call_async(down).await, Ok(Err("down".into())));
        assert_eq!(
            breaker.call_async_with(|_| Outcome::Failure, || ready(Call::Ok(()))).await,
            Ok(())
        );
        assert_eq!(breaker.try_call_async_with(|_| Outcome::Failure, || ready(503)).await, Ok(503));
        breaker.try_acquire_async().await.unwrap().record(Outcome::Failure);
        breaker.try_acquire_owned_async().await.unwrap().record(Outcome::Failure);
        assert!(
            breaker
                .try_call_async(|| -> std::future::Ready<Call> { panic!("made") })
                .await
                .is_err()
        );
    });
}

#[test]
fn a_future_that_is_never_polled_is_no_call() {
    let (breaker, _) = past_its_break(|b| b);
    drop(breaker.call_async(pending::<Call>));
    assert_eq!((breaker.state(), breaker.snapshot().totals.calls()), (HalfOpen, 1));
}

#[test]
fn a_dropped_future_is_ignored_unless_it_was_slow() {
    for (age, state) in [(100, Closed), (101, Open)] {
        let (breaker, clock) = breaker(|b| b.threshold(1).slow_call(ms(100)));
        let mut call = Box::pin(breaker.call_async(pending::<Call>));
        assert!(poll(call.as_mut()).is_pending());
        clock.advance(ms(age));
        drop(call);
        assert_eq!(breaker.state(), state);
    }
}

#[test]
fn a_future_dropped_by_an_unrelated_panic_is_ignored_and_one_that_panics_is_a_failure() {
    let (breaker, _) = breaker(|b| b.threshold(2));
    let unrelated = catch_unwind(|| {
        let mut call = pin!(breaker.call_async(pending::<Call>));
        assert!(poll(call.as_mut()).is_pending());
        panic!("unrelated")
    });
    assert!(unrelated.is_err() && breaker.snapshot().totals.ignored == 1);

    let mut call = pin!(breaker.call_async::<(), String, _>(|| async { panic!("polled") }));
    assert!(catch_unwind(AssertUnwindSafe(|| poll(call.as_mut()))).is_err());
    assert!(
        catch_unwind(|| block_on(
            breaker.call_async(|| -> std::future::Ready<Call> { panic!("made") })
        ))
        .is_err()
    );
    assert_eq!((breaker.state(), breaker.snapshot().totals.calls()), (Open, 3));
}

#[test]
fn a_call_in_a_probes_poll_is_part_of_it_and_one_between_polls_is_not() {
    let (breaker, _) = past_its_break(|b| b);
    let mut probe = pin!(breaker.call_async(|| async {
        yield_once().await;
        breaker.call_async(|| ready(Call::Ok(()))).await
    }));
    assert!(poll(probe.as_mut()).is_pending());
    assert_eq!((breaker.state(), rejected(&breaker)), (HalfOpen, None));
    assert_eq!((poll(probe), breaker.state()), (Poll::Ready(Ok(())), Closed));
}

#[test]
fn a_future_stays_send_and_grows_by_at_most_128_bytes() {
    fn size(future: impl Future + Send) -> usize {
        size_of_val(&future)
    }
    async fn large() -> Result<(), Box<dyn std::error::Error>> {
        let buffer = [0u8; 4_096];
        yield_once().await;
        std::hint::black_box(&buffer);
        Ok(())
    }
    let (breaker, _) = breaker(|b| b);
    assert!(size(breaker.call_async(large)) <= size(large()) + 128);
    assert!(size(breaker.try_call_async(large)) <= size(large()) + 128);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_call_timeout_cancels_the_call_and_counts_a_failure() {
    let (breaker, _) = breaker(|b| b.threshold(1));
    let take = |span| {
        breaker.call_async_within(ms(100), Outcome::of, move || async move {
            tokio::time::sleep(span).await;
            Ok::<_, std::io::Error>(())
        })
    };
    assert!(take(ms(99)).await.is_ok());
    let error = take(ms(101)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (std::io::ErrorKind::TimedOut, "test: The call timed out.".into())
    );
    assert_eq!(breaker.state(), Open);
}
