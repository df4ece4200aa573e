//! When a closed breaker opens.

mod tally;
mod window;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::tally::{Count, Streak, Tally};
pub(crate) use self::window::Window;
use super::settings::BILLION;
use super::{Counts, Reason, Settings};

/// Below this length a window's buckets are too short for the coarse clock.
const SHORT_WINDOW: Duration = Duration::from_secs(1);

/// A breaker's settings, its counts, and the verdict on them.
#[derive(Clone, Debug)]
pub(crate) struct Policy {
    /// Keys share their parent's.
    settings: Arc<Settings>,
    tally: Tally,
}

/// What calls may count without asking the policy.
pub(crate) enum Counting {
    /// Successes, and failures until `streak` would pass `safe_failures`.
    InARow { streak: u32, safe_failures: u32 },
    /// Only successes, each with its time.
    ByTime { needs_exact_clock: bool },
}

impl Policy {
    pub fn new(settings: Arc<Settings>) -> Self {
        let tally = match settings.window() {
            None => Tally::InARow(Streak::default()),
            Some(span) => Tally::Window(Window::over(span)),
        };
        Self { settings, tally }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub(super) fn tally_mut(&mut self) -> &mut Tally {
        &mut self.tally
    }

    #[inline]
    pub fn counting(&self) -> Counting {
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
        matches!(count, Count::Failure(at) if self.has_too_many_failures(self.tally.counts(at)))
    }

    /// Why these counts open the breaker, if they do.
    pub fn verdict(&self, counts: Counts) -> Option<Reason> {
        let has_enough_calls = counts.calls() >= self.settings.min_calls().unwrap_or(0).into();
        (has_enough_calls && self.has_too_many_failures(counts)).then(|| self.reason())
    }

    /// The reason that its trips give.
    pub fn reason(&self) -> Reason {
        match (&self.tally, self.settings.exact_failure_rate()) {
            (Tally::InARow(_), _) => Reason::FailuresInARow,
            (Tally::Window(_), None) => Reason::FailuresInWindow,
            (Tally::Window(_), Some(_)) => Reason::FailureRate,
        }
    }

    /// The most failures that cannot trip it.
    fn safe_failures(&self) -> u32 {
        self.settings.threshold() - 1
    }

    fn has_too_many_failures(&self, counts: Counts) -> bool {
        counts.failures > self.safe_failures().into()
            && self.settings.exact_failure_rate().is_none_or(|rate| {
                u128::from(counts.failures) * u128::from(BILLION)
                    > u128::from(counts.calls()) * u128::from(rate)
            })
    }
}
