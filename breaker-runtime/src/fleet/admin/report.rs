//! What a process would make of an entry.

use std::time::{Duration, SystemTime};

use super::Target;
use crate::fleet::entry::{CommandStamp, Fields, Found, Reading};
use crate::machine::{Counts, Phase, Reason, Record, State, Time};
use crate::store::{Reply, StoreError, Token};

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
pub(super) struct Seen {
    pub reading: Reading,
    pub found: Found,
}

impl Seen {
    pub fn of(reply: Reply) -> Result<Self, StoreError> {
        let reading = Reading::on_store_clock(reply?);
        let newer =
            |cause| StoreError::new(format_args!("{cause}, which needs a newer breakerctl"));
        Ok(Self { found: reading.found().map_err(newer)?, reading })
    }

    pub fn exists(&self) -> bool {
        self.found != Found::Missing || !self.reading.entry.counts.is_empty()
    }

    pub fn record(&self) -> &Record {
        self.found.stored().map_or(&Record::INITIAL, |stored| &stored.record)
    }

    pub fn command(&self) -> CommandStamp {
        self.found.stored().map_or(CommandStamp::NONE, |stored| stored.command)
    }

    /// Whether this key's parent has had that command since the entry was written.
    pub fn is_cleared_by(&self, command: CommandStamp) -> bool {
        command.clears(self.reading.written_under(&self.found))
    }

    /// `parent` is `None` for a breaker, and for a key whose parent cannot be read.
    pub fn standing(&self, parent: Option<&Self>) -> Result<Standing, StoreError> {
        if self.found == Found::Corrupt {
            return Err(StoreError::new("its record is corrupt; a reset replaces it"));
        }
        let is_void = parent.is_some_and(|parent| self.is_cleared_by(parent.command()));
        let (parent, now) = (parent.map_or(&Record::INITIAL, Self::record), self.reading.now);
        let (own, fields) = match is_void {
            true => (&Record::INITIAL, Fields(&[])),
            false => (self.record(), self.reading.fields()),
        };
        let parent_force = parent.last_command().force.map(Phase::Forced);
        let phase = own.phase.under(parent_force.as_ref());
        let (status, is_counting) = (phase.status(), *phase == Phase::Closed);
        let inherited = is_void || status != own.phase.status();
        let source = if inherited { parent } else { own };
        let (reason, since) = match source.phase {
            Phase::Forced(_) => (source.reason, source.since),
            Phase::Open { until, .. } if until <= now && !inherited => (Reason::BreakEnded, until),
            // The record does not say when the force ended.
            _ if source.reason == Reason::ForceEnded => (source.reason, Time::MIN),
            // The parent may have tripped by itself since the order that cleared this key.
            _ if inherited => (Reason::Reset, parent.command_at),
            _ => (source.reason, source.since),
        };

        let in_window = fields.in_any_window(self.reading.store_now());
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
            state: phase.state_at(now),
            forced: status.forced,
            inherited,
            time_left: phase.time_left(now),
            counts,
            in_a_row: in_a_row && counts.failures > 0,
            reason: (source.generation != 0).then_some(reason),
            since: (since != Time::MIN).then(|| wall(since)),
            generation: if inherited { parent.command_id } else { own.generation },
            at: wall(now),
        })
    }
}
