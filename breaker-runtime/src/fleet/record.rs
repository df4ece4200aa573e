//! A record as one line of text:
//!
//! `1 <phase> <reason> <serial> <since> <until> <round> <passed> <successes> <failures> <command>
//! <command at>`, and then `<id> <until>` for each lease.

use std::fmt::Write;
use std::time::Duration;

use super::offset::{Offset, StoreTime};
use super::pace;
use crate::machine::limits::{LONGEST, MOST_PROBES};
use crate::machine::{Counts, Force, Lease, LeaseId, Phase, Reason, Record, Time};
use crate::store::{Entry, Swap, Token};

const FORMAT: u32 = 1;

const REASONS: [(Reason, &str); 11] = [
    (Reason::FailuresInARow, "streak"),
    (Reason::FailuresInWindow, "window"),
    (Reason::FailureRate, "rate"),
    (Reason::BreakEnded, "due"),
    (Reason::ProbeFailed, "failed"),
    (Reason::ProbesSucceeded, "passed"),
    (Reason::Forced, "forced"),
    (Reason::ForceEnded, "unforced"),
    (Reason::Reset, "reset"),
    (Reason::Withdrawn, "withdrawn"),
    (Reason::Rejoined, "rejoined"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StoredRecord {
    pub record: Record,
    /// Grows with each generation, and so shows up a store that went back to an older one.
    pub serial: StoreTime,
}

/// What an entry holds in the place of its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Found {
    Record(StoredRecord),
    Missing,
    Corrupt,
    /// Written by a later release, and so not ours to replace.
    NewerFormat,
}

impl StoredRecord {
    /// The request that stores this record in place of version `expected`. `idle` is how long it
    /// is kept once it no longer binds.
    pub fn swap(
        &self,
        expected: Token,
        version: Token,
        idle: Duration,
        offset: Offset,
        now: Time,
    ) -> Swap {
        let keep = match self.record.phase {
            Phase::Forced(Force { until: Time::NEVER, .. }) => None,
            ref phase => Some(phase.time_left(now).unwrap_or_default() + idle),
        };
        Swap {
            expected,
            version,
            generation: self.record.generation,
            record: self.encode(offset),
            keep,
        }
    }

    fn encode(&self, offset: Offset) -> String {
        let Record { phase, reason, since, cause, command_id, command_at, .. } = &self.record;
        let (name, until, round, passed, leases) = match phase {
            Phase::Closed => ("closed", Time::NEVER, 0, 0, &[][..]),
            Phase::Open { until, round } => ("open", *until, *round, 0, &[][..]),
            Phase::HalfOpen { round, passed, leases } => {
                ("half-open", Time::NEVER, *round, *passed, &leases[..])
            }
            Phase::Forced(Force { open: true, until }) => ("forced-open", *until, 0, 0, &[][..]),
            Phase::Forced(Force { open: false, until }) => ("forced-closed", *until, 0, 0, &[][..]),
        };
        let reason = REASONS.iter().find(|(known, _)| known == reason).map_or("", |(_, word)| word);
        let mut line = format!(
            "{FORMAT} {name} {reason} {} {} {} {round} {passed} {} {} {} {}",
            self.serial,
            offset.to_store(*since),
            offset.to_store(until),
            cause.successes,
            cause.failures,
            command_id,
            offset.to_store(*command_at),
        );
        for lease in leases {
            let _ = write!(line, " {} {}", lease.id.0, offset.to_store(lease.until));
        }
        line
    }
}

/// The serial of a generation that began at `since`, and follows one with serial `previous`.
pub(super) fn next_serial(previous: StoreTime, since: Time, offset: Offset) -> StoreTime {
    offset.to_store(since).max(previous + 1)
}

/// Whether a key's entry is from before its parent's last order. `since` is its record's, and
/// `began` is when its counting began.
pub(super) fn predates(since: Time, began: Option<Time>, ordered_at: Time) -> bool {
    let last_written = began.map_or(since, |began| began.max(since));
    last_written != Time::MIN && last_written < ordered_at
}

impl Found {
    pub fn in_entry(entry: &Entry, offset: Offset, now: Time) -> Self {
        if entry.record.is_empty() {
            return if entry.version == 0 && entry.generation == 0 {
                Self::Missing
            } else {
                Self::Corrupt
            };
        }
        let mut words = entry.record.split(' ');
        match words.next().map(str::parse::<u32>) {
            Some(Ok(FORMAT)) => {
                decode(words, entry.generation, offset, now).map_or(Self::Corrupt, Self::Record)
            }
            Some(Ok(format)) if format > FORMAT => Self::NewerFormat,
            _ => Self::Corrupt,
        }
    }
}

fn decode<'a>(
    mut words: impl Iterator<Item = &'a str>,
    generation: Token,
    offset: Offset,
    now: Time,
) -> Option<StoredRecord> {
    let (name, reason) = (words.next()?, words.next()?);
    let (reason, _) = *REASONS.iter().find(|(_, word)| *word == reason)?;
    let numbers: Vec<i64> = words
        .map(|word| word.parse().ok().filter(|n| (0..1 << 53).contains(n)))
        .collect::<Option<_>>()?;
    let (
        [serial, since, until, round, passed, successes, failures, command_id, command_at],
        leases,
    ) = numbers.split_first_chunk().map(|(fixed, leases)| (*fixed, leases))?;

    // After a failover to a slower clock the record lies in the future. It then starts now.
    let ahead = (since - offset.to_store(now)).max(0);
    let local = |time: StoreTime, none: Time| {
        if time == 0 { none } else { offset.to_local(time - ahead) }
    };
    let deadline = |time| {
        Some(local(time, Time::NEVER)).filter(|time| *time <= now.plus(LONGEST + pace::TOO_LATE))
    };
    let round = u8::try_from(round).ok()?;
    let phase = match name {
        "closed" => Phase::Closed,
        "open" => Phase::Open { until: deadline(until)?, round },
        "forced-open" => Phase::Forced(Force { open: true, until: local(until, Time::NEVER) }),
        "forced-closed" => Phase::Forced(Force { open: false, until: local(until, Time::NEVER) }),
        "half-open" if leases.len() <= 2 * MOST_PROBES as usize => {
            let lease = |pair: &[i64]| {
                Some(Lease {
                    id: LeaseId(pair[0].try_into().ok()?),
                    until: deadline(*pair.get(1)?)?,
                })
            };
            let leases = leases.chunks(2).map(lease).collect::<Option<_>>()?;
            Phase::HalfOpen { round, passed: passed.try_into().ok()?, leases }
        }
        _ => return None,
    };
    let mut record = Record {
        generation,
        phase,
        reason,
        since: local(since, Time::MIN),
        cause: Counts::new(successes.unsigned_abs(), failures.unsigned_abs()),
        command_id,
        command_at: local(command_at, Time::MIN).min(now),
    };
    record.expire(now);
    (generation != 0).then_some(StoredRecord { record, serial })
}
