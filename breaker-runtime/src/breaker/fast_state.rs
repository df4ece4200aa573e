//! The part of a call that takes no lock.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::counters::{Counter, ThreadCounters};
use super::nesting::{self, Frame};
use crate::clock::Clock;
use crate::machine::{
    Admission, Counting, Epoch, Force, Outcome, PackedAdmission, Phase, State, Streak, Time,
    Timing, View,
};
use crate::sync::{AtomicI64, AtomicU64};

/// What the machine last published, and what calls have counted since.
///
/// Calls may lengthen or end a streak here for as long as that cannot trip the breaker. Whoever
/// takes the lock calls [`freeze`](Self::freeze) to get those outcomes, and
/// [`publish`](Self::publish) before releasing it.
#[derive(Default)]
#[repr(C)]
pub(super) struct FastState {
    /// A [`Word`]. It is written after the other fields, and read before them.
    word: AtomicU64,
    counters: ThreadCounters,
    published_streak: AtomicU32,
    safe_failures: AtomicU32,
    /// A call may read these with an older word, so a break's deadline has a field of its own.
    break_began: AtomicI64,
    break_ends: AtomicI64,
    /// Until when it rejects every call, or is forced closed.
    holds_until: AtomicI64,
    slow_call_nanos: AtomicI64,
    /// The last success that took the lock.
    succeeded_at: AtomicI64,
}

/// What is left to do under the lock when a call has ended.
pub(super) enum Remainder {
    Nothing,
    /// A success is counted, but has yet to end the streak.
    EndStreak,
    Count(Outcome),
}

impl FastState {
    /// It has to be published before a call uses it.
    pub fn new(counters: ThreadCounters) -> Self {
        Self { counters, ..Self::default() }
    }

    #[inline]
    pub fn counters(&self) -> &ThreadCounters {
        &self.counters
    }

    /// Admits a call that needs no clock.
    #[inline]
    pub fn admit_healthy(&self) -> Option<PackedAdmission> {
        let word = self.word();
        const WORK: u64 =
            Word::REJECTING | Word::EXPIRING | Word::NEEDS_LOCK | Word::SLOW_CALL | Word::WATCHING;
        let is_healthy = !word.has(WORK) && !nesting::is_inside_any_call();
        is_healthy.then(|| PackedAdmission::new(Admission::Call, word.epoch(), Time::NEVER))
    }

    /// Admits or rejects any call that the published state is enough for.
    #[inline]
    pub fn admit(&self, clock: &Clock) -> Option<PackedAdmission> {
        let word = self.word();
        if !word.has(Word::IN_BREAK) || word.has(Word::NEEDS_LOCK) {
            return self.admit_outside_a_break(word, clock);
        }
        let (now, until) = (clock.coarse(), load(&self.break_ends));
        // The coarse clock lags, and must not make the wait look longer than the break.
        let rejection = || Admission::rejected_in_break(now.max(load(&self.break_began)), until);
        is_surely_before(now, until).then(|| self.issue(rejection(), Epoch::default(), clock))
    }

    #[inline(never)]
    fn admit_outside_a_break(&self, word: Word, clock: &Clock) -> Option<PackedAdmission> {
        let holds = || is_surely_before(clock.coarse(), load(&self.holds_until));
        let admission = if self.frame(word.epoch()).is_entered() {
            Some(Admission::Nested)
        } else if word.has(Word::NEEDS_LOCK) {
            None
        } else if word.has(Word::REJECTING) {
            holds().then_some(Admission::REJECTED)
        } else if word.has(Word::WATCHING) {
            None
        } else {
            (!word.has(Word::EXPIRING) || holds()).then_some(Admission::Call)
        };
        Some(self.issue(admission?, word.epoch(), clock))
    }

    /// Counts a rejection, or notes when a call starts for `slow_call`.
    #[inline(always)]
    pub fn issue(&self, admission: Admission, epoch: Epoch, clock: &Clock) -> PackedAdmission {
        let mut started = Time::NEVER;
        if let Admission::Rejected(_) = admission {
            self.counters.add(Counter::Rejected);
        } else if self.word().has(Word::SLOW_CALL) {
            started = clock.now();
        }
        PackedAdmission::new(admission, epoch, started)
    }

    /// Counts a success that needs only this thread's counter, and returns whether it was one.
    #[inline]
    pub fn finish_healthy(&self, call: PackedAdmission) -> bool {
        call.is_plain()
            && self.word().only_counts_success(call.epoch())
            && self.counters.add_own_success(call.epoch(), None)
    }

    #[inline(always)]
    pub fn finish(&self, call: PackedAdmission, outcome: Outcome, clock: &Clock) -> Remainder {
        if call.is_nested() {
            return Remainder::Nothing;
        }
        let word = self.word();
        let is_slow = word.has(Word::SLOW_CALL) && self.is_slow(call, clock);
        let outcome = if is_slow && !outcome.is_failure() { Outcome::Failure } else { outcome };
        let is_current = call.is_plain()
            && word.epoch() == call.epoch()
            && !word.has(Word::REJECTING | Word::NEEDS_LOCK);
        let is_done = match outcome {
            Outcome::Success if is_current && !word.has(Word::WATCHING | Word::SUCCESS_LOCKS) => {
                return self.succeed(word, clock);
            }
            Outcome::Success => false,
            Outcome::Failure | Outcome::RetryAfter(_) => {
                self.counters.add(Counter::Failures);
                is_current
                    && outcome == Outcome::Failure
                    && self.extend_streak(word, Streak::FAILURE, Word::FAILURE_LOCKS)
            }
            Outcome::Ignored => {
                self.counters.add(Counter::Ignored);
                call.is_plain()
            }
        };
        if is_done { Remainder::Nothing } else { Remainder::Count(outcome) }
    }

    /// Whether a call that is dropped now has to be checked under the lock. A recent success clears
    /// it, which spares a busy breaker whose callers often leave.
    pub fn may_have_hung(&self, call: PackedAdmission, clock: &Clock) -> bool {
        !call.is_nested()
            && !self.word().has(Word::SLOW_CALL)
            && is_surely_before(load(&self.succeeded_at), clock.coarse())
    }

    fn is_slow(&self, call: PackedAdmission, clock: &Clock) -> bool {
        let (limit, age) =
            (self.slow_call_nanos.load(Relaxed), |now: Time| now.0 - call.started().0);
        age(clock.coarse()) + Clock::LAG_NANOS > limit && age(clock.now()) > limit
    }

    #[inline(always)]
    fn succeed(&self, word: Word, clock: &Clock) -> Remainder {
        let at = word.has(Word::BY_TIME).then(|| word.outcome_time(clock));
        if !self.counters.add_success(word.epoch(), at) {
            Remainder::Count(Outcome::Success)
        } else if word.streak() == 0 || self.extend_streak(word, Streak::SUCCESS, 0) {
            Remainder::Nothing
        } else {
            Remainder::EndStreak
        }
    }

    /// Adds an outcome to the streak, unless that could trip the breaker or one of the flags
    /// `unless` is set.
    fn extend_streak(&self, mut word: Word, outcome: Streak, unless: u64) -> bool {
        let epoch = word.epoch();
        while word.epoch() == epoch && !word.has(Word::FROZEN | Word::NEEDS_LOCK | unless) {
            let next = word.run().then(outcome);
            if next.failures > self.safe_failures.load(Relaxed) {
                break;
            }
            match self.word.compare_exchange(word.0, word.with_run(next).0, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(changed) => word = Word(changed),
            }
        }
        false
    }

    pub fn has_streak(&self) -> bool {
        self.word().streak() > 0
    }

    /// The present, as exactly as the policy needs it for an outcome.
    pub fn outcome_time(&self, clock: &Clock) -> Time {
        self.word().outcome_time(clock)
    }

    /// What stands for a call of this epoch while its body runs.
    #[inline]
    pub fn frame(&self, epoch: Epoch) -> Frame {
        Frame { breaker: std::ptr::from_ref(self).addr(), epoch }
    }

    /// Under the lock: stops calls from changing the streak, and returns what they did to it.
    #[inline]
    pub fn freeze(&self) -> Option<(Epoch, Streak)> {
        if self.word().has(Word::BY_TIME) {
            return None;
        }
        let word = Word(self.word.fetch_or(Word::FROZEN, AcqRel));
        let mut run = word.run();
        if !run.restarted {
            run.failures -= self.published_streak.load(Relaxed);
        }
        (run != Streak::default()).then_some((word.epoch(), run))
    }

    /// Under the lock: shows calls the machine's state.
    #[inline]
    pub fn publish(&self, view: &View, timing: &Timing) {
        let settings = view.policy.settings();
        let mut flags = flag(view.phase.status().state != State::Closed, Word::REJECTING)
            | flag(view.needs_lock, Word::NEEDS_LOCK)
            | flag(view.is_failure_urgent, Word::FAILURE_LOCKS);
        let mut holds_until = view.phase.rejects_until(settings);
        match *view.phase {
            Phase::Open { until, .. } => {
                flags |= Word::IN_BREAK;
                store(&self.break_ends, until);
                store(&self.break_began, view.record.since);
            }
            Phase::Forced(Force { open: false, until }) if until != Time::NEVER => {
                flags |= Word::EXPIRING;
                holds_until = until;
            }
            _ => {}
        }
        store(&self.holds_until, holds_until);
        if let Some(limit) = settings.slow_call() {
            flags |= Word::SLOW_CALL;
            store(&self.slow_call_nanos, Time(0).plus(limit));
        }
        if settings.times_calls() {
            flags |= flag(timing.is_watching(), Word::WATCHING);
            store(&self.succeeded_at, timing.succeeded_at());
        }
        match view.policy.counting() {
            Counting::InARow { streak, safe_failures } => {
                let streak = streak.min(Word::LONGEST_STREAK);
                self.safe_failures.store(safe_failures.min(Word::LONGEST_STREAK), Relaxed);
                self.published_streak.store(streak, Relaxed);
                flags |= u64::from(streak);
            }
            Counting::Adaptive { has_run } => {
                flags |= Word::FAILURE_LOCKS | flag(has_run, Word::SUCCESS_LOCKS);
            }
            Counting::ByTime { needs_exact_clock } => {
                flags |= Word::BY_TIME | Word::FAILURE_LOCKS | flag(needs_exact_clock, Word::EXACT);
            }
        }
        let word = Word::new(view.epoch, flags);
        if self.word.load(Relaxed) != word.0 {
            self.word.store(word.0, Release);
        }
    }

    #[inline]
    fn word(&self) -> Word {
        Word(self.word.load(Acquire))
    }
}

/// Whether `deadline` is further off than the coarse clock can be wrong.
fn is_surely_before(coarse_now: Time, deadline: Time) -> bool {
    coarse_now.0 + Clock::LAG_NANOS < deadline.0
}

fn load(place: &AtomicI64) -> Time {
    Time(place.load(Relaxed))
}

/// A needless write would take the cache line from every core that is reading it.
fn store(place: &AtomicI64, time: Time) {
    if load(place) != time {
        place.store(time.0, Relaxed);
    }
}

fn flag(is_set: bool, flag: u64) -> u64 {
    if is_set { flag } else { 0 }
}

/// All that a healthy call reads: the epoch in the high half, and flags and the streak in the low.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    /// A longer streak is counted under the lock.
    const LONGEST_STREAK: u32 = (1 << 20) - 1;
    const STREAK: u64 = Self::LONGEST_STREAK as u64;
    const EPOCH: u64 = u64::MAX << 32;

    /// A success has ended the streak since the word was published.
    const RESTARTED: u64 = 1 << 20;
    /// Only the lock's holder may change the streak.
    const FROZEN: u64 = 1 << 21;
    /// The next failure takes the lock.
    const FAILURE_LOCKS: u64 = 1 << 22;
    /// Outcomes are counted by their time.
    const BY_TIME: u64 = 1 << 23;
    /// That time has to come from the exact clock.
    const EXACT: u64 = 1 << 24;
    /// Open or half-open.
    const REJECTING: u64 = 1 << 25;
    /// Open and not forced, so a rejection can say when to retry.
    const IN_BREAK: u64 = 1 << 26;
    /// Forced closed, until `holds_until`.
    const EXPIRING: u64 = 1 << 27;
    /// The fleet layer has to see each call.
    const NEEDS_LOCK: u64 = 1 << 28;
    /// `slow_call` is set.
    const SLOW_CALL: u64 = 1 << 29;
    /// Calls start and succeed under the lock, to be timed.
    const WATCHING: u64 = 1 << 30;
    /// The next success takes the lock.
    const SUCCESS_LOCKS: u64 = 1 << 31;

    #[inline]
    fn new(epoch: Epoch, low_half: u64) -> Self {
        Self(u64::from(epoch.0) << 32 | low_half)
    }

    #[inline]
    fn epoch(self) -> Epoch {
        Epoch((self.0 >> 32) as u32)
    }

    #[inline]
    fn has(self, any_flag: u64) -> bool {
        self.0 & any_flag != 0
    }

    fn streak(self) -> u32 {
        (self.0 & Self::STREAK) as u32
    }

    fn run(self) -> Streak {
        Streak { restarted: self.has(Self::RESTARTED), failures: self.streak() }
    }

    fn with_run(self, run: Streak) -> Self {
        Self(
            self.0 & !Self::STREAK | flag(run.restarted, Self::RESTARTED) | u64::from(run.failures),
        )
    }

    /// Whether a success from `epoch` needs no clock, and has no streak to end.
    #[inline]
    fn only_counts_success(self, epoch: Epoch) -> bool {
        const WORK: u64 = Word::STREAK
            | Word::REJECTING
            | Word::NEEDS_LOCK
            | Word::SLOW_CALL
            | Word::WATCHING
            | Word::SUCCESS_LOCKS
            | Word::BY_TIME;
        self.0 & (Self::EPOCH | WORK) == Self::new(epoch, 0).0
    }

    #[inline(always)]
    fn outcome_time(self, clock: &Clock) -> Time {
        if self.has(Self::EXACT) { clock.now() } else { clock.coarse() }
    }
}
