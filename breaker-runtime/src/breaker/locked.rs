//! The part of a breaker that is behind its lock.

use std::mem;

use super::counters::{ThreadCounters, UndrainedSuccesses};
use super::eviction::Trouble;
use super::fast_state::FastState;
use super::own_rejections::OwnRejections;
use super::snapshot::Totals;
use crate::clock::Clock;
use crate::fleet::Link;
use crate::machine::{
    Admission, Budget, Change, Command, Count, Generation, LeaseId, Machine, Outcome,
    PackedAdmission, Phase, StateMachine, Time, Timing, View,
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
    /// Some thread is emitting events, and will emit any new ones too.
    is_emitting: bool,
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
            is_emitting: false,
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
        if self.times_calls() { call.timed_from(self.timing.start(now)) } else { call }
    }

    /// `slow_call` takes the place of the usual time.
    fn times_calls(&self) -> bool {
        self.view().policy.settings().slow_call().is_none()
    }

    /// Returns whether a dropped call had hung, in which case its failure is still to be counted.
    pub fn note_drop(&mut self, call: PackedAdmission, now: Time) -> bool {
        let failures = self.timing.note_drop(call.timed_since(), now);
        for _ in 1..failures {
            self.state_machine().count(call.epoch(), Count::Failure(now));
        }
        failures > 0
    }

    /// Returns whether a probe that did not succeed was only kept from its own nested call.
    pub fn excuses_probe(&mut self, shows_rejection: bool, counters: &ThreadCounters) -> bool {
        self.own_rejections.excuses(shows_rejection, self.totals(counters).rejected)
    }

    /// Takes the outcome of a call that ended at `at`.
    #[inline]
    pub fn finish(
        &mut self,
        call: PackedAdmission,
        outcome: Outcome,
        at: Time,
        counters: &ThreadCounters,
        clock: &Clock,
    ) {
        if outcome == Outcome::Success {
            self.successes += 1;
            self.timing.note_success(call.timed_since(), clock.now());
        } else if call.timed_since().is_some() {
            self.timing.spend(at);
        }
        // The fleet layer has to know which successes came before a failure.
        if outcome == Outcome::Failure
            && self.link().is_some_and(|it| it.replica().is_failure_urgent())
        {
            self.drain(counters);
        }
        let machine = self.state_machine();
        match (call.unpack(), outcome) {
            (Admission::Probe(LeaseId::COMPANION), _) => {
                self.own_rejections.finish_companion(outcome);
            }
            (Admission::Probe(lease), _) => {
                machine.finish_probe(call.epoch(), lease, outcome, clock.now());
                if *machine.view().phase == Phase::Closed {
                    self.own_rejections = OwnRejections::default();
                }
            }
            (Admission::Call, Outcome::Success) => {
                machine.count(call.epoch(), Count::Success(at));
                let View { epoch, policy, .. } = machine.view();
                let until = policy.tally().end_of_bucket(at);
                self.count_successes(counters.reopen(epoch, at, until));
            }
            // Other threads' counters are only read when their successes could decide something.
            (Admission::Call, Outcome::Failure) => {
                let may_trip = machine.count(call.epoch(), Count::Failure(at));
                if may_trip {
                    self.drain(counters);
                    self.state_machine().check_trip(clock.now());
                }
            }
            _ => {}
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
        let has_failures = policy.tally().counts(now).failures > 0 || self.timing.is_unanswered();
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

    /// Returns whether this thread is now the one to call [`next_changes`](Self::next_changes).
    pub fn start_emitting(&mut self) -> bool {
        !mem::replace(&mut self.is_emitting, true)
    }

    /// The changes to emit. After `None`, any thread may start emitting again.
    pub fn next_changes(&mut self) -> Option<Vec<Change>> {
        let changes = self.state_machine().take_changes();
        self.is_emitting = !changes.is_empty();
        self.is_emitting.then_some(changes)
    }
}
