//! A call's wait for the store, to read the breaker's state or to lease a probe.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::client::{StoreClient, enqueue};
use super::pace::MAX_CALL_WAIT;
use super::schedule::SlotId;
use super::signal::Signal;
use crate::machine::{LeaseId, Time};

/// Each reply for its breaker wakes it, and the call then asks for admission again.
pub(crate) struct Wait {
    client: Arc<StoreClient>,
    woken: Arc<Signal<()>>,
    /// The lease that the call has asked for.
    pub(super) claim: Option<LeaseId>,
    /// On the breaker's clock, and for blocking on.
    deadline: Time,
    real_deadline: Instant,
    /// The store's count of answered rounds when it began.
    answers: u32,
    has_alarm: bool,
    has_given_up: bool,
}

// It is a part of users' futures, and runs none of their code.
impl UnwindSafe for Wait {}
impl RefUnwindSafe for Wait {}

impl Wait {
    pub(super) fn new(client: &Arc<StoreClient>, now: Time) -> Self {
        Self {
            client: Arc::clone(client),
            woken: Arc::new(Signal::new()),
            claim: None,
            deadline: now.plus(MAX_CALL_WAIT),
            real_deadline: Instant::now() + MAX_CALL_WAIT,
            answers: client.health.answers(),
            has_alarm: false,
            has_given_up: false,
        }
    }

    pub(super) fn enlist(&mut self, slot: SlotId, claim: Option<LeaseId>) {
        self.claim = claim;
        self.client.with_work(|work| enqueue(work.waiters.entry(slot).or_default(), &self.woken));
    }

    pub(super) fn is_over(&self, now: Time) -> bool {
        self.has_given_up || now >= self.deadline
    }

    /// Blocks until it is woken, until its deadline, or until the call has waited for `patience`.
    pub fn block(&mut self, patience: Option<Duration>) {
        let early_end = patience.map(|patience| self.real_deadline - (MAX_CALL_WAIT - patience));
        self.woken.wait(early_end.unwrap_or(self.real_deadline));
        self.woken.take();
        self.has_given_up = early_end.is_some_and(|end| Instant::now() >= end);
    }

    /// The same for a task.
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        if !std::mem::replace(&mut self.has_alarm, true)
            && !self.client.timer.send_at(self.real_deadline, Arc::clone(&self.woken))
        {
            self.deadline = Time::MIN;
        }
        if self.woken.poll(cx).is_pending()
            && !self.is_over(self.client.clock.now())
            && !self.client.is_forked()
        {
            return Poll::Pending;
        }
        self.woken.take();
        Poll::Ready(())
    }

    /// The call has been answered. If the store was silent all the while, later ones do not wait.
    pub fn end(&self) {
        if self.has_given_up {
            self.cancel();
        } else if self.is_over(self.client.clock.now()) && self.was_silent() {
            self.client.health.stalled();
        }
    }

    /// The caller had less patience than the store needs, so none waits until it next answers.
    pub(super) fn cancel(&self) {
        if self.was_silent() {
            self.client.health.outwaited_a_caller();
        }
    }

    fn was_silent(&self) -> bool {
        self.answers == self.client.health.answers() && !self.client.is_forked()
    }

    #[cfg(test)]
    pub fn take_wake_up(&self) -> bool {
        self.woken.take().is_some() || self.is_over(self.client.clock.now())
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.woken.close();
    }
}
