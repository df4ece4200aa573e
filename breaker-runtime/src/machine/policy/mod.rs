//! When a closed breaker opens, and for how long.

mod adaptive;
mod burst;
mod limiter;
mod tally;
mod window;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::adaptive::{Adaptive, Traffic};
pub(crate) use self::tally::{Count, Streak, Tally};
pub(crate) use self::window::Window;
use super::value::BILLION;
use super::{Counts, Outcome, Reason, Settings, Time};

/// Below this length a window's buckets are too short for the coarse clock.
const SHORT_WINDOW: Duration = Duration::from_secs(1);

/// The longest break that a dependency can ask for, unless `max_timeout` is set.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

/// A breaker's settings, its counts, and the verdict on them.
#[derive(Clone, Debug)]
pub(crate) struct Policy {
    /// Keys share their parent's.
    settings: Arc<Settings>,
    /// Under `adaptive` this is the streak, which is what a fleet pools.
    tally: Tally,
    adaptive: Option<Box<Adaptive>>,
}

/// What calls may count without asking the policy.
pub(crate) enum Counting {
    /// Successes, and failures until `streak` would pass `safe_failures`.
    InARow { streak: u32, safe_failures: u32 },
    /// Only successes, each with its time.
    ByTime { needs_exact_clock: bool },
    /// Only successes, and those only while there is no run of failures to weigh them against.
    Adaptive { has_run: bool },
}

impl Policy {
    pub fn new(settings: Arc<Settings>) -> Self {
        let tally = match settings.window() {
            None => Tally::InARow(Streak::default()),
            Some(span) => Tally::Window(Window::over(span)),
        };
        Self { adaptive: settings.adaptive().then(|| Box::new(Adaptive::new())), settings, tally }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn adaptive(&self) -> Option<&Adaptive> {
        self.adaptive.as_deref()
    }

    pub(super) fn adaptive_mut(&mut self) -> Option<&mut Adaptive> {
        self.adaptive.as_deref_mut()
    }

    /// The outcomes that count towards a trip.
    pub fn counts(&self, now: Time) -> Counts {
        self.adaptive().map_or_else(|| self.tally.counts(now), Adaptive::run)
    }

    pub(super) fn clear_counts(&mut self) {
        self.tally.clear();
        self.adaptive_mut().map(Adaptive::clear_run);
    }

    #[inline]
    pub fn counting(&self) -> Counting {
        if let Some(adaptive) = self.adaptive() {
            return Counting::Adaptive { has_run: adaptive.run().failures > 0 };
        }
        match &self.tally {
            Tally::InARow(streak) => {
                Counting::InARow { streak: streak.failures, safe_failures: self.safe_failures() }
            }
            Tally::Window(window) => {
                Counting::ByTime { needs_exact_clock: window.is_shorter_than(SHORT_WINDOW) }
            }
        }
    }

    /// Returns whether the breaker could now trip, whatever successes are still to be counted.
    /// Only a failure trips it.
    #[inline]
    pub fn count(&mut self, count: Count) -> bool {
        self.tally.add(count);
        self.adaptive_mut().into_iter().for_each(|adaptive| adaptive.count(count));
        matches!(count, Count::Failure(at) if self.has_too_many_failures(self.counts(at)))
    }

    /// Why these counts open the breaker, if they do.
    pub fn verdict(&self, counts: Counts) -> Option<Reason> {
        let has_enough_calls = counts.calls() >= self.settings.min_calls().unwrap_or(0).into()
            && self.adaptive().is_none_or(|adaptive| adaptive.trips(counts));
        (has_enough_calls && self.has_too_many_failures(counts)).then(|| self.reason())
    }

    /// Whether a fleet's counts open the fleet.
    pub fn trips_fleet(&self, pooled: Counts, has_tripped: bool) -> bool {
        match self.adaptive() {
            Some(adaptive) => adaptive.trips_fleet(pooled, has_tripped),
            None => self.verdict(pooled).is_some(),
        }
    }

    /// The reason that its trips give.
    pub fn reason(&self) -> Reason {
        match (&self.tally, self.settings.exact_failure_rate()) {
            _ if self.adaptive.is_some() => Reason::MostCallsFail,
            (Tally::InARow(_), _) => Reason::FailuresInARow,
            (Tally::Window(_), None) => Reason::FailuresInWindow,
            (Tally::Window(_), Some(_)) => Reason::FailureRate,
        }
    }

    /// The break that this outcome begins, where the settings alone do not say.
    pub fn break_after(&self, outcome: Outcome, now: Time) -> Option<Duration> {
        match outcome {
            Outcome::RetryAfter(span) => {
                Some(span.min(self.settings.max_timeout().unwrap_or(LONGEST_RETRY_AFTER)))
            }
            _ => Some(self.adaptive()?.next_break(now).min(self.settings.timeout())),
        }
    }

    /// The same for the record of a fleet.
    pub fn fleets_break_after(&self, outcome: Outcome, now: Time) -> Option<Duration> {
        let shorter = self.adaptive().filter(|_| outcome == Outcome::Failure);
        let own = self.break_after(outcome, now)?;
        Some(shorter.map_or(own, |adaptive| adaptive.fleets_break(now).min(own)))
    }

    /// How long a probe keeps its slot.
    pub fn lease(&self, now: Time) -> Duration {
        let own = self.adaptive().and_then(|adaptive| adaptive.lease(now));
        own.unwrap_or(Duration::MAX).min(self.settings.timeout())
    }

    /// The most failures that cannot trip it.
    fn safe_failures(&self) -> u32 {
        self.settings.threshold() - 1
    }

    fn has_too_many_failures(&self, counts: Counts) -> bool {
        if self.adaptive.is_some() {
            return Adaptive::may_trip(counts);
        }
        counts.failures > self.safe_failures().into()
            && self.settings.exact_failure_rate().is_none_or(|rate| {
                u128::from(counts.failures) * u128::from(BILLION)
                    > u128::from(counts.calls()) * u128::from(rate)
            })
    }
}
