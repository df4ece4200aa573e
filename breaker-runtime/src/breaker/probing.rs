//! Which probes this thread is inside the body of.

use std::cell::RefCell;

use super::Cell;
use crate::core::Epoch;
use crate::sync::thread_local;

/// A breaker's address, and the half-open period of its probe.
type Probe = (usize, Epoch);

thread_local! {
    static PROBES: RefCell<Vec<Probe>> = const { RefCell::new(Vec::new()) };
}

fn probe(cell: &Cell, epoch: Epoch) -> Probe {
    (std::ptr::from_ref(cell).addr(), epoch)
}

/// A probe's body starts to run or to be polled.
#[cold]
pub(super) fn enter(cell: &Cell, epoch: Epoch) {
    let _ = PROBES.try_with(|probes| probes.borrow_mut().push(probe(cell, epoch)));
}

#[cold]
pub(super) fn leave() {
    let _ = PROBES.try_with(|probes| probes.borrow_mut().pop());
}

pub(super) fn is_inside(cell: &Cell, epoch: Epoch) -> bool {
    PROBES.try_with(|probes| probes.borrow().contains(&probe(cell, epoch))).unwrap_or(false)
}
