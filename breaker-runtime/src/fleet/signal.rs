use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::user_code::catch_panic;

/// One value on its way to a thread or a task that may give up waiting.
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

    /// A task's waker runs an executor's code, so no breaker's lock may be held.
    pub fn send(&self, value: T) {
        let mut slot = self.slot.lock();
        slot.value = Some(value);
        let waker = slot.waker.take();
        drop(slot);
        self.filled.notify_all();
        catch_panic(|| waker.map(Waker::wake));
    }

    /// Takes the value if it came, and leaves room for another.
    pub fn take(&self) -> Option<T> {
        self.slot.lock().value.take()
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
        let (value, waker) = (slot.value.take(), slot.waker.take());
        drop(slot);
        drop(waker);
        value
    }
}
