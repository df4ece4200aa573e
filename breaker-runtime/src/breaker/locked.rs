//! The part of a breaker that is behind its lock.

use std::mem;

use super::cause::Cause;
use super::counters::{ThreadCounters, UndrainedSuccesses};
use super::event_queue::EventQueue;
use super::eviction::Trouble;
use super::fast_state::FastState;
use super::own_rejections::OwnRejections;
use super::snapshot::Totals;
use crate::clock::Clock;
use crate::fleet::Link;
use crate::machine::{
    Admission, Budget, Command, Count, Epoch, Generation, LeaseId, Machine, Outcome,
    PackedAdmission, Phase, Proof, StateMachine, Time, Timing, View,
};

pub(super) struct Locked {
    backend: Backend,
    timing: Timing,
    own_rejections: OwnRejections,
    /// Those drained from the threads' counters, and those that never went through one.
    successes: u64,
    /// The last command that a parent gave its keys, or that a key took.
    command_id: Generation,
    was_force: bool,
    /// Made at the first use, which most keys never come to.
    events: Option<Box<EventQueue>>,
}

pub(super) enum Backend {
    Memory(Box<Machine>),
    Fleet(Box<Link>),
}

impl Locked {
    pub fn new(backend: Backend, command: Command, budget: Budget) -> Self {
        Self {
            backend,
            timing: Timing::new(budget),
            own_rejections: OwnRejections::default(),
            successes: 0,
            command_id: command.id,
            was_force: command.force.is_some(),
            events: None,
        }
    }

    pub fn state_machine(&mut self) -> &mut dyn StateMachine {
        match &mut self.backend {
            Backend::Memory(machine) => &mut **machine,
            Backend::Fleet(link) => link.replica_mut(),
        }
    }

    pub fn view(&self) -> View<'_> {
        match &self.backend {
            Backend::Memory(machine) => machine.view(),
            Backend::Fleet(link) => link.replica().view(),
        }
    }

    /// Shows calls the state, and returns it.
    #[inline]
    pub fn publish(&self, fast: &FastState) -> View<'_> {
        let mut view = self.view();
        view.needs_lock |= self.own_rejections.wants_companion() && view.phase.is_half_open();
        view.needs_lock |= view.limit().is_some();
        fast.publish(&view, &self.timing);
        view
    }

    /// `None` in memory.
    pub fn link(&mut self) -> Option<&mut Link> {
        match &mut self.backend {
            Backend::Memory(_) => None,
            Backend::Fleet(link) => Some(link),
        }
    }

    /// Takes the link out of a breaker that is being dropped.
    pub fn take_link(&mut self) -> Option<Box<Link>> {
        let unused = Backend::Memory(Machine::new(self.view().policy.settings().clone(), 0).into());
        match mem::replace(&mut self.backend, unused) {
            Backend::Memory(_) => None,
            Backend::Fleet(link) => Some(link),
        }
    }

    /// Opens a breaker in memory as enough failures would.
    #[cfg(feature = "test-util")]
    pub fn trip(&mut self, now: Time) {
        if let Backend::Memory(machine) = &mut self.backend {
            machine.trip(now);
        }
    }

    pub fn admit(&mut self, fast: &FastState, now: Time, clock: &Clock) -> PackedAdmission {
        let mut admission = self.state_machine().admit(now);
        let View { epoch, phase, .. } = self.view();
        let is_half_open = phase.is_half_open();
        match admission {
            Admission::Rejected(_) if is_half_open && self.own_rejections.take_companion() => {
                admission = Admission::Probe(LeaseId::COMPANION);
            }
            Admission::Rejected(_) => return fast.issue(admission, epoch, clock),
            Admission::Probe(lease) if lease != LeaseId::TRIAL => {
                self.own_rejections.start_probe(self.totals(fast.counters()).rejected);
                self.timing.watch(now);
            }
            _ => {}
        }
        let call = fast.issue(admission, epoch, clock);
        if self.view().policy.settings().times_calls() {
            call.timed_from(self.timing.start(now))
        } else {
            call
        }
    }

    /// Tells the adaptive policy of the traffic, if it is due to hear or `is_deciding`.
    pub fn observe(&mut self, counters: &ThreadCounters, is_deciding: bool, now: Time) {
        if self.view().policy.adaptive().is_some_and(|it| is_deciding || it.needs_traffic(now)) {
            let traffic = self.timing.traffic(self.totals(counters).calls());
            self.state_machine().adaptive().into_iter().for_each(|it| it.observe(traffic, now));
        }
    }

    /// Returns whether a dropped call had hung, in which case its failure is still to be counted.
    pub fn note_drop(&mut self, call: PackedAdmission, now: Time) -> bool {
        let proof =
            if self.view().policy.adaptive().is_some() { Proof::Slight } else { Proof::Strong };
        let failures = self.timing.note_drop(call.timed_since(), proof, now);
        for _ in 1..failures {
            self.state_machine().count(call.epoch(), Count::Failure(now));
        }
        failures > 0
    }

    /// Returns whether a probe or a limited call that did not succeed was only kept from its own
    /// nested call.
    pub fn excuses_probe(&mut self, shows_rejection: bool, counters: &ThreadCounters) -> bool {
        if !self.view().phase.is_half_open() {
            return shows_rejection;
        }
        self.own_rejections.excuses(shows_rejection, self.totals(counters).rejected)
    }

    /// Takes the outcome of a call that ended at `at`, and returns whether its error may be the
    /// cause of a trip.
    #[inline]
    pub fn finish(
        &mut self,
        call: PackedAdmission,
        outcome: Outcome,
        at: Time,
        counters: &ThreadCounters,
        clock: &Clock,
    ) -> bool {
        if outcome == Outcome::Success {
            self.successes += 1;
            self.timing.note_success(call.timed_since(), clock.now());
        } else if call.timed_since().is_some() {
            self.timing.spend(at);
        }
        if outcome != Outcome::Success
            && call.started() != Time::NEVER
            && let Some(adaptive) = self.state_machine().adaptive()
        {
            adaptive.note_unanswered(call.started(), at);
        }
        let is_sent =
            outcome.is_failure() && self.link().is_some_and(|it| it.replica().is_failure_urgent());
        // The fleet layer has to know which successes came before a failure.
        if is_sent {
            self.drain(counters);
        }
        match call.unpack() {
            Admission::Probe(LeaseId::COMPANION) if !self.view().phase.is_tripped() => {}
            Admission::Probe(LeaseId::COMPANION) => self.own_rejections.finish_companion(outcome),
            Admission::Probe(lease) => {
                let now = clock.now();
                self.observe(counters, true, now);
                self.state_machine().finish_probe(call.epoch(), lease, outcome, now);
                if *self.view().phase == Phase::Closed {
                    self.own_rejections = OwnRejections::default();
                }
            }
            Admission::Limited(place) => {
                self.state_machine().leave_place(call.epoch(), place, outcome, clock.now());
                self.count(call.epoch(), outcome, at, counters, clock);
            }
            Admission::Call => self.count(call.epoch(), outcome, at, counters, clock),
            Admission::Nested | Admission::Rejected(_) => {}
        }
        // The store's answer to a failure that is sent to it may trip the fleet.
        let may_have_tripped = is_sent || (outcome.is_failure() && self.view().has_changes);
        if may_have_tripped && let Some(events) = &mut self.events {
            events.forget_error();
        }
        may_have_tripped
    }

    /// Takes the outcome of a call that is no probe.
    #[inline]
    fn count(
        &mut self,
        epoch: Epoch,
        outcome: Outcome,
        at: Time,
        counters: &ThreadCounters,
        clock: &Clock,
    ) {
        self.observe(counters, false, at);
        let machine = self.state_machine();
        match outcome {
            Outcome::Ignored => {}
            Outcome::Success => {
                machine.count(epoch, Count::Success(at));
                let View { epoch, policy, .. } = machine.view();
                let until = policy.tally().end_of_bucket(at);
                self.count_successes(counters.reopen(epoch, at, until));
            }
            // Other threads' counters are only read when their successes could decide something.
            Outcome::Failure => {
                if machine.count(epoch, Count::Failure(at)) {
                    self.drain(counters);
                    self.observe(counters, true, at);
                    self.state_machine().check_trip(clock.now());
                }
            }
            Outcome::RetryAfter(_) => {
                machine.count(epoch, Count::Failure(at));
                self.observe(counters, true, at);
                self.state_machine().trip_as_asked(epoch, outcome, clock.now());
            }
        }
    }

    /// Counts the successes that calls have left in the threads' counters.
    pub fn drain(&mut self, counters: &ThreadCounters) {
        counters.drain(|undrained| self.count_successes(undrained));
    }

    fn count_successes(&mut self, undrained: UndrainedSuccesses) {
        let UndrainedSuccesses { epoch, successes, at } = undrained;
        if successes > 0 {
            self.successes += successes;
            self.state_machine().count(epoch, Count::Drained(at, successes));
        }
    }

    pub fn totals(&self, counters: &ThreadCounters) -> Totals {
        counters.totals(self.successes)
    }

    /// A streak that only the [`FastState`] has is left out.
    pub fn trouble(&self, now: Time) -> Trouble {
        let View { record, policy, .. } = self.view();
        let until = record.phase.holds_until();
        let has_failures = policy.counts(now).failures > 0
            || self.timing.is_unanswered()
            || self.view().limit().is_some();
        match record.phase {
            Phase::Forced(_) if now < until => Trouble::Force { until },
            Phase::Open { .. } if now < until => Trouble::Break { until },
            Phase::Closed if has_failures => Trouble::Failing,
            _ => Trouble::None,
        }
    }

    /// Returns whether `command` differs from the last one noted.
    pub fn note_command(&mut self, command: Command) -> bool {
        let latest = (command.id, command.force.is_some());
        let is_new = latest != (self.command_id, self.was_force);
        if is_new {
            (self.command_id, self.was_force) = latest;
        }
        is_new
    }

    pub fn events(&mut self) -> &mut EventQueue {
        self.events.get_or_insert_default()
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.events.as_ref()?.cause()
    }

    /// Queues the changes of state, and returns whether this thread is now the one to emit them.
    pub fn queue_events(&mut self) -> bool {
        !self.events().is_held() && {
            let changes = self.state_machine().take_changes();
            self.events().push(changes)
        }
    }
}
