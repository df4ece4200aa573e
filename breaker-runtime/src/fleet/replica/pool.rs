//! The fleet's counts: those last seen in the store, with this process's outcomes since then.

use std::mem;
use std::time::Duration;

use fastrand::Rng;

use crate::fleet::entry::{self, BATCHES, BEGAN, CommandStamp, Fields, Offset, Reading, StoreTime};
use crate::fleet::entry::{PARENT, RULES, SIGNED, SUCCEEDED};
use crate::fleet::pace::KEEP_ALIVE_INTERVAL;
use crate::machine::{Count, Counts, Policy, Settings, Streak, Tally, Time};
use crate::store::Edit;

/// Unsent outcomes are kept at least this long. Any longer wait for a round is an outage, after
/// which they are dropped anyway.
const KEEP_UNSENT: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    /// What the store holds, once it has the batch that is on its way.
    stored: Counts,
    /// When the window slides, after which `stored` may hold outcomes that have left it.
    slides_at: Time,
    unsent: Tally,
    unsent_since: Time,
    /// A failure has been added since then.
    has_failed: bool,
    /// When a process last sent a success.
    succeeded_at: Time,
    /// What this process adds to `signed` with each batch. That is a multiple of it, by the number
    /// of batches, for as long as no other process has sent one.
    signature: i32,
    /// The outcomes and batches that the entry held.
    seen_outcomes: u64,
    seen_batches: i64,
    began: Option<StoreTime>,
    /// Whether the entry lacks this process's `rules`.
    lacks_rules: bool,
    /// Buckets for the next batch to delete.
    expired: Box<[String]>,
}

impl Pool {
    pub fn new(policy: &Policy, rng: &mut Rng) -> Self {
        Self {
            stored: Counts::default(),
            slides_at: Time::MIN,
            unsent: policy.tally().recent(KEEP_UNSENT),
            unsent_since: Time::NEVER,
            has_failed: false,
            succeeded_at: Time::MIN,
            signature: rng.i32(1..1 << 20),
            seen_outcomes: 0,
            seen_batches: 0,
            began: None,
            lacks_rules: true,
            expired: Box::default(),
        }
    }

    pub fn counts(&self, now: Time) -> Counts {
        match self.unsent {
            Tally::InARow(Streak { restarted: true, .. }) => self.unsent.counts(now),
            _ => self.stored + self.unsent.counts(now),
        }
    }

    pub fn slides_at(&self) -> Time {
        self.slides_at
    }

    /// Whether there is a streak in the store, which a success would end.
    pub fn has_streak(&self) -> bool {
        matches!(self.unsent, Tally::InARow(_)) && self.stored.failures > 0
    }

    pub fn succeeded_at(&self) -> Time {
        self.succeeded_at
    }

    /// When the oldest unsent outcome came, if there is one.
    pub fn unsent_since(&self) -> Option<Time> {
        (self.unsent_since != Time::NEVER).then_some(self.unsent_since)
    }

    pub fn has_unsent_failures(&self) -> bool {
        match self.unsent {
            Tally::InARow(streak) => streak.failures > 0,
            Tally::Window(_) => self.has_failed,
        }
    }

    /// Whether successes change nothing: they are counted in a row, and there is no streak to end.
    pub fn ignores_successes(&self) -> bool {
        matches!(self.unsent, Tally::InARow(Streak { failures: 0, .. }))
            && self.stored.failures == 0
    }

    pub fn needs_keep_alive(&self, now: Time) -> bool {
        now.since(self.succeeded_at) >= KEEP_ALIVE_INTERVAL
    }

    pub fn add(&mut self, count: Count, now: Time) {
        self.unsent.add(count);
        self.has_failed |= matches!(count, Count::Failure(_));
        self.unsent_since = self.unsent_since.min(now);
    }

    pub fn drop_unsent(&mut self) {
        self.unsent.clear();
        (self.unsent_since, self.has_failed) = (Time::NEVER, false);
    }

    /// The record has a new generation, whose counts start from nothing.
    pub fn drop_stored(&mut self) {
        (self.stored, self.seen_outcomes, self.seen_batches) = (Counts::default(), 0, 0);
    }

    /// The edits that add the unsent outcomes to the entry. They are never sent again.
    pub fn take_batch(
        &mut self,
        settings: &Settings,
        parent: Option<CommandStamp>,
        offset: Offset,
        now: Time,
    ) -> Vec<(String, Edit)> {
        let (counts, store_now) = (self.unsent.counts(now), offset.to_store(now));
        let mut edits = entry::edits(&self.unsent, offset);
        if self.ignores_successes() {
            edits.clear();
        }
        let has_successes =
            counts.successes > 0 || matches!(self.unsent, Tally::InARow(run) if run.restarted);
        // The two counters start again long before they could pass a store's limit.
        let count = if self.seen_batches < 1 << 32 { Edit::Add } else { Edit::Set };
        let notes = [
            (BATCHES, Some(count(1))),
            (SIGNED, Some(count(self.signature.into()))),
            (SUCCEEDED, has_successes.then_some(Edit::Set(store_now))),
            (BEGAN, self.began.is_none().then_some(Edit::Set(store_now))),
            (PARENT, parent.filter(|_| self.began.is_none()).map(|it| Edit::Set(it.at))),
            (RULES, self.lacks_rules.then(|| Edit::Set(entry::hash_of_rules(settings)))),
        ];
        edits.extend(notes.into_iter().filter_map(|(field, edit)| Some((field.into(), edit?))));
        for field in mem::take(&mut self.expired) {
            if edits.iter().all(|(edited, _)| *edited != field) {
                edits.push((field, Edit::Delete));
            }
        }
        (self.stored, self.seen_outcomes) = (self.counts(now), u64::MAX);
        self.drop_unsent();
        edits
    }

    /// Takes the counts of a reply, and returns whether another process has added to them.
    pub fn absorb(&mut self, fields: Fields, reading: &Reading, policy: &Policy) -> bool {
        let Reading { offset, now, .. } = *reading;
        let tally = fields.tally(policy.tally(), offset, now);
        (self.stored, self.slides_at) = (tally.counts(now), tally.end_of_bucket(now));
        // The store's buckets begin at other moments than this process's.
        let unsent = mem::replace(&mut self.unsent, tally.recent(KEEP_UNSENT));
        self.unsent.extend(&unsent, now);

        let succeeded_at = fields.get(SUCCEEDED).map(|at| offset.to_local(at));
        let is_plausible = |at: &Time| *at < now.plus(Duration::from_secs(1));
        self.succeeded_at = succeeded_at.filter(is_plausible).unwrap_or(Time::MIN);
        let began = mem::replace(&mut self.began, fields.get(BEGAN));
        self.lacks_rules = fields.get(RULES) != Some(entry::hash_of_rules(policy.settings()));
        self.expired = fields.expired(reading.store_now()).into();

        let (outcomes, batches) = (fields.outcomes(), fields.get(BATCHES).unwrap_or(0));
        let is_ours =
            fields.get(SIGNED).unwrap_or(0) == batches.wrapping_mul(self.signature.into());
        // Release 0.1 signs nothing, and shows by outcomes that came without a batch.
        let is_same_entry = began.is_none() || began == self.began;
        let has_unsigned =
            is_same_entry && batches == self.seen_batches && outcomes > self.seen_outcomes;
        (self.seen_outcomes, self.seen_batches) = (outcomes, batches);
        !is_ours || has_unsigned
    }

    /// Whether the entry holds the hash of other settings than this process's.
    pub fn has_other_rules(&self, fields: Fields) -> bool {
        self.lacks_rules && fields.get(RULES).is_some()
    }
}
