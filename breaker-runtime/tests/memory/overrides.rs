//! Each test has a process of its own, as variables belong to the whole process.

use breaker_runtime::{Breaker, State, check, circuit_breaker, get};
use log::Level;

use crate::support::*;

#[circuit_breaker(name = "my-api", threshold = 9)]
fn call() -> Result<(), String> {
    Err("down".into())
}

#[test]
fn every_setting_can_be_replaced_for_the_attribute_and_the_builder() {
    let variables = [
        ("BREAKER_MY_API_THRESHOLD", " 2 "),
        ("BREAKER_MY_API_TIMEOUT", "1m 30s"),
        ("BREAKER_MY_API_MAX_TIMEOUT", "2h"),
        ("BREAKER_MY_API_WINDOW", "10 s"),
        ("BREAKER_MY_API_FAILURE_RATE", ".25"),
        ("BREAKER_MY_API_MIN_CALLS", "2"),
        ("BREAKER_MY_API_PROBES", "3"),
        ("BREAKER_MY_API_SLOW_CALL", "250ms"),
        ("BREAKER_MY_API_MAX_KEYS", "7"),
        ("BREAKER_MY_API_STORE", ""),
    ];
    if in_own_process(&variables) {
        let built = Breaker::builder("My api").max_timeout(ms(6_000)).build().unwrap();
        let made = Breaker::builder("my.api").factory().unwrap().create("eu", 50, 0.9).unwrap();
        for breaker in [built, made, get("my-api").unwrap()] {
            assert_eq!(
                format!("{:?}", breaker.snapshot().settings),
                "Settings { threshold: 2, timeout: 90s, window: Some(10s), failure_rate: Some(0.25), \
                 min_calls: Some(2), probes: 3, max_timeout: Some(7200s), slow_call: Some(250ms), max_keys: 7 }"
            );
        }
        assert_eq!(
            [call(), call(), call()].map(|result| result.unwrap_err() == "down"),
            [true, true, false]
        );
        assert_eq!(check(), Ok(()));
    }
}

#[test]
fn a_bad_value_is_logged_and_reported_and_not_used() {
    let variables = [
        ("BREAKER_LOGGED_API_THRESHOLD", "0"),
        ("BREAKER_LOGGED_API_TIMEOUT", "5"),
        ("BREAKER_LOGGED_API_FAILURE_RATE", "50%"),
        ("BREAKER_LOGGED_API_MIN_CALLS", "10"),
        ("BREAKER_LOGGED_API_STORE", "redis://:secret@cache.test"),
        ("BREAKER_STORE", "redis"),
        ("BREAKER_DISABLED", "perhaps"),
        ("BREAKER_LOGGED_API_PROBES", "2"),
    ];
    if in_own_process(&variables) {
        let log = log_of("logged api");
        let breaker = Breaker::builder("logged api").threshold(3).build().unwrap();
        let (snapshot, report) = (breaker.snapshot(), check().unwrap_err());
        assert_eq!(
            (snapshot.settings.threshold(), snapshot.settings.probes(), snapshot.store),
            (3, 2, None)
        );
        for (name, _) in &variables[..7] {
            assert_eq!(
                report
                    .problems()
                    .iter()
                    .filter(|problem| problem.starts_with(&format!("{name}=")))
                    .count(),
                1
            );
            assert!(
                log().iter().any(|(level, line)| *level == Level::Error && line.contains(name))
            );
        }
        assert!(report.problems().len() == 7 && !report.to_string().contains("secret"));
    }
}

#[test]
fn a_disabled_breaker_runs_every_call() {
    if in_own_process(&[("BREAKER_DISABLED", "1")]) {
        get("my-api").unwrap().force_open();
        assert!((0..20).all(|_| call() == Err("down".into())));
        let key = Breaker::builder("keys").build().unwrap().key("eu");
        key.reset();
        fail(&key, 20);
        assert_eq!(key.state(), State::Closed);
    }
}

#[cfg(feature = "test-util")]
#[test]
fn the_store_can_be_replaced_by_memory() {
    if in_own_process(&[("BREAKER_STORE", "Memory")]) {
        let shared =
            Breaker::builder("shared").store(breaker_runtime::test_util::MemoryStore::new());
        assert_eq!(shared.build().unwrap().snapshot().store, None);
    }
}

#[test]
fn a_variable_that_matches_nothing_is_logged_once_and_reported_with_the_nearest_match() {
    let mistakes = [
        ("BREAKER_MY_API_TRESHOLD", "BREAKER_MY_API_THRESHOLD"),
        ("BREAKER_MY_APY_TIMEOUT", "BREAKER_MY_API_TIMEOUT"),
        ("BREAKER_UNBUILT_MAXKEYS", "BREAKER_UNBUILT_MAX_KEYS"),
        ("BREAKER_REDIS_URI", "BREAKER_REDIS_URL"),
        ("BREAKER_DISABLE", "BREAKER_DISABLED"),
        ("breaker_my_api_probes", "BREAKER_MY_API_PROBES"),
    ];
    let mut variables = Vec::from(mistakes.map(|(variable, _)| (variable, "secret")));
    variables.extend([("BREAKER_LATER_PROBES", "2"), ("BREAKER_BLANK", " ")]);
    variables.push(("BREAKER_NOBODYS_NAME_PROBES", "2"));
    if in_own_process(&variables) {
        let log = log_of("BREAKER_");
        assert!(call().is_err());
        assert_eq!(log().len(), 5, "those in capitals, and none that a later breaker may read");
        drop(Breaker::builder("later").build().unwrap());

        let report = check().unwrap_err();
        for (variable, nearest) in mistakes {
            let is_it = |it: &String| it.starts_with(variable) && it.ends_with(nearest);
            assert!(report.problems().iter().any(is_it), "{variable}: {report}");
        }
        assert!(report.to_string().contains("BREAKER_NOBODYS_NAME_PROBES is not used"));
        assert!(!report.to_string().contains("secret"));
        assert_eq!((report.problems().len(), log().len()), (7, 6));
    }
}

#[test]
fn no_value_panics_and_a_percentage_gets_a_hint() {
    let variables = [
        ("BREAKER_MY_API_TIMEOUT", "18446744073709551615s 1000000000ns"),
        ("BREAKER_MY_API_WINDOW", "500ms18446744073709551615.5s"),
        ("BREAKER_MY_API_SLOW_CALL", "584542046090y 19763215s 999999999ns 1ns"),
        ("BREAKER_MY_API_FAILURE_RATE", "50%"),
    ];
    if in_own_process(&variables) {
        let report = check().unwrap_err().to_string();
        assert_eq!(report.matches("must be at most 24 h").count(), 3, "{report}");
        assert!(report.contains("for 50% write 0.5"));
    }
}

#[test]
fn a_variable_can_choose_the_policy_over_that_of_the_code() {
    let variables = [
        ("BREAKER_MY_API_ADAPTIVE", "True"),
        ("BREAKER_MY_API_PROBES", "3"),
        ("BREAKER_FIXED_ADAPTIVE", "0"),
        ("BREAKER_FIXED_THRESHOLD", "2"),
    ];
    if in_own_process(&variables) {
        let made = Breaker::builder("my api").factory().unwrap().create("eu", 1, 0.1).unwrap();
        assert!([made, get("my-api").unwrap()].iter().all(|it| it.snapshot().settings.adaptive()));
        let fixed = Breaker::builder("fixed").adaptive(true).build().unwrap();
        fail(&fixed, 2);
        rejected(&fixed);
        let [problem] = check().unwrap_err().problems().to_vec().try_into().unwrap();
        assert!(problem.contains("`probes` does not go with `adaptive`"), "{problem}");
    }
}
