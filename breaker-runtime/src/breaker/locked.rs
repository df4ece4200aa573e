//! The part of a breaker that is behind its lock.

use std::mem;

use super::counters::{ThreadCounters, UndrainedSuccesses};
use super::snapshot::Totals;
use crate::clock::Clock;
use crate::fleet::Link;
use crate::machine::{
    Admission, Change, Command, Count, Generation, Machine, Outcome, PackedAdmission, StateMachine,
    Time, View,
};

pub(super) struct Locked {
    backend: Backend,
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
    pub fn new(backend: Backend, command: Command) -> Self {
        let (command_id, was_force) = (command.id, command.force.is_some());
        Self { backend, successes: 0, command_id, was_force, is_emitting: false }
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

    /// `None` in memory.
    pub fn link(&mut self) -> Option<&mut Link> {
        match &mut self.backend {
            Backend::Memory(_) => None,
            Backend::Fleet(link) => Some(link),
        }
    }

    /// Takes the link out of a breaker that is being dropped.
    pub fn take_link(&mut self) -> Option<Box<Link>> {
        let unused = Backend::Memory(Machine::new(*self.view().policy.settings(), 0).into());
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
        }
        // The fleet layer has to know which successes came before a failure.
        if outcome == Outcome::Failure
            && self.link().is_some_and(|it| it.replica().is_failure_urgent())
        {
            self.drain(counters);
        }
        let machine = self.state_machine();
        match (call.unpack(), outcome) {
            (Admission::Probe(lease), _) => {
                machine.finish_probe(call.epoch(), lease, outcome, clock.now());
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
