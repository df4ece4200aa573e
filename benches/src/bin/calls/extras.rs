//! The other interfaces, options and sizes.

use std::convert::identity;
use std::error::Error;
use std::future::{poll_fn, ready};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use breaker_benches::race::Side::{Bare, Ours, Peer};
use breaker_benches::race::{Contender, Side, keep};
use breaker_benches::work::Traffic::{SomeFailures, Successes};
use breaker_benches::work::{
    Dealer, Fault, Job, Reply, rejected, repeat, repeat_async, spin_on, work, work_async,
};
use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{Breaker, Outcome, ThresholdBreaker, circuit_breaker};
use tower::{Layer, Service, service_fn};
use tower_resilience_circuitbreaker::{CircuitBreakerError, CircuitBreakerLayer};

use crate::Scenario;
use crate::ours::{self, annotated, built};
use crate::peers::{self, TOKIO};
use crate::scenarios::{self, LazyRedis};

fn interfaces() -> Vec<Contender> {
    let breaker = keep(ours::in_a_row().build().unwrap());
    let mut all = vec![
        Ours.with("ThresholdBreaker", |share| {
            let action = |job| work(job).map_err(|_| Box::<dyn Error>::from("down"));
            let mut breaker = ThresholdBreaker::new("bench", action, None, None);
            repeat(share, |job| breaker.execute(job).map_err(rejected));
        }),
        Ours.sync("Permit", |job| {
            let (permit, reply) = (breaker.try_acquire()?, work(job));
            permit.record(Outcome::of(&reply));
            reply
        }),
        Ours.sync("OwnedPermit", |job| {
            let (permit, reply) = (breaker.try_acquire_owned()?, work(job));
            permit.record(Outcome::of(&reply));
            reply
        }),
    ];
    all.extend(peers::nobreak(Successes));
    all.extend(peers::failsafe_in_a_row(Successes));
    all
}

struct Client(Breaker);

impl Client {
    #[circuit_breaker(breaker = self.0)]
    fn by_reference(&self, job: Job) -> Reply {
        work(job)
    }

    #[circuit_breaker(breaker = self.0)]
    fn by_mutable_reference(&mut self, job: Job) -> Reply {
        work(job)
    }
}

fn options() -> Vec<Contender> {
    #[circuit_breaker(call_timeout = "1s")]
    async fn limited(job: Job) -> Reply {
        work_async(job).await
    }

    let client = keep(Client(ours::in_a_row().build().unwrap()));
    let on_tokio = |side: Side, name, run: fn(_)| {
        side.with(name, move |share| {
            let _inside = TOKIO.enter();
            run(share);
        })
    };
    let mut all = Vec::from(annotated!("no option", drop, name = "plain"));
    all.extend(annotated!(
        "failure_if",
        drop,
        name = "failure_if",
        failure_if = |e| *e == Fault::Down
    ));
    all.extend(annotated!("classify", drop, name = "classify", classify = Outcome::of));
    all.extend(annotated!("fallback", drop, name = "fallback", fallback = |_| Ok(0)));
    all.extend(annotated!("key, a constant", drop, name = "one key", key = 7));
    all.extend(annotated!("slow_call", drop, name = "slow_call", slow_call = "1s"));
    all.extend(annotated!("adaptive", drop, name = "adaptive", adaptive));
    all.extend([
        Ours.sync("breaker, on &self", |job| client.by_reference(job)),
        Ours.with("breaker, on &mut self", |share| {
            let mut own = Client(client.0.clone());
            repeat(share, |job| own.by_mutable_reference(job));
        }),
        on_tokio(Ours, "call_timeout, async", |share| {
            spin_on(repeat_async(share, limited, identity))
        }),
        on_tokio(Bare, "bare call in tokio's timeout", |share| {
            let call = |job| tokio::time::timeout(Duration::from_secs(1), work_async(job));
            spin_on(repeat_async(share, call, Result::unwrap));
        }),
    ]);
    all
}

fn watched() -> Vec<Contender> {
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    metrics::set_global_recorder(recorder).unwrap();
    let breaker = ours::in_a_row().build().unwrap();
    breaker.on_change(|event| println!("{event}"));
    let publisher = breaker_runtime::metrics::publish_every(Duration::from_millis(100));
    let mut all = Vec::from(built("Breaker", breaker));
    all.push(Bare.with("bare call", move |share| {
        // The publisher lives as long as this scenario.
        let _ = &publisher;
        repeat(share, work);
    }));
    all.extend(peers::nobreak(Successes));
    all
}

fn factory(count: usize) -> Vec<Contender> {
    let urls = keep(
        (0..count)
            .map(|item| format!("https://catalog.example/api/v2/items/{item}"))
            .collect::<Vec<_>>(),
    );
    let factory = keep(Breaker::builder("bench").factory().unwrap());
    let create = Ours.sync("create and call", |job| {
        factory.create(job.pick(urls), 20, 0.5).unwrap().call(|| work(job))
    });
    [create].into_iter().chain(peers::allframe_keyed(urls)).collect()
}

fn service<S>(side: Side, name: &str, service: S, fault: fn(S::Error) -> Fault) -> Contender
where
    S: Service<Job, Response = u64> + Clone + Sync + 'static,
{
    side.with(name, move |share| {
        let (_inside, mut service, mut dealer) =
            (TOKIO.enter(), service.clone(), Dealer::new(share));
        spin_on(async {
            for _ in 0..share.calls {
                assert!(poll_fn(|cx| service.poll_ready(cx)).await.is_ok());
                let result = service.call(dealer.deal()).await;
                dealer.collect(result.map_err(fault));
            }
        });
        dealer.check();
    })
}

fn tower() -> Vec<Contender> {
    let _inside = TOKIO.enter();
    let inner = service_fn(|job| ready(work(job)));
    let ours = BreakerLayer::new(ours::in_a_row().build().unwrap())
        .fallback(|rejection| Reply::Err(rejection.into()));
    let theirs = CircuitBreakerLayer::builder().consecutive_failures(1_000).build().unwrap();
    let fault =
        |error| if let CircuitBreakerError::Inner(fault) = error { fault } else { Fault::Rejected };
    vec![
        service(Bare, "bare service", inner, identity),
        service(Ours, "BreakerLayer", ours.layer(inner), identity),
        service(Peer, "tower-resilience-circuitbreaker", theirs.layer(inner), fault),
    ]
}

async fn yielding(job: Job) -> Reply {
    let mut yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(work(job));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

fn spawned<F>(
    side: Side,
    name: &str,
    call: impl Fn(Job) -> F + Copy + Send + Sync + 'static,
    reply: fn(F::Output) -> Reply,
) -> Contender
where
    F: Future<Output: Send> + Send + 'static,
{
    side.with(name, move |share| {
        TOKIO.block_on(TOKIO.spawn(repeat_async(share, call, reply))).unwrap()
    })
}

fn pending() -> Vec<Contender> {
    #[circuit_breaker]
    async fn call(job: Job) -> Reply {
        yielding(job).await
    }

    let (breaker, nobreak) = (keep(ours::in_a_row().build().unwrap()), keep(nobreak::breaker()));
    vec![
        spawned(Bare, "bare call", yielding, identity),
        spawned(Ours, "attribute", call, identity),
        spawned(Ours, "Breaker", |job| breaker.call_async(move || yielding(job)), identity),
        spawned(
            Peer,
            "nobreak",
            |job| nobreak.call_async(move || yielding(job)),
            |result| result.map_err(rejected),
        ),
    ]
}

pub fn all(redis: &LazyRedis) -> Vec<Scenario> {
    let redis = Rc::clone(redis);
    let mut all = vec![
        Scenario::new("Redis, 10% failures", SomeFailures, move || scenarios::shared(&redis)),
        Scenario::new("Other interfaces", Successes, interfaces),
        Scenario::new("Options", Successes, options),
        Scenario::new("Factory, 1,024 URLs", Successes, || factory(1_024)),
        Scenario::new("tower", Successes, tower),
        Scenario::new("Pending once, on tokio's threads", Successes, pending),
    ];
    for count in [10, 10_000, 100_000] {
        all.push(Scenario::new(&format!("String keys: {count}"), Successes, move || {
            scenarios::keyed(ours::hosts(count))
        }));
    }
    for (label, traffic) in [("successes", Successes), ("10% failures", SomeFailures)] {
        all.push(
            Scenario::new(&format!("Crowd in a row, {label}"), traffic, move || {
                scenarios::in_a_row(traffic)
            })
            .on_threads(64),
        );
        all.push(
            Scenario::new(&format!("Crowd in a window, {label}"), traffic, move || {
                scenarios::window(traffic)
            })
            .on_threads(64),
        );
    }
    all.push(Scenario::new("Listener and metrics on", Successes, watched));
    all
}
