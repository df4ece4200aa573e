//! One name is one breaker.

use std::panic::catch_unwind;

use breaker_runtime::{State, circuit_breaker};

use crate::support::{Error, assert_down, dependency, rejection, remote, send};

#[circuit_breaker(threshold = 1)]
fn free() -> Result<u32, Error> {
    dependency(false)
}

struct Client;

impl Client {
    #[circuit_breaker(threshold = 1)]
    async fn get(&self) -> Result<u32, Error> {
        remote(false).await
    }
}

struct Other;

impl Other {
    #[circuit_breaker(threshold = 1)]
    fn get(&self) -> impl Future<Output = Result<u32, Error>> {
        remote(false)
    }
}

#[async_trait::async_trait]
trait Source {
    async fn fetch(&self) -> Result<u32, Error>;
}

#[async_trait::async_trait]
impl Source for Client {
    #[circuit_breaker(threshold = 1)]
    async fn fetch(&self) -> Result<u32, Error> {
        remote(false).await
    }
}

fn name_of(call: impl Fn() -> Result<u32, Error>) -> String {
    assert_down(call());
    rejection(call()).name().to_owned()
}

#[test]
fn the_default_name_is_the_path_with_the_type_of_a_method() {
    assert_eq!(name_of(free), "attribute::names::free");
    assert_eq!(name_of(|| send(Client.get())), "attribute::names::Client::get");
    assert_eq!(name_of(|| send(Other.get())), "attribute::names::Other::get");
    assert_eq!(
        name_of(|| send(Client.fetch())),
        "<attribute::names::Client as attribute::names::Source>::fetch"
    );
}

#[test]
fn a_breaker_can_be_found_and_forced_before_its_first_call() {
    #[circuit_breaker(name = "not-yet-called")]
    fn get() -> Result<u32, Error> {
        dependency(true)
    }
    let breaker = breaker_runtime::get("not-yet-called").unwrap();
    assert_eq!(breaker.state(), State::Closed);
    breaker.force_open();
    assert_eq!(rejection(get()).retry_after(), None);
}

#[test]
fn a_site_with_only_a_name_takes_the_settings_even_if_it_runs_first() {
    #[circuit_breaker(name = "shared", failure_if = |_| true)]
    fn bare() -> Result<u32, Error> {
        dependency(false)
    }
    #[circuit_breaker(name = "shared", threshold = 2)]
    async fn configured() -> Result<u32, Error> {
        remote(true).await
    }
    assert_down(bare());
    assert_down(bare());
    rejection(bare());
    rejection(send(configured()));
}

#[test]
fn sites_may_repeat_the_same_settings() {
    #[circuit_breaker(name = "repeated", threshold = 2, timeout = "60s")]
    fn first() -> Result<u32, Error> {
        dependency(false)
    }
    #[circuit_breaker(name = "repeated", timeout = "1m", threshold = 2)]
    fn second() -> Result<u32, Error> {
        dependency(false)
    }
    assert_down(first());
    assert_down(second());
    rejection(first());
}

#[test]
fn functions_of_one_name_that_call_each_other_can_close_the_breaker() {
    #[circuit_breaker(name = "nested", threshold = 1, timeout = "1s")]
    fn inner(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    #[circuit_breaker(name = "nested")]
    async fn outer() -> Result<u32, Error> {
        remote(true).await?;
        inner(true)
    }
    let sandbox = breaker_runtime::test_util::Sandbox::new();
    assert_down(inner(false));
    sandbox.advance(std::time::Duration::from_secs(1));
    assert_eq!(send(outer()).unwrap(), 7);
    assert_eq!(breaker_runtime::get("nested").unwrap().state(), State::Closed);
}

/// A debug build panics and names both lines; a release build goes by the first.
#[track_caller]
fn assert_conflict(second: fn() -> Result<u32, Error>, lines: [u32; 2]) {
    if cfg!(debug_assertions) {
        let message: Box<String> = catch_unwind(second).unwrap_err().downcast().unwrap();
        for line in lines {
            assert!(message.contains(&format!("{}:{line}", file!())), "{message}");
        }
    } else {
        assert_down(second());
        rejection(second());
    }
}

#[test]
fn conflicting_settings_are_reported_with_both_places() {
    const FIRST: u32 = line!() + 1;
    #[circuit_breaker(name = "conflict", threshold = 1)]
    fn _first() -> Result<u32, Error> {
        dependency(false)
    }
    #[circuit_breaker(name = "conflict", threshold = 2)]
    fn second() -> Result<u32, Error> {
        dependency(false)
    }
    assert_conflict(second, [FIRST, FIRST + 4]);
    assert!(breaker_runtime::check().unwrap_err().to_string().contains("conflict"));
}

#[test]
fn a_key_on_only_some_sites_is_a_conflict() {
    const FIRST: u32 = line!() + 1;
    #[circuit_breaker(name = "half-keyed", threshold = 1, key = 1)]
    fn _first() -> Result<u32, Error> {
        dependency(false)
    }
    #[circuit_breaker(name = "half-keyed")]
    fn second() -> Result<u32, Error> {
        dependency(false)
    }
    assert_conflict(second, [FIRST, FIRST + 4]);
}

#[test]
fn functions_with_one_path_and_no_name_have_a_breaker_each() {
    // As in two versions of one crate.
    let first = {
        #[circuit_breaker(threshold = 1)]
        fn get(up: bool) -> Result<u32, Error> {
            dependency(up)
        }
        get
    };
    let second = {
        #[circuit_breaker(threshold = 2)]
        fn get(up: bool) -> Result<u32, Error> {
            dependency(up)
        }
        get
    };
    assert_down(first(false));
    rejection(first(true));
    assert_eq!(second(true).unwrap(), 7);
    let all = breaker_runtime::all();
    assert_eq!(all.iter().filter(|it| it.name().ends_with("a_breaker_each::get")).count(), 2);
}
