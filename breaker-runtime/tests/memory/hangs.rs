//! Calls that their callers drop, on a manual clock.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use breaker_runtime::State::{Closed, Open};
use breaker_runtime::{Breaker, Builder, ManualClock, Outcome};

use crate::support::*;

const NEVER: u64 = u64::MAX;
const TIMEOUTS: [u64; 5] = [150, 1_000, 5_000, 12_000, 30_000];

type Call = Pin<Box<dyn Future<Output = ()>>>;

/// Callers of one breaker. All times are in milliseconds.
struct Callers {
    breaker: Breaker,
    clock: ManualClock,
    now: u64,
    /// By when each ends, with whether it is then answered.
    running: BTreeMap<(u64, u64), (Call, bool)>,
    calls: u64,
    first_rejected_at: Option<u64>,
}

impl Callers {
    /// One on a breaker, and one on a key.
    fn both(set_up: impl Fn(Builder) -> Builder) -> [Self; 2] {
        [false, true].map(|is_key| {
            let (parent, clock) = breaker(&set_up);
            let breaker = if is_key { parent.key("eu") } else { parent };
            Self {
                breaker,
                clock,
                now: 0,
                running: BTreeMap::new(),
                calls: 0,
                first_rejected_at: None,
            }
        })
    }

    /// Starts a call that takes `latency`, and whose caller waits for `patience`.
    fn start(&mut self, latency: u64, patience: u64) {
        let (breaker, mut polls) =
            (self.breaker.clone(), [Poll::Pending, Poll::Ready(Ok::<_, ()>(()))].into_iter());
        let mut call: Call = Box::pin(async move {
            let _ = breaker.try_call_async(|| poll_fn(move |_| polls.next().unwrap())).await;
        });
        self.calls += 1;
        if call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            self.first_rejected_at.get_or_insert(self.now);
        } else {
            let ends = self.now + latency.min(patience);
            self.running.insert((ends, self.calls), (call, latency <= patience));
        }
    }

    fn wait(&mut self, span: u64) {
        let end = self.now + span;
        while let Some(entry) = self.running.first_entry().filter(|it| it.key().0 <= end) {
            let ((at, _), (mut call, is_answered)) = entry.remove_entry();
            self.clock.advance(ms(at - std::mem::replace(&mut self.now, at)));
            if is_answered {
                assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
            }
        }
        self.clock.advance(ms(end - std::mem::replace(&mut self.now, end)));
    }

    /// `count` calls, one every `gap`, or each when the last has ended if that is `None`.
    fn run(&mut self, count: u64, gap: Option<u64>, mut call: impl FnMut(u64) -> (u64, u64)) {
        for number in 0..count {
            let (latency, patience) = call(number);
            self.start(latency, patience);
            self.wait(gap.unwrap_or(latency.min(patience)));
        }
    }

    /// How long a hang lasts before the first call is rejected.
    #[track_caller]
    fn time_to_open(&mut self, gap: Option<u64>, timeout: u64) -> u64 {
        assert_eq!(self.first_rejected_at, None);
        let began = self.now;
        while self.first_rejected_at.is_none() {
            assert!(self.now < began + 600_000, "it never opened, with a timeout of {timeout} ms");
            self.run(1, gap, |_| (NEVER, timeout));
        }
        self.first_rejected_at.unwrap() - began
    }

    #[track_caller]
    fn assert_no_failure(mut self) {
        self.wait(60_000);
        assert_eq!((self.first_rejected_at, self.breaker.snapshot().totals.failures), (None, 0));
    }
}

#[test]
fn the_fifth_hung_call_opens_a_quiet_breaker() {
    for timeout in TIMEOUTS {
        for mut callers in Callers::both(|b| b) {
            callers.run(20, Some(1_000), |_| (20, timeout));
            assert_eq!(callers.time_to_open(None, timeout), 5 * timeout);
        }
    }
}

#[test]
fn a_busy_breaker_opens_soon_after_its_callers_begin_to_give_up() {
    for timeout in TIMEOUTS {
        for (mut callers, delay) in Callers::both(|b| b).into_iter().zip([100, timeout.min(10_000)])
        {
            callers.run(5_000, Some(1), |_| (20, timeout));
            assert!(callers.time_to_open(Some(1), timeout) <= timeout + delay + 10);
        }
    }
}

#[test]
fn hangs_count_in_a_window_too() {
    for mut callers in Callers::both(|b| b.failure_rate(0.5).window(ms(10_000))) {
        callers.run(1_000, Some(20), |_| (20, 1_000));
        assert!(callers.time_to_open(Some(20), 1_000) <= 7_000);
    }
}

#[test]
fn it_opens_although_a_few_calls_always_came_near_the_timeout() {
    for timeout in TIMEOUTS {
        for mut callers in Callers::both(|b| b) {
            callers.run(200, None, |n| (if n % 20 == 19 { timeout - 10 } else { 20 }, timeout));
            assert!(callers.time_to_open(None, timeout) <= 6 * timeout);
        }
    }
}

#[test]
fn a_timeout_not_far_above_the_usual_time_opens_it_within_a_minute() {
    for mut callers in Callers::both(|b| b) {
        callers.run(50, Some(1_000), |_| (400, 1_000));
        assert!(callers.time_to_open(Some(100), 1_000) <= 60_000);
    }
}

#[test]
fn a_process_that_starts_into_a_hang_opens_within_a_minute() {
    for timeout in TIMEOUTS {
        let one_at_a_time = (timeout <= 12_000).then_some(None);
        for gap in [Some(10), Some(3_000)].into_iter().chain(one_at_a_time) {
            for mut callers in Callers::both(|b| b) {
                callers.wait(3_600_000);
                assert!(callers.time_to_open(gap, timeout) <= 60_000, "{timeout} {gap:?}");
            }
        }
    }
}

#[test]
fn a_probe_that_hangs_opens_it_again_and_one_that_answers_closes_it() {
    for mut callers in Callers::both(|b| b) {
        callers.run(5_000, Some(1), |_| (20, 1_000));
        callers.wait(100);
        fail(&callers.breaker, 5);
        callers.wait(5_000);
        callers.run(1, None, |_| (NEVER, 1_000));
        assert_eq!(rejected(&callers.breaker), Some(ms(5_000)));
        callers.wait(5_000);
        callers.run(1, None, |_| (20, 1_000));
        succeed(&callers.breaker, 1);
    }
}

#[test]
fn callers_that_leave_early_count_as_nothing() {
    for (latency, patience) in [(1, 90), (500, 200), (500, 900), (20_000, 3_000)] {
        for mut callers in Callers::both(|b| b) {
            callers.run(5, None, |_| (latency, NEVER));
            callers.run(1_000, None, |_| (NEVER, patience));
            callers.assert_no_failure();
        }
    }
}

#[test]
fn the_loser_of_a_hedged_race_counts_as_nothing() {
    for mut callers in Callers::both(|b| b) {
        for _ in 0..2_000 {
            callers.start(NEVER, 521);
            callers.wait(500);
            callers.start(20, NEVER);
            callers.wait(21);
        }
        callers.assert_no_failure();
    }
}

#[test]
fn slow_calls_that_are_dropped_while_others_succeed_count_as_nothing() {
    for gap in [1, 20, 900] {
        for mut callers in Callers::both(|b| b) {
            callers.run(100, Some(gap), |_| (20, NEVER));
            callers.run(20_000, Some(gap), |n| (if n % 3 == 0 { 20 } else { NEVER }, 5_000));
            callers.run(6_000 / gap, Some(gap), |_| (20, NEVER));
            callers.assert_no_failure();
        }
    }
}

#[test]
fn a_success_at_the_very_moment_that_a_call_starts_clears_it() {
    let (breaker, clock) = breaker(|b| b.threshold(1));
    let dropped = breaker.try_acquire().unwrap();
    succeed(&breaker, 1);
    clock.advance(ms(10_000));
    drop(dropped);
    succeed(&breaker, 1);
}

#[test]
fn a_shutdown_counts_as_nothing() {
    for (latency, warm_up) in [(20, 5_000), (2_000, 5_000), (20_000, 0)] {
        for mut callers in Callers::both(|b| b) {
            callers.run(warm_up, Some(1), |_| (latency, NEVER));
            callers.run(500, Some(10), |_| (latency, NEVER));
            callers.running.clear();
            callers.assert_no_failure();
        }
    }
}

#[test]
fn a_slow_dependency_whose_callers_often_leave_stays_closed_from_the_start() {
    for (seed, gap) in (0..20).flat_map(|seed| [None, Some(50), Some(1_000)].map(|gap| (seed, gap)))
    {
        let mut rng = fastrand::Rng::with_seed(seed);
        for mut callers in Callers::both(|b| b) {
            callers.run(500, gap, |_| (20_000, if rng.f64() < 0.7 { 3_000 } else { NEVER }));
            callers.assert_no_failure();
        }
    }
}

#[test]
fn idleness_is_no_silence() {
    for mut callers in Callers::both(|b| b) {
        callers.run(1, Some(3_600_000), |_| (20_000, 3_000));
        callers.run(10, Some(1_000), |_| (20_000, 3_000));
        callers.assert_no_failure();
    }
}

#[test]
fn slow_call_is_the_limit_instead() {
    for mut callers in Callers::both(|b| b.slow_call(ms(40_000))) {
        callers.run(20, None, |_| (20, NEVER));
        callers.run(100, None, |_| (NEVER, 30_000));
        assert_eq!(callers.time_to_open(None, 41_000), 5 * 41_000);
    }
}

#[test]
fn a_dropped_permit_can_have_hung_and_an_ignored_one_cannot() {
    let (breaker, clock) = breaker(|b| b.threshold(1));
    succeed(&breaker, 1);
    let [ignored, dropped] = [(); 2].map(|()| breaker.try_acquire().unwrap());
    clock.advance(ms(1_000));
    ignored.record(Outcome::Ignored);
    assert_eq!(breaker.state(), Closed);
    drop(dropped);
    assert_eq!(breaker.state(), Open);
}
