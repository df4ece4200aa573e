//! One process's copy of a shared breaker. It does no I/O, and has no clock or lock.
//!
//! It holds two breakers, and a call needs both to admit it. Its *own* is a [`Machine`] over this
//! process's outcomes, as in memory. The *fleet's* is the record in the store, which trips on the
//! pooled counts. A process whose own calls are succeeding doubts the fleet's trip, and its next
//! success withdraws it.

mod activity;
mod conditions;
mod entry_copy;
mod fleet_record;
mod history;
mod leases;
mod pool;

use std::mem;
use std::time::Duration;

use fastrand::Rng;

pub(super) use self::conditions::Conditions;
use self::entry_copy::EntryCopy;
use self::history::History;
use self::leases::Leases;
use super::entry::{CommandStamp, Offset, Reading};
use super::health::Reach;
use super::key_index::Trouble;
use super::member::Effects;
use super::pace::next_sync;
use crate::machine::{
    Adaptive, Admission, Change, Command, Count, Counts, Epoch, Force, Generation, Intent, LeaseId,
    Machine, Origin, Outcome, Phase, PlaceId, Reason, StateMachine, Status, Time, View,
};
use crate::store::{Action, StoreError};
use crate::warning::Warning;

/// Times from two processes that are closer than this may be in either order.
const CLOCK_ERROR: Duration = Duration::from_millis(100);

/// A probe that runs for longer gets a second opinion.
const SLOW_PROBE: Duration = Duration::from_millis(250);

/// What a process makes of the fleet's record.
#[derive(Clone, Copy, PartialEq)]
enum Stance {
    /// The fleet is not tripped.
    Free,
    /// It goes on calling, to confirm or withdraw the trip.
    Doubts,
    Obeys,
}

pub(crate) struct Replica {
    own: Machine,
    fleet: EntryCopy,
    history: History,
    leases: Leases,
    stance: Stance,
    /// The fleet's generation that the own breaker and the stance have followed.
    followed: Generation,
    /// Whether calls meet the fleet's phase or the own one, and the status that events last gave.
    shows_fleet: bool,
    status: Status,
    changes: Vec<Change>,
    /// The own breaker has tripped and no call has succeeded since, so failures are not pooled.
    is_suspect: bool,
    /// The own breaker has tripped, and the log has yet to hear if the fleet's has not.
    may_be_alone: bool,
    started_at: Time,
    /// The latest time that it has been given.
    now: Time,
}

impl Replica {
    pub(super) fn new(mut own: Machine, conditions: Conditions, now: Time) -> Self {
        let mut rng = own.rng().fork();
        Self {
            fleet: EntryCopy::new(own.policy(), conditions, &mut rng),
            history: History::NEW,
            leases: Leases::default(),
            stance: Stance::Free,
            followed: 0,
            shows_fleet: false,
            status: own.status(),
            changes: Vec::new(),
            is_suspect: false,
            may_be_alone: false,
            started_at: now,
            now,
            own,
        }
    }

    pub(super) fn set_conditions(&mut self, conditions: Conditions, now: Time) {
        self.now = self.now.max(now);
        self.fleet.set_conditions(conditions, self.own.settings(), self.now);
    }

    /// Takes the number of calls so far, whose growth shows that the breaker is in use.
    pub fn note_calls(&mut self, calls: u64, now: Time) {
        self.fleet.note_calls(calls, now);
    }

    #[cfg(test)]
    pub fn fleets_generation(&self) -> Generation {
        self.fleet.record().generation
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn last_command(&self) -> Command {
        self.own.record().last_command()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.fleet.activity().is_busy()
    }

    pub(super) fn used_at(&self) -> Time {
        self.fleet.activity().used_at()
    }

    /// Why its entry cannot be used.
    pub(super) fn unusable(&self) -> Option<&StoreError> {
        self.fleet.unusable()
    }

    pub(super) fn stored_command(&self) -> (CommandStamp, bool) {
        self.fleet.stored_command()
    }

    pub(super) fn has_news(&self) -> bool {
        self.fleet.has_news()
    }

    pub(super) fn has_urgent_news(&self) -> bool {
        self.fleet.has_urgent_news()
    }

    /// Whether the next failure has to be seen at once: to be sent, or because it may complete the
    /// fleet's streak, which the lock-free path does not know.
    pub fn is_failure_urgent(&self) -> bool {
        let is_fleets_streak_longer = || {
            let is_longer = |it: Counts| it.failures > self.own.counts(self.now).failures;
            self.own.settings().window().is_none()
                && self.pooled_counts(self.now).is_some_and(is_longer)
        };
        self.own.is_counting() && (!self.fleet.has_unsent_failures() || is_fleets_streak_longer())
    }

    // Waiting for the store

    /// Comes before each [`admit`](StateMachine::admit), and returns whether the call has to wait
    /// for a reply and then ask again. `claim` keeps the lease that it has asked for meanwhile.
    pub(super) fn prepare(
        &mut self,
        claim: &mut Option<LeaseId>,
        may_wait: bool,
        now: Time,
    ) -> bool {
        self.mark_used(now);
        if may_wait && self.fleet.is_awaited() {
            return true;
        }
        if !claim.is_some_and(|lease| self.leases.is_asked(lease)) {
            *claim = self.ask_for_lease(now);
        }
        let Some(lease) = *claim else { return false };
        let waits = may_wait && self.fleet.reach() == Reach::Quick && !self.leases.came_too_late();
        if !waits {
            self.stop_waiting(lease, now);
        }
        waits
    }

    /// A process that knows of no other takes the lease without the store's word. Any other keeps
    /// the lease for a later call, or a slow store would let every process probe.
    pub(super) fn stop_waiting(&mut self, lease: LeaseId, now: Time) {
        let is_on_its_own = !self.fleet.has_peers() || self.fleet.reach() == Reach::Lost;
        if is_on_its_own || self.leases.came_too_late() {
            self.leases.grant(|asked| asked == lease, now);
        }
    }

    fn ask_for_lease(&mut self, now: Time) -> Option<LeaseId> {
        let unused = self.leases.unused();
        if self.stance != Stance::Obeys || self.leases.has_spare() || self.own_probes(now) <= unused
        {
            return None;
        }
        let (lease, intent) = if self.fleet.record().phase.free_probes(self.own.settings(), now) > 0
        {
            let lease = LeaseId::random(self.own.rng());
            (lease, self.own.lease(lease, now))
        } else if self.can_give_second_opinion() && self.is_second_opinion_due(now) {
            (LeaseId::TRIAL, Intent::SecondOpinion { is_healthy: self.history.is_healthy() })
        } else {
            return None;
        };
        self.push(intent, now);
        self.leases.ask(lease);
        Some(lease)
    }

    /// A process alone is not held up by its own record, whatever the store has made of that.
    fn needs_fleets_lease(&self) -> bool {
        !self.own.phase().is_forced() && (self.fleet.has_peers() || self.leases.unused() > 0)
    }

    /// How many of the fleet's probes the own breaker would let run.
    fn own_probes(&self, now: Time) -> usize {
        match self.own.is_counting() {
            true => self.own.settings().probes() as usize,
            false => self.own.free_probes(now),
        }
    }

    fn can_give_second_opinion(&self) -> bool {
        self.fleet.record().awaits_second_opinion(self.history.is_healthy())
            && self.own.is_counting()
            && self.fleet.reach() != Reach::Lost
            && self.history.failing_since().is_none()
    }

    /// A sick process may hold the probe for long, or be killed with it.
    fn is_second_opinion_due(&self, now: Time) -> bool {
        let record = self.fleet.record();
        matches!(record.phase, Phase::Open { .. }) || now.since(record.since) >= SLOW_PROBE
    }

    // Requests and replies

    /// When [`poll_request`](Self::poll_request) is next due, and whether that is urgent.
    pub(super) fn poll_timeout(&self) -> (Time, bool) {
        let doubt_ends =
            if self.stance == Stance::Doubts { next_sync(self.now) } else { Time::NEVER };
        let doubt_ends = if self.fleet.has_peers() { doubt_ends } else { Time::NEVER };
        let due = self.fleet.poll_timeout(self.now).min(self.leases.next_release()).min(doubt_ends);
        (due, self.fleet.is_urgent())
    }

    /// `is_announced` if the entry may have been swapped.
    pub(super) fn poll_request(
        &mut self,
        is_announced: bool,
        offset: Offset,
        now: Time,
    ) -> Option<Action> {
        self.expire(now);
        if is_announced {
            self.fleet.read_soon();
        }
        self.fleet.poll_request(self.own.settings(), offset, now)
    }

    pub(super) fn on_loss(&mut self) {
        self.fleet.on_loss();
    }

    /// Also returns what the breaker's index should say of a key.
    pub(super) fn on_reply(
        &mut self,
        reply: &Result<Reading, StoreError>,
        now: Time,
    ) -> (Effects, Option<Trouble>) {
        let update = self.fleet.on_reply(reply, self.own.policy(), now);
        let is_opinion = |lease| lease == LeaseId::TRIAL && update.has_second_opinion;
        self.leases.grant(|lease| self.fleet.has_stored(lease) || is_opinion(lease), now);
        self.leases.retain_asked(|lease| self.fleet.wants(lease));
        self.expire(now);
        let is_closed = self.fleet.record().phase == Phase::Closed;
        let own = self.own.record();
        if update.is_blank_after_outage
            && is_closed
            && own.phase.is_tripped()
            && own.is_binding(now)
        {
            self.push(Intent::Restore(Box::new(own.clone())), now);
        }
        if update.has_failures {
            // A process alone trips only at a failure, as in memory.
            let is_failing = self.fleet.has_peers() && self.history.failing_since().is_some();
            self.check_trips(is_failing, true, now);
        }
        let mut warnings = update.warnings;
        if self.is_alone_in_failing() && mem::take(&mut self.may_be_alone) {
            warnings.push(Warning::AloneInFailing);
        }
        let is_flushed = !self.has_news() || (update.has_all_outcomes && !self.fleet.is_urgent());
        (Effects { warnings, is_flushed }, update.trouble)
    }

    fn is_alone_in_failing(&self) -> bool {
        self.own.phase().is_tripped()
            && self.fleet.record().phase == Phase::Closed
            && self.fleet.has_peers()
            && !self.has_urgent_news()
    }

    // The rules

    /// The fleet's counts, if other processes have a part in them.
    fn pooled_counts(&self, now: Time) -> Option<Counts> {
        let age = self.own.settings().window().unwrap_or(Duration::MAX);
        let is_pooled = self.fleet.has_peers() && self.stance == Stance::Free;
        self.fleet.counts_within(age, now).filter(|_| is_pooled)
    }

    fn is_pooling(&self) -> bool {
        self.stance == Stance::Free && !self.is_suspect
    }

    fn check_trips(&mut self, checks_own: bool, checks_fleet: bool, now: Time) {
        if checks_own && self.own.has_cause_to_trip(now) && !self.is_outvoted(now) {
            self.own.trip(now);
            (self.is_suspect, self.may_be_alone) = (true, true);
            self.fleet.read_soon();
        }
        let (policy, own) = (self.own.policy(), self.own.record());
        let has_tripped = matches!(own.phase, Phase::Open { round: 0, .. });
        let may_trip_fleet = has_tripped
            || (self.own.is_counting() && self.fleet.has_peers() && !self.history.doubts_trip(now));
        if let Some(cause) = self.fleet.fresh_counts(now).filter(|_| checks_fleet && may_trip_fleet)
            && policy.trips_fleet(cause, has_tripped)
            && self.fleet.record().phase == Phase::Closed
        {
            let at = if has_tripped { own.since } else { now };
            self.push(self.own.trip_after(Outcome::Failure, cause, at), at);
        }
        self.update(now);
    }

    /// A process trips on its own rate only while others are succeeding. Otherwise the rate is the
    /// fleet's.
    fn is_outvoted(&self, now: Time) -> bool {
        const LATELY: Duration = Duration::from_millis(240);
        let failing_since = self.history.failing_since().unwrap_or(now);
        let are_succeeding =
            self.fleet.succeeded_at() >= now.minus(LATELY).min(failing_since.plus(LATELY));
        // The store may have lost some of this process's failures.
        let (policy, own) = (self.own.policy(), self.own.counts(now).failures);
        let with_own = |it: Counts| Counts::new(it.successes, it.failures.max(own));
        policy.reason() == Reason::FailureRate
            && self.is_pooling()
            && !are_succeeding
            && self.pooled_counts(now).is_some_and(|it| policy.verdict(with_own(it)).is_none())
    }

    fn note(&mut self, count: Count) {
        let (successes, ends_streak, failures) = match count {
            Count::Success(_) => (1, true, 0),
            Count::Failure(_) => (0, false, 1),
            Count::Run(run) => (0, run.restarted, run.failures),
            // In a row, these came before any streak that the own breaker has.
            Count::Drained(_, successes) => {
                let is_in_a_row = self.own.settings().window().is_none();
                (successes, !is_in_a_row || self.own.counts(self.now).failures == 0, 0)
            }
        };
        if ends_streak {
            self.history.end_streak();
            self.is_suspect = false;
        }
        self.history.add_successes(successes, self.now);
        self.history.add_failures(failures, self.now);
    }

    fn push(&mut self, intent: Intent, at: Time) {
        let seed = self.own.rng().u64(..);
        self.fleet.push(intent, at, seed, self.own.settings());
        self.update(self.now.max(at));
    }

    /// Brings the own breaker, the stance and the events into line with the two records.
    fn update(&mut self, now: Time) {
        self.now = self.now.max(now);
        let record = self.fleet.record();
        let is_new = mem::replace(&mut self.followed, record.generation) != record.generation;
        if is_new || record.phase.is_forced() != self.own.record().phase.is_forced() {
            self.follow_fleet(now);
        }
        self.stance = match self.stance {
            _ if !self.fleet.record().phase.is_tripped() => Stance::Free,
            _ if self.own.is_counting() && !self.fleet.has_peers() => Stance::Doubts,
            Stance::Obeys => Stance::Obeys,
            _ if self.own.is_counting() && self.history.doubts_trip(now) => Stance::Doubts,
            _ => Stance::Obeys,
        };
        self.adapt(now);
        self.show(now);
    }

    /// Under `adaptive`, a process that has obeyed the fleet's trip comes back as from its own.
    fn adapt(&mut self, now: Time) {
        let Some(adaptive) = self.own.policy().adaptive() else { return };
        let (is_open, is_counting) = (adaptive.is_open(), self.own.is_counting());
        let joins = self.fleet.has_peers() && !adaptive.is_in_fleet();
        let turn = joins.then(|| self.own.rng().f32());
        let Some(adaptive) = self.own.adaptive() else { return };
        turn.into_iter().for_each(|turn| adaptive.join_fleet(turn));
        if is_counting && self.stance == Stance::Obeys {
            adaptive.note_open(now);
        } else if is_counting && is_open {
            self.own.start_limiting(now);
        }
    }

    /// Takes in a new generation of the fleet's record.
    fn follow_fleet(&mut self, now: Time) {
        let (fleet, own) = (self.fleet.record(), self.own.record());
        let is_news = |at: Time| own.since.max(self.started_at) < at.plus(CLOCK_ERROR);
        let has_command = fleet.command_id != 0 && fleet.command_id != own.command_id;
        let closes_own = if own.phase.is_forced() || (has_command && is_news(fleet.command_at)) {
            Some(Reason::Reset)
        } else {
            // A process alone has closed its own breaker with the same probes.
            let is_recovery = fleet.reason == Reason::ProbesSucceeded && self.fleet.has_peers();
            Some(fleet.reason).filter(|_| is_recovery && is_news(fleet.since))
        };

        if self.stance != Stance::Free {
            // A process can miss the closed period between two trips.
            let is_next_trip = matches!(fleet.phase, Phase::Open { round: 0, .. });
            if is_next_trip || matches!(fleet.reason, Reason::ProbesSucceeded | Reason::Withdrawn) {
                self.history.note_recovery(now);
                self.stance = Stance::Free;
            } else if fleet.reason == Reason::ProbeFailed {
                self.history.note_failed_probe();
            }
        }
        if closes_own == Some(Reason::Reset) || fleet.phase.is_forced() {
            self.history.note_command();
            self.is_suspect = false;
        }
        self.leases.retain(|lease| self.fleet.wants(lease));

        let mut record = if fleet.phase.is_forced() { fleet.clone() } else { own.clone() };
        if let Some(reason) = closes_own.filter(|_| !fleet.phase.is_forced()) {
            let (settings, close) = (*self.own.settings(), Intent::Close(reason));
            record.apply(&close, &settings, now, self.own.rng());
        }
        if has_command {
            (record.command_id, record.command_at) = (fleet.command_id, fleet.command_at);
        }
        self.own.adopt(record, self.fleet.origin(), now);
    }

    /// Chooses the phase that calls meet, which is the one that rejects them for longer, and queues
    /// an event if its status has changed.
    fn show(&mut self, now: Time) {
        let (own, fleet, settings) = (self.own.phase(), self.fleet.record(), self.own.settings());
        self.shows_fleet = self.stance == Stance::Obeys
            && self.fleet.has_peers()
            && !own.is_forced()
            && own.rejects_until(settings) <= fleet.phase.rejects_until(settings).max(now);
        let phase = if self.shows_fleet { &fleet.phase } else { own };
        let to = if self.shows_fleet { phase.status() } else { self.own.status() };
        let from = mem::replace(&mut self.status, to);
        let (reason, origin, time_left) = (fleet.reason, self.fleet.origin(), phase.time_left(now));
        if phase.is_tripped() {
            self.history.note_open();
        }
        let own_change = self.own.take_changes().pop().filter(|change| change.to == to);
        if from != to {
            let change = own_change.unwrap_or_else(|| {
                let is_own = !self.shows_fleet && self.own.phase().is_tripped();
                let reason = if is_own { self.own.record().reason } else { reason };
                Change { from, to, reason, origin, time_left, inherited: false }
            });
            self.changes.push(Change { from, time_left, ..change });
        }
    }

    /// Ends a call that tested the fleet's trip, by doubt or as a second opinion.
    fn finish_trial(&mut self, epoch: Epoch, outcome: Outcome, now: Time) {
        match outcome {
            Outcome::Success => {
                let was_sound =
                    self.stance == Stance::Doubts || self.history.failing_since().is_none();
                self.count(epoch, Count::Success(now));
                if was_sound {
                    self.withdraw_trip(epoch, now);
                }
            }
            Outcome::Failure if self.count(epoch, Count::Failure(now)) => self.check_trip(now),
            Outcome::RetryAfter(_) => {
                self.count(epoch, Count::Failure(now));
                self.trip_as_asked(epoch, outcome, now);
            }
            _ => {}
        }
    }

    fn withdraw_trip(&mut self, epoch: Epoch, now: Time) {
        if epoch == self.own.epoch() && self.stance != Stance::Free {
            self.push(Intent::Close(Reason::Withdrawn), now);
        }
    }
}

impl StateMachine for Replica {
    fn view(&self) -> View<'_> {
        let (own, fleet) = (self.own.view(), self.fleet.record());
        let is_tested = self.stance == Stance::Doubts
            || self.leases.unused() > 0
            || (self.stance == Stance::Obeys && self.can_give_second_opinion());
        View {
            phase: if self.shows_fleet { &fleet.phase } else { own.phase },
            record: if self.shows_fleet { fleet } else { own.record },
            has_changes: !self.changes.is_empty(),
            needs_lock: is_tested || !self.is_busy() || self.fleet.is_awaited(),
            is_failure_urgent: self.is_failure_urgent(),
            ..own
        }
    }

    fn counts(&self, now: Time) -> Counts {
        self.pooled_counts(now).unwrap_or_else(|| self.own.counts(now))
    }

    fn take_changes(&mut self) -> Vec<Change> {
        mem::take(&mut self.changes)
    }

    fn adaptive(&mut self) -> Option<&mut Adaptive> {
        self.own.adaptive()
    }

    fn expire(&mut self, now: Time) {
        self.own.expire(now);
        self.fleet.expire(now);
        self.update(now);
        if self.fleet.reach() == Reach::Lost {
            self.leases.grant(|_| true, now);
        }
        while let Some(lease) = self.leases.release(now) {
            if self.fleet.record().has_lease(lease) {
                self.push(Intent::Probe(lease, Outcome::Ignored, None), now);
            }
        }
    }

    fn mark_used(&mut self, now: Time) {
        self.expire(now);
        self.fleet.mark_used(now);
    }

    fn admit(&mut self, now: Time) -> Admission {
        let admission = match self.stance {
            Stance::Doubts if !self.own.is_limiting() => Admission::Probe(LeaseId::TRIAL),
            Stance::Obeys if self.needs_fleets_lease() => {
                let may_probe = self.own_probes(now) > 0;
                let Some(lease) = may_probe.then(|| self.leases.start()).flatten() else {
                    return self.view().phase.without_probe(now);
                };
                self.own.apply(&self.own.lease(lease, now), now);
                Admission::Probe(lease)
            }
            _ => self.own.admit(now),
        };
        self.update(now);
        admission
    }

    fn count(&mut self, epoch: Epoch, count: Count) -> bool {
        if !self.own.is_counting_in(epoch) {
            return false;
        }
        self.note(count);
        if self.is_pooling() {
            self.fleet.count(count, self.now);
        }
        let may_trip_own = self.own.count(epoch, count);
        if self.stance == Stance::Doubts {
            self.update(self.now);
        }
        let may_trip_fleet = |counts| self.own.policy().trips_fleet(counts, false);
        let is_failure = matches!(count, Count::Failure(_));
        may_trip_own || (is_failure && self.pooled_counts(self.now).is_some_and(may_trip_fleet))
    }

    fn check_trip(&mut self, now: Time) {
        self.check_trips(true, self.is_pooling(), now);
    }

    fn trip_as_asked(&mut self, epoch: Epoch, outcome: Outcome, now: Time) {
        if !self.own.is_counting_in(epoch) {
            return;
        }
        let trip = self.own.trip_after(outcome, self.counts(now), now);
        self.own.trip_as_asked(epoch, outcome, now);
        let is_longer = self.fleet.record().phase.holds_until() < self.own.phase().holds_until();
        if !mem::replace(&mut self.is_suspect, true) && is_longer {
            self.push(trip, now);
        }
        self.update(now);
    }

    fn leave_place(&mut self, epoch: Epoch, place: PlaceId, outcome: Outcome, now: Time) {
        self.own.leave_place(epoch, place, outcome, now);
        self.update(now);
        if outcome == Outcome::Success && self.stance == Stance::Doubts {
            self.withdraw_trip(epoch, now);
        }
    }

    fn finish_probe(&mut self, epoch: Epoch, lease: LeaseId, outcome: Outcome, now: Time) {
        let is_for_fleet = self.leases.finish(lease, outcome);
        if lease == LeaseId::TRIAL {
            return self.finish_trial(epoch, outcome, now);
        }
        let is_current = is_for_fleet || epoch == self.own.epoch();
        // With one seed, both breakers draw the same jitter for the next break.
        let seed = self.own.rng().u64(..);
        let result =
            Intent::Probe(lease, outcome, self.own.policy().fleets_break_after(outcome, now));
        let rng = mem::replace(self.own.rng(), Rng::with_seed(seed));
        self.own.finish_probe(epoch, lease, outcome, now);
        *self.own.rng() = rng;
        if is_for_fleet {
            self.fleet.push(result, now, seed, self.own.settings());
            let has_reopened = matches!(self.fleet.record().phase, Phase::Open { .. });
            if has_reopened && self.history.failing_since().is_some() {
                self.push(Intent::InviteAnyone, now);
            }
        }
        self.expire(now);
        match outcome {
            Outcome::Success if is_current => {
                self.note(Count::Success(now));
                self.history.note_passed_probe(now);
            }
            Outcome::Failure | Outcome::RetryAfter(_) if is_current => {
                self.note(Count::Failure(now))
            }
            _ => {}
        }
    }

    fn command(&mut self, force: Option<Force>, now: Time) {
        self.push(Intent::Command(force), now);
    }

    /// A command from another process may arrive late, and leaves alone what the key has done since.
    fn follow_parent(&mut self, command: Command, origin: Origin, now: Time) {
        if origin == Origin::Local {
            self.fleet.clear(now, self.own.settings(), now);
        }
        // A key's force ends with its entry, which names the command that it came after.
        let is_news = self.own.record().since.max(self.started_at) < command.at.plus(CLOCK_ERROR);
        let clears = origin == Origin::Local || (is_news && !self.fleet.record().phase.is_forced());
        self.own.take_parents_command(command, clears, origin, now);
        if clears {
            self.history.note_command();
            self.is_suspect = false;
        }
        self.update(now);
    }
}
