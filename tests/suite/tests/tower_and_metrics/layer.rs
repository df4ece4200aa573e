use std::future::{self, Ready};
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{CircuitBreakerError, Outcome, State};
use tower::{Layer, Service, ServiceBuilder, ServiceExt, service_fn};

use crate::{BREAK, breaker, totals, trip};

fn answer(word: &str) -> Ready<io::Result<usize>> {
    future::ready(match word {
        "fail" => Err(io::ErrorKind::BrokenPipe.into()),
        "panic" => panic!("in `call`"),
        _ => Ok(word.len()),
    })
}

fn hang((): ()) -> future::Pending<io::Result<()>> {
    future::pending()
}

fn call_now<S: Service<R>, R>(service: &mut S, request: R) -> Result<S::Response, S::Error> {
    match pin!(service.oneshot(request)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("the call had to wait"),
    }
}

#[test]
fn errors_open_it_for_every_clone_and_a_probe_closes_it() {
    let (breaker, clock) = breaker("layer-cycle");
    let mut service = BreakerLayer::new(breaker.clone()).layer(service_fn(answer));
    for _ in 0..2 {
        let error = call_now(&mut service.clone(), "fail").unwrap_err();
        assert!(error.is::<io::Error>());
    }
    let error = call_now(&mut service, "panic").unwrap_err();
    let rejection = CircuitBreakerError::find(&*error).unwrap();
    assert_eq!(rejection.retry_after(), Some(BREAK));

    clock.advance(BREAK);
    assert_eq!(call_now(&mut service, "four").unwrap(), 4);
    assert_eq!(breaker.state(), State::Closed);
    assert_eq!(totals(&breaker), [1, 2, 0, 1]);
}

#[test]
fn the_classifier_decides_and_the_caller_gets_the_result_unchanged() {
    let (breaker, _) = breaker("layer-classify");
    let mut service = BreakerLayer::new(breaker.clone())
        .classify(|result: &io::Result<usize>| match result {
            Ok(0) => Outcome::Failure,
            Ok(_) => Outcome::Success,
            Err(_) => Outcome::Ignored,
        })
        .fallback(|_| Ok(99))
        .layer(service_fn(answer));
    let results = ["a", "fail", "", "", "a"]
        .map(|word| call_now(&mut service, word).map_err(|error| error.kind()));
    let broken = Err(io::ErrorKind::BrokenPipe);
    assert_eq!(results, [Ok(1), broken, Ok(0), Ok(0), Ok(99)]);
    assert_eq!(totals(&breaker), [1, 2, 1, 1]);
}

#[test]
fn a_key_may_be_borrowed_or_worked_out() {
    let (breaker, _) = breaker("layer-keys");
    let layer = BreakerLayer::new(breaker.clone());
    let by_letter = layer.clone().key(|word: &&str| &word[..1]);
    let by_length = layer.owned_key(|word: &&str| word.len());
    let mut by_letter = by_letter.layer(service_fn(answer));
    let mut by_length = by_length.layer(service_fn(answer));
    for _ in 0..2 {
        call_now(&mut by_letter, "fail").unwrap_err();
        call_now(&mut by_length, "fail").unwrap_err();
    }
    assert!(call_now(&mut by_letter, "five!").is_err());
    assert!(call_now(&mut by_length, "five!").is_ok());
    assert!(call_now(&mut by_letter, "good").is_ok());
    assert!(call_now(&mut by_length, "good").is_err());
    assert_eq!(breaker.state(), State::Closed);
}

#[test]
fn no_success_failure_or_rejection_allocates_with_a_known_key_and_a_fallback() {
    let (breaker, _) = breaker("layer-allocations");
    let mut service = BreakerLayer::new(breaker.clone())
        .key(|word: &&str| &word[..1])
        .fallback(|_| Ok(99))
        .layer(service_fn(answer));
    trip(&breaker.key("o"));
    let mut round = || ["fine", "fail", "open"].map(|word| call_now(&mut service, word).ok());
    round();
    let allocations = allocation_counter::measure(|| {
        assert_eq!(round(), [Some(4), None, Some(99)]);
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn the_future_does_not_grow_with_the_request() {
    let (breaker, _) = breaker("layer-size");
    let inner = service_fn(|_: [u8; 4096]| answer("small"));
    let future = BreakerLayer::new(breaker).layer(inner).call([0; 4096]);
    assert!(size_of_val(&future) <= size_of_val(&answer("small")) + 128);
}

#[tokio::test]
async fn a_panic_in_call_or_in_the_future_is_a_failure() {
    let (breaker, _) = breaker("layer-panic");
    let layer = BreakerLayer::new(breaker.clone());
    let in_call = layer.layer(service_fn(answer));
    let in_future = layer.layer(service_fn(async |word| answer(word).await));
    assert!(tokio::spawn(in_call.oneshot("panic")).await.is_err());
    assert!(tokio::spawn(in_future.oneshot("panic")).await.is_err());
    assert_eq!(breaker.state(), State::Open);
}

#[tokio::test]
async fn a_dropped_probe_counts_as_nothing_and_frees_its_slot() {
    let (breaker, clock) = breaker("layer-cancel");
    let mut service = BreakerLayer::new(breaker.clone()).layer(service_fn(hang));
    trip(&breaker);
    clock.advance(BREAK);
    let probe = service.ready().await.unwrap().call(());
    assert!(breaker.try_acquire().is_err());
    drop(probe);
    assert_eq!(totals(&breaker), [0, 2, 1, 2]);
    assert!(breaker.try_acquire().is_ok());
}

#[tokio::test]
async fn a_timeout_inside_the_layer_makes_a_hang_a_failure() {
    let (breaker, _) = breaker("layer-timeout");
    let service = ServiceBuilder::new()
        .layer(BreakerLayer::new(breaker.clone()))
        .timeout(Duration::from_millis(1))
        .service_fn(hang);
    for _ in 0..2 {
        service.clone().oneshot(()).await.unwrap_err();
    }
    assert_eq!(breaker.state(), State::Open);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_outside_the_layer_opens_it_on_a_hang() {
    let _sandbox = breaker_runtime::test_util::Sandbox::new();
    let breaker = breaker_runtime::Breaker::builder("timeout-outside").build().unwrap();
    breaker.try_call(|| Ok::<_, ()>(())).unwrap().unwrap();
    let stack =
        ServiceBuilder::new().timeout(Duration::from_secs(2)).layer(BreakerLayer::new(breaker));
    let service = stack.service_fn(hang);
    for is_rejected in [false, false, false, false, false, true] {
        let error = service.clone().oneshot(()).await.unwrap_err();
        assert_eq!(error.is::<CircuitBreakerError>(), is_rejected);
    }
}

#[test]
fn an_adaptive_breaker_limits_the_layers_calls_after_a_good_probe() {
    let clock = breaker_runtime::ManualClock::new();
    let builder = breaker_runtime::Breaker::builder("layer-adaptive").adaptive(true);
    let breaker = builder.clock(clock.clone()).build().unwrap();
    let mut service = BreakerLayer::new(breaker.clone()).layer(service_fn(answer));
    trip(&breaker);
    clock.advance(BREAK);
    call_now(&mut service, "probe").unwrap();

    let in_flight = [service.call("one"), service.call("two")];
    assert!(call_now(&mut service, "three").unwrap_err().is::<CircuitBreakerError>());
    drop(in_flight);
    call_now(&mut service, "four").unwrap();
}
