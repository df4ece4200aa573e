//! Holds the whole breaker against a naive one that keeps every call.

use breaker_runtime::{Builder, Outcome, State};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{breaker, ms};

const TIMEOUT: u64 = 500;

#[derive(Clone, Debug)]
struct Rules {
    threshold: usize,
    window: Option<u64>,
    percent: Option<usize>,
    min_calls: Option<usize>,
    probes: usize,
    slow_call: Option<u64>,
}

impl Rules {
    fn apply(&self, builder: Builder) -> Builder {
        let mut builder = builder
            .threshold(self.threshold as u32)
            .timeout(ms(TIMEOUT))
            .probes(self.probes as u32);
        builder = self.window.into_iter().fold(builder, |b, window| b.window(ms(window)));
        builder = self
            .percent
            .into_iter()
            .fold(builder, |b, percent| b.failure_rate(percent as f64 / 100.0));
        builder = self.min_calls.into_iter().fold(builder, |b, calls| b.min_calls(calls as u32));
        self.slow_call.into_iter().fold(builder, |b, limit| b.slow_call(ms(limit)))
    }
}

#[derive(Clone, Debug)]
enum Step {
    Call(Outcome),
    Begin,
    End(usize, Option<Outcome>),
    Wait(u64),
    Reset,
    Force(State),
}

struct Call {
    period: usize,
    began: u64,
    ended: Option<(u64, Outcome)>,
    /// Its place in the order in which calls ended.
    rank: usize,
}

struct Model {
    rules: Rules,
    now: u64,
    state: State,
    forced: bool,
    since: u64,
    period: usize,
    calls: Vec<Call>,
    rejected: u64,
}

impl Model {
    fn enter(&mut self, state: State, forced: bool) {
        (self.state, self.forced, self.since, self.period) =
            (state, forced, self.now, self.period + 1);
    }

    fn current(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.period == self.period)
    }

    fn is_past_break(&self) -> bool {
        self.state == State::Open && !self.forced && self.now >= self.since + TIMEOUT
    }

    /// The call's number, or how long to wait.
    fn begin(&mut self) -> Result<usize, Option<u64>> {
        if self.is_past_break() {
            self.enter(State::HalfOpen, false);
        }
        let takes_slot = |call: &&Call| match call.ended {
            Some((_, outcome)) => outcome != Outcome::Ignored,
            None => self.now < call.began + TIMEOUT,
        };
        let refusal = match self.state {
            State::Open => Some((!self.forced).then(|| self.since + TIMEOUT - self.now)),
            State::HalfOpen if self.current().filter(takes_slot).count() >= self.rules.probes => {
                Some(None)
            }
            _ => None,
        };
        if let Some(wait) = refusal {
            self.rejected += 1;
            return Err(wait);
        }
        self.calls.push(Call { period: self.period, began: self.now, ended: None, rank: 0 });
        Ok(self.calls.len() - 1)
    }

    fn end(&mut self, number: usize, outcome: Outcome) {
        let rank = self.calls.iter().filter(|call| call.ended.is_some()).count();
        let call = &mut self.calls[number];
        let is_slow = self.rules.slow_call.is_some_and(|limit| self.now - call.began > limit);
        let outcome = if is_slow { Outcome::Failure } else { outcome };
        (call.ended, call.rank) = (Some((self.now, outcome)), rank);
        if call.period != self.period || self.forced {
            return;
        }
        let ended_in =
            |it| self.current().filter(|call| call.ended.is_some_and(|end| end.1 == it)).count();
        let (passed, failed) = (ended_in(Outcome::Success), ended_in(Outcome::Failure));
        match (self.state, outcome) {
            (State::HalfOpen, _)
                if failed * 100 > self.rules.percent.unwrap_or(0) * self.rules.probes =>
            {
                self.enter(State::Open, false)
            }
            (State::HalfOpen, _) if passed + failed == self.rules.probes => {
                self.enter(State::Closed, false)
            }
            (State::Closed, Outcome::Failure) if self.trips() => self.enter(State::Open, false),
            _ => {}
        }
    }

    /// The calls and the failures that count.
    fn counts(&self) -> (usize, usize) {
        let mut ended: Vec<_> =
            self.current().filter_map(|call| Some((call.rank, call.ended?))).collect();
        ended.retain(|(_, (_, outcome))| *outcome != Outcome::Ignored);
        ended.sort_by_key(|(rank, _)| *rank);
        let newest_first = ended.iter().rev().map(|(_, ended)| *ended);
        let counted: Vec<_> = match self.rules.window {
            None => newest_first.take_while(|(_, outcome)| *outcome == Outcome::Failure).collect(),
            Some(window) => newest_first
                .filter(|(at, _)| self.now / (window / 10) - at / (window / 10) < 10)
                .collect(),
        };
        (counted.len(), counted.iter().filter(|(_, outcome)| *outcome == Outcome::Failure).count())
    }

    fn trips(&self) -> bool {
        let (calls, failures) = self.counts();
        failures >= self.rules.threshold
            && self.rules.min_calls.is_none_or(|least| calls >= least)
            && self.rules.percent.is_none_or(|percent| failures * 100 > calls * percent)
    }

    fn total(&self, outcome: Outcome) -> u64 {
        self.calls
            .iter()
            .filter(|call| call.ended.is_some_and(|(_, ended)| ended == outcome))
            .count() as u64
    }
}

fn rules() -> impl Strategy<Value = Rules> {
    let window = (
        prop::sample::select(vec![100, 1_000, 5_000]),
        prop::option::of(0..90usize),
        prop::option::of(1..12usize),
    );
    (1..6usize, prop::option::of(window), 1..4usize, prop::option::of(1..400u64)).prop_map(
        |(threshold, window, probes, slow_call)| Rules {
            threshold,
            window: window.map(|(window, ..)| window),
            percent: window.and_then(|(_, percent, _)| percent),
            min_calls: window.and_then(|(.., min_calls)| min_calls),
            probes,
            slow_call,
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    use Outcome::{Failure, Ignored, Success};
    let outcome = || prop::sample::select(vec![Success, Success, Failure, Failure, Ignored]);
    prop_oneof![
        60 => outcome().prop_map(Step::Call),
        20 => Just(Step::Begin),
        20 => (0..8usize, prop::option::of(outcome())).prop_map(|(call, outcome)| Step::End(call, outcome)),
        30 => prop::sample::select(vec![1, 9, 10, 99, 100, 250, 499, 500]).prop_map(Step::Wait),
        2 => Just(Step::Reset),
        1 => prop::sample::select(vec![State::Open, State::Closed]).prop_map(Step::Force),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Looking at a breaker takes its lock, so half the runs look only at the end.
    #[test]
    fn the_breaker_does_what_the_model_does(
        rules in rules(),
        steps in prop::collection::vec(step(), 1..200),
        is_key: bool,
        is_watched: bool,
    ) {
        let (parent, clock) = breaker(|builder| rules.apply(builder));
        let real = if is_key { parent.key("eu") } else { parent.clone() };
        let mut model =
            Model { rules, now: 0, state: State::Closed, forced: false, since: 0, period: 0, calls: Vec::new(), rejected: 0 };
        let mut running = Vec::new();
        for (place, step) in steps.iter().enumerate() {
            match *step {
                Step::Call(_) | Step::Begin => match (real.try_acquire(), model.begin(), step) {
                    (Ok(permit), Ok(number), Step::Call(outcome)) => {
                        permit.record(*outcome);
                        model.end(number, *outcome);
                    }
                    (Ok(permit), Ok(number), _) => running.push((permit, number)),
                    (got, wanted, _) => {
                        prop_assert_eq!(got.err().map(|e| e.retry_after()), wanted.err().map(|wait| wait.map(ms)));
                    }
                },
                Step::End(_, _) if running.is_empty() => {}
                Step::End(call, outcome) => {
                    let (permit, number) = running.remove(call % running.len());
                    // Whether a dropped call had hung is tested in `hangs`.
                    let may_be_hang = model.rules.slow_call.is_none() && model.now >= model.calls[number].began + 100;
                    match outcome.or(may_be_hang.then_some(Outcome::Ignored)) {
                        Some(outcome) => permit.record(outcome),
                        None => drop(permit),
                    }
                    model.end(number, outcome.unwrap_or(Outcome::Ignored));
                }
                Step::Wait(millis) => {
                    clock.advance(ms(millis));
                    model.now += millis;
                }
                Step::Reset => {
                    parent.reset();
                    model.enter(State::Closed, false);
                }
                Step::Force(state) => {
                    if state == State::Open { parent.force_open() } else { parent.force_closed() }
                    model.enter(state, true);
                }
            }
            if is_watched || place + 1 == steps.len() {
                let seen = real.snapshot();
                let state = if model.is_past_break() { State::HalfOpen } else { model.state };
                prop_assert_eq!((seen.state, seen.forced), (state, model.forced));
                let totals = [Outcome::Success, Outcome::Failure, Outcome::Ignored].map(|outcome| model.total(outcome));
                prop_assert_eq!([seen.totals.successes, seen.totals.failures, seen.totals.ignored], totals);
                prop_assert_eq!(seen.totals.rejected, model.rejected);
                if model.state == State::Closed && !model.forced {
                    prop_assert_eq!((seen.counts.calls() as usize, seen.counts.failures as usize), model.counts());
                }
            }
        }
    }
}
