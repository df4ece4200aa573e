//! How breakers are written into a store's entries, and read out of them.

mod fields;
mod id;
mod offset;
mod record;

pub(crate) use fields::{
    BATCHES, BEGAN, Fields, PARENT, RULES, SIGNED, SUCCEEDED, edits, hash_of_rules,
};
pub(crate) use id::KeyHash;
pub(crate) use id::Prefix;
pub(crate) use offset::{FOR_EVER, Offset, StoreTime, micros};
pub(crate) use record::{CommandStamp, Found, StoredRecord};

use crate::machine::{Record, Time};
use crate::store::{Entry, StoreError};

/// An entry, with the means to put its times on this process's clock.
pub(crate) struct Reading {
    pub entry: Entry,
    pub offset: Offset,
    pub now: Time,
}

impl Reading {
    /// For a reader with no clock of its own, which takes the store's.
    pub fn on_store_clock(entry: Entry) -> Self {
        let now = Time(0).plus(entry.now);
        Self { offset: Offset::refine(None, entry.now, now, now), entry, now }
    }

    pub fn store_now(&self) -> StoreTime {
        micros(self.entry.now)
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.entry.counts)
    }

    /// `Err` for a record that a later release wrote, which is not ours to replace.
    pub fn found(&self) -> Result<Found, StoreError> {
        Found::in_entry(&self.entry, self.offset, self.now)
    }

    /// What an entry without a usable record counts as.
    pub fn blank_record(&self) -> Record {
        Record { generation: self.entry.generation, ..Record::INITIAL }
    }

    /// The parent's command that a key's entry was written under. `None` for an empty entry.
    pub fn written_under(&self, found: &Found) -> Option<CommandStamp> {
        let (fields, stored) = (self.fields(), found.stored());
        let stamp = match stored {
            Some(stored) => stored.under,
            None => fields.get(PARENT).map(CommandStamp::at),
        };
        // Release 0.1 does not name the command, so its entries are placed by their last change.
        let last_change = || fields.get(BEGAN).max(stored.map(|stored| stored.stored_since));
        stamp.or_else(|| last_change().map(CommandStamp::at))
    }
}
