//! What a process would make of an entry.

use std::time::{Duration, SystemTime};

use super::Target;
use crate::fleet::fields::{BEGAN, Fields};
use crate::fleet::offset::Offset;
use crate::fleet::record::{self, Found};
use crate::machine::{Counts, Phase, Reason, Record, State, Time};
use crate::store::{Entry, Reply, StoreError, Token};

/// A breaker or key as its store has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub target: Target,
    /// `Err` says why its entry cannot be read.
    pub standing: Result<Standing, StoreError>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub state: State,
    pub forced: bool,
    /// It is a key, and this is its parent's doing.
    pub inherited: bool,
    pub time_left: Option<Duration>,
    /// Those of the window, or those that tripped it.
    pub counts: Counts,
    /// The counts are a streak, which says nothing of a rate.
    pub in_a_row: bool,
    pub reason: Option<Reason>,
    pub since: Option<SystemTime>,
    /// Changes with each change of state.
    pub generation: Token,
    /// When it was read, by the store's clock.
    pub at: SystemTime,
}

/// An entry, with the store's clock for this process's.
pub(super) struct Reading {
    pub entry: Entry,
    pub found: Found,
    pub offset: Offset,
    pub now: Time,
}

impl Reading {
    pub fn of(reply: Reply) -> Result<Self, StoreError> {
        let entry = reply?;
        let now = Time(0).plus(entry.now);
        let offset = Offset::refine(None, entry.now, now, now);
        match Found::in_entry(&entry, offset, now) {
            Found::NewerFormat => Err(StoreError::new(
                "its record is in a newer format, which needs a newer breakerctl",
            )),
            found => Ok(Self { entry, found, offset, now }),
        }
    }

    pub fn exists(&self) -> bool {
        self.found != Found::Missing || !self.entry.counts.is_empty()
    }

    pub fn record(&self) -> &Record {
        match &self.found {
            Found::Record(stored) => &stored.record,
            _ => &Record::INITIAL,
        }
    }

    /// Whether `parent` has had an order since this key's entry was written.
    pub fn is_void_under(&self, parent: &Record) -> bool {
        let began = Fields(&self.entry.counts).get(BEGAN);
        let began = began.map(|began| self.offset.to_local(began));
        record::predates(self.record().since, began, parent.command_at)
    }

    /// A breaker that is no key has a pristine `parent`.
    pub fn standing(&self, parent: &Record) -> Result<Standing, StoreError> {
        if self.found == Found::Corrupt {
            return Err(StoreError::new("its record is corrupt; a reset replaces it"));
        }
        let is_void = self.is_void_under(parent);
        let (own, fields) = match is_void {
            true => (&Record::INITIAL, Fields(&[])),
            false => (self.record(), Fields(&self.entry.counts)),
        };
        let parent_force = parent.last_command().force.map(Phase::Forced);
        let phase = own.phase.under(parent_force.as_ref());
        let (status, is_counting) = (phase.status(), *phase == Phase::Closed);
        let inherited = is_void || status != own.phase.status();
        let source = if inherited { parent } else { own };
        let (reason, since) = match source.phase {
            Phase::Forced(_) => (source.reason, source.since),
            // The record does not say when the force ended.
            _ if source.reason == Reason::ForceEnded => (source.reason, Time::MIN),
            // The parent may have tripped by itself since the order that cleared this key.
            _ if inherited => (Reason::Reset, parent.command_at),
            _ => (source.reason, source.since),
        };

        let in_window = fields.in_any_window(self.offset.to_store(self.now));
        let in_a_row = is_counting && in_window.calls() == 0;
        let counts = if in_a_row {
            Counts::new(0, fields.streak().into())
        } else if is_counting {
            in_window
        } else {
            own.cause
        };
        let wall = |time: Time| SystemTime::UNIX_EPOCH + time.since(Time(0));
        Ok(Standing {
            state: status.state,
            forced: status.forced,
            inherited,
            time_left: phase.time_left(self.now),
            counts,
            in_a_row: in_a_row && counts.failures > 0,
            reason: (source.generation != 0).then_some(reason),
            since: (since != Time::MIN).then(|| wall(since)),
            generation: if inherited { parent.command_id } else { own.generation },
            at: wall(self.now),
        })
    }
}
