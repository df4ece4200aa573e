//! Each setting reaches the breaker. The rules themselves are tested in the runtime.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use breaker_runtime::test_util::Sandbox;
use breaker_runtime::{State, circuit_breaker};

use crate::support::{Error, assert_down, dependency, rejection};

fn state(name: &str) -> State {
    breaker_runtime::get(name).unwrap().state()
}

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn the_body_does_not_run_once_the_threshold_is_reached() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    #[circuit_breaker(name = "threshold", threshold = 2, timeout = "1h", store = "memory")]
    fn get(up: bool) -> Result<u32, Error> {
        RUNS.fetch_add(1, Ordering::Relaxed);
        dependency(up)
    }
    assert_down(get(false));
    get(true).unwrap();
    assert_down(get(false));
    assert_down(get(false));
    let rejection = rejection(get(true));
    assert_eq!(
        rejection.to_string(),
        "threshold: The circuit is now open and is not allowing calls."
    );
    assert_eq!(RUNS.load(Ordering::Relaxed), 4);
}

#[test]
fn timeout_is_the_length_of_the_break() {
    #[circuit_breaker(threshold = 1, timeout = " 1h 30m ")]
    fn get() -> Result<u32, Error> {
        dependency(false)
    }
    let sandbox = Sandbox::new();
    assert_down(get());
    assert_eq!(rejection(get()).retry_after(), Some(90 * MINUTE));
    sandbox.advance(90 * MINUTE);
    assert_down(get());
}

#[test]
fn settings_may_be_constant_expressions() {
    struct Limits;
    impl Limits {
        const FAILURES: u32 = 1;
    }
    const NAME: &str = "constants";
    const HOUR: Duration = Duration::from_secs(3600);
    #[circuit_breaker(
        name = NAME,
        threshold = Limits::FAILURES + 1,
        timeout = HOUR.saturating_mul(2),
        window = HOUR,
        failure_rate = 1.0 / 4.0,
    )]
    fn get() -> Result<u32, Error> {
        dependency(false)
    }
    assert_down(get());
    assert_down(get());
    let rejection = rejection(get());
    assert_eq!(rejection.name(), NAME);
    assert!(rejection.retry_after().unwrap() > HOUR);
}

#[test]
fn a_window_counts_recent_failures_across_successes() {
    #[circuit_breaker(threshold = 2, window = "1h", timeout = "1h")]
    fn get(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let sandbox = Sandbox::new();
    assert_down(get(false));
    sandbox.advance(70 * MINUTE);
    assert_down(get(false));
    sandbox.advance(50 * MINUTE);
    get(true).unwrap();
    assert_down(get(false));
    rejection(get(true));
}

#[test]
fn failure_rate_has_to_be_exceeded() {
    #[circuit_breaker(
        name = "rate",
        threshold = 1,
        failure_rate = 0.5,
        window = "1h",
        timeout = "1h"
    )]
    fn get(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    for up in [true, true, false, false] {
        assert_eq!(get(up).is_ok(), up);
    }
    assert_eq!(state("rate"), State::Closed);
    assert_down(get(false));
    assert_eq!(state("rate"), State::Open);
}

#[test]
fn min_calls_delays_the_trip() {
    #[circuit_breaker(threshold = 1, failure_rate = 0, min_calls = 3, timeout = "1h")]
    fn get() -> Result<u32, Error> {
        dependency(false)
    }
    for _ in 0..3 {
        assert_down(get());
    }
    rejection(get());
}

#[test]
fn all_the_probes_have_to_succeed() {
    #[circuit_breaker(name = "probes", threshold = 1, timeout = "1m", probes = 2)]
    fn get(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let sandbox = Sandbox::new();
    assert_down(get(false));
    sandbox.advance(MINUTE);
    get(true).unwrap();
    assert_eq!(state("probes"), State::HalfOpen);
    get(true).unwrap();
    assert_eq!(state("probes"), State::Closed);
}

#[test]
fn max_timeout_lets_the_break_grow() {
    #[circuit_breaker(threshold = 1, timeout = "1m", max_timeout = "3m")]
    fn get() -> Result<u32, Error> {
        dependency(false)
    }
    let sandbox = Sandbox::new();
    for full in [1, 2, 3, 3].map(|minutes| minutes * MINUTE) {
        assert_down(get());
        let length = rejection(get()).retry_after().unwrap();
        assert!((full * 9 / 10..=full).contains(&length), "{length:?} for {full:?}");
        sandbox.advance(length);
    }
}

#[test]
fn a_slow_call_returns_its_result_and_counts_as_a_failure() {
    #[circuit_breaker(threshold = 1, slow_call = "2m", timeout = "1h")]
    fn get(sandbox: &Sandbox, minutes: u32) -> Result<u32, Error> {
        sandbox.advance(minutes * MINUTE);
        dependency(true)
    }
    let sandbox = Sandbox::new();
    assert_eq!(get(&sandbox, 1).unwrap(), 7);
    assert_eq!(get(&sandbox, 3).unwrap(), 7);
    rejection(get(&sandbox, 0));
}

#[test]
fn a_store_function_is_called_once() {
    static OPENED: AtomicU32 = AtomicU32::new(0);
    fn in_memory() -> &'static str {
        OPENED.fetch_add(1, Ordering::Relaxed);
        "memory"
    }
    #[circuit_breaker(name = "store-function", store = in_memory)]
    fn get(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    crate::support::assert_guarded(get);
    assert_eq!(OPENED.load(Ordering::Relaxed), 1);
}
