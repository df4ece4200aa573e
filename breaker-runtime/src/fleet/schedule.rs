//! The members of one store, and when each is due for a visit.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use foldhash::quality::FixedState;

use super::member::Member;
use crate::machine::Time;

/// Past this many, a dropped breaker's last outcomes are dropped with it, so that a store that
/// hangs cannot fill the memory.
const MOST_KEPT: usize = 4_096;

/// Those with one entry sort together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlotId {
    entry: u32,
    serial: u32,
}

impl SlotId {
    pub fn shares_entry_with(self, other: Self) -> bool {
        self.entry == other.entry
    }
}

/// Each has a queue of its own and an equal share of a round, so none can hold up another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// A breaker that is no key, or an index.
    Breaker,
    /// A key that a call or a change of state is waiting for.
    UrgentKey,
    Key,
}

struct Booking {
    member: Weak<dyn Member>,
    due: Option<(Priority, Time)>,
    /// Its entry may have been swapped.
    is_announced: bool,
}

/// A visit that is due.
pub(super) struct Due {
    pub slot: SlotId,
    pub member: Arc<dyn Member>,
    pub priority: Priority,
    pub is_announced: bool,
}

#[derive(Default)]
pub(super) struct Schedule {
    slots: BTreeMap<SlotId, Booking>,
    /// By priority.
    queues: [BTreeSet<(Time, SlotId)>; 3],
    /// Members that have something to send, and that nothing else may be keeping alive. They have
    /// to be dropped outside the schedule's lock.
    kept: BTreeMap<SlotId, Arc<dyn Member>>,
    serial: u32,
}

/// A collision costs only a needless read.
fn hash(id: &str) -> u32 {
    FixedState::default().hash_one(id) as u32
}

impl Schedule {
    pub fn add(&mut self, id: &str, member: Weak<dyn Member>) -> SlotId {
        let mut slot = SlotId { entry: hash(id), serial: self.serial };
        while self.slots.contains_key(&slot) {
            slot.serial = slot.serial.wrapping_add(1);
        }
        self.serial = slot.serial.wrapping_add(1);
        self.slots.insert(slot, Booking { member, due: None, is_announced: false });
        slot
    }

    pub fn remove(&mut self, slot: SlotId) {
        if let Some((priority, time)) = self.slots.remove(&slot).and_then(|booking| booking.due) {
            self.queues[priority as usize].remove(&(time, slot));
        }
    }

    /// Gives a slot to `member`, and if `keeps`, keeps that alive until it is released.
    pub fn hand_over(&mut self, slot: SlotId, member: &Arc<dyn Member>, keeps: bool) {
        self.slots.entry(slot).and_modify(|booking| booking.member = Arc::downgrade(member));
        if keeps && self.kept.len() < MOST_KEPT {
            self.kept.entry(slot).or_insert_with(|| Arc::clone(member));
        }
    }

    pub fn release(&mut self, slot: SlotId) -> Option<Arc<dyn Member>> {
        self.kept.remove(&slot)
    }

    pub fn release_all(&mut self) -> impl Sized + use<> {
        std::mem::take(&mut self.kept)
    }

    /// The indexes, and the dropped breakers that are no keys, that have something to send.
    pub fn kept_breakers(&self) -> impl Iterator<Item = SlotId> {
        let queued = self.queues[Priority::Breaker as usize].iter().map(|(_, slot)| *slot);
        queued.filter(|slot| self.kept.contains_key(slot))
    }

    pub fn keeps_any(&self) -> bool {
        !self.kept.is_empty()
    }

    /// Only ever brings a visit forward, so that one caller cannot undo another's.
    pub fn book(&mut self, slot: SlotId, mut priority: Priority, mut time: Time) {
        let Some(booking) = self.slots.get_mut(&slot) else { return };
        if let Some((had, due)) = booking.due {
            self.queues[had as usize].remove(&(due, slot));
            (priority, time) = (priority.min(had), time.min(due));
        }
        booking.due = Some((priority, time));
        self.queues[priority as usize].insert((time, slot));
    }

    /// Has this slot's member read its entry.
    pub fn announce(&mut self, slot: SlotId, priority: Priority, now: Time) {
        self.slots.entry(slot).and_modify(|booking| booking.is_announced = true);
        self.book(slot, priority, now);
    }

    /// The slots with this entry.
    pub fn slots_of(&self, id: &str) -> Vec<SlotId> {
        let entry = hash(id);
        let range = SlotId { entry, serial: 0 }..=SlotId { entry, serial: u32::MAX };
        self.slots.range(range).map(|(slot, _)| *slot).collect()
    }

    pub fn member(&self, slot: SlotId) -> Option<Arc<dyn Member>> {
        self.slots.get(&slot)?.member.upgrade()
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn contains(&self, slot: SlotId) -> bool {
        self.slots.contains_key(&slot)
    }

    pub fn booked(&self) -> Vec<(SlotId, Priority)> {
        let slots = self.queues.iter().flatten();
        slots.filter_map(|(_, slot)| Some((*slot, self.slots.get(slot)?.due?.0))).collect()
    }

    pub fn next_due(&self) -> Time {
        self.queues.iter().filter_map(|queue| Some(queue.first()?.0)).min().unwrap_or(Time::NEVER)
    }

    /// Takes up to `most` visits that are due, from each queue in turn, and sorts them by priority.
    pub fn take_due(&mut self, most: usize, now: Time) -> Vec<Due> {
        let mut taken = Vec::new();
        while taken.len() < most && self.next_due() <= now {
            for queue in &mut self.queues {
                if taken.len() < most
                    && queue.first().is_some_and(|(due, _)| *due <= now)
                    && let Some((_, slot)) = queue.pop_first()
                    && let Some(booking) = self.slots.get_mut(&slot)
                    && let Some((priority, _)) = booking.due.take()
                    && let Some(member) = booking.member.upgrade()
                {
                    let is_announced = std::mem::take(&mut booking.is_announced);
                    taken.push(Due { slot, member, priority, is_announced });
                }
            }
        }
        taken.sort_by_key(|due| due.priority);
        taken
    }
}
