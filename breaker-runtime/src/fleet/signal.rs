use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// One value on its way to a thread or a task that may give up waiting.
///
/// Offering and waking are apart, so that the first can happen under a breaker's lock and the
/// second, which runs an executor's code, outside it.
pub(crate) struct Signal<T> {
    slot: Mutex<Slot<T>>,
    filled: Condvar,
}

struct Slot<T> {
    value: Option<T>,
    waker: Option<Waker>,
    closed: bool,
}

impl<T> Signal<T> {
    pub fn new() -> Self {
        Self {
            slot: Mutex::new(Slot { value: None, waker: None, closed: false }),
            filled: Condvar::new(),
        }
    }

    /// Returns whether the receiver was still there.
    pub fn offer(&self, value: T) -> bool {
        let mut slot = self.slot.lock();
        if !slot.closed {
            slot.value = Some(value);
        }
        !slot.closed
    }

    pub fn wake(&self) {
        let waker = self.slot.lock().waker.take();
        self.filled.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub fn send(&self, value: T) {
        self.offer(value);
        self.wake();
    }

    pub fn is_closed(&self) -> bool {
        self.slot.lock().closed
    }

    /// Blocks until there is a value, or until `deadline`.
    pub fn wait(&self, deadline: Instant) {
        self.filled.wait_while_until(&mut self.slot.lock(), |slot| slot.value.is_none(), deadline);
    }

    pub fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let mut slot = self.slot.lock();
        if slot.value.is_some() {
            return Poll::Ready(());
        }
        slot.waker = Some(cx.waker().clone());
        Poll::Pending
    }

    /// Takes the value if it came. No later one is accepted.
    pub fn close(&self) -> Option<T> {
        let mut slot = self.slot.lock();
        slot.closed = true;
        slot.value.take()
    }
}
