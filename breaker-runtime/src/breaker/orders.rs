//! Resets and forces, and how a parent's reach its keys.

use super::Cell;
use super::cell::Inner;
use crate::core::{Decree, Order, Origin, Phase};

impl Cell {
    pub(super) fn obey(&self, order: Order) {
        if self.family.disabled {
            return;
        }
        self.locked_for(Origin::Local, |inner| inner.replica.obey(order, self.family.clock.now()));
        if let Some(keys) = self.family.root.upgrade().as_ref().and_then(|root| root.keys.get()) {
            keys.revive();
        }
    }

    fn inherit(&self) {
        self.locked(|inner| {
            let (decrees, decree) = *self.family.decree.lock();
            if std::mem::replace(&mut inner.decrees, decrees) != decrees {
                inner.replica.inherit(decree, self.family.clock.now());
            }
        });
    }

    /// Returns whether there is a new order for the keys.
    pub(super) fn decree(&self, inner: &mut Inner, origin: Origin) -> bool {
        let circuit = inner.replica.machine.circuit();
        let force = if let Phase::Forced(force) = circuit.phase { Some(force) } else { None };
        let latest = (circuit.order.id, force.is_some());
        if latest == inner.passed_on {
            return false;
        }
        inner.passed_on = latest;
        let (count, decree) = &mut *self.family.decree.lock();
        (*count, *decree) =
            (count.wrapping_add(1), Decree { force, at: decree.at.max(circuit.order.at), origin });
        true
    }

    /// Has every key take the latest order.
    pub(super) fn pass_on(&self) {
        if let Some(keys) = self.keys.get() {
            keys.revive();
            keys.all().0.iter().for_each(|key| key.inherit());
        }
    }
}
