//! Our breakers. None of those that count is ever tripped by its traffic.

use std::convert::identity;
use std::time::Duration;

use breaker_benches::race::Side::{Bare, Ours};
use breaker_benches::race::{Contender, keep};
use breaker_benches::work::{Fault, Job, Reply, work, work_async};
use breaker_runtime::{Breaker, Builder};

pub const HOUR: Duration = Duration::from_secs(3_600);

pub fn in_a_row() -> Builder {
    Breaker::builder("bench").threshold(1_000)
}

pub fn window() -> Builder {
    Breaker::builder("bench").failure_rate(0.5).min_calls(100)
}

pub fn bare() -> Vec<Contender> {
    vec![Bare.sync("bare call", work), Bare.future("bare call", work_async, identity)]
}

/// `Breaker::call` and `Breaker::call_async`.
pub fn built(name: &str, breaker: Breaker) -> [Contender; 2] {
    let breaker = keep(breaker);
    [
        Ours.sync(name, |job| breaker.call(|| work(job))),
        Ours.future(name, |job| breaker.call_async(move || work_async(job)), identity),
    ]
}

/// A sync and an async function with these options, and `$ready` called on their breaker.
macro_rules! annotated {
    ($label:expr, $ready:expr, name = $name:literal $($options:tt)*) => {{
        use breaker_benches::race::Side::Ours;
        use breaker_benches::work::{Job, Reply, work, work_async};

        #[breaker_runtime::circuit_breaker(name = $name $($options)*)]
        fn call(job: Job) -> Reply {
            work(job)
        }

        #[breaker_runtime::circuit_breaker(name = $name $($options)*)]
        async fn call_async(job: Job) -> Reply {
            work_async(job).await
        }

        $ready(breaker_runtime::get($name).unwrap());
        [Ours.sync($label, call), Ours.future($label, call_async, std::convert::identity)]
    }};
}
pub(crate) use annotated;

/// Fails calls until one is rejected.
pub fn trip(call: impl Fn(Job) -> Reply) {
    assert!((0..100_000).any(|dice| call(Job { dice, fails: true }) == Err(Fault::Rejected)));
}

pub fn tripped(breaker: Breaker) -> Breaker {
    trip(|job| breaker.call(|| work(job)));
    breaker
}

pub fn hosts(count: usize) -> &'static [String] {
    keep((0..count).map(|host| format!("host-{host}.example")).collect::<Vec<_>>())
}

pub fn keyed(keys: &'static [String]) -> Vec<Contender> {
    #[breaker_runtime::circuit_breaker(name = "keyed", key = key, max_keys = 200_000)]
    fn call(key: &str, job: Job) -> Reply {
        work(job)
    }

    #[breaker_runtime::circuit_breaker(name = "keyed", key = key)]
    async fn call_async(key: &str, job: Job) -> Reply {
        work_async(job).await
    }

    let breaker = keep(in_a_row().max_keys(200_000).build().unwrap());
    vec![
        Ours.sync("attribute", |job| call(job.pick(keys), job)),
        Ours.future("attribute", |job| call_async(job.pick(keys), job), identity),
        Ours.sync("Breaker", |job| breaker.key(job.pick(keys)).call(|| work(job))),
        Ours.future("Breaker", move |job| async move { breaker.key(job.pick(keys)).call_async(|| work_async(job)).await }, identity),
    ]
}
