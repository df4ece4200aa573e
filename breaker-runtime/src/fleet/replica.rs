use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::link::Link;
use super::member::Orphan;
use super::{Answer, Hub, Member, Signal, StoreHealth};
use crate::core::{Admission, Count, Decree, Epoch, LeaseId, Machine, Order, Outcome, Time};

/// What a call is to do next.
pub(crate) enum Decision {
    Decided(Admission),
    /// Wait for the store's word, and then ask again without waiting.
    Wait(Arc<Signal<Answer>>),
}

/// A process's own copy of a breaker. Each step goes to the machine first, and the link, if there
/// is a store, notes what the fleet has to hear of it.
pub(crate) struct Replica {
    pub machine: Machine,
    pub(super) link: Option<Box<Link>>,
}

impl Replica {
    pub fn alone(machine: Machine) -> Self {
        Self { machine, link: None }
    }

    pub fn shared(
        machine: Machine,
        hub: &Arc<Hub>,
        id: &str,
        member: Weak<dyn Member>,
        is_key: bool,
    ) -> Self {
        let link = Link::new(Arc::clone(hub), id, member, machine.settings(), is_key);
        Self { machine, link: Some(Box::new(link)) }
    }

    pub fn admit(&mut self, now: Time, may_wait: bool) -> Decision {
        self.touch(now);
        let machine = &mut self.machine;
        let Some(link) = &mut self.link else {
            return Decision::Decided(machine.admit(now));
        };
        if link.goes_alone() {
            return Decision::Decided(link.admit_alone(machine, now));
        }
        if may_wait && link.has_cause_to_wait(machine, now) {
            return Decision::Wait(link.enlist_waiter());
        }
        Decision::Decided(machine.with_phase(|phase| phase.without_probe(now)))
    }

    pub fn count(&mut self, epoch: Epoch, count: Count) {
        if self.machine.count(epoch, count)
            && let Some(link) = &mut self.link
        {
            link.count(&self.machine, count);
        }
    }

    /// Opens the breaker if its counts say so, unless they are stale and about to be renewed.
    pub fn judge(&mut self, now: Time) {
        if self.link.as_ref().is_some_and(|link| link.is_stale() && !link.goes_alone()) {
            return;
        }
        if let Some((reason, link)) = self.machine.judge(now).zip(self.link.as_mut()) {
            link.tripped(reason, now);
        }
    }

    pub fn settle(&mut self, epoch: Epoch, lease: LeaseId, outcome: Outcome, now: Time) {
        if epoch == self.machine.epoch() {
            self.machine.settle(lease, outcome, now);
            if let Some(link) = &mut self.link {
                link.settled(&self.machine, lease, outcome);
            }
        }
    }

    pub fn obey(&mut self, order: Order, now: Time) {
        self.machine.obey(order, now);
        if let Some(link) = &mut self.link {
            link.ordered(now);
        }
    }

    pub fn inherit(&mut self, decree: Decree, now: Time) {
        let (generation, was_binding) =
            (self.machine.circuit().generation, self.machine.circuit().is_binding(now));
        self.machine.expire(now);
        self.machine.inherit(decree, now);
        if let Some(link) =
            self.link.as_mut().filter(|_| generation != self.machine.circuit().generation)
        {
            link.cleared(was_binding);
        }
    }

    /// Someone is using the breaker, so it has to be current.
    pub fn touch(&mut self, now: Time) {
        self.machine.expire(now);
        if let Some(link) = &mut self.link {
            link.rouse(now, now);
        }
    }

    /// Takes the number of calls so far, whose growth shows that the breaker is in use.
    pub fn note_calls(&mut self, calls: u64, now: Time) {
        if self.link.as_mut().is_some_and(|link| link.note_calls(calls)) {
            self.touch(now);
        }
    }

    /// Whether calls must come here, as the copy may be out of date.
    pub fn is_stale(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_stale())
    }

    /// Whether the next failure must come here, to hurry the next batch.
    pub fn awaits_failure(&self) -> bool {
        self.link.as_ref().is_some_and(|link| !link.is_summoned())
    }

    /// Whether the store has answered since `since`, and only other processes held up a lease.
    pub fn was_contested(&self, since: Time) -> bool {
        self.link.as_ref().is_some_and(|link| link.was_contested(since))
    }

    pub fn health(&self) -> Option<StoreHealth> {
        self.link.as_ref().map(|link| link.health())
    }

    /// The breaker is being dropped. What it has not sent is sent without it.
    pub fn bequeath(&mut self, id: impl FnOnce() -> String) {
        let Some(mut link) = self.link.take().filter(|link| link.has_news(&self.machine)) else {
            return;
        };
        let (hub, seat) = link.orphan();
        if !hub.health.is_down() {
            let replica = Mutex::new(Self { machine: self.machine.clone(), link: Some(link) });
            let orphan: Arc<dyn Member> = Arc::new(Orphan { id: id(), replica });
            hub.post(|desk| desk.roster.adopt(seat, &orphan));
        }
    }
}
