//! Allocations and memory.

use allocation_counter::measure;
use breaker_runtime::{Breaker, Builder};

use crate::support::*;

fn policies() -> [Builder; 2] {
    let builder = Breaker::builder("a name that is too long to be held inline").threshold(u32::MAX);
    [builder.clone(), builder.failure_rate(0.5)]
}

#[test]
fn no_call_and_no_lookup_of_a_known_key_allocates() {
    for builder in policies() {
        let parent = builder.clone().build().unwrap();
        let factory = builder.factory().unwrap();
        let url = format!("https://a.test/{}", "x".repeat(150));
        let calls = || {
            for breaker in [
                parent.clone(),
                parent.key(&url),
                parent.key(7),
                factory.create(&url, u32::MAX, 0.5).unwrap(),
            ] {
                succeed(&breaker, 20);
                fail(&breaker, 20);
                drop(breaker.try_acquire_owned());
            }
        };
        calls();
        assert_eq!(measure(calls).count_total, 0);
        parent.force_open();
        assert_eq!(measure(|| _ = [rejected(&parent), rejected(&parent.key(7))]).count_total, 0);
    }
}

#[test]
fn an_adaptive_breaker_allocates_nothing_while_it_is_closed() {
    let breaker = Breaker::builder("adaptive").adaptive(true).build().unwrap();
    let calls = || {
        fail(&breaker, 5);
        succeed(&breaker, 5_000);
    };
    calls();
    assert_eq!(measure(calls).count_total, 0);
}

#[test]
fn a_key_takes_at_most_a_kibibyte_however_long_it_is() {
    for (builder, length) in policies().into_iter().zip([10_000, 200]) {
        let parent = builder.build().unwrap();
        let used =
            measure(|| (0..1_000).for_each(|key| fail(&parent.key(format!("{key:0length$}")), 1)));
        assert!(used.bytes_current <= 1_000 * 1_024, "{} bytes a key", used.bytes_current / 1_000);
    }
}

#[test]
fn a_million_keys_leave_memory_flat() {
    let (parent, _) = breaker(|b| b.max_keys(1_000));
    let churn = |keys: std::ops::Range<u32>| {
        measure(|| keys.for_each(|key| drop(parent.key(key)))).bytes_current
    };
    churn(0..50_000);
    assert!(churn(50_000..1_000_000) <= 0);
}

#[test]
fn a_dropped_breaker_frees_all_of_it() {
    if in_own_process(&[]) {
        let live = |number: u32| {
            let (breaker, _) =
                named(&format!("a breaker with a long name, number {number}"), |b| {
                    b.failure_rate(0.5)
                });
            breaker.on_change(|_| ());
            succeed(&breaker, 1);
            fail(&breaker.key("eu"), 5);
        };
        live(0);
        assert_eq!(measure(|| (1..100).for_each(live)).bytes_current, 0);
    }
}
