//! The breakers of one store, and when each is due for a visit.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use foldhash::quality::FixedState;

use super::Member;
use crate::machine::Time;

/// Past this many, a dropped breaker's last outcomes are dropped with it, so that a store that
/// hangs cannot fill the memory.
const MOST_ORPHANS: usize = 4_096;

/// A breaker's place in the roster. Those with one entry sort together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SeatId {
    entry: u32,
    serial: u32,
}

impl SeatId {
    pub fn shares_entry_with(self, other: Self) -> bool {
        self.entry == other.entry
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// Something waits for it: a call, a failure, a change of state.
    Urgent,
    Routine,
}

struct Seat {
    member: Weak<dyn Member>,
    due: Option<(Priority, Time)>,
    /// Its entry may have changed.
    stirred: bool,
}

/// A breaker whose visit is due.
pub(super) struct Due {
    pub seat: SeatId,
    pub member: Arc<dyn Member>,
    pub stirred: bool,
}

#[derive(Default)]
pub(super) struct Roster {
    seats: BTreeMap<SeatId, Seat>,
    /// By priority.
    queues: [BTreeSet<(Time, SeatId)>; 2],
    orphans: BTreeMap<SeatId, Arc<dyn Member>>,
    serial: u32,
}

/// A collision costs only a needless read.
fn hash(id: &str) -> u32 {
    FixedState::default().hash_one(id) as u32
}

impl Roster {
    pub fn seat(&mut self, id: &str, member: Weak<dyn Member>) -> SeatId {
        let mut seat = SeatId { entry: hash(id), serial: self.serial };
        while self.seats.contains_key(&seat) {
            seat.serial = seat.serial.wrapping_add(1);
        }
        self.serial = seat.serial.wrapping_add(1);
        self.seats.insert(seat, Seat { member, due: None, stirred: false });
        seat
    }

    /// Returns the seat's orphan, which has to be dropped outside the roster's lock.
    pub fn vacate(&mut self, seat: SeatId) -> Option<Arc<dyn Member>> {
        if let Some((priority, time)) = self.seats.remove(&seat)?.due {
            self.queues[priority as usize].remove(&(time, seat));
        }
        self.orphans.remove(&seat)
    }

    pub fn adopt(&mut self, seat: SeatId, orphan: &Arc<dyn Member>) {
        if let Some(place) = self.seats.get_mut(&seat).filter(|_| self.orphans.len() < MOST_ORPHANS)
        {
            place.member = Arc::downgrade(orphan);
            self.orphans.insert(seat, Arc::clone(orphan));
            self.schedule(seat, Priority::Urgent, Time::MIN);
        }
    }

    pub fn has_orphans(&self) -> bool {
        !self.orphans.is_empty()
    }

    pub fn take_orphans(&mut self) -> impl Sized + use<> {
        std::mem::take(&mut self.orphans)
    }

    /// Only ever brings a visit forward, so that one caller cannot undo another's.
    pub fn schedule(&mut self, seat: SeatId, priority: Priority, time: Time) {
        let Some(place) = self.seats.get_mut(&seat) else {
            return;
        };
        let (mut priority, mut time) = (priority, time);
        if let Some((had, due)) = place.due {
            self.queues[had as usize].remove(&(due, seat));
            (priority, time) = (priority.min(had), time.min(due));
        }
        place.due = Some((priority, time));
        self.queues[priority as usize].insert((time, seat));
    }

    /// Has the breakers with this entry read it.
    pub fn stir(&mut self, id: &str, now: Time) {
        let entry = hash(id);
        let range = SeatId { entry, serial: 0 }..=SeatId { entry, serial: u32::MAX };
        let seats = self.seats.range(range).map(|(seat, _)| *seat).collect();
        self.stir_seats(seats, Priority::Urgent, now);
    }

    /// Has every breaker that is awake read its entry.
    pub fn stir_all(&mut self, now: Time) {
        self.stir_seats(self.scheduled().collect(), Priority::Routine, now);
    }

    fn stir_seats(&mut self, seats: Vec<SeatId>, priority: Priority, now: Time) {
        for seat in seats {
            self.seats.entry(seat).and_modify(|place| place.stirred = true);
            self.schedule(seat, priority, now);
        }
    }

    /// Leaves a visit for the next round.
    pub fn put_back(&mut self, due: &Due, now: Time) {
        self.seats.entry(due.seat).and_modify(|place| place.stirred |= due.stirred);
        self.schedule(due.seat, Priority::Urgent, now);
    }

    #[cfg(test)]
    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    pub fn is_seated(&self, seat: SeatId) -> bool {
        self.seats.contains_key(&seat)
    }

    pub fn scheduled(&self) -> impl Iterator<Item = SeatId> {
        self.queues.iter().flatten().map(|(_, seat)| *seat)
    }

    pub fn urgent_members(&self) -> Vec<Arc<dyn Member>> {
        let urgent = self.queues[Priority::Urgent as usize].iter();
        urgent.filter_map(|(_, seat)| self.seats.get(seat)?.member.upgrade()).collect()
    }

    pub fn next_due(&self) -> Time {
        self.queues.iter().filter_map(|queue| Some(queue.first()?.0)).min().unwrap_or(Time::NEVER)
    }

    /// Takes the next breaker that is due, the urgent ones first.
    pub fn take_due(&mut self, now: Time) -> Option<Due> {
        loop {
            let queue = self
                .queues
                .iter_mut()
                .find(|queue| queue.first().is_some_and(|(due, _)| *due <= now))?;
            let (_, seat) = queue.pop_first()?;
            let Some(place) = self.seats.get_mut(&seat) else {
                continue;
            };
            place.due = None;
            if let Some(member) = place.member.upgrade() {
                return Some(Due { seat, member, stirred: std::mem::take(&mut place.stirred) });
            }
        }
    }
}
