//! What a process's own calls say about the dependency, and so about a trip from elsewhere.

use std::time::Duration;

use crate::fleet::pace::IDLE_AFTER;
use crate::machine::Time;

/// This many successes within [`RUN_SPAN`] are a run. A warm-up call or two are not.
const RUN: usize = 3;
const RUN_SPAN: Duration = Duration::from_secs(1);

/// Failures in a row are put down to chance while the usual share of failures makes them this likely.
const CHANCE: f64 = 0.005;

/// About how many outcomes the usual share of failures rests on.
const REMEMBERED: u32 = 128;

pub(super) struct History {
    /// The times of the last successes, oldest first.
    successes: [Time; RUN],
    /// The failures since the last success, and when the first of them came.
    streak: u32,
    streak_began: Time,
    /// The breaker opened during the streak, which is therefore not a usual one.
    was_open: bool,
    usual_successes: u32,
    usual_failures: u32,
    /// When a trip of the fleet ended, during which this process had no failure of its own.
    misled_at: Time,
    /// The probes that it has seen fail since the fleet last tripped.
    failed_probes: u8,
}

impl History {
    pub const NEW: Self = Self {
        successes: [Time::MIN; RUN],
        streak: 0,
        streak_began: Time::MIN,
        was_open: false,
        usual_successes: 0,
        usual_failures: 0,
        misled_at: Time::MIN,
        failed_probes: 0,
    };

    /// Notes successes that may have come before the present streak.
    pub fn add_successes(&mut self, count: u64, now: Time) {
        let newest = count.min(RUN as u64) as usize;
        self.successes.rotate_left(newest);
        self.successes[RUN - newest..].fill(now);
        self.usual_successes += count.min(REMEMBERED.into()) as u32;
        while self.usual_successes + self.usual_failures > REMEMBERED {
            self.usual_successes /= 2;
            self.usual_failures /= 2;
        }
    }

    pub fn end_streak(&mut self) {
        if !self.was_open {
            self.usual_failures =
                (self.usual_failures + self.streak.min(REMEMBERED)).min(REMEMBERED);
        }
        (self.streak, self.was_open) = (0, false);
    }

    pub fn add_failures(&mut self, count: u32, now: Time) {
        if self.streak == 0 {
            self.streak_began = now;
        }
        self.streak = self.streak.saturating_add(count);
    }

    /// When the failures since its last success began, if there are any.
    pub fn failing_since(&self) -> Option<Time> {
        (self.streak > 0).then_some(self.streak_began)
    }

    /// Whether its own calls are reason enough to go on calling while the fleet is tripped.
    pub fn doubts_trip(&self, now: Time) -> bool {
        let has_run = now.since(self.successes[0]) < RUN_SPAN;
        let is_wary = self.misled_at != Time::MIN
            && now.since(self.misled_at.max(self.last_success())) < IDLE_AFTER;
        (has_run || is_wary) && self.is_streak_usual()
    }

    /// A process that restarts has never failed, so a clean slate alone is weak evidence. One that
    /// has sat through two failed probes is at least not restarting.
    pub fn is_healthy(&self) -> bool {
        self.streak == 0 && (self.last_success() != Time::MIN || self.failed_probes >= 2)
    }

    pub fn note_open(&mut self) {
        self.was_open = true;
        if self.streak > 0 {
            self.misled_at = Time::MIN;
        }
    }

    /// It counts as a run, or a sick process could trip the fleet again before any other has one.
    pub fn note_passed_probe(&mut self, now: Time) {
        self.successes.fill(now);
    }

    pub fn note_failed_probe(&mut self) {
        self.failed_probes = self.failed_probes.saturating_add(1);
    }

    /// The fleet's trip has ended, and not by a command.
    pub fn note_recovery(&mut self, now: Time) {
        if self.streak == 0 && self.last_success() != Time::MIN {
            self.misled_at = now;
        }
        self.failed_probes = 0;
    }

    pub fn note_command(&mut self) {
        (self.streak, self.misled_at, self.failed_probes) = (0, Time::MIN, 0);
    }

    fn last_success(&self) -> Time {
        self.successes[RUN - 1]
    }

    fn is_streak_usual(&self) -> bool {
        let outcomes = (self.usual_successes + self.usual_failures).max(1);
        let share = f64::from(self.usual_failures) / f64::from(outcomes);
        share.powi(self.streak.min(REMEMBERED).cast_signed()) >= CHANCE
    }
}
