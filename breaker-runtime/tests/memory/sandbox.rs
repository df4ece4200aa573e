//! These all call the same functions, in parallel.

use breaker_runtime::store::Store;
use breaker_runtime::test_util::{MemoryStore, Sandbox};
use breaker_runtime::{Breaker, State, circuit_breaker, flush, get};

use crate::support::*;

fn production() -> MemoryStore {
    MemoryStore::new()
}

#[circuit_breaker(name = "sandboxed", threshold = 2, timeout = "1h", store = production)]
fn charge(fails: bool) -> Result<(), String> {
    if fails { Err("down".into()) } else { Ok(()) }
}

#[circuit_breaker(name = "sandboxed hosts", key = host)]
async fn fetch(host: &str) -> Result<(), String> {
    Ok(())
}

#[test]
fn a_test_trips_advances_and_resets_with_no_store() {
    let sandbox = Sandbox::new();
    assert_eq!([charge(true), charge(true)], [Err("down".into()), Err("down".into())]);
    sandbox.advance(ms(3_599_999));
    assert!(charge(false).is_err());
    sandbox.advance(ms(1));
    assert_eq!(charge(false), Ok(()));

    sandbox.trip("sandboxed");
    let snapshot = get("sandboxed").unwrap().snapshot();
    assert_eq!((snapshot.state, snapshot.forced, snapshot.store), (State::Open, false, None));
    sandbox.reset("sandboxed");
    assert_eq!(charge(false), Ok(()));
}

#[test]
fn other_threads_are_undisturbed_unless_they_run_inside_it() {
    let sandbox = Sandbox::new();
    sandbox.trip("sandboxed");
    std::thread::scope(|threads| {
        threads.spawn(|| {
            assert!(sandbox.run(|| charge(false)).is_err());
            assert_eq!(charge(false), Ok(()));
            let _own = Sandbox::new();
            assert_eq!(charge(false), Ok(()));
        });
    });
    assert!(charge(false).is_err());
    drop(sandbox);
    assert_eq!(charge(false), Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_covers_the_tasks_and_threads_of_its_runtime() {
    let sandbox = Sandbox::new();
    sandbox.trip("sandboxed");
    sandbox.trip_key("sandboxed hosts", "eu");
    assert!(tokio::spawn(fetch("eu")).await.unwrap().is_err());
    assert!(tokio::spawn(fetch("us")).await.unwrap().is_ok());
    assert!(tokio::task::spawn_blocking(|| charge(false)).await.unwrap().is_err());
}

#[tokio::test]
async fn its_clock_stands_still_while_tokios_runs() {
    let sandbox = Sandbox::new();
    sandbox.trip("sandboxed");
    tokio::task::yield_now().await;
    assert_eq!(sandbox.breaker("sandboxed").snapshot().time_left, Some(ms(3_600_000)));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn it_follows_paused_time() {
    let sandbox = Sandbox::new();
    sandbox.trip_key("sandboxed hosts", "eu");
    tokio::time::sleep(ms(4_000)).await;
    assert!(fetch("eu").await.is_err());
    sandbox.advance(ms(1_000));
    assert!(tokio::spawn(fetch("eu")).await.unwrap().is_ok());
}

#[test]
#[should_panic = "no annotated function's breaker is named \"sandbox\""]
fn a_mistyped_name_fails_the_test() {
    Sandbox::new().trip("sandbox");
}

#[test]
fn it_covers_the_breakers_that_are_built_inside_it() {
    if in_own_process(&[("BREAKER_BUILT_THRESHOLD", "1")]) {
        let (sandbox, store) = (Sandbox::new(), MemoryStore::new());
        let builder = Breaker::builder("built").store(store.clone());
        let (made, built) = (builder.clone().factory().unwrap(), builder.build().unwrap());
        fail(&made.create("eu", 3, 0.5).unwrap(), 3);
        fail(&built, 5);
        assert_eq!(rejected(&get("built").unwrap()), Some(ms(5_000)));
        sandbox.advance(ms(5_000));
        succeed(&built, 1);
        sandbox.trip("built");
        rejected(&built);

        assert!(std::thread::spawn(|| get("built").is_none()).join().unwrap());
        assert!(flush() && store.connect().unwrap().list("").unwrap().is_empty());
    }
}

#[test]
fn a_breaker_that_outlives_its_sandbox_gets_past_its_break() {
    let sandbox = Sandbox::new();
    let built = Breaker::builder("outliving").threshold(1).timeout(ms(1)).build().unwrap();
    fail(&built, 1);
    drop(sandbox);
    // Only the real clock can show that the time runs again.
    std::thread::sleep(ms(2));
    succeed(&built, 1);
}
