//! The scenarios that have targets.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::OnceLock;

use breaker_benches::race::Contender;
use breaker_benches::work::Traffic::{self, Rejections, SomeFailures, Successes};
use breaker_runtime::store::RedisStore;
use test_servers::{Redis, Server};

use crate::ours::{self, HOUR, annotated, built, tripped};
use crate::{Scenario, peers};

/// Started when a scenario first needs it.
pub type LazyRedis = Rc<OnceCell<Redis>>;

static STORE: OnceLock<RedisStore> = OnceLock::new();

fn store() -> RedisStore {
    STORE.get().unwrap().clone()
}

pub fn in_a_row(traffic: Traffic) -> Vec<Contender> {
    let mut all = ours::bare();
    all.extend(annotated!("attribute", drop, name = "in a row", threshold = 1_000));
    all.extend(built("Breaker", ours::in_a_row().build().unwrap()));
    all.extend(peers::nobreak(traffic));
    all.extend(peers::failsafe_in_a_row(traffic));
    all.push(peers::breaker(traffic));
    all
}

pub fn window(traffic: Traffic) -> Vec<Contender> {
    let mut all = ours::bare();
    all.extend(annotated!("attribute", drop, name = "window", failure_rate = 0.5, min_calls = 100));
    all.extend(built("Breaker", ours::window().build().unwrap()));
    all.extend(peers::failsafe_window(traffic));
    all.push(peers::seatbelt(traffic));
    all
}

fn open() -> Vec<Contender> {
    let mut all = Vec::from(annotated!("attribute", tripped, name = "open", timeout = "1h"));
    all.extend(built("Breaker", tripped(ours::in_a_row().timeout(HOUR).build().unwrap())));
    all.extend(peers::nobreak(Rejections));
    all.extend(peers::failsafe_in_a_row(Rejections));
    all.extend([peers::breaker(Rejections), peers::recloser_open(), peers::seatbelt(Rejections)]);
    all
}

pub fn keyed(keys: &'static [String]) -> Vec<Contender> {
    ours::keyed(keys).into_iter().chain(peers::allframe_keyed(keys)).collect()
}

/// There is no peer: the yardstick is our own time in memory.
pub fn shared(redis: &LazyRedis) -> Vec<Contender> {
    STORE.get_or_init(|| RedisStore::new(&redis.get_or_init(Redis::start).url()).unwrap());
    let mut all = Vec::from(built("Breaker in memory", ours::in_a_row().build().unwrap()));
    all.extend(annotated!("attribute", drop, name = "shared", threshold = 1_000, store = store));
    all.extend(built("Breaker", ours::in_a_row().store(store()).build().unwrap()));
    all.extend(built("window in memory", ours::window().build().unwrap()));
    all.extend(annotated!(
        "window",
        drop,
        name = "shared window",
        failure_rate = 0.5,
        min_calls = 100,
        store = store
    ));
    breaker_runtime::check().unwrap();
    all
}

pub fn all(redis: &LazyRedis) -> Vec<Scenario> {
    let form = |is_async| {
        move || {
            in_a_row(Successes)
                .into_iter()
                .filter(|c| c.name.ends_with("async") == is_async)
                .collect()
        }
    };
    let redis = Rc::clone(redis);
    vec![
        Scenario::new("In a row, successes, sync", Successes, form(false)).aiming_for([3.0, 12.0]),
        Scenario::new("In a row, successes, async", Successes, form(true)).aiming_for([2.0, 8.0]),
        Scenario::new("In a row, 10% failures", SomeFailures, || in_a_row(SomeFailures))
            .aiming_for([2.0, 2.0]),
        Scenario::new("Time window, successes", Successes, || window(Successes))
            .aiming_for([5.0, 12.0]),
        Scenario::new("Time window, 10% failures", SomeFailures, || window(SomeFailures))
            .aiming_for([4.0, 4.0]),
        Scenario::new("Open", Rejections, open).aiming_for([2.0, 3.0]),
        Scenario::new("1,024 keys", Successes, || keyed(ours::hosts(1_024))).aiming_for([2.0, 4.0]),
        Scenario::new("Redis, successes", Successes, move || shared(&redis)),
    ]
}
