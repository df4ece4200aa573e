use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_timer::Delay;

use super::Hub;
use super::link::Answer;
use super::pace::MAX_CALL_WAIT;
use super::signal::Signal;
use crate::machine::Time;

/// A call's wait for the store, to read the breaker's state or to lease a probe.
pub(crate) struct Wait {
    answer: Arc<Signal<Answer>>,
    hub: Arc<Hub>,
    since: Time,
    /// It is not the async runtime's, as there may be none, nor the store's threads', which may hang.
    timer: Option<Delay>,
}

impl Wait {
    pub(super) fn new(answer: Arc<Signal<Answer>>, hub: Arc<Hub>, since: Time) -> Self {
        Self { answer, hub, since, timer: None }
    }

    /// Blocks until the store has answered, or for [`MAX_CALL_WAIT`].
    pub fn block(&self) {
        self.answer.wait(Instant::now() + MAX_CALL_WAIT);
    }

    /// The same for a task.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.answer.poll(cx).is_ready() {
            return Poll::Ready(());
        }
        Pin::new(self.timer.get_or_insert_with(|| Delay::new(MAX_CALL_WAIT))).poll(cx)
    }

    /// Returns the lease that the call got, if any. Without an answer the store is marked slow,
    /// unless other processes have held up the lease since the wait began.
    pub fn end(&self, was_contested: impl FnOnce(Time) -> bool) -> Answer {
        let answer = self.answer.close();
        if answer.is_none() && !was_contested(self.since) {
            self.hub.health.stalled();
        }
        answer.flatten()
    }

    /// Ends the wait of a call that was dropped, and returns a lease that has to be given back.
    pub fn cancel(&self) -> Answer {
        self.answer.close().flatten()
    }

    #[cfg(test)]
    pub fn is_answered(&self) -> bool {
        self.answer.poll(&Context::from_waker(std::task::Waker::noop())).is_ready()
    }
}
