use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::link::Link;
use super::member::Orphan;
use super::threads::on_store_thread;
use super::{Hub, Member, StoreHealth, Wait};
use crate::machine::{
    Admission, Change, Command, Count, Epoch, Force, LeaseId, Machine, Origin, Outcome, Reason,
    StateMachine, Time, View,
};

/// A process's own copy of a shared breaker. Each step goes to the machine first, and the link
/// notes what has to be sent to the store.
pub(crate) struct Replica {
    machine: Machine,
    link: Box<Link>,
}

impl Replica {
    pub fn new(
        machine: Machine,
        hub: &Arc<Hub>,
        id: &str,
        member: Weak<dyn Member>,
        is_key: bool,
    ) -> Self {
        let link = Link::new(Arc::clone(hub), id, member, machine.view().policy, is_key);
        Self { machine, link: Box::new(link) }
    }

    /// Takes the number of calls so far, whose growth shows that the breaker is in use.
    pub fn note_calls(&mut self, calls: u64, now: Time) {
        if self.link.note_calls(calls) {
            self.mark_used(now);
        }
    }

    /// The wait that a call needs before it asks for admission, if any.
    pub fn begin_wait(&mut self, now: Time) -> Option<Wait> {
        self.mark_used(now);
        let has_to_wait = !self.link.goes_alone()
            && !on_store_thread()
            && self.link.has_cause_to_wait(&self.machine, now);
        has_to_wait.then(|| Wait::new(self.link.enlist_waiter(), self.link.hub(), now))
    }

    /// Whether the store has answered since `since`, and only other processes held up a lease.
    pub fn was_contested(&self, since: Time) -> bool {
        self.link.was_contested(since)
    }

    pub fn health(&self) -> StoreHealth {
        self.link.health()
    }

    /// The breaker is being dropped. What it has not sent is sent without it.
    pub fn final_flush(mut self, id: impl FnOnce() -> String) {
        if !self.link.has_news(&self.machine) {
            return;
        }
        let (hub, seat) = self.link.orphan();
        if !hub.health.is_down() {
            let orphan: Arc<dyn Member> = Arc::new(Orphan { id: id(), replica: Mutex::new(self) });
            hub.post(|desk| desk.roster.adopt(seat, &orphan));
        }
    }

    /// Lets the link make a request, or take a reply.
    pub(super) fn sync<R>(&mut self, step: impl FnOnce(&mut Link, &mut Machine) -> R) -> R {
        step(&mut self.link, &mut self.machine)
    }
}

impl StateMachine for Replica {
    #[inline]
    fn view(&self) -> View<'_> {
        View {
            is_stale: self.link.is_stale(),
            is_failure_urgent: !self.link.is_summoned() && self.machine.is_counting(),
            ..self.machine.view()
        }
    }

    fn take_changes(&mut self) -> Vec<Change> {
        self.machine.take_changes()
    }

    fn expire(&mut self, now: Time) {
        self.machine.expire(now);
    }

    fn mark_used(&mut self, now: Time) {
        self.machine.expire(now);
        self.link.rouse(now, now);
    }

    /// While the store is in reach, a probe needs its lease, which comes through a [`Wait`].
    fn admit(&mut self, now: Time) -> Admission {
        self.mark_used(now);
        if self.link.goes_alone() {
            return self.link.admit_alone(&mut self.machine, now);
        }
        self.machine.phase().without_probe(now)
    }

    fn count(&mut self, epoch: Epoch, count: Count) -> bool {
        if self.machine.is_counting_in(epoch) {
            self.link.count(&self.machine, count);
        }
        self.machine.count(epoch, count)
    }

    /// Counts that are stale, and about to be renewed, trip nothing.
    fn check_trip(&mut self, now: Time) -> Option<Reason> {
        if self.link.is_stale() && !self.link.goes_alone() {
            return None;
        }
        self.machine.check_trip(now).inspect(|reason| self.link.tripped(*reason, now))
    }

    fn finish_probe(&mut self, epoch: Epoch, lease: LeaseId, outcome: Outcome, now: Time) {
        if epoch == self.machine.epoch() {
            self.machine.finish_probe(epoch, lease, outcome, now);
            self.link.settled(&self.machine, lease, outcome);
        }
    }

    fn command(&mut self, force: Option<Force>, now: Time) {
        self.machine.command(force, now);
        self.link.ordered(now);
    }

    fn follow_parent(&mut self, command: Command, origin: Origin, now: Time) {
        let record = self.machine.record();
        let (generation, was_binding) = (record.generation, record.is_binding(now));
        self.machine.follow_parent(command, origin, now);
        if generation != self.machine.record().generation {
            self.link.cleared(was_binding);
        }
    }
}
