//! The two futures of an async call. They are written by hand because each nested `async fn` costs
//! several times what the breaker does.

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_timer::Delay;
use pin_project_lite::pin_project;

use super::admit::Wait;
#[cfg(feature = "tokio")]
use super::conclude::InTime;
use super::pass::Verdict;
use super::{Cell, Conclude, Rejection, Ticket};
use crate::fleet::PATIENCE;

/// Asks for admission, and yields if the store has to be heard first.
#[must_use]
pub struct Admitting<H: Deref<Target = Cell>> {
    cell: Option<H>,
    waiting: Option<Box<Waiting>>,
}

/// The timer is not the runtime's, as there may be none, nor the store's threads', which may hang.
struct Waiting {
    wait: Wait,
    patience: Delay,
}

impl<H: Deref<Target = Cell>> Admitting<H> {
    /// Nothing happens until it is polled.
    #[inline]
    pub fn new(cell: H) -> Self {
        Self { cell: Some(cell), waiting: None }
    }
}

impl<H: Deref<Target = Cell> + Unpin> Future for Admitting<H> {
    type Output = Result<Ticket<H>, Rejection<H>>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let cell = self.cell.take().expect("polled after completion");
        if self.waiting.is_none() {
            if let Some(pass) = cell.admit_plainly() {
                return Poll::Ready(Ok(Ticket::new(cell, pass)));
            }
            if let Some(verdict) = cell.admit_unlocked() {
                return Poll::Ready(Ticket::by(verdict, cell));
            }
        }
        // The slot is lent from outside the future, which otherwise could not live in registers.
        let mut waiting = self.waiting.take();
        match poll_locked(&cell, &mut waiting, cx) {
            Poll::Ready(verdict) => Poll::Ready(Ticket::by(verdict, cell)),
            Poll::Pending => {
                *self = Self { cell: Some(cell), waiting };
                Poll::Pending
            }
        }
    }
}

#[cold]
fn poll_locked(
    cell: &Cell,
    slot: &mut Option<Box<Waiting>>,
    cx: &mut Context<'_>,
) -> Poll<Verdict> {
    let waiting = match slot {
        Some(waiting) => waiting,
        None => match cell.admit_or_wait() {
            Ok(verdict) => return Poll::Ready(verdict),
            Err(wait) => slot.insert(Box::new(Waiting { wait, patience: Delay::new(PATIENCE) })),
        },
    };
    if waiting.wait.signal.poll(cx).is_pending() {
        ready!(Pin::new(&mut waiting.patience).poll(cx));
    }
    Poll::Ready(cell.admit_after(&waiting.wait))
}

impl<H: Deref<Target = Cell>> Drop for Admitting<H> {
    #[inline]
    fn drop(&mut self) {
        if let Some((waiting, cell)) = self.waiting.take().zip(self.cell.as_ref()) {
            abandon(cell, waiting);
        }
    }
}

#[cold]
#[allow(clippy::boxed_local, reason = "freeing it here keeps that code out of every caller")]
fn abandon(cell: &Cell, waiting: Box<Waiting>) {
    cell.abandon(&waiting.wait);
}

pin_project! {
    /// An admitted call's future.
    #[must_use]
    pub struct Running<H, F, C>
    where
        H: Deref<Target = Cell>,
    {
        #[pin]
        future: F,
        conclude: Option<C>,
        ticket: Ticket<H>,
    }
}

impl<H, F, C> Future for Running<H, F, C>
where
    H: Deref<Target = Cell>,
    F: Future,
    C: Conclude<F::Output>,
{
    type Output = C::Result;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<C::Result> {
        let this = self.project();
        let inside = this.ticket.enter();
        let Poll::Ready(output) = this.future.poll(cx) else {
            inside.leave();
            return Poll::Pending;
        };
        Poll::Ready(this.conclude.take().expect("polled after completion").conclude(output, inside))
    }
}

impl<H: Deref<Target = Cell>> Ticket<H> {
    /// Makes the call's future, and records its outcome when it ends.
    #[inline]
    pub fn run_async<C, F>(mut self, conclude: C, make: impl FnOnce() -> F) -> Running<H, F, C> {
        let inside = self.enter();
        let future = make();
        inside.leave();
        Running { future, conclude: Some(conclude), ticket: self }
    }

    /// The same, with a limit on how long it may run.
    #[cfg(feature = "tokio")]
    #[inline]
    pub fn run_async_within<C, F: Future>(
        self,
        limit: std::time::Duration,
        conclude: C,
        make: impl FnOnce() -> F,
    ) -> Running<H, tokio::time::Timeout<F>, InTime<C>> {
        self.run_async(InTime(conclude), move || tokio::time::timeout(limit, make()))
    }
}
