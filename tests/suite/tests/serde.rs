//! `Config` from a file, and `Snapshot` for a health endpoint.

use std::time::Duration;

use breaker_runtime::store::StoreError;
use breaker_runtime::{Breaker, Builder, Config, ManualClock, Outcome, Settings, StoreHealth};
use serde_json::json;

const EVERY_FIXED_SETTING: &str = r#"
    adaptive = false
    threshold = 7
    timeout = "1m 30s"
    window = "10s"
    failure_rate = 0.07
    min_calls = 20
    probes = 3
    max_timeout = "5m"
    slow_call = "250ms"
    max_keys = 1_000
"#;

fn settings(builder: Builder, file: &str) -> Settings {
    builder.config(&toml::from_str(file).unwrap()).build().unwrap().snapshot().settings
}

#[test]
fn a_file_gives_what_the_builders_methods_give() {
    let by_hand = (Breaker::builder("file").threshold(7).timeout(Duration::from_secs(90)))
        .window(Duration::from_secs(10))
        .failure_rate(0.07)
        .min_calls(20)
        .probes(3)
        .max_timeout(Duration::from_secs(300))
        .slow_call(Duration::from_millis(250))
        .max_keys(1_000);
    assert_eq!(settings(Breaker::builder("file"), EVERY_FIXED_SETTING), settings(by_hand, ""));
}

#[test]
fn a_config_replaces_earlier_settings_and_later_ones_replace_it() {
    let config = toml::from_str("threshold = 2\nprobes = 2").unwrap();
    let builder = Breaker::builder("order").threshold(9).max_keys(9).config(&config).probes(3);
    let breaker = builder.build().unwrap();
    let settings = breaker.snapshot().settings;
    assert_eq!((settings.probes(), settings.max_keys()), (3, 9));
    assert_eq!((0..5).filter(|_| breaker.try_call(|| Err::<(), _>(())).is_ok()).count(), 2);
}

#[test]
fn adaptive_sets_aside_the_codes_policy_but_not_the_files() {
    let in_code = || Breaker::builder("policy").threshold(9).timeout(Duration::from_secs(1));
    let taken = settings(in_code(), "adaptive = true");
    assert_eq!((taken.adaptive(), taken.timeout()), (true, Duration::from_secs(1)));

    let both = toml::from_str("adaptive = true\nprobes = 2").unwrap();
    assert_eq!(in_code().config(&both).build().unwrap_err().setting(), "probes");
}

#[test]
fn values_may_be_text_or_null_and_the_table_may_be_part_of_another() {
    #[derive(serde::Deserialize)]
    struct Upstream {
        url: String,
        #[serde(flatten)]
        breaker: Config,
    }
    let file = r#"{"url": "eu", "threshold": " 7 ", "adaptive": "No", "window": null}"#;
    let Upstream { url, breaker } = serde_json::from_str(file).unwrap();
    assert_eq!(url, "eu");
    assert_eq!((breaker.threshold, breaker.adaptive, breaker.window), (Some(7), Some(false), None));
}

#[test]
fn each_mistake_is_named() {
    for (file, expected) in [
        (r#"{"treshold": 5}"#, r#"unknown setting "treshold": use one of `adaptive`, `threshold`"#),
        (r#"{"a\u001b[2J": 5}"#, r#"unknown setting "a...":"#),
        (r#"{"threshold": 0}"#, "`threshold` must be at least 1"),
        (r#"{"threshold": -1}"#, r#"`threshold` cannot be "-1""#),
        (r#"{"threshold": 2.5}"#, r#"`threshold` cannot be "2.5""#),
        (r#"{"threshold": [5]}"#, "expected a single value for `threshold`"),
        (r#"{"timeout": 5}"#, r#"`timeout` cannot be "5": time unit needed"#),
        (r#"{"timeout": "2d"}"#, "`timeout` must be"),
        (r#"{"failure_rate": 50}"#, "for 50% write 0.5"),
        (r#"{"failure_rate": "NaN"}"#, "`failure_rate` must be a share"),
        (r#"{"probes": 1, "probes": 2}"#, "duplicate field `probes`"),
        ("5", "expected a table of a breaker's settings"),
    ] {
        let error = serde_json::from_str::<Config>(file).unwrap_err().to_string();
        assert!(error.contains(expected), "{file}: {error}");
    }
    let error = toml::from_str::<Config>("probes = 1\nthreshold = 0").unwrap_err().to_string();
    assert!(error.contains("line 2"), "{error}");
}

#[test]
fn settings_read_back_as_a_config() {
    for file in [EVERY_FIXED_SETTING, "adaptive = true", ""] {
        let first = settings(Breaker::builder("again"), file);
        assert_eq!(settings(Breaker::builder("again"), &toml::to_string(&first).unwrap()), first);
    }
}

#[test]
fn a_snapshot_is_serialised_whole() {
    let clock = ManualClock::new();
    let breaker = Breaker::builder("hosts").threshold(1).clock(clock.clone()).build().unwrap();
    breaker.key("eu").try_acquire().unwrap().record_with_cause(Outcome::Failure, "down");
    clock.advance(Duration::from_millis(3_500));

    let settings = json!({
        "adaptive": false, "threshold": 1, "timeout": "5s", "probes": 1, "max_keys": 10_000,
    });
    let totals = json!({"successes": 0, "failures": 1, "ignored": 0, "rejected": 0});
    let expected = json!({
        "name": "hosts", "key": "eu", "state": "open", "forced": false, "time_left_seconds": 1.5,
        "cause": "down", "limit": null, "settings": settings, "counts": {"successes": 0, "failures": 1},
        "totals": totals, "store": null, "key_count": 0, "evicted_keys": 0, "keys": [],
    });
    assert_eq!(json!(breaker.snapshot())["keys"], json!([expected]));
    clock.advance(Duration::from_secs(2));
    assert_eq!(json!(breaker.key("eu").snapshot())["state"], "half-open");
}

#[test]
fn a_stores_health_is_serialised_as_one_word() {
    let down = StoreHealth::Down(StoreError::new("cache.internal:6379 refused"));
    assert_eq!(json!([StoreHealth::Up, down]), json!(["up", "down"]));
}
