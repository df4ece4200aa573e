//! How long calls usually take, and so whether one that was dropped had hung.
//!
//! Timing a call costs far more than the rest of the breaker, so a busy breaker times only a sample.
//! A dropped call has it time every call again, until one succeeds.

use std::mem;
use std::time::Duration;

use super::{Time, Traffic};

/// No call has hung that ran for less. Like the spans below, it is in seconds.
const SHORTEST_HANG: f32 = 0.1;

/// A call has hung once it has run this many times as long as usual.
const HANG_FACTOR: f32 = 4.0;

/// A call that ran for less than that, or before any has succeeded, counts only when nothing has
/// succeeded for this long. Slow dependencies have answered by then.
const LONG_SILENCE: f32 = 50.0;
const SILENT_HANG_FACTOR: f32 = 2.0;

/// A longer pause between calls is idleness, and says nothing of the dependency.
const LONGEST_PAUSE: f32 = 15.0;

/// A call that was not timed counts after this many of its budget's intervals without a success.
const UNTIMED_INTERVALS: u32 = 10;

/// The usual time rests on the successes of about this many seconds, or of a hundred calls' time, so
/// that an overload does not become usual while it builds up. It rests on this many at least.
const MEMORY: f32 = 60.0;
const LEAST_SAMPLES: f32 = 32.0;

/// Keeps starts and successes in their order, even on a clock that stands still.
const TICK: Duration = Duration::from_nanos(1);

/// With slight proof, a call has hung once nothing has succeeded for this long while it ran.
const SHORTEST_SLIGHT_HANG: f32 = 0.05;
const SLIGHT_HANG_FACTOR: f32 = 1.5;

/// How sure it has to be that a dropped call had hung.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Proof {
    /// A few failures open the breaker.
    Strong,
    /// Only most calls failing does, and an overload leaves little between the usual and the timeout.
    Slight,
}

/// How many calls may be timed.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    Breaker,
    /// There may be many thousands of keys.
    Key,
}

impl Budget {
    /// One call in each interval, and up to this many at once.
    fn interval_and_burst(self) -> (Duration, u32) {
        match self {
            Self::Breaker => (Duration::from_millis(10), 100),
            Self::Key => (Duration::from_secs(1), 8),
        }
    }
}

/// Spans are in seconds, as `f32`, since every key has one of these.
pub(crate) struct Timing {
    budget: Budget,
    /// The budget is used up until then.
    spent_until: Time,
    /// The mean time of a success.
    usual: f32,
    samples: f32,
    /// Before the first success, the timed calls in flight.
    running: u16,
    /// The last success that it has seen.
    succeeded_at: Time,
    /// Since then every call has been timed and none has succeeded. `NEVER` between samples.
    watching_since: Time,
    /// Since the last success: for how long calls have gone unanswered, and the dropped ones that
    /// do not count yet.
    silence: f32,
    uncounted: u8,
    dropped_at: Time,
}

impl Timing {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            spent_until: Time::MIN,
            usual: 0.0,
            samples: 0.0,
            running: 0,
            succeeded_at: Time::MIN,
            watching_since: Time::MIN,
            silence: 0.0,
            uncounted: 0,
            dropped_at: Time::MIN,
        }
    }

    /// Whether it has to see every call start, and every success.
    pub fn is_watching(&self) -> bool {
        self.watching_since != Time::NEVER
    }

    /// Whether a call that may have hung has been dropped since the last success.
    pub fn is_unanswered(&self) -> bool {
        self.silence > 0.0
    }

    pub fn succeeded_at(&self) -> Time {
        self.succeeded_at
    }

    /// Watches until the next success at least.
    pub fn watch(&mut self, now: Time) {
        if !self.is_watching() {
            self.watching_since = now.max(self.succeeded_at.plus(TICK));
        }
    }

    /// The time to note for a call that starts.
    pub fn start(&mut self, now: Time) -> Time {
        self.running = self.running.saturating_add(1);
        now.max(self.succeeded_at)
    }

    /// `calls` is how many have ended or were rejected.
    pub fn traffic(&self, calls: u64) -> Traffic {
        let unanswered = if self.samples > 0.0 { 0 } else { self.running.into() };
        Traffic { calls, usual: self.usual, unanswered }
    }

    /// `started` is `None` for a call that was not timed.
    pub fn note_success(&mut self, started: Option<Time>, now: Time) {
        if let Some(started) = started {
            self.samples += 1.0;
            self.usual += (now.seconds_since(started) - self.usual) / self.samples;
        }
        let kept = (-now.seconds_since(self.succeeded_at) / MEMORY.max(100.0 * self.usual)).exp();
        self.samples = (self.samples * kept).max(self.samples.min(LEAST_SAMPLES - 1.0));
        self.succeeded_at = now.max(self.succeeded_at).plus(TICK);
        self.watching_since = self.succeeded_at;
        (self.silence, self.uncounted) = (0.0, 0);
        self.spend(now);
    }

    /// Pays for a call that was seen to its end, and stops watching if the budget is used up.
    pub fn spend(&mut self, now: Time) {
        self.running = self.running.saturating_sub(1);
        let (interval, burst) = self.budget.interval_and_burst();
        let spent_until = self.spent_until.max(now.minus(interval * burst)).plus(interval);
        if spent_until <= now {
            self.spent_until = spent_until;
        } else {
            self.watching_since = Time::NEVER;
        }
    }

    /// Returns how many failures a dropped call makes: none, itself, or also earlier ones that it
    /// shows to have hung.
    pub fn note_drop(&mut self, started: Option<Time>, proof: Proof, now: Time) -> u8 {
        self.running = self.running.saturating_sub(started.is_some().into());
        self.watch(now);
        // Of a call that was not timed, only the time since the watch began is known. That has to be
        // long beside the gaps between successes, which were shorter than the budget's interval.
        let (interval, _) = self.budget.interval_and_burst();
        if started.is_none() && now.since(self.watching_since) < UNTIMED_INTERVALS * interval {
            return 0;
        }
        let began = started.unwrap_or_else(|| self.watching_since.minus(TICK));
        let age = now.seconds_since(began.max(self.watching_since));
        if proof == Proof::Slight && self.samples > 0.0 {
            return (age >= SHORTEST_SLIGHT_HANG.max(self.usual * SLIGHT_HANG_FACTOR)).into();
        }
        if began < self.succeeded_at || age < SHORTEST_HANG.max(self.usual * SILENT_HANG_FACTOR) {
            return 0;
        }
        let since_last_drop = now.seconds_since(mem::replace(&mut self.dropped_at, now));
        let is_first = !self.is_unanswered();
        self.silence += if is_first { age } else { since_last_drop.min(age + LONGEST_PAUSE) };
        if self.samples > 0.0 && age >= self.usual * HANG_FACTOR {
            return 1;
        }
        self.uncounted = self.uncounted.saturating_add(1);
        // Waiting for one more such call would take as long again.
        if self.silence + age >= LONG_SILENCE { mem::take(&mut self.uncounted) } else { 0 }
    }
}
