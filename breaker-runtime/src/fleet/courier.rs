//! Turns the breakers that are due into rounds of requests, and hands them the replies. It does no
//! I/O, so a simulation can drive it as a thread does.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::health::News;
use super::hub::{Checkup, Desk, Flush};
use super::link::{Aftermath, Link, Sent, Timing};
use super::pace::{QUICK, RETRY, ROUND, TOO_LATE};
use super::roster::{Due, Priority, SeatId};
use super::{Hub, Member};
use crate::machine::{Machine, Time};
use crate::store::{Action, Batch, Edit, IO_TIMEOUT, Reply, Request, StoreError};

/// Requests that travel together.
#[derive(Default)]
pub(crate) struct Round {
    pub requests: Vec<Request>,
    /// One for each request, or none in a test of the store.
    senders: Vec<(Due, Sent)>,
    checkups: Vec<Checkup>,
}

impl Round {
    fn has_news(&self) -> bool {
        !self.senders.is_empty()
            && self.requests.iter().any(|request| request.action != Action::Read)
    }
}

pub(crate) struct Courier {
    hub: Arc<Hub>,
    /// Set while the store is in doubt: when to test it. No other round goes out until it passes.
    test_at: Option<Time>,
    pause: Duration,
    /// The entries of the last round that failed. A test reads them too, as a cluster can fail in
    /// part.
    suspects: Vec<String>,
    ever_answered: bool,
    /// Rounds with a breaker's write that have failed since one succeeded.
    failed_writes: u8,
    flushes: Vec<Flush>,
    /// The breakers that those flushes wait for.
    owed: BTreeSet<SeatId>,
    /// Nothing that those flushes wait for has been lost.
    whole: bool,
}

impl Courier {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            test_at: None,
            pause: RETRY.0,
            suspects: Vec::new(),
            ever_answered: false,
            failed_writes: 0,
            flushes: Vec::new(),
            owed: BTreeSet::new(),
            whole: true,
        }
    }

    /// Returns false once there will never be work again.
    pub(super) fn wait_for_work(&self) -> bool {
        self.hub.wait_for_work(|desk| self.due(desk))
    }

    #[cfg(test)]
    pub fn next_due(&self) -> Time {
        self.hub.desk(|desk| self.due(desk))
    }

    fn due(&self, desk: &Desk) -> Time {
        if desk.flushes.is_empty() && desk.checkups.is_empty() {
            self.test_at.unwrap_or_else(|| desk.roster.next_due())
        } else {
            Time::MIN
        }
    }

    /// The round that is due, if any. It has to be handed to [`finish`](Self::finish) before the
    /// next is asked for.
    pub fn next_round(&mut self) -> Option<Round> {
        let now = self.hub.clock.now();
        let checkups = self.take_errands(now);
        let round = match self.test_at {
            _ if !checkups.is_empty() => self.test(checkups),
            Some(due) if due <= now => self.test(checkups),
            Some(_) => Round::default(),
            None => self.gather(now),
        };
        self.report_flushes();
        (!round.requests.is_empty()).then_some(round)
    }

    /// `sent` is when the requests left, after any connecting.
    pub fn finish(&mut self, round: Round, sent: Time, result: Result<Vec<Reply>, StoreError>) {
        let timing = Timing { sent, received: self.hub.clock.now() };
        let took = timing.received.since(sent);
        match result.and_then(|replies| vet(&round, replies, took)) {
            Ok(replies) => {
                if round.has_news() {
                    self.failed_writes = 0;
                }
                self.hub.health.answered(took < QUICK, self.is_relapsing());
                (self.test_at, self.ever_answered) = (None, true);
                if self.failed_writes < 2 {
                    self.pause = RETRY.0;
                }
                self.suspects.clear();
                round.checkups.iter().for_each(|checkup| checkup.send(Ok(())));
                self.deliver(round, replies, timing);
            }
            Err(cause) => self.fail(round, &cause, timing),
        }
        self.report_flushes();
    }

    fn take_errands(&mut self, now: Time) -> Vec<Checkup> {
        self.hub.desk(|desk| {
            if !desk.flushes.is_empty() {
                self.flushes.append(&mut desk.flushes);
                self.owed.extend(desk.roster.scheduled());
                self.owed
                    .iter()
                    .for_each(|seat| desk.roster.schedule(*seat, Priority::Urgent, now));
            }
            mem::take(&mut desk.checkups)
        })
    }

    /// A write, because a store that is full or read-only still answers reads.
    fn test(&self, checkups: Vec<Checkup>) -> Round {
        let write = Batch {
            generation: 0,
            edits: vec![("ok".into(), Edit::Set(1))],
            keep: Duration::from_secs(60),
        };
        let mut requests =
            vec![Request { id: self.hub.prefix.health_id(), action: Action::Apply(write) }];
        requests.extend(
            self.suspects.iter().map(|id| Request { id: id.clone(), action: Action::Read }),
        );
        Round { requests, senders: Vec::new(), checkups }
    }

    fn gather(&mut self, now: Time) -> Round {
        let due: Vec<Due> = self
            .hub
            .desk(|desk| std::iter::from_fn(|| desk.roster.take_due(now)).take(ROUND).collect());
        let mut round = Round::default();
        let mut parents: Vec<(Arc<dyn Member>, Time)> = Vec::new();
        for due in due {
            let parent = due.member.parent();
            let active_at = self.plan(due, &mut round, now);
            let Some((parent, active_at)) = parent.zip(active_at) else {
                continue;
            };
            match parents.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &parent)) {
                Some((_, latest)) => *latest = active_at.max(*latest),
                None => parents.push((parent, active_at)),
            }
        }
        // A key must know its parent's orders, so the parent is awake for as long as any key.
        for (member, active_at) in parents {
            if let Some(Some(seat)) = with_link(&*member, |link, _| link.rouse(active_at, now))
                && round.senders.iter().all(|(due, _)| due.seat != seat)
            {
                self.plan(Due { seat, member, stirred: false }, &mut round, now);
            }
        }
        round
    }

    /// Returns when the breaker was last used, if it is awake.
    fn plan(&mut self, due: Due, round: &mut Round, now: Time) -> Option<Time> {
        // Two breakers of one process can share an entry, and a round holds an id only once.
        if round.senders.iter().any(|(other, _)| other.seat.shares_entry_with(due.seat)) {
            self.hub.desk(|desk| desk.roster.put_back(&due, now));
            return None;
        }
        let (request, aftermath, active_at) = with_link(&*due.member, |link, machine| {
            let (request, aftermath) = link.plan(machine, due.stirred);
            (request, aftermath, link.active_at())
        })?;
        self.follow_up(&due, aftermath);
        if let Some((action, sent)) = request {
            round.requests.push(Request { id: due.member.id(), action });
            round.senders.push((due, sent));
        }
        active_at
    }

    fn deliver(&mut self, round: Round, replies: Vec<Reply>, timing: Timing) {
        let mut deliveries: Vec<_> = round.senders.into_iter().zip(replies).collect();
        deliveries.sort_by_key(|((_, sent), _)| sent.is_for_key);
        for ((due, sent), reply) in deliveries {
            let absorb =
                |link: &mut Link, machine: &mut Machine| link.absorb(machine, sent, reply, timing);
            if let Some(aftermath) = with_link(&*due.member, absorb) {
                self.follow_up(&due, aftermath);
            }
            if self.owed.contains(&due.seat) {
                self.hub
                    .desk(|desk| desk.roster.schedule(due.seat, Priority::Urgent, timing.received));
            }
        }
    }

    fn follow_up(&mut self, due: &Due, aftermath: Aftermath) {
        aftermath.answered.iter().for_each(|waiter| waiter.wake());
        aftermath.warnings.into_iter().for_each(|warning| due.member.warn(warning));
        if aftermath.flushed {
            self.owed.remove(&due.seat);
        }
        if aftermath.finished {
            drop(self.hub.desk(|desk| desk.roster.vacate(due.seat)));
        }
    }

    fn fail(&mut self, round: Round, cause: &StoreError, timing: Timing) {
        let timed_out = timing.received.since(timing.sent) >= IO_TIMEOUT.mul_f32(0.9);
        if round.has_news() {
            self.failed_writes = self.failed_writes.saturating_add(1);
            self.whole &= self.flushes.is_empty();
        }
        // Servers and proxies close idle connections, which is no outage if the next one works.
        let is_outage =
            timed_out || !self.ever_answered || round.senders.is_empty() || self.failed_writes >= 2;
        if !round.senders.is_empty() {
            self.suspects = round.requests.into_iter().map(|request| request.id).collect();
        }
        for (due, sent) in round.senders {
            with_link(&*due.member, |link, _| link.lost(&sent));
        }
        self.test_at = Some(timing.received);
        if is_outage {
            let news = match () {
                () if self.is_relapsing() => News::None,
                () if !self.ever_answered && !timed_out => News::Cause,
                () => News::Outage,
            };
            self.hub.health.failed(cause, news);
            self.test_at = Some(timing.received.plus(self.pause));
            self.pause = (self.pause * 2).min(RETRY.1);
            round.checkups.iter().for_each(|checkup| checkup.send(Err(cause.clone())));
            self.release_waiters();
        }
    }

    /// The store passes its tests, and then refuses the breakers' own writes again.
    fn is_relapsing(&self) -> bool {
        self.failed_writes > 2
    }

    fn release_waiters(&mut self) {
        let (members, orphans) =
            self.hub.desk(|desk| (desk.roster.urgent_members(), desk.roster.take_orphans()));
        for member in members {
            let waiters = with_link(&*member, |link, _| link.dismiss_waiters());
            waiters.iter().flatten().for_each(|waiter| waiter.wake());
        }
        drop(orphans);
    }

    fn report_flushes(&mut self) {
        if self.flushes.is_empty() {
            return;
        }
        let down = self.hub.health.is_down();
        self.flushes.retain(|flush| !flush.is_closed());
        self.hub.desk(|desk| self.owed.retain(|seat| desk.roster.is_seated(*seat)));
        if down || self.owed.is_empty() || self.flushes.is_empty() {
            self.flushes.drain(..).for_each(|flush| flush.send(self.whole && !down));
            self.owed.clear();
            self.whole = true;
        }
    }
}

/// Refuses replies that cannot be acted on.
fn vet(round: &Round, replies: Vec<Reply>, took: Duration) -> Result<Vec<Reply>, StoreError> {
    if replies.len() != round.requests.len() {
        return Err(StoreError::new(format_args!(
            "it gave {} replies to {} requests",
            replies.len(),
            round.requests.len()
        )));
    }
    if took > TOO_LATE {
        return Err(StoreError::new(format_args!("it took {took:.1?} to answer")));
    }
    match replies.first() {
        Some(Err(cause)) if round.senders.is_empty() => Err(cause.clone()),
        _ => Ok(replies),
    }
}

fn with_link<R>(member: &dyn Member, step: impl FnOnce(&mut Link, &mut Machine) -> R) -> Option<R> {
    let (mut step, mut result) = (Some(step), None);
    member.visit(&mut |replica| {
        result = step.take().map(|step| replica.sync(step));
    });
    result
}
