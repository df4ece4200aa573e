//! The figures as a Prometheus server would scrape them.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use breaker_runtime::metrics::{publish, publish_every};
use breaker_runtime::store::StoreError;
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::{Breaker, Outcome};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use test_servers::wait_until;

use crate::{BREAK, breaker, trip};

/// The process's one recorder, which tests take in turn.
struct Prometheus(MutexGuard<'static, PrometheusHandle>);

impl Prometheus {
    fn take() -> Self {
        static HANDLE: LazyLock<Mutex<PrometheusHandle>> =
            LazyLock::new(|| Mutex::new(PrometheusBuilder::new().install_recorder().unwrap()));
        Self(HANDLE.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// `series` is a metric's name without the prefix, and perhaps a label's value after a space.
    fn read(&self, name: &str, series: &str) -> Option<f64> {
        let (metric, tag) = series.split_once(' ').unwrap_or((series, name));
        let page = self.0.render();
        let line = page.lines().find(|line| {
            line.starts_with(&format!("circuit_breaker_{metric}{{"))
                && line.contains(&format!("name=\"{name}\""))
                && line.contains(&format!("=\"{tag}\""))
        });
        Some(line?.rsplit(' ').next()?.parse().unwrap())
    }

    #[track_caller]
    fn expect(&self, name: &str, expected: &[(&str, f64)]) {
        publish();
        for &(series, value) in expected {
            assert_eq!(self.read(name, series), Some(value), "{series}");
        }
    }
}

fn succeed(breaker: &Breaker, calls: u32) {
    (0..calls).for_each(|_| breaker.try_acquire().unwrap().record(Outcome::Success));
}

#[test]
fn the_series_follow_a_breaker_through_a_trip_and_a_force() {
    let (prometheus, (breaker, clock)) = (Prometheus::take(), breaker("m-cycle"));
    let fresh = [("state closed", 1.0), ("calls_total failure", 0.0)];
    prometheus.expect("m-cycle", &fresh);

    succeed(&breaker, 3);
    drop(breaker.try_acquire());
    trip(&breaker);
    clock.advance(BREAK / 3);
    let open = [
        ("calls_total success", 3.0),
        ("calls_total failure", 2.0),
        ("calls_total ignored", 1.0),
        ("calls_total rejected", 1.0),
        ("counted_calls failure", 2.0),
        ("state closed", 0.0),
        ("state open", 1.0),
        ("forced", 0.0),
        ("time_left_seconds", 20.0),
    ];
    prometheus.expect("m-cycle", &open);
    prometheus.expect("m-cycle", &open);

    clock.advance(BREAK);
    let _probe = breaker.try_acquire().unwrap();
    prometheus.expect("m-cycle", &[("state half_open", 1.0), ("state open", 0.0)]);
    breaker.force_closed();
    prometheus.expect("m-cycle", &[("state closed", 1.0), ("forced", 1.0)]);
}

#[test]
fn settings_are_published_where_they_are_set_and_the_docs_list_every_metric() {
    let (prometheus, seconds) = (Prometheus::take(), Duration::from_secs);
    let _plain = breaker("m-plain");
    let full = Breaker::builder("m-full").store(MemoryStore::new());
    let full = full.threshold(2).timeout(seconds(3)).window(seconds(4));
    let full = full.failure_rate(0.5).min_calls(6).probes(7).max_keys(10);
    let _full = full.max_timeout(seconds(8)).slow_call(seconds(9)).build();
    let settings = [
        ("threshold", 2.0),
        ("timeout_seconds", 3.0),
        ("window_seconds", 4.0),
        ("failure_threshold_ratio", 0.5),
        ("min_calls", 6.0),
        ("probes", 7.0),
        ("max_timeout_seconds", 8.0),
        ("slow_call_seconds", 9.0),
        ("max_keys", 10.0),
    ];
    prometheus.expect("m-full", &settings);
    let clock = breaker_runtime::ManualClock::new();
    let adaptive =
        Breaker::builder("m-adaptive").adaptive(true).clock(clock.clone()).build().unwrap();
    prometheus.expect("m-adaptive", &[("adaptive", 1.0), ("limit", 0.0)]);
    trip(&adaptive);
    clock.advance(BREAK);
    succeed(&adaptive, 1);
    prometheus.expect("m-adaptive", &[("state half_open", 1.0), ("limit", 2.0)]);
    assert_eq!(prometheus.read("m-adaptive", "threshold"), None);
    assert_eq!(prometheus.read("m-plain", "window_seconds"), None);
    assert_eq!(prometheus.read("m-plain", "store_up"), None);

    let (page, docs) = (prometheus.0.render(), include_str!("../../../../docs/operating.md"));
    let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    let names: Vec<_> = types.filter_map(|it| it.split(' ').next()).collect();
    assert_eq!(names.len(), docs.matches("\n| `circuit_breaker_").count());
    for name in names {
        assert!(docs.contains(&format!("| `{name}`")), "{name}");
        assert!(page.contains(&format!("# HELP {name} ")), "{name}");
    }
}

#[test]
fn the_stores_health_is_a_gauge() {
    let prometheus = Prometheus::take();
    let _up = Breaker::builder("m-up").store(MemoryStore::new()).build();
    wait_until("the store to be up", || {
        publish();
        prometheus.read("m-up", "store_up") == Some(1.0)
    });
    let _down = Breaker::builder("m-down").store(Refusing).build();
    prometheus.expect("m-down", &[("store_up", 0.0)]);
}

struct Refusing;

impl breaker_runtime::store::Store for Refusing {
    fn describe(&self) -> String {
        "the store that refuses".into()
    }

    fn connect(&self) -> Result<Box<dyn breaker_runtime::store::Connection>, StoreError> {
        Err(StoreError::new("refused"))
    }
}

#[test]
fn keys_are_counted_and_never_named() {
    let (prometheus, (breaker, _)) = (Prometheus::take(), breaker("m-keys"));
    succeed(&breaker.key("tenant-a"), 1);
    succeed(&breaker.key("tenant-b"), 1);
    trip(&breaker.key("tenant-c"));
    let expected = [("keys closed", 2.0), ("keys open", 1.0), ("calls_total success", 2.0)];
    prometheus.expect("m-keys", &expected);
    assert!(!prometheus.0.render().contains("tenant"));
}

#[test]
fn namesakes_add_up_and_dropping_one_takes_no_call_back() {
    let prometheus = Prometheus::take();
    let (old, new) = (breaker("m-twins").0, breaker("m-twins").0);
    succeed(&old, 10);
    succeed(&new, 1);
    trip(&old);
    let expect = |successes, open| {
        let expected = [("calls_total success", successes), ("state open", open)];
        prometheus.expect("m-twins", &expected);
    };
    expect(11.0, 1.0);

    drop(old);
    succeed(&new, 1);
    expect(12.0, 0.0);

    new.force_open();
    expect(12.0, 1.0);
    drop(new);
    expect(12.0, 0.0);

    let (reborn, _) = breaker("m-twins");
    succeed(&reborn, 1);
    expect(13.0, 0.0);
}

#[test]
fn publishers_at_once_count_each_call_once() {
    let (prometheus, (breaker, _)) = (Prometheus::take(), breaker("m-race"));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..25 {
                    succeed(&breaker, 10);
                    publish();
                }
            });
        }
    });
    prometheus.expect("m-race", &[("calls_total success", 1000.0)]);
}

#[test]
fn a_name_cannot_add_a_line_to_the_page() {
    let (prometheus, _breaker) = (Prometheus::take(), breaker("m-odd\"} 1\nforged{a=\""));
    publish();
    let page = prometheus.0.render();
    assert!(page.contains(r#"name="m-odd\"} 1"#));
    assert!(!page.contains("\nforged"));
}

#[test]
fn calls_reach_the_recorder_only_through_a_publisher() {
    let (prometheus, (breaker, _)) = (Prometheus::take(), breaker("m-periodic"));
    let successes = || prometheus.read("m-periodic", "calls_total success");
    succeed(&breaker, 1);
    assert_eq!(successes(), None);

    let publisher = publish_every(Duration::from_millis(10)).unwrap();
    wait_until("the first round", || successes() == Some(1.0));
    succeed(&breaker, 1);
    wait_until("a later round", || successes() == Some(2.0));
    succeed(&breaker, 1);
    publisher.stop();
    assert_eq!(successes(), Some(3.0));

    let error = publish_every(Duration::ZERO).unwrap_err();
    assert_eq!(error.to_string(), "the period must be at least 1 ms");
}

#[test]
fn evictions_are_counted_and_a_break_that_is_over_is_half_open() {
    let (prometheus, (breaker, clock)) = (Prometheus::take(), breaker("m-lapsed"));
    trip(&breaker);
    clock.advance(BREAK);
    prometheus.expect("m-lapsed", &[("state half_open", 1.0), ("state open", 0.0)]);

    let parent = Breaker::builder("m-evicting").max_keys(2).build().unwrap();
    (0..5).for_each(|key| succeed(&parent.key(key), 1));
    prometheus.expect("m-evicting", &[("evicted_keys_total", 3.0)]);
}
