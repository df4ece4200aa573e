//! Tasks that wait for something else, and should stop waiting if their breaker opens.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use parking_lot::Mutex;

use crate::user_code::catch_panic;

/// The parked tasks of a breaker and its keys, by the address of each one's breaker.
#[derive(Default)]
pub(crate) struct ParkedTasks {
    wakers: Mutex<BTreeMap<(usize, u64), Waker>>,
    next_serial: AtomicU64,
}

/// One task's place, until this is dropped.
pub(crate) struct Parked {
    tasks: Arc<ParkedTasks>,
    place: (usize, u64),
}

impl ParkedTasks {
    pub(super) fn park(self: &Arc<Self>, breaker: usize, waker: Waker) -> Parked {
        let place = (breaker, self.next_serial.fetch_add(1, Relaxed));
        self.wakers.lock().insert(place, waker);
        Parked { tasks: Arc::clone(self), place }
    }

    pub(super) fn wake(&self, breaker: usize) {
        let places = (breaker, 0)..=(breaker, u64::MAX);
        let wakers: Vec<_> = self.wakers.lock().range(places).map(|it| it.1.clone()).collect();
        wakers.into_iter().for_each(|waker| _ = catch_panic(|| waker.wake()));
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        // Dropping a waker can drop its task, and so has to come after the lock.
        let waker = self.tasks.wakers.lock().remove(&self.place);
        drop(waker);
    }
}
