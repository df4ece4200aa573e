//! One process's breaker: a record, a policy, and the changes that have not been emitted yet.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::{
    Adaptive, Admission, Command, Count, Counts, Epoch, Force, Intent, LeaseId, Origin, Outcome,
    Phase, PlaceId, Policy, Reason, Record, Settings, State, Status, Time,
};

/// The steps that a breaker takes under its lock. A [`Machine`] takes them in memory, and the
/// fleet's replica also tells a store.
pub(crate) trait StateMachine {
    fn view(&self) -> View<'_>;

    /// The outcomes that count towards a trip.
    fn counts(&self, now: Time) -> Counts;

    fn take_changes(&mut self) -> Vec<Change>;

    /// `None` under another policy.
    fn adaptive(&mut self) -> Option<&mut Adaptive>;

    /// Ends the forces whose time is up, and a limit that is no longer needed.
    fn expire(&mut self, now: Time);

    /// Brings the state up to date for someone who uses the breaker.
    fn mark_used(&mut self, now: Time) {
        self.expire(now);
    }

    fn admit(&mut self, now: Time) -> Admission;

    /// Returns whether [`check_trip`](Self::check_trip) is due, once all successes are counted.
    fn count(&mut self, epoch: Epoch, count: Count) -> bool;

    /// Opens it if the counts say so.
    fn check_trip(&mut self, now: Time);

    /// Opens it for as long as a call's [`Outcome::RetryAfter`] asks.
    fn trip_as_asked(&mut self, epoch: Epoch, outcome: Outcome, now: Time);

    fn finish_probe(&mut self, epoch: Epoch, lease: LeaseId, outcome: Outcome, now: Time);

    /// Comes before the call's outcome is counted.
    fn leave_place(&mut self, epoch: Epoch, place: PlaceId, outcome: Outcome, now: Time);

    /// Forces it, or resets it if `force` is `None`.
    fn command(&mut self, force: Option<Force>, now: Time);

    /// Has a key take its parent's command. One from another process may arrive late, and then
    /// leaves alone what the key has done since.
    fn follow_parent(&mut self, command: Command, origin: Origin, now: Time);
}

/// What can be read of a [`StateMachine`] between its steps.
pub(crate) struct View<'a> {
    pub epoch: Epoch,
    /// The phase that calls meet, which for a key may be its parent's force.
    pub phase: &'a Phase,
    /// The record that this phase comes from.
    pub record: &'a Record,
    pub policy: &'a Policy,
    /// The last force or reset.
    pub command: Command,
    pub has_changes: bool,
    /// The fleet layer has to see each call, so none may pass without the lock.
    pub needs_lock: bool,
    /// The next failure has to take the lock, to be sent to the store at once.
    pub is_failure_urgent: bool,
}

impl View<'_> {
    /// How many calls may be in flight, while that is limited.
    pub fn limit(&self) -> Option<u32> {
        self.policy.adaptive()?.limit().filter(|_| *self.phase == Phase::Closed)
    }

    pub fn state_at(&self, now: Time) -> State {
        if self.limit().is_some() { State::HalfOpen } else { self.phase.state_at(now) }
    }
}

/// A change of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub from: Status,
    pub to: Status,
    pub reason: Reason,
    pub origin: Origin,
    pub time_left: Option<Duration>,
    /// A key changed because its parent did.
    pub inherited: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    record: Record,
    policy: Policy,
    /// It is kept out of the record, so that a force is not stored once for each key.
    parent_force: Option<Phase>,
    epoch: Epoch,
    rng: Rng,
    changes: Vec<Change>,
}

impl Machine {
    pub fn new(settings: Arc<Settings>, seed: u64) -> Self {
        Self {
            record: Record::INITIAL,
            policy: Policy::new(settings),
            parent_force: None,
            epoch: Epoch::default(),
            rng: Rng::with_seed(seed),
            changes: Vec::new(),
        }
    }

    /// A key's machine, which starts under its parent's last command.
    pub fn under(self, command: Command) -> Self {
        Self { parent_force: command.force.map(Phase::Forced), ..self }
    }

    pub fn settings(&self) -> &Settings {
        self.policy.settings()
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    pub fn phase(&self) -> &Phase {
        self.record.phase.under(self.parent_force.as_ref())
    }

    /// That of its phase, but half-open while calls are limited.
    pub fn status(&self) -> Status {
        let status = self.phase().status();
        if self.is_limiting() { Status { state: State::HalfOpen, ..status } } else { status }
    }

    pub fn is_limiting(&self) -> bool {
        self.view().limit().is_some()
    }

    /// Limits calls as after a good probe, when that was another process's.
    pub fn start_limiting(&mut self, now: Time) {
        let timeout = self.settings().timeout();
        self.step(None, Origin::Fleet, now, |m| {
            m.adaptive().map(|it| it.start_limiting(timeout, now))
        });
    }

    pub fn is_counting(&self) -> bool {
        matches!(self.phase(), Phase::Closed)
    }

    /// Whether the outcome of a call that began in `epoch` counts towards a trip.
    pub fn is_counting_in(&self, epoch: Epoch) -> bool {
        epoch == self.epoch && self.is_counting()
    }

    pub fn free_probes(&self, now: Time) -> usize {
        self.phase().free_probes(self.settings(), now)
    }

    pub fn has_cause_to_trip(&self, now: Time) -> bool {
        self.is_counting() && self.policy.verdict(self.counts(now)).is_some()
    }

    /// Opens it whatever the counts say.
    pub fn trip(&mut self, now: Time) {
        self.apply(&self.trip_after(Outcome::Failure, self.counts(now), now), now);
    }

    /// The trip that this outcome makes.
    pub fn trip_after(&self, outcome: Outcome, cause: Counts, now: Time) -> Intent {
        let length = self.policy.break_after(outcome, now).unwrap_or(self.settings().timeout());
        let is_asked = matches!(outcome, Outcome::RetryAfter(_));
        let reason = if is_asked { Reason::RetryAfter } else { self.policy.reason() };
        Intent::Trip { reason, cause, length }
    }

    pub fn lease(&self, lease: LeaseId, now: Time) -> Intent {
        Intent::Lease(lease, self.policy.lease(now))
    }

    pub fn apply(&mut self, intent: &Intent, now: Time) -> bool {
        let apply = |m: &mut Self| m.record.apply(intent, m.policy.settings(), now, &mut m.rng);
        self.step(None, Origin::Local, now, apply)
    }

    /// Has a key take its parent's force, and start afresh if `clears`.
    pub fn take_parents_command(
        &mut self,
        command: Command,
        clears: bool,
        origin: Origin,
        now: Time,
    ) {
        self.expire(now);
        let reason = if command.force.is_some() { Reason::Forced } else { Reason::Reset };
        self.step(Some(reason), origin, now, |m| {
            if clears {
                m.record.apply(&Intent::Close(Reason::Reset), m.policy.settings(), now, &mut m.rng);
            }
            m.parent_force = command.force.map(Phase::Forced);
        });
    }

    /// Takes a record from the store in place of its own.
    pub fn adopt(&mut self, record: Record, origin: Origin, now: Time) {
        self.step(None, origin, now, |m| m.record = record);
    }

    /// Every change goes through here, so none can miss its new epoch or its event. `reason` is
    /// for a change that the record may not show.
    fn step<R>(
        &mut self,
        reason: Option<Reason>,
        origin: Origin,
        now: Time,
        step: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let (generation, from) = (self.record.generation, self.status());
        let (phase_before, was_own_force) = (self.phase().status(), self.record.phase.is_forced());
        let result = step(self);
        if generation != self.record.generation || self.phase().is_forced() {
            self.adapt(now);
        }
        let to = self.status();
        if generation != self.record.generation || phase_before != self.phase().status() {
            self.epoch = Epoch(self.epoch.0.wrapping_add(1));
            self.policy.clear_counts();
        }
        if from != to {
            let inherited = match reason {
                None | Some(Reason::LimitLifted) => false,
                Some(reason) => reason != Reason::ForceEnded || !was_own_force,
            };
            let (reason, time_left) =
                (reason.unwrap_or(self.record.reason), self.phase().time_left(now));
            self.changes.push(Change { from, to, reason, origin, time_left, inherited });
        }
        result
    }

    /// Tells the adaptive policy of a new phase.
    fn adapt(&mut self, now: Time) {
        let (is_tripped, is_counting) = (self.phase().is_tripped(), self.is_counting());
        let has_passed = is_counting && self.record.reason == Reason::ProbesSucceeded;
        let timeout = self.settings().timeout();
        match self.policy.adaptive_mut() {
            None => {}
            Some(adaptive) if is_tripped => adaptive.note_open(now),
            Some(adaptive) if has_passed => adaptive.start_limiting(timeout, now),
            Some(adaptive) => adaptive.end_outage(),
        }
    }
}

impl StateMachine for Machine {
    #[inline]
    fn view(&self) -> View<'_> {
        View {
            epoch: self.epoch,
            phase: self.phase(),
            record: &self.record,
            policy: &self.policy,
            has_changes: !self.changes.is_empty(),
            command: self.record.last_command(),
            needs_lock: false,
            is_failure_urgent: false,
        }
    }

    fn counts(&self, now: Time) -> Counts {
        self.policy.counts(now)
    }

    fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn adaptive(&mut self) -> Option<&mut Adaptive> {
        self.policy.adaptive_mut()
    }

    fn expire(&mut self, now: Time) {
        if self.policy.adaptive().is_some_and(|adaptive| adaptive.has_recovered(now)) {
            let lift = |m: &mut Self| m.adaptive().map(Adaptive::end_outage);
            self.step(Some(Reason::LimitLifted), Origin::Local, now, lift);
        }
        if self.phase().status().forced {
            self.step(Some(Reason::ForceEnded), Origin::Local, now, |m| {
                m.record.expire(now);
                m.parent_force.take_if(|force| now >= force.holds_until());
            });
        }
    }

    fn admit(&mut self, now: Time) -> Admission {
        self.expire(now);
        if self.is_limiting() {
            let longest_hold = self.settings().timeout();
            let place = self.adaptive().and_then(|it| it.take_place(longest_hold, now));
            return place.map_or(Admission::REJECTED, Admission::Limited);
        }
        if self.free_probes(now) == 0 {
            return self.phase().without_probe(now);
        }
        let lease = LeaseId::random(&mut self.rng);
        self.apply(&self.lease(lease, now), now);
        Admission::Probe(lease)
    }

    fn count(&mut self, epoch: Epoch, count: Count) -> bool {
        self.is_counting_in(epoch) && self.policy.count(count)
    }

    fn check_trip(&mut self, now: Time) {
        if self.has_cause_to_trip(now) {
            self.trip(now);
        }
    }

    fn finish_probe(&mut self, epoch: Epoch, lease: LeaseId, outcome: Outcome, now: Time) {
        if epoch == self.epoch {
            self.apply(&Intent::Probe(lease, outcome, self.policy.break_after(outcome, now)), now);
        }
    }

    fn trip_as_asked(&mut self, epoch: Epoch, outcome: Outcome, now: Time) {
        if self.is_counting_in(epoch) {
            self.apply(&self.trip_after(outcome, self.counts(now), now), now);
        }
    }

    fn leave_place(&mut self, epoch: Epoch, place: PlaceId, outcome: Outcome, now: Time) {
        self.expire(now);
        let is_current = epoch == self.epoch;
        if let Some(adaptive) = self.adaptive().filter(|_| is_current) {
            adaptive.leave_place(place, outcome, now);
        }
    }

    fn command(&mut self, force: Option<Force>, now: Time) {
        self.apply(&Intent::Command(force), now);
    }

    fn follow_parent(&mut self, command: Command, origin: Origin, now: Time) {
        let clears = origin == Origin::Local || self.record.since < command.at;
        self.take_parents_command(command, clears, origin, now);
    }
}
