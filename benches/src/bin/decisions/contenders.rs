//! Each crate at its defaults and over a grid of settings, behind one interface.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use breaker_runtime::{Breaker, Builder, ManualClock};
use failsafe::{FailurePolicy, backoff, failure_policy};
use layered::{Execute, Service, Stack};
use seatbelt::breaker::HalfOpenMode;
use seatbelt::{RecoveryInfo, ResilienceContext};
use test_incidents::{Ending, Guard};
use tower::{Layer, ServiceExt};
use tower_resilience_circuitbreaker::{CircuitBreakerLayer, SlidingWindowType};

use crate::clock;

type Reply = Result<(), &'static str>;
type Call = Pin<Box<dyn Future<Output = ()>>>;

/// A call to the dependency, which ends when the simulation says so.
#[derive(Clone, Default)]
struct Remote(Arc<AtomicU8>);

impl Remote {
    const SENT: u8 = 1;
    const SUCCEEDED: u8 = 2;
    const FAILED: u8 = 3;
}

impl Future for Remote {
    type Output = Reply;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Reply> {
        match self.0.fetch_max(Self::SENT, Relaxed) {
            Self::SUCCEEDED => Poll::Ready(Ok(())),
            Self::FAILED => Poll::Ready(Err("down")),
            _ => Poll::Pending,
        }
    }
}

/// One breaker, called through its own async interface.
pub struct Subject {
    call: Box<dyn FnMut(Remote) -> Call>,
    /// Ours reads this, and the peers the program's clock.
    clock: ManualClock,
    now: Duration,
}

impl Subject {
    fn new<B: 'static, T>(
        breaker: B,
        call: impl AsyncFn(Rc<B>, Remote) -> T + Copy + 'static,
    ) -> Self {
        let breaker = Rc::new(breaker);
        let call = move |remote| {
            let breaker = Rc::clone(&breaker);
            Box::pin(async move { _ = call(breaker, remote).await }) as Call
        };
        Self { call: Box::new(call), clock: ManualClock::new(), now: Duration::ZERO }
    }
}

fn has_ended(call: &mut Call) -> bool {
    call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

pub struct Running(Call, Remote);

impl Guard for Subject {
    type Call = Running;

    fn advance_to(&mut self, now: Duration) {
        self.clock.advance(now - std::mem::replace(&mut self.now, now));
        clock::set(now);
    }

    fn start(&mut self) -> Option<Running> {
        let remote = Remote::default();
        let mut call = (self.call)(remote.clone());
        let is_rejected = has_ended(&mut call);
        assert_ne!(is_rejected, remote.0.load(Relaxed) == Remote::SENT);
        (!is_rejected).then_some(Running(call, remote))
    }

    fn end(&mut self, Running(mut call, remote): Running, ending: Ending) {
        let reply = match ending {
            Ending::Success => Remote::SUCCEEDED,
            Ending::Error => Remote::FAILED,
            Ending::Dropped => return,
        };
        remote.0.store(reply, Relaxed);
        assert!(has_ended(&mut call));
    }
}

/// One setting of one crate.
pub struct Setting {
    pub label: String,
    make: Box<dyn Fn() -> Subject + Sync>,
}

impl Setting {
    fn new(label: impl Into<String>, make: impl Fn() -> Subject + Sync + 'static) -> Self {
        Self { label: label.into(), make: Box::new(make) }
    }

    pub fn make(&self) -> Subject {
        clock::set(Duration::ZERO);
        (self.make)()
    }
}

/// A crate. Its first setting is its default.
pub struct Contender {
    pub name: &'static str,
    pub settings: Vec<Setting>,
}

const BREAK_MILLIS: [u64; 4] = [200, 1_000, 5_000, 15_000];
const WINDOWS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
const COUNTS: [u32; 4] = [3, 5, 10, 20];

/// The default, and for each break and count of calls the settings that `vary` gives.
fn grid(
    name: &'static str,
    default: fn() -> Subject,
    vary: impl Fn(Duration, u32) -> Vec<Setting>,
) -> Contender {
    let mut settings = vec![Setting::new("defaults", default)];
    for (pause, count) in BREAK_MILLIS
        .map(Duration::from_millis)
        .into_iter()
        .flat_map(|pause| COUNTS.map(|count| (pause, count)))
    {
        let label =
            |it: Setting| Setting { label: format!("{count} {}, {pause:?} break", it.label), ..it };
        settings.extend(vary(pause, count).into_iter().map(label));
    }
    Contender { name, settings }
}

fn ours(builder: Builder) -> Subject {
    let clock = ManualClock::new();
    let breaker = builder.clock(clock.clone()).build().unwrap();
    let subject = Subject::new(breaker, async |it, remote| it.try_call_async(|| remote).await);
    Subject { clock, ..subject }
}

pub fn adaptive() -> Contender {
    let setting = Setting::new("defaults", || ours(Breaker::builder("bench").adaptive(true)));
    Contender { name: "adaptive", settings: vec![setting] }
}

pub fn our_fixed_policies() -> Contender {
    grid(
        "our threshold or rate",
        || ours(Breaker::builder("bench")),
        |pause, count| {
            let builder = move || Breaker::builder("bench").timeout(pause);
            let by_rate = WINDOWS.map(|window| {
                let make =
                    move || ours(builder().failure_rate(0.5).window(window).min_calls(count));
                Setting::new(format!("calls in {window:?}"), make)
            });
            let in_a_row = Setting::new("in a row", move || ours(builder().threshold(count)));
            by_rate.into_iter().chain([in_a_row]).collect()
        },
    )
}

pub fn peers() -> [Contender; 5] {
    [seatbelt(), breaker(), failsafe(), recloser(), tower_resilience()]
}

fn seatbelt() -> Contender {
    fn subject(tuned: Option<(Duration, u32, Duration, HalfOpenMode)>) -> Subject {
        // Its clock reads `Instant`. The runtime only has to exist.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let clock = runtime.block_on(async { tick::Clock::new_tokio() });
        let mut layer = seatbelt::breaker::Breaker::layer("bench", &ResilienceContext::new(clock))
            .recovery_with(|reply: &Reply, _| match reply {
                Ok(()) => RecoveryInfo::never(),
                Err(_) => RecoveryInfo::retry(),
            })
            .rejected_input_error(|_, _| "rejected");
        if let Some((pause, count, window, mode)) = tuned {
            layer = layer.failure_threshold(0.5).min_throughput(count).sampling_duration(window);
            layer = layer.break_duration(pause).half_open_mode(mode);
        }
        let service = (layer, Execute::new(|remote: Remote| remote)).into_service();
        Subject::new(service, async |it, remote| it.execute(remote).await)
    }
    grid(
        "seatbelt",
        || subject(None),
        |pause, count| {
            let quick = WINDOWS.map(|window| {
                let make = move || subject(Some((pause, count, window, HalfOpenMode::quick())));
                Setting::new(format!("calls in {window:?}"), make)
            });
            let make =
                move || subject(Some((pause, count, WINDOWS[0], HalfOpenMode::progressive(pause))));
            quick.into_iter().chain([Setting::new("calls in 1s, progressive", make)]).collect()
        },
    )
}

fn breaker() -> Contender {
    use breaker::{CircuitBreaker, CircuitBreakerConfig};
    fn subject(config: CircuitBreakerConfig) -> Subject {
        Subject::new(CircuitBreaker::new(config), async |it, remote| it.call(|| remote).await)
    }
    grid(
        "breaker",
        || subject(CircuitBreakerConfig::standard()),
        |pause, count| {
            let setting = |label, in_a_row: u32, rate: f32, probes: u32| {
                Setting::new(label, move || {
                    let config = CircuitBreakerConfig::builder().wait_duration(pause);
                    let config = config.consecutive_failures(in_a_row).failure_rate_threshold(rate);
                    let config = config.sliding_window_size(count).minimum_calls(count);
                    subject(config.half_open_max_calls(probes).success_threshold(probes).build())
                })
            };
            vec![
                setting("in a row", count, 1.0, 1),
                setting("last calls", u32::MAX, 0.7, 1),
                setting("last calls, 3 probes", u32::MAX, 0.7, 3),
            ]
        },
    )
}

fn failsafe() -> Contender {
    fn subject(policy: impl FailurePolicy + Send + Sync + 'static) -> Subject {
        Subject::new(failsafe::Config::new().failure_policy(policy).build(), async |it, remote| {
            failsafe::futures::CircuitBreaker::call(&*it, remote).await
        })
    }
    let default = || {
        Subject::new(failsafe::Config::new().build(), async |it, remote| {
            failsafe::futures::CircuitBreaker::call(&*it, remote).await
        })
    };
    grid("failsafe", default, |pause, count| {
        // It refuses a window of a second.
        let by_rate = [Duration::from_secs(2), WINDOWS[1]].map(|window| {
            Setting::new(format!("calls in {window:?}"), move || {
                let pauses = backoff::constant(pause);
                subject(failure_policy::success_rate_over_time_window(0.5, count, window, pauses))
            })
        });
        let make =
            move || subject(failure_policy::consecutive_failures(count, backoff::constant(pause)));
        by_rate.into_iter().chain([Setting::new("in a row", make)]).collect()
    })
}

fn recloser() -> Contender {
    use recloser::{AsyncRecloser, Recloser};
    fn subject(breaker: Recloser) -> Subject {
        Subject::new(AsyncRecloser::from(breaker), async |it, remote| it.call(remote).await)
    }
    grid(
        "recloser",
        || subject(Recloser::default()),
        |pause, count| {
            let setting = |(rate, probes): (f32, usize)| {
                Setting::new(format!("last calls at {rate}, {probes} probes"), move || {
                    let builder = Recloser::custom().error_rate(rate).closed_len(count as usize);
                    subject(builder.half_open_len(probes).open_wait(pause).build())
                })
            };
            [(0.5, 1), (0.7, 1), (0.7, 3)].map(setting).into()
        },
    )
}

fn tower_resilience() -> Contender {
    fn subject(layer: CircuitBreakerLayer) -> Subject {
        let service = layer.layer(tower::service_fn(|remote: Remote| remote));
        Subject::new(service, async |it, remote| (*it).clone().oneshot(remote).await)
    }
    let default = || subject(CircuitBreakerLayer::builder().build().unwrap());
    grid("tower-resilience", default, |pause, count| {
        let count = count as usize;
        let builder = move || {
            let builder = CircuitBreakerLayer::builder().wait_duration_in_open(pause);
            builder.sliding_window_size(count).minimum_number_of_calls(count)
        };
        let by_time = move || {
            let builder = builder().sliding_window_type(SlidingWindowType::TimeBased);
            subject(builder.sliding_window_duration(WINDOWS[0]).build().unwrap())
        };
        vec![
            Setting::new("in a row", move || {
                subject(builder().consecutive_failures(count).build().unwrap())
            }),
            Setting::new("last calls", move || {
                subject(builder().failure_rate_threshold(0.7).build().unwrap())
            }),
            Setting::new("calls in 1s", by_time),
        ]
    })
}
