//! Recording how a call ended.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Cell;
use super::cell::Inner;
use super::lanes::Counter;
use super::pass::{Pass, Role};
use super::word::Word;
use crate::clock::Clock;
use crate::core::{Count, Epoch, Outcome, Streak, Time};

impl Cell {
    /// The healthy path is inlined, and writes only this thread's counter.
    #[inline]
    pub(super) fn finish(&self, pass: Pass, outcome: Outcome) {
        let is_plain = outcome == Outcome::Success && self.word().takes_plain_success(pass.epoch());
        if !(is_plain && self.lanes.add_own(pass.epoch(), None)) {
            self.finish_otherwise(pass, outcome);
        }
    }

    #[inline(never)]
    fn finish_otherwise(&self, pass: Pass, outcome: Outcome) {
        let word = self.word();
        let outcome =
            if word.has(Word::TIMED) && self.was_slow(pass) { Outcome::Failure } else { outcome };
        let is_ordinary = word.epoch() == pass.epoch() && !word.has(Word::SHUT | Word::STALE);
        let is_done = match outcome {
            Outcome::Success => is_ordinary && self.succeed_unlocked(word),
            Outcome::Failure => {
                self.lanes.bump(Counter::Failures);
                is_ordinary && self.extend_streak(word, Streak::FAILURE, Word::LOCK_FAILURE)
            }
            Outcome::Ignored => {
                self.lanes.bump(Counter::Ignored);
                !pass.is_probe()
            }
        };
        if !is_done {
            self.finish_locked(pass, outcome);
        }
    }

    fn was_slow(&self, pass: Pass) -> bool {
        let (clock, limit) = (&self.family.clock, self.family.settings.slow_call());
        let deadline = limit.map_or(Time::NEVER, |limit| pass.started.plus(limit));
        clock.coarse().plus(Clock::LAG) > deadline && clock.now() > deadline
    }

    #[inline]
    fn succeed_unlocked(&self, word: Word) -> bool {
        let at = word.has(Word::WINDOW).then(|| self.family.clock.coarse());
        let is_counted =
            self.lanes.add_own(word.epoch(), at) || self.lanes.add_shared(word.epoch(), at);
        if is_counted && word.streak() != 0 && !self.extend_streak(word, Streak::SUCCESS, 0) {
            self.end_streak_locked(word.epoch());
        }
        is_counted
    }

    #[cold]
    fn end_streak_locked(&self, epoch: Epoch) {
        self.locked(|inner| inner.replica.count(epoch, Count::Run(Streak::SUCCESS)));
    }

    /// Adds an outcome to the streak in the word, if that cannot open the breaker.
    #[inline]
    fn extend_streak(&self, mut word: Word, outcome: Streak, barred_by: u64) -> bool {
        let epoch = word.epoch();
        while word.epoch() == epoch && !word.has(Word::FROZEN | Word::STALE | barred_by) {
            let is_safe =
                |next: &Word| !self.family.settings.reaches_threshold(next.streak().into());
            let Some(next) = word.then(outcome).filter(is_safe) else {
                break;
            };
            match self.word.compare_exchange(word.0, next.0, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(changed) => word = Word(changed),
            }
        }
        false
    }

    #[inline(never)]
    fn finish_locked(&self, pass: Pass, outcome: Outcome) {
        let clock = &self.family.clock;
        self.locked(|inner| {
            inner.successes += u64::from(outcome == Outcome::Success);
            match (pass.role(), outcome) {
                (Role::Probe(lease), _) => {
                    inner.replica.settle(pass.epoch(), lease, outcome, clock.now())
                }
                (Role::Call, Outcome::Success) => {
                    self.count_success(inner, pass.epoch(), clock.coarse())
                }
                (Role::Call, Outcome::Failure) => {
                    self.count_failure(inner, pass.epoch(), clock.coarse())
                }
                _ => {}
            }
            if inner.replica.is_stale() {
                inner.replica.touch(clock.now());
            }
        });
    }

    fn count_success(&self, inner: &mut Inner, epoch: Epoch, at: Time) {
        inner.replica.count(epoch, Count::Success(at));
        let machine = &mut inner.replica.machine;
        let unseen = self.lanes.open(machine.epoch(), at, machine.tally().end_of_bucket(at));
        inner.take(unseen);
    }

    fn count_failure(&self, inner: &mut Inner, epoch: Epoch, at: Time) {
        inner.replica.count(epoch, Count::Failure(at));
        // Other threads' lanes are only read when their successes could decide something.
        if epoch == inner.replica.machine.epoch() && inner.replica.machine.may_trip(at) {
            self.lanes.drain(|unseen| inner.take(unseen));
            inner.replica.judge(self.family.clock.now());
        }
    }
}
