//! A process's copy of one entry, and the requests that keep it in step with the store.

use std::time::Duration;

use fastrand::Rng;

use super::Conditions;
use super::activity::Activity;
use super::fleet_record::FleetRecord;
use super::pool::Pool;
use crate::fleet::entry::{CommandStamp, Fields, Found, Offset, Reading};
use crate::fleet::health::Reach;
use crate::fleet::key_index::{Listing, Trouble};
use crate::fleet::pace::{
    FRESH_FOR, IDLE_AFTER, KEEP, KEEP_KEY, MIN_BATCH_INTERVAL, POLL_INTERVAL, SYNC_INTERVAL,
    WATCH_INTERVAL, next_sync,
};
use crate::machine::{
    Count, Counts, Intent, LeaseId, Origin, Phase, Policy, Record, Settings, Time,
};
use crate::store::{Action, Batch, StoreError};
use crate::warning::Warning;

#[derive(Clone, Copy, PartialEq)]
enum Request {
    Read,
    Batch { has_failures: bool },
    Swap,
}

/// What a reply has brought.
#[derive(Default)]
pub(super) struct Update {
    pub has_second_opinion: bool,
    pub warnings: Vec<Warning>,
    /// The counts now hold failures of this process.
    pub has_failures: bool,
    /// The outcomes that were unsent when the request left have been dealt with.
    pub has_all_outcomes: bool,
    /// The store is back from an outage, and has no record.
    pub is_blank_after_outage: bool,
    /// What the breaker's index should say of this key.
    pub trouble: Option<Trouble>,
}

pub(super) struct EntryCopy {
    record: FleetRecord,
    pool: Pool,
    activity: Activity,
    conditions: Conditions,
    /// When the entry was last read, and the store's outages and subscription at that time.
    seen_at: Time,
    seen_outages: u32,
    seen_subscription: u32,
    requested_at: Time,
    visited_at: Time,
    in_flight: Option<Request>,
    /// The last request got no reply.
    is_in_doubt: bool,
    needs_read: bool,
    /// Calls wait for that read.
    is_awaited: bool,
    /// Another process has been seen to write the entry.
    has_peers: bool,
    unusable: Option<Box<StoreError>>,
}

impl EntryCopy {
    pub fn new(policy: &Policy, conditions: Conditions, rng: &mut Rng) -> Self {
        Self {
            record: FleetRecord::new(rng),
            pool: Pool::new(policy, rng),
            activity: Activity::new(conditions.is_key()),
            conditions,
            seen_at: Time::MIN,
            seen_outages: conditions.store.outages,
            seen_subscription: 0,
            requested_at: Time::MIN,
            visited_at: Time::MIN,
            in_flight: None,
            is_in_doubt: false,
            needs_read: false,
            is_awaited: false,
            has_peers: false,
            unusable: None,
        }
    }

    pub fn record(&self) -> &Record {
        self.record.get()
    }

    pub fn origin(&self) -> Origin {
        self.record.origin()
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn has_peers(&self) -> bool {
        self.has_peers
    }

    pub fn unusable(&self) -> Option<&StoreError> {
        self.unusable.as_deref()
    }

    pub fn reach(&self) -> Reach {
        if self.unusable.is_some() { Reach::Lost } else { self.conditions.store.reach }
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited && self.reach() == Reach::Quick
    }

    pub fn wants(&self, lease: LeaseId) -> bool {
        self.record.wants(lease)
    }

    pub fn has_stored(&self, lease: LeaseId) -> bool {
        self.record.has_stored(lease)
    }

    /// The last command that the store has, and whether a later one is on its way there.
    pub fn stored_command(&self) -> (CommandStamp, bool) {
        (self.record.stored_command(), self.record.has_command() && self.unusable.is_none())
    }

    /// The fleet's counts, unless they were read longer than `age` ago or the store is out of reach.
    pub fn counts_within(&self, age: Duration, now: Time) -> Option<Counts> {
        let is_known = now.since(self.seen_at) <= age && self.reach() != Reach::Lost;
        is_known.then(|| self.pool.counts(now))
    }

    /// The fleet's counts, if they are exact enough to trip it.
    pub fn fresh_counts(&self, now: Time) -> Option<Counts> {
        self.counts_within(FRESH_FOR, now).filter(|_| now < self.pool.slides_at())
    }

    pub fn succeeded_at(&self) -> Time {
        self.pool.succeeded_at()
    }

    pub fn has_unsent_failures(&self) -> bool {
        self.pool.has_unsent_failures()
    }

    /// Whether the store lacks something that it should get even if the breaker is dropped.
    pub fn has_news(&self) -> bool {
        self.unusable.is_none() && (self.record.has_intents() || self.pool.unsent_since().is_some())
    }

    /// Whether a failure or a change of state has yet to reach the store.
    pub fn has_urgent_news(&self) -> bool {
        let is_sending = self.in_flight == Some(Request::Batch { has_failures: true });
        is_sending || (self.has_news() && (self.record.has_intents() || self.has_unsent_failures()))
    }

    /// Whether a call or a change of state depends on the next request.
    pub fn is_urgent(&self) -> bool {
        self.is_awaited || self.record.has_intents()
    }

    // What this process does

    pub fn set_conditions(&mut self, conditions: Conditions, settings: &Settings, now: Time) {
        self.conditions = conditions;
        if let Some(parent) = conditions.parent().filter(|it| self.record.is_cleared_by(it.stamp)) {
            self.clear(parent.at, settings, now);
        }
    }

    pub fn expire(&mut self, now: Time) {
        self.record.expire(now);
    }

    /// Decides whether the copy is good enough for a call.
    pub fn mark_used(&mut self, now: Time) {
        let (was_busy, was_used) = (self.activity.is_busy(), self.activity.used_at() != Time::MIN);
        self.activity.mark_used(now);
        if was_busy || self.is_awaited {
            return;
        }
        let (age, is_closed) = (now.since(self.seen_at), self.record().phase == Phase::Closed);
        self.is_awaited = match self.conditions.listing() {
            None => age >= POLL_INTERVAL,
            Some(Listing::Unknown) => true,
            Some(Listing::Open) if is_closed => age >= POLL_INTERVAL,
            Some(Listing::Clear | Listing::Failing) if is_closed => false,
            Some(_) => age >= IDLE_AFTER && !self.is_pushed(),
        };
        // Release 0.1 keeps no index, so even a key that is not listed is read once it is reused.
        let is_unlisted = is_closed && self.conditions.listing() == Some(Listing::Clear);
        let is_old = age >= if is_unlisted { IDLE_AFTER } else { POLL_INTERVAL };
        self.needs_read |=
            self.is_awaited || (was_used && is_old && !(is_closed && self.is_pushed()));
    }

    pub fn note_calls(&mut self, calls: u64, now: Time) {
        self.activity.note_calls(calls, now);
    }

    pub fn read_soon(&mut self) {
        self.needs_read = true;
    }

    pub fn count(&mut self, count: Count, now: Time) {
        let is_failure = matches!(count, Count::Failure(_))
            || matches!(count, Count::Run(run) if run.failures > 0);
        let is_unlisted = self.conditions.listing() == Some(Listing::Clear);
        if is_failure || !(is_unlisted && self.pool.ignores_successes()) {
            self.pool.add(count, now);
        }
    }

    /// Returns whether the intent could be carried out on the record as this process knows it.
    pub fn push(&mut self, intent: Intent, at: Time, seed: u64, settings: &Settings) -> bool {
        let generation = self.record().generation;
        let is_applied = self.record.push(intent, at, seed, settings);
        if self.reach() == Reach::Lost {
            self.record.compact(settings, at);
        }
        if self.record().generation != generation {
            self.pool.drop_unsent();
            self.pool.drop_stored();
        }
        is_applied
    }

    /// A key's parent has had a command at `since`.
    pub fn clear(&mut self, since: Time, settings: &Settings, now: Time) {
        self.record.clear(since, settings, now);
        self.pool.drop_stored();
        if self.pool.unsent_since() <= Some(since) {
            self.pool.drop_unsent();
        }
    }

    // Requests and replies

    /// When [`poll_request`](Self::poll_request) is next due.
    pub fn poll_timeout(&self, now: Time) -> Time {
        let when = |is_due: bool, time: Time| if is_due { time } else { Time::NEVER };
        let next_poll = self.requested_at.plus(POLL_INTERVAL);
        let sync = when(self.activity.is_busy(), next_sync(self.visited_at));
        if self.in_flight.is_some() {
            return Time::NEVER;
        } else if self.unusable.is_some() {
            return sync.min(when(self.needs_read, next_poll));
        }
        let batch = match self.pool.unsent_since() {
            Some(_) if self.has_unsent_failures() || self.pool.has_streak() => {
                self.requested_at.plus(MIN_BATCH_INTERVAL)
            }
            since => since.map_or(Time::NEVER, next_sync),
        };
        // A forced breaker never idles: it has to restore a force that the store loses.
        let poll = when(self.record().phase.is_forced(), next_poll);
        when(self.needs_read || self.record.has_intents(), now).min(batch).min(sync).min(poll)
    }

    pub fn poll_request(
        &mut self,
        settings: &Settings,
        offset: Offset,
        now: Time,
    ) -> Option<Action> {
        self.visited_at = now;
        // What a key writes has to name its parent's last command.
        if self.conditions.parent().is_some_and(|parent| parent.is_pending) {
            return None;
        }
        let write = self.next_write(settings, offset, now);
        let is_due = self.read_interval().is_some_and(|it| now.since(self.requested_at) >= it);
        let read = || (self.needs_read || is_due).then_some((Request::Read, Action::Read));
        let (request, action) = write.or_else(read)?;
        (self.in_flight, self.requested_at) = (Some(request), now);
        self.seen_subscription = self.conditions.store.subscription;
        Some(action)
    }

    fn next_write(
        &mut self,
        settings: &Settings,
        offset: Offset,
        now: Time,
    ) -> Option<(Request, Action)> {
        if !self.has_news() {
            return None;
        }
        // A batch for a generation that has ended would be lost, and only a reply can show that a
        // success has no streak to end.
        let is_old = now.since(self.seen_at) >= POLL_INTERVAL;
        if is_old || self.is_in_doubt || self.has_missed_an_outage() || self.has_idle_successes(now)
        {
            self.needs_read = true;
            return None;
        }
        if self.record.is_void() && !self.record.has_intents() {
            self.record.renew(settings, now);
        }
        let idle = if self.conditions.is_key() { KEEP_KEY } else { KEEP };
        let keep = settings.window().unwrap_or_default().max(settings.timeout()) + idle;
        let parent = self.conditions.parents_stamp();
        if let Some(swap) = self.record.propose(parent, keep, offset, self.seen_at, now) {
            return Some((Request::Swap, Action::Swap(swap)));
        }
        let request = Request::Batch { has_failures: self.has_unsent_failures() };
        let edits = self.pool.take_batch(settings, parent, offset, now);
        Some((request, Action::Apply(Batch { generation: self.record().generation, edits, keep })))
    }

    /// Whether all that is unsent would change nothing in the store.
    fn has_idle_successes(&self, now: Time) -> bool {
        !self.record.has_intents()
            && self.pool.ignores_successes()
            && (self.conditions.is_key() || !self.pool.needs_keep_alive(now))
    }

    /// How long after the last request a visit reads the entry, if it does.
    fn read_interval(&self) -> Option<Duration> {
        const EACH_SYNC: Duration = SYNC_INTERVAL.checked_div(4).unwrap();
        let (phase, is_pushing) = (&self.record().phase, self.conditions.store.subscription != 0);
        if !self.activity.is_busy() {
            phase.is_forced().then_some(POLL_INTERVAL)
        } else if self.unusable.is_some() {
            Some(POLL_INTERVAL)
        } else if self.conditions.is_key() {
            let is_listed = self.conditions.listing() == Some(Listing::Open);
            (*phase != Phase::Closed || is_listed || !self.is_pushed()).then_some(POLL_INTERVAL)
        } else if *phase != Phase::Closed {
            // Without push, poll quickly, so that the fleet resumes together.
            Some(if is_pushing { POLL_INTERVAL } else { EACH_SYNC })
        } else {
            Some(if self.pool.has_streak() { EACH_SYNC } else { WATCH_INTERVAL })
        }
    }

    /// No reply came, so the request may or may not have been carried out.
    pub fn on_loss(&mut self) {
        (self.in_flight, self.is_in_doubt, self.needs_read) = (None, true, true);
    }

    pub fn on_reply(
        &mut self,
        reply: &Result<Reading, StoreError>,
        policy: &Policy,
        now: Time,
    ) -> Update {
        let request = self.in_flight.take();
        let found = reply.as_ref().map_err(Clone::clone).and_then(|it| Ok((it, it.found()?)));
        let mut update = Update::default();
        match found {
            Ok((reading, found)) => self.absorb(reading, found, policy, &mut update),
            Err(cause) => {
                if self.unusable.replace(Box::new(cause.clone())).is_none() {
                    update.warnings.push(Warning::Unusable(cause));
                }
                self.pool.drop_unsent();
            }
        }
        update.has_failures = request == Some(Request::Batch { has_failures: true });
        update.has_all_outcomes = matches!(request, Some(Request::Batch { .. }));
        (self.seen_at, self.seen_outages) = (now, self.conditions.store.outages);
        (self.is_in_doubt, self.needs_read, self.is_awaited) = (false, false, false);
        update
    }

    fn absorb(&mut self, reading: &Reading, found: Found, policy: &Policy, update: &mut Update) {
        let (settings, now) = (policy.settings(), reading.now);
        let was_apart = self.unusable.take().is_some() || self.has_missed_an_outage();
        let generation = self.record().generation;
        update.is_blank_after_outage = was_apart && found == Found::Missing;
        update.warnings.extend((found == Found::Corrupt).then_some(Warning::Corrupt));
        let trouble = Trouble::in_entry(reading, &found);

        let news = self.record.absorb(reading, found, was_apart || self.is_in_doubt, settings);
        if let Some(parent) = self.conditions.parent()
            && (parent.is_pending || self.record.is_cleared_by(parent.stamp))
        {
            let since = if self.record.has_command() { Time::MIN } else { parent.at };
            self.clear(since, settings, now);
        }
        let record = self.record.get();
        let is_past =
            record.phase != Phase::Closed || Some(record.since) >= self.pool.unsent_since();
        // After an outage, what is unsent is old news.
        if was_apart || (record.generation != generation && is_past) {
            self.pool.drop_unsent();
        }
        if record.generation != generation {
            self.pool.drop_stored();
        }
        let fields = if self.record.owns_counts() { reading.fields() } else { Fields(&[]) };
        let has_grown = self.pool.absorb(fields, reading, policy);
        let is_first = self.seen_at == Time::MIN;
        self.has_peers |=
            has_grown || (news.is_foreign && (!is_first || record.phase.is_tripped()));
        update.warnings.extend(self.pool.has_other_rules(fields).then_some(Warning::OtherSettings));
        update.trouble = Some(if self.record.is_void() { Trouble::None } else { trouble });
        update.has_second_opinion = news.has_second_opinion;
        if self.has_idle_successes(now) {
            self.pool.drop_unsent();
        }
    }

    fn has_missed_an_outage(&self) -> bool {
        self.seen_outages != self.conditions.store.outages
    }

    /// Whether every swap since the entry was read has been announced.
    fn is_pushed(&self) -> bool {
        self.seen_subscription != 0 && self.seen_subscription == self.conditions.store.subscription
    }
}
