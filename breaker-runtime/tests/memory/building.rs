use std::error::Error;
use std::time::Duration;

use breaker_runtime::{
    Breaker, Builder, CircuitBreakerError, ManualClock, State, ThresholdBreaker, all, get,
};
use log::Level;

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

fn builder() -> Builder {
    Breaker::builder("built")
}

#[test]
fn a_bad_setting_is_an_error_that_names_it() {
    let (too_short, too_long) = (Duration::from_micros(999), DAY + Duration::from_nanos(1));
    for (setting, builder) in [
        ("name", Breaker::builder(" ")),
        ("name", Breaker::builder("x".repeat(201))),
        ("threshold", builder().threshold(0)),
        ("timeout", builder().timeout(too_short)),
        ("timeout", builder().timeout(too_long)),
        ("window", builder().window(Duration::MAX)),
        ("failure_rate", builder().failure_rate(1.0)),
        ("failure_rate", builder().failure_rate(-0.1)),
        ("failure_rate", builder().failure_rate(f64::NAN)),
        ("min_calls", builder().min_calls(10)),
        ("min_calls", builder().failure_rate(0.5).min_calls(0)),
        ("probes", builder().probes(0)),
        ("probes", builder().probes(1_001)),
        ("max_timeout", builder().max_timeout(ms(4_999))),
        ("max_timeout", builder().timeout(ms(9_000)).max_timeout(ms(8_000))),
        ("max_timeout", builder().max_timeout(too_long)),
        ("slow_call", builder().slow_call(Duration::ZERO)),
        ("max_keys", builder().max_keys(0)),
        ("store", builder().store("reddis")),
        ("store", builder().store("redis://:secret@cache.test")),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.setting(), setting);
        assert!(
            error.to_string().starts_with(&format!("`{setting}` "))
                && !error.to_string().contains("secret")
        );
    }
}

#[test]
fn settings_at_their_limits_are_taken_and_shown() {
    let widest = Breaker::builder("x".repeat(200))
        .threshold(u32::MAX)
        .timeout(DAY)
        .max_timeout(DAY)
        .probes(1_000);
    let settings = widest
        .window(ms(1))
        .failure_rate(0.25)
        .min_calls(1)
        .slow_call(ms(1))
        .max_keys(1)
        .store(" Memory ");
    assert_eq!(
        format!("{:?}", settings.build().unwrap().snapshot().settings),
        "Settings { threshold: 4294967295, timeout: 86400s, window: Some(1ms), failure_rate: Some(0.25), \
         min_calls: Some(1), probes: 1000, max_timeout: Some(86400s), slow_call: Some(1ms), max_keys: 1 }"
    );
}

#[test]
fn the_defaults_are_the_documented_ones() {
    assert_eq!(
        format!("{:?}", builder().build().unwrap().snapshot().settings),
        "Settings { threshold: 5, timeout: 5s, window: None, failure_rate: None, \
         min_calls: None, probes: 1, max_timeout: None, slow_call: None, max_keys: 10000 }"
    );
    assert_eq!(
        builder().failure_rate(0.5).build().unwrap().snapshot().settings.window(),
        Some(ms(60_000))
    );
}

#[cfg(feature = "test-util")]
#[test]
fn a_manual_clock_does_not_go_with_a_shared_store() {
    let shared = builder().store(breaker_runtime::test_util::MemoryStore::new());
    assert_eq!(shared.clock(ManualClock::new()).build().unwrap_err().setting(), "clock");
}

#[test]
fn built_breakers_with_one_name_are_independent_and_leave_nothing_when_dropped() {
    let older = Breaker::builder("twins").clock(ManualClock::new()).build().unwrap();
    let newer = Breaker::builder("twins").build().unwrap();
    get("twins").unwrap().force_open();
    assert_eq!((older.state(), newer.state()), (State::Closed, State::Open));
    assert_eq!(all().iter().filter(|breaker| breaker.name() == "twins").count(), 2);
    drop(newer);
    assert_eq!(get("twins").unwrap().state(), State::Closed);
}

#[test]
fn a_threshold_breaker_runs_its_action_until_it_opens() {
    let mut runs = 0;
    let action = |fails: bool| -> Result<u8, Box<dyn Error>> {
        runs += 1;
        if fails { Err("down".into()) } else { Ok(1) }
    };
    let mut breaker = ThresholdBreaker::new("simple", action, None, None);
    assert_eq!(breaker.execute(false).unwrap(), 1);
    (0..5).for_each(|_| assert_eq!(breaker.execute(true).unwrap_err().to_string(), "down"));
    assert!(breaker.execute(false).unwrap_err().is::<CircuitBreakerError>());
    drop(breaker);
    assert_eq!(runs, 6);
}

#[test]
fn a_threshold_breaker_clamps_what_is_out_of_range_and_says_so() {
    let log = log_of("logged clamp");
    let breaker =
        ThresholdBreaker::new("logged clamp", |(): ()| Ok(()), Some(0), Some(Duration::MAX));
    let settings = breaker.breaker().snapshot().settings;
    assert_eq!((settings.threshold(), settings.timeout()), (1, DAY));
    assert_eq!(
        log()[0],
        (Level::Warn, "logged clamp: `threshold` of 0 is out of range, so it is 1".into())
    );
    assert_eq!(log().len(), 2);
}
