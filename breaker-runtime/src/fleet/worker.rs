//! Turns the visits that are due into rounds of requests, and hands out the replies. It does no
//! I/O, so a simulation can drive it as a thread does.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::client::{Checkup, Flush, StoreClient, Work};
use super::entry::{Offset, Reading};
use super::health::News;
use super::member::Synced;
use super::pace::{MAX_CALL_WAIT, MAX_ROUND, RETRY_PAUSES};
use super::schedule::{Due, SlotId};
use crate::machine::Time;
use crate::store::{Action, Batch, Edit, IO_TIMEOUT, Reply, Request, StoreError};

/// Replies that took longer than this are too old to act on.
const TOO_LATE: Duration = Duration::from_secs(2);

/// Requests that travel together.
#[derive(Default)]
pub(crate) struct Round {
    pub requests: Vec<Request>,
    /// One for each request, or none in a test of the store.
    senders: Vec<Due>,
    checkups: Vec<Checkup>,
}

impl Round {
    fn has_writes(&self) -> bool {
        !self.senders.is_empty() && self.requests.iter().any(|it| it.action != Action::Read)
    }
}

pub(crate) struct Worker {
    client: Arc<StoreClient>,
    /// The store's clock, once it has been read.
    offset: Option<Offset>,
    /// Set while the store is in doubt: when to test it. No other round goes out until it passes.
    test_at: Option<Time>,
    pause: Duration,
    /// The entries of the last round that failed. A test reads them too, as a cluster can fail in
    /// part.
    suspects: Vec<String>,
    /// The last round succeeded, so the next one uses its connection.
    is_connected: bool,
    /// Rounds with a member's write that have failed since one succeeded.
    failed_writes: u8,
    flushing: Option<Flushing>,
}

struct Flushing {
    flushes: Vec<Flush>,
    /// The members that they wait for.
    owed: BTreeSet<SlotId>,
    /// Nothing that they wait for has been lost.
    is_whole: bool,
}

impl Worker {
    pub fn new(client: Arc<StoreClient>) -> Self {
        Self {
            client,
            offset: None,
            test_at: None,
            pause: RETRY_PAUSES.0,
            suspects: Vec::new(),
            is_connected: false,
            failed_writes: 0,
            flushing: None,
        }
    }

    /// Returns false once there will never be work again.
    pub(super) fn wait_for_work(&mut self) -> bool {
        let has_work = self.client.wait_for_work(|work| self.due(work));
        if let Some(flushing) = self.flushing.take_if(|_| !has_work) {
            flushing.flushes.iter().for_each(|flush| flush.send(flushing.is_whole));
        }
        has_work
    }

    #[cfg(test)]
    pub fn next_due(&self) -> Time {
        self.due(&self.client.lock())
    }

    fn due(&self, work: &Work) -> Time {
        if work.flushes.is_empty() && work.checkups.is_empty() {
            self.test_at.unwrap_or_else(|| work.schedule.next_due())
        } else {
            Time::MIN
        }
    }

    /// The round that is due, if any. It has to be handed to [`finish`](Self::finish) before the
    /// next is asked for.
    pub fn next_round(&mut self) -> Option<Round> {
        let now = self.client.clock.now();
        self.client.health.set_busy_since(now);
        let checkups = self.take_questions(now);
        let round = match self.test_at {
            _ if !checkups.is_empty() => self.test(checkups),
            Some(due) if due <= now => self.test(checkups),
            Some(_) => Round::default(),
            None => self.gather(now),
        };
        self.answer_flushes();
        if round.requests.is_empty() {
            self.client.health.set_busy_since(Time::NEVER);
            return None;
        }
        Some(round)
    }

    /// `sent` is when the requests left, after any connecting.
    pub fn finish(&mut self, round: Round, sent: Time, result: Result<Vec<Reply>, StoreError>) {
        let received = self.client.clock.now();
        self.client.health.set_busy_since(received);
        let took = received.since(sent);
        match result.and_then(|replies| vet(&round, replies, took)) {
            Ok(replies) => {
                if round.has_writes() {
                    self.failed_writes = 0;
                }
                self.client.health.answered(took < MAX_CALL_WAIT, self.is_relapsing());
                (self.test_at, self.is_connected) = (None, true);
                if self.failed_writes < 2 {
                    self.pause = RETRY_PAUSES.0;
                }
                self.suspects.clear();
                // A fault of the tested entry alone says nothing of the others.
                let test = replies[0].as_ref().map(drop).map_err(Clone::clone);
                round.checkups.iter().for_each(|checkup| checkup.send(test.clone()));
                self.deliver(round, replies, sent, received);
            }
            Err(cause) => self.fail(round, &cause, took, received),
        }
        self.answer_flushes();
        self.client.health.set_busy_since(Time::NEVER);
    }

    fn take_questions(&mut self, now: Time) -> Vec<Checkup> {
        let work = &mut *self.client.lock();
        if !work.flushes.is_empty() {
            let new = || Flushing { flushes: Vec::new(), owed: BTreeSet::new(), is_whole: true };
            let flushing = self.flushing.get_or_insert_with(new);
            flushing.flushes.append(&mut work.flushes);
            for (slot, priority) in work.schedule.booked() {
                flushing.owed.insert(slot);
                work.schedule.book(slot, priority, now);
            }
        }
        mem::take(&mut work.checkups)
    }

    /// A write, because a store that is full or read-only still answers reads.
    fn test(&self, checkups: Vec<Checkup>) -> Round {
        let edits = vec![("ok".into(), Edit::Set(1))];
        let write = Action::Apply(Batch { generation: 0, edits, keep: Duration::from_secs(60) });
        let mut requests = vec![Request { id: self.client.prefix.health_id(), action: write }];
        let read = |id: &String| Request { id: id.clone(), action: Action::Read };
        requests.extend(self.suspects.iter().map(read));
        Round { requests, senders: Vec::new(), checkups }
    }

    fn gather(&mut self, now: Time) -> Round {
        let visits = self.client.lock().schedule.take_due(MAX_ROUND, now);
        let (mut round, offset) = (Round::default(), self.offset.unwrap_or_default());
        for due in visits {
            // Two breakers of one process can share an entry, and a round holds an id only once.
            if round.senders.iter().any(|other| other.slot.shares_entry_with(due.slot)) {
                let schedule = &mut self.client.lock().schedule;
                match due.is_announced {
                    true => schedule.announce(due.slot, due.priority, now),
                    false => schedule.book(due.slot, due.priority, now),
                }
                continue;
            }
            let (action, has_news) =
                visit(&due, |it| it.poll_request(due.is_announced, offset, now));
            match action.flatten() {
                Some(action) => {
                    round.requests.push(Request { id: due.member.id(), action });
                    round.senders.push(due);
                }
                None => self.end_visit(&due, has_news, !has_news),
            }
        }
        round
    }

    fn deliver(&mut self, round: Round, replies: Vec<Reply>, sent: Time, now: Time) {
        for (due, reply) in round.senders.into_iter().zip(replies) {
            let reading = reply.map(|entry| {
                let offset = Offset::refine(self.offset, entry.now, sent, now);
                Reading { entry, offset: *self.offset.insert(offset), now }
            });
            let (effects, has_news) = visit(&due, |it| it.on_reply(&reading, now));
            let effects = effects.unwrap_or_default();
            effects.warnings.into_iter().for_each(|warning| due.member.warn(warning));
            self.end_visit(&due, has_news, effects.is_flushed);
            if self.flushing.as_ref().is_some_and(|it| it.owed.contains(&due.slot)) {
                self.client.lock().schedule.book(due.slot, due.priority, now);
            }
        }
        // What the keys have sent has yet to be listed in their indexes.
        if let Some(flushing) = &mut self.flushing {
            flushing.owed.extend(self.client.lock().schedule.kept_breakers());
        }
    }

    fn end_visit(&mut self, due: &Due, has_news: bool, is_flushed: bool) {
        if let Some(flushing) = self.flushing.as_mut().filter(|_| is_flushed) {
            flushing.owed.remove(&due.slot);
        }
        let mut work = self.client.lock();
        let waiters = work.waiters.remove(&due.slot);
        let released = (!has_news).then(|| work.schedule.release(due.slot));
        drop(work);
        waiters.iter().flatten().for_each(|waiter| waiter.send(()));
        drop(released);
    }

    fn fail(&mut self, round: Round, cause: &StoreError, took: Duration, now: Time) {
        let timed_out = took >= IO_TIMEOUT.mul_f32(0.9);
        let was_connected = mem::take(&mut self.is_connected);
        if round.has_writes() {
            self.failed_writes = self.failed_writes.saturating_add(1);
            self.flushing.iter_mut().for_each(|flushing| flushing.is_whole = false);
        }
        if !round.senders.is_empty() {
            self.suspects = round.requests.into_iter().map(|request| request.id).collect();
        }
        round.senders.iter().for_each(|due| _ = visit(due, |it| it.on_loss()));
        self.test_at = Some(now);
        // Servers and proxies close idle connections, which is no outage if the next one works.
        if was_connected {
            self.client.lock().checkups.extend(round.checkups);
        } else {
            round.checkups.iter().for_each(|checkup| checkup.send(Err(cause.clone())));
        }
        if was_connected && !timed_out && self.failed_writes < 2 {
            return;
        }
        let news = match () {
            () if self.is_relapsing() => News::None,
            () if self.client.health.answers() == 0 && !timed_out => News::Cause,
            () => News::Outage,
        };
        self.client.health.failed(cause, news);
        self.test_at = Some(now.plus(self.pause));
        self.pause = (self.pause * 2).min(RETRY_PAUSES.1);
        let mut work = self.client.lock();
        let (waiters, released) = (mem::take(&mut work.waiters), work.schedule.release_all());
        drop(work);
        waiters.values().flatten().for_each(|waiter| waiter.send(()));
        drop(released);
    }

    /// The store passes its tests, and then refuses the members' own writes again.
    fn is_relapsing(&self) -> bool {
        self.failed_writes > 2
    }

    fn answer_flushes(&mut self) {
        let Some(flushing) = &mut self.flushing else { return };
        flushing.flushes.retain(|flush| !flush.is_closed());
        let work = self.client.lock();
        flushing.owed.retain(|slot| work.schedule.contains(*slot));
        drop(work);
        let is_down = self.client.health.is_down();
        if is_down || flushing.owed.is_empty() || flushing.flushes.is_empty() {
            flushing.flushes.iter().for_each(|flush| flush.send(flushing.is_whole && !is_down));
            self.flushing = None;
        }
    }
}

/// Refuses replies that cannot be acted on.
fn vet(round: &Round, replies: Vec<Reply>, took: Duration) -> Result<Vec<Reply>, StoreError> {
    let (got, asked) = (replies.len(), round.requests.len());
    if got != asked {
        Err(StoreError::new(format_args!("it gave {got} replies to {asked} requests")))
    } else if took > TOO_LATE {
        Err(StoreError::new(format_args!("it took {took:.1?} to answer")))
    } else {
        Ok(replies)
    }
}

/// Also returns whether the member has something to send afterwards.
fn visit<R>(due: &Due, step: impl FnOnce(&mut dyn Synced) -> R) -> (Option<R>, bool) {
    let (mut step, mut result) = (Some(step), (None, false));
    due.member.visit(&mut |synced| {
        result = (step.take().map(|step| step(synced)), synced.has_news());
    });
    result
}
