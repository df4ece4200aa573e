//! What stands between one breaker's machine and its entry in the store.
//!
//! The machine never waits for the store: it takes each step at once. The link remembers the entry
//! as it last saw it, and whatever the machine has beyond that is news to send. This file notes
//! the machine's steps, `plan` makes requests of them, and `absorb` takes the replies.

mod absorb;
mod merge;
mod plan;

use std::sync::{Arc, Weak};

use super::offset::{Offset, StoreTime};
use super::pace::{FRESH, GAP, IDLE, UNSENT};
use super::roster::{Priority, SeatId};
use super::{Hub, Member, Signal, StoreHealth};
use crate::machine::{
    Admission, Count, Epoch, Generation, LeaseId, Machine, Outcome, Phase, Policy, Reason,
    StateMachine, Tally, Time,
};
use crate::store::{StoreError, Token};
use crate::warning::Warning;

pub(super) use absorb::Timing;
pub(super) use plan::Sent;

/// What a waiting call gets: a lease, or `None` once the replica is as current as it will get.
pub(crate) type Answer = Option<(Epoch, LeaseId)>;

/// What remains to do after a visit, once the breaker's lock is released.
#[derive(Default)]
pub(super) struct Aftermath {
    pub answered: Vec<Waiter>,
    pub warnings: Vec<Warning>,
    /// All that it had when the visit was planned has reached the store.
    pub flushed: bool,
    /// It is an orphan with nothing left to send.
    pub finished: bool,
}

type Waiter = Arc<Signal<Answer>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Attention {
    /// Idle. It makes no requests, so the copy may be out of date.
    Asleep,
    /// In use again, and calls wait for the first reply.
    Waking,
    Awake,
}

/// The entry as it was last seen.
#[derive(Clone, Copy, Debug)]
struct Base {
    version: Token,
    generation: Generation,
    offset: Offset,
    seen_at: Time,
    /// Its record is worthless, and has to be replaced even if the machine has no news.
    void: bool,
    /// The generation and serial of the newest record ever seen, which outlast a wipe.
    newest: (Generation, StoreTime),
    /// From when on every process has been adding to the fleet's counts, if there are any.
    began: Option<Time>,
    /// The entry holds this process's hash of settings.
    has_our_rules: bool,
}

/// A trip that stays in this process until the fleet's counts have confirmed or withdrawn it.
#[derive(Clone, Copy)]
struct Held {
    at: Time,
    by_rate: bool,
}

/// What only a breaker in trouble has, kept apart because every key has a link.
#[derive(Default)]
struct Pending {
    waiters: Vec<Waiter>,
    /// Outcomes of this half-open period's probes that the record does not have yet.
    probes: Vec<(LeaseId, Outcome)>,
    held: Option<Held>,
    /// The machine has had an order that the record does not have yet.
    order: bool,
    /// Buckets for the next batch to delete.
    expired: Vec<String>,
    /// Why the entry cannot be used.
    barred: Option<StoreError>,
    contested_at: Option<Time>,
}

pub(super) struct Link {
    hub: Arc<Hub>,
    seat: SeatId,
    base: Option<Base>,
    pending: Option<Box<Pending>>,
    unsent: Tally,
    /// The generation that `unsent` belongs to.
    counted_in: Generation,
    active_at: Time,
    calls: u64,
    last_request: Time,
    /// The store's count of outages at the last reply.
    outages: u32,
    attention: Attention,
    needs_read: bool,
    /// An urgent visit is on its way.
    summoned: bool,
    is_key: bool,
    is_orphan: bool,
}

impl Link {
    pub fn new(
        hub: Arc<Hub>,
        id: &str,
        member: Weak<dyn Member>,
        policy: &Policy,
        is_key: bool,
    ) -> Self {
        Self {
            seat: hub.desk(|desk| desk.roster.seat(id, member)),
            base: None,
            pending: None,
            unsent: policy.tally().recent(UNSENT),
            counted_in: 0,
            active_at: Time::MIN,
            calls: 0,
            last_request: Time::MIN,
            outages: hub.health.outages(),
            attention: Attention::Asleep,
            needs_read: true,
            summoned: false,
            is_key,
            is_orphan: false,
            hub,
        }
    }

    pub fn hub(&self) -> Arc<Hub> {
        Arc::clone(&self.hub)
    }

    pub fn health(&self) -> StoreHealth {
        self.barred()
            .map_or_else(|| self.hub.health.get(), |cause| StoreHealth::Down(cause.clone()))
    }

    /// Whether calls are decided without the store.
    pub fn goes_alone(&self) -> bool {
        !self.hub.health.is_worth_waiting() || self.barred().is_some()
    }

    pub fn is_stale(&self) -> bool {
        self.attention != Attention::Awake
    }

    pub fn is_summoned(&self) -> bool {
        self.summoned
    }

    pub fn was_contested(&self, since: Time) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.contested_at >= Some(since))
    }

    pub fn active_at(&self) -> Option<Time> {
        (self.attention != Attention::Asleep).then_some(self.active_at)
    }

    /// Notes a use at `at`. Returns the seat if the entry has to be read before it can be trusted.
    pub fn rouse(&mut self, at: Time, now: Time) -> Option<SeatId> {
        self.active_at = self.active_at.max(at);
        if self.attention == Attention::Asleep && now.since(at) < IDLE {
            (self.attention, self.needs_read) = (Attention::Waking, true);
            self.summon();
        }
        (self.attention == Attention::Waking).then_some(self.seat)
    }

    /// Returns whether there have been calls since it was last asked.
    pub fn note_calls(&mut self, calls: u64) -> bool {
        std::mem::replace(&mut self.calls, calls) != calls
    }

    pub fn admit_alone(&mut self, machine: &mut Machine, now: Time) -> Admission {
        self.attention = Attention::Awake;
        let admission = machine.admit(now);
        if matches!(admission, Admission::Probe(_)) {
            self.summon();
        }
        admission
    }

    /// Only as many calls wait for a lease as could get one.
    pub fn has_cause_to_wait(&mut self, machine: &Machine, now: Time) -> bool {
        self.is_stale()
            || (machine.free_probes(now) > 0 && self.waiters() < machine.free_probes(now))
    }

    pub fn enlist_waiter(&mut self) -> Waiter {
        let waiter = Arc::new(Signal::new());
        self.pending().waiters.push(Arc::clone(&waiter));
        self.summon();
        waiter
    }

    pub fn dismiss_waiters(&mut self) -> Vec<Waiter> {
        let waiters = self
            .pending
            .as_mut()
            .map(|pending| std::mem::take(&mut pending.waiters))
            .unwrap_or_default();
        waiters.iter().for_each(|waiter| _ = waiter.offer(None));
        waiters
    }

    pub fn count(&mut self, machine: &Machine, count: Count) {
        if std::mem::replace(&mut self.counted_in, machine.record().generation) != self.counted_in {
            self.unsent.clear();
        }
        self.unsent.add(count);
        if matches!(count, Count::Failure(_)) && !self.summoned {
            self.summon_at(self.last_request.plus(GAP));
        }
    }

    pub fn tripped(&mut self, reason: Reason, at: Time) {
        let by_rate = reason == Reason::FailureRate;
        let is_fresh = self.base.is_some_and(|base| at.since(base.seen_at) <= FRESH);
        if by_rate || (reason == Reason::FailuresInARow && !is_fresh) {
            self.pending().held = Some(Held { at, by_rate });
        }
        self.summon();
    }

    pub fn settled(&mut self, machine: &Machine, lease: LeaseId, outcome: Outcome) {
        let is_half_open = matches!(machine.record().phase, Phase::HalfOpen { .. });
        // An ignored probe can repeat without end, so an outage must not collect those.
        if is_half_open && (outcome == Outcome::Success || !self.goes_alone()) {
            self.pending().probes.push((lease, outcome));
        } else if !is_half_open {
            self.pending().probes.clear();
        }
        self.summon();
    }

    pub fn ordered(&mut self, now: Time) {
        let pending = self.pending();
        (pending.order, pending.held) = (true, None);
        pending.probes.clear();
        self.rouse(now, now);
        self.summon();
    }

    /// A parent's order has closed the key. An idle one tells the store only what others would
    /// notice, and the rest when it wakes.
    pub fn cleared(&mut self, was_binding: bool) {
        if let Some(pending) = &mut self.pending {
            (pending.order, pending.held) = (false, None);
            pending.probes.clear();
        }
        if was_binding || self.attention != Attention::Asleep {
            self.summon();
        }
    }

    /// Whether the store lacks something that it should get even if the breaker is dropped.
    pub fn has_news(&self, machine: &Machine) -> bool {
        let is_due = self.summoned || self.attention != Attention::Asleep;
        is_due && (!self.unsent.is_empty() || self.has_news_of_state(machine))
    }

    pub fn orphan(&mut self) -> (Arc<Hub>, SeatId) {
        self.is_orphan = true;
        (Arc::clone(&self.hub), self.seat)
    }

    fn has_news_of_state(&self, machine: &Machine) -> bool {
        let (generation, void) = self.base.map_or((0, false), |base| (base.generation, base.void));
        void || machine.record().generation != generation
            || self.pending.as_ref().is_some_and(|pending| !pending.probes.is_empty())
    }

    /// Whether there are unsent outcomes of the store's present generation.
    fn has_batch(&self) -> bool {
        !self.unsent.is_empty() && self.base.is_some_and(|base| base.generation == self.counted_in)
    }

    fn pending(&mut self) -> &mut Pending {
        self.pending.get_or_insert_default()
    }

    fn held(&self) -> Option<Held> {
        self.pending.as_ref()?.held
    }

    fn barred(&self) -> Option<&StoreError> {
        self.pending.as_ref()?.barred.as_ref()
    }

    fn waiters(&mut self) -> usize {
        let Some(pending) = &mut self.pending else {
            return 0;
        };
        pending.waiters.retain(|waiter| !waiter.is_closed());
        pending.waiters.len()
    }

    /// Queues by the time of the last request, so that a busy breaker cannot starve the others.
    fn summon(&mut self) {
        self.summon_at(self.last_request);
    }

    fn summon_at(&mut self, time: Time) {
        self.summoned = true;
        self.schedule(Priority::Urgent, time);
    }

    fn schedule(&self, priority: Priority, time: Time) {
        self.hub.post(|desk| desk.roster.schedule(self.seat, priority, time));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        drop(self.hub.post(|desk| desk.roster.vacate(self.seat)));
    }
}
