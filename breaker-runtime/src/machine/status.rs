use std::fmt;

/// Whether a breaker lets calls through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum State {
    /// Calls run.
    Closed,
    /// Calls are rejected.
    Open,
    /// The break is over. A few probes may run or, under `adaptive`, as many calls as its limit
    /// allows. Other calls are rejected.
    HalfOpen,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half-open",
        })
    }
}

/// The state, and whether it is forced. A change of either is an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub state: State,
    pub forced: bool,
}

/// Why a breaker changed state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// `threshold` calls failed in a row.
    FailuresInARow,
    /// `threshold` calls failed inside the window.
    FailuresInWindow,
    /// The share of failures in the window exceeded `failure_rate`.
    FailureRate,
    /// Under `adaptive`, failures got far ahead of successes.
    MostCallsFail,
    /// A call ended in [`Outcome::RetryAfter`](crate::Outcome::RetryAfter).
    RetryAfter,
    /// A call arrived after the break.
    BreakEnded,
    /// A probe failed or, with `failure_rate`, too many did.
    ProbeFailed,
    /// Enough probes succeeded.
    ProbesSucceeded,
    /// Under `adaptive`, the dependency has come to take all the calls that there are.
    LimitLifted,
    /// Someone forced the state.
    Forced,
    /// A force with a time limit ran out.
    ForceEnded,
    /// Someone reset the breaker.
    Reset,
    /// A process's call succeeded in spite of the fleet's trip.
    Withdrawn,
    /// The process took the store's state in place of its own, as after the store lost a record.
    Rejoined,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::FailuresInARow => "too many failures in a row",
            Self::FailuresInWindow => "too many failures in the window",
            Self::FailureRate => "the failure rate is too high",
            Self::MostCallsFail => "most calls are failing",
            Self::RetryAfter => "the dependency asked for a break",
            Self::BreakEnded => "the break is over",
            Self::ProbeFailed => "a probe failed",
            Self::ProbesSucceeded => "probing succeeded",
            Self::LimitLifted => "it takes all calls again",
            Self::Forced => "forced by hand",
            Self::ForceEnded => "the force ran out",
            Self::Reset => "reset by hand",
            Self::Withdrawn => "calls are succeeding",
            Self::Rejoined => "the store's state replaces this process's",
        })
    }
}

/// Where a change of state began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// In this process.
    Local,
    /// Elsewhere, and it arrived through the store.
    Fleet,
}
