//! Moves an entry that release 0.1 stored with a password in its id.

use super::entry::Reading;
use super::pace::KEEP;
use crate::machine::{Phase, Time};
use crate::store::{Action, Batch, Connection, Edit, Entry, Request, StoreError, Swap};

/// Copies the entry from the id `old` to `new`, unless that has a record of its own. The old one
/// stays for the processes of 0.1 that still use it, and then expires even if it is forced.
pub(super) fn move_entry(
    connection: &mut dyn Connection,
    (old, new): (&str, &str),
    reading: &Reading,
    phase: &Phase,
) -> Result<(), StoreError> {
    let mut send = |id: &str, action| {
        let mut replies = connection.exchange(&[Request { id: id.into(), action }])?;
        replies.pop().unwrap_or_else(|| Err(StoreError::new("it gave no reply")))
    };
    let entry @ &Entry { version, generation, .. } = &reading.entry;
    let keep = phase.time_left(reading.now).unwrap_or_default() + KEEP;
    let is_endless = phase.holds_until() == Time::NEVER;
    let swap = |expected, keep| {
        Action::Swap(Swap { expected, version, generation, record: entry.record.clone(), keep })
    };
    let copy = send(new, Action::Read)?;
    if copy.version == 0 && version != 0 {
        send(new, swap(0, Some(keep).filter(|_| !is_endless)))?;
    }
    if copy.version == 0 && copy.counts.is_empty() && !entry.counts.is_empty() && !is_endless {
        let edits = entry.counts.iter().map(|(field, n)| (field.clone(), Edit::Set(*n))).collect();
        send(new, Action::Apply(Batch { generation, edits, keep }))?;
    }
    if is_endless {
        send(old, swap(version, Some(KEEP)))?;
    }
    Ok(())
}
