//! The other crates, each set up as near to ours as it allows.

use std::convert::identity;
use std::sync::LazyLock;
use std::time::Duration;

use allframe_core::resilience as allframe;
use breaker_benches::race::Side::Peer;
use breaker_benches::race::{Contender, keep};
use breaker_benches::work::{Fault, Job, Reply, Traffic, rejected, spin_on, work, work_async};
use failsafe::{FailurePolicy, backoff, failure_policy};
use layered::{Execute, Service, Stack};
use seatbelt::{RecoveryInfo, ResilienceContext};

use crate::ours::{HOUR, trip};

pub static TOKIO: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Turns a peer's result into ours, given the pattern of its error for a call that ran.
macro_rules! reply {
    ($ran:pat => $fault:ident) => {
        |result: Result<u64, _>| -> Reply {
            result.map_err(|error| match error {
                $ran => $fault,
                other => rejected(other),
            })
        }
    };
}

fn ready(traffic: Traffic, call: impl Fn(Job) -> Reply) {
    if traffic == Traffic::Rejections {
        trip(call);
    }
}

pub fn nobreak(traffic: Traffic) -> [Contender; 2] {
    let breaker =
        keep(nobreak::builder().with_failure_threshold(1_000).with_open_duration(HOUR).build());
    let reply = reply!(nobreak::CircuitError::Failed { error } => error);
    ready(traffic, |job| reply(breaker.call(|| work(job))));
    [
        Peer.sync("nobreak", move |job| reply(breaker.call(|| work(job)))),
        Peer.future("nobreak", |job| breaker.call_async(move || work_async(job)), reply),
    ]
}

fn failsafe(
    traffic: Traffic,
    policy: impl FailurePolicy + Send + Sync + 'static,
) -> [Contender; 2] {
    let breaker = keep(failsafe::Config::new().failure_policy(policy).build());
    let reply = reply!(failsafe::Error::Inner(error) => error);
    let call = move |job| reply(failsafe::CircuitBreaker::call(breaker, || work(job)));
    ready(traffic, call);
    [
        Peer.sync("failsafe", call),
        Peer.future(
            "failsafe",
            move |job| failsafe::futures::CircuitBreaker::call(breaker, work_async(job)),
            reply,
        ),
    ]
}

pub fn failsafe_in_a_row(traffic: Traffic) -> [Contender; 2] {
    failsafe(traffic, failure_policy::consecutive_failures(1_000, backoff::constant(HOUR)))
}

pub fn failsafe_window(traffic: Traffic) -> [Contender; 2] {
    let window = Duration::from_secs(60);
    failsafe(
        traffic,
        failure_policy::success_rate_over_time_window(0.5, 100, window, backoff::constant(HOUR)),
    )
}

/// It has no sync call.
pub fn breaker(traffic: Traffic) -> Contender {
    let config = breaker::CircuitBreakerConfig::builder()
        .consecutive_failures(1_000)
        .failure_rate_threshold(1.0);
    let breaker = keep(breaker::CircuitBreaker::new(config.wait_duration(HOUR).build()));
    let reply = reply!(breaker::CircuitBreakerError::Failure(error) => error);
    ready(traffic, |job| reply(spin_on(breaker.call(|| work_async(job)))));
    Peer.future("breaker", |job| breaker.call(move || work_async(job)), reply)
}

/// It counts over a number of calls, so only its rejections compare.
pub fn recloser_open() -> Contender {
    let breaker = keep(recloser::Recloser::custom().open_wait(HOUR).build());
    let reply = reply!(recloser::Error::Inner(error) => error);
    let call = move |job| reply(breaker.call(|| work(job)));
    trip(call);
    Peer.sync("recloser", call)
}

/// It has no sync call.
pub fn seatbelt(traffic: Traffic) -> Contender {
    let _inside = TOKIO.enter();
    let context = ResilienceContext::new(tick::Clock::new_tokio().with_fast_instant(true));
    let layer =
        seatbelt::breaker::Breaker::layer("bench", &context)
            .recovery_with(|reply: &Reply, _| {
                if reply.is_ok() { RecoveryInfo::never() } else { RecoveryInfo::retry() }
            })
            .rejected_input_error(|_, _| Fault::Rejected)
            .failure_threshold(0.5)
            .break_duration(HOUR);
    let service = keep((layer, Execute::new(work_async)).into_service());
    ready(traffic, |job| spin_on(service.execute(job)));
    Peer.future("seatbelt", |job| service.execute(job), identity)
}

pub fn allframe_keyed(keys: &'static [String]) -> [Contender; 2] {
    let breakers = keep(allframe::KeyedCircuitBreaker::<String>::new(
        allframe::CircuitBreakerConfig::new(1_000),
    ));
    let manager =
        keep(allframe::CircuitBreakerManager::new(allframe::CircuitBreakerConfig::new(1_000)));
    let reply = reply!(allframe::CircuitBreakerError::Inner(error) => error);
    [
        Peer.sync("allframe-core", |job| {
            let breaker = manager.get_or_create(job.pick(keys));
            breaker.check().map_err(rejected)?;
            work(job)
                .inspect(|_| breaker.record_success())
                .inspect_err(|_| breaker.record_failure())
        }),
        Peer.future(
            "allframe-core",
            |job| breakers.call(job.pick(keys), move || work_async(job)),
            reply,
        ),
    ]
}
