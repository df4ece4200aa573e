use std::time::Duration;

use super::Window;
use crate::machine::{Counts, Time};

/// All that a run of outcomes means to a breaker that counts in a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Streak {
    /// The run holds a success, so failures from before it no longer count.
    pub restarted: bool,
    /// The failures after the last success.
    pub failures: u32,
}

impl Streak {
    pub const SUCCESS: Self = Self { restarted: true, failures: 0 };
    pub const FAILURE: Self = Self { restarted: false, failures: 1 };

    /// This run followed by `next`.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        let failures = self.failures.saturating_add(next.failures);
        if next.restarted { next } else { Self { failures, ..self } }
    }
}

/// Something to add to a [`Tally`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Success(Time),
    Failure(Time),
    /// This many successes from a thread's counter. They came before the present streak, which they
    /// would otherwise have ended.
    Drained(Time, u64),
    /// A run of outcomes. Only a breaker without a window sums them up this way.
    Run(Streak),
}

/// The outcomes of one closed period, in the form that its policy needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Tally {
    InARow(Streak),
    Window(Window),
}

impl Tally {
    /// An empty one of the same kind, which may forget outcomes older than `span`.
    pub fn recent(&self, span: Duration) -> Self {
        match self {
            Self::InARow(_) => Self::InARow(Streak::default()),
            Self::Window(window) => Self::Window(window.recent(span)),
        }
    }

    #[inline]
    pub fn add(&mut self, count: Count) {
        match (self, count) {
            (Self::InARow(streak), Count::Success(_)) => *streak = Streak::SUCCESS,
            (Self::InARow(streak), Count::Failure(_)) => *streak = streak.then(Streak::FAILURE),
            (Self::InARow(streak), Count::Drained(..)) => streak.restarted = true,
            (Self::InARow(streak), Count::Run(run)) => *streak = streak.then(run),
            (Self::Window(window), Count::Success(at)) => window.add(at, Counts::new(1, 0)),
            (Self::Window(window), Count::Failure(at)) => window.add(at, Counts::new(0, 1)),
            (Self::Window(window), Count::Drained(at, n)) => window.add(at, Counts::new(n, 0)),
            (Self::Window(_), Count::Run(_)) => {}
        }
    }

    /// Adds the outcomes of `later`, none of which is from after `now`.
    pub fn extend(&mut self, later: &Self, now: Time) {
        match (self, later) {
            (Self::Window(window), Self::Window(later)) => {
                later.filled().for_each(|(at, counts)| window.add(at.min(now), counts));
            }
            (tally, Self::InARow(run)) => tally.add(Count::Run(*run)),
            (Self::InARow(_), Self::Window(_)) => {}
        }
    }

    pub fn counts(&self, now: Time) -> Counts {
        match self {
            Self::InARow(streak) => Counts::new(0, streak.failures.into()),
            Self::Window(window) => window.total(now),
        }
    }

    /// Until when successes can be counted together with one at `at`.
    pub fn end_of_bucket(&self, at: Time) -> Time {
        match self {
            Self::InARow(_) => Time::NEVER,
            Self::Window(window) => window.end_of_bucket(at),
        }
    }

    pub fn clear(&mut self) {
        match self {
            Self::InARow(streak) => *streak = Streak::default(),
            Self::Window(window) => window.clear(),
        }
    }
}
