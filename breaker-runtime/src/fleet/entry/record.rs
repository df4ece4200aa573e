//! A record as one line of text, which docs/stored-format.md describes.

use std::fmt::Write;
use std::time::Duration;

use super::offset::{FOR_EVER, Offset, StoreTime, micros};
use crate::machine::limits::{LONGEST, MOST_PROBES};
use crate::machine::{
    Counts, Force, Generation, Lease, LeaseId, Phase, Reason, Record, SecondOpinion, Time,
};
use crate::store::{Entry, StoreError, Swap, Token};

const FORMAT: u32 = 1;

/// How far a stored time may lie ahead through errors in estimating the store's clock.
const CLOCK_ERROR: Duration = Duration::from_secs(2);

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

/// Reasons that release 0.1 has no word for. Each is stored as a word that it has, and as the number
/// that stands for it in the place of a lease's id.
const NEWER_REASONS: [(Reason, &str, u32); 2] = [
    (Reason::MostCallsFail, "rate", LeaseId::LIMIT + 3),
    (Reason::RetryAfter, "failed", LeaseId::LIMIT + 4),
];

/// By the number that stands for it in the place of a lease's id.
const SECOND_OPINIONS: [(u32, SecondOpinion); 2] =
    [(LeaseId::LIMIT, SecondOpinion::FromAnyone), (LeaseId::LIMIT + 1, SecondOpinion::Given)];

/// Stands in the place of a lease's id, before the number of probes that have failed.
const FAILED_PROBES: u32 = LeaseId::LIMIT + 2;

/// A breaker's last command, as its keys' entries name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CommandStamp {
    /// The low bits of the command's id under [`TAGGED`](Self::TAGGED), or 0 if it is not known.
    tag: u32,
    /// It grows with each command of a breaker, whatever the store's clock does.
    pub at: StoreTime,
}

impl CommandStamp {
    /// No lease's id has this bit.
    const TAGGED: u32 = 1 << 31;

    /// That of a breaker that has had no command.
    pub const NONE: Self = Self::new(0, 0);

    pub const fn new(id: Generation, at: StoreTime) -> Self {
        Self { tag: id as u32 | Self::TAGGED, at }
    }

    /// For an entry that names no command: whichever was the last one at this time.
    pub fn at(at: StoreTime) -> Self {
        Self { tag: 0, at }
    }

    /// Whether this command has cleared an entry. The times only tell an older command from a
    /// newer one that this process has yet to hear of.
    pub fn clears(self, written_under: Option<Self>) -> bool {
        written_under.is_some_and(|it| self != Self::NONE && it.tag != self.tag && it.at < self.at)
    }

    /// The stamp of the last command in `record`, which follows a record with this stamp.
    pub fn next(self, record: &Record, at: StoreTime) -> Self {
        match Self::new(record.command_id, at.max(self.at + 1)) {
            _ if record.command_id == 0 => Self::NONE,
            next if next.tag == self.tag => self,
            next => next,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoredRecord {
    pub record: Record,
    /// Grows with each generation, and so shows up a store that went back to an older one.
    pub serial: StoreTime,
    /// The record's `since`, as it is stored.
    pub stored_since: StoreTime,
    pub command: CommandStamp,
    /// For a key, its parent's last command.
    pub under: Option<CommandStamp>,
}

/// What an entry holds in the place of its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Record(StoredRecord),
    Missing,
    Corrupt,
}

impl StoredRecord {
    /// Whether it was written before the store's clock was set back.
    pub fn lies_ahead(&self, now: StoreTime) -> bool {
        self.stored_since > now + micros(CLOCK_ERROR)
    }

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
        let (generation, record) = (self.record.generation, self.encode(offset));
        Swap { expected, version, generation, record, keep }
    }

    fn encode(&self, offset: Offset) -> String {
        let Record { phase, reason, cause, second_opinion, command_id, .. } = &self.record;
        let (name, until, round, passed, leases) = match phase {
            Phase::Closed => ("closed", Time::NEVER, 0, 0, &[][..]),
            Phase::Open { until, round } => ("open", *until, *round, 0, &[][..]),
            Phase::HalfOpen { round, passed, leases, .. } => {
                ("half-open", Time::NEVER, *round, *passed, &leases[..])
            }
            Phase::Forced(Force { open: true, until }) => ("forced-open", *until, 0, 0, &[][..]),
            Phase::Forced(Force { open: false, until }) => ("forced-closed", *until, 0, 0, &[][..]),
        };
        let newer = NEWER_REASONS.iter().find(|(known, ..)| known == reason);
        let word = REASONS.iter().find(|(known, _)| known == reason).map(|(_, word)| word);
        let reason = word.or(newer.map(|(_, word, _)| word)).unwrap_or(&"");
        let mut line = format!(
            "{FORMAT} {name} {reason} {} {} {} {round} {passed} {} {} {command_id} {}",
            self.serial,
            self.stored_since,
            offset.to_store(until),
            cause.successes,
            cause.failures,
            self.command.at,
        );
        for lease in leases {
            let _ = write!(line, " {} {}", lease.id.0, offset.to_store(lease.until));
        }
        // To release 0.1 these pairs are leases that have run out, and it takes only so many.
        let opinion = SECOND_OPINIONS.iter().find(|(_, known)| known == second_opinion);
        let failed = match *phase {
            Phase::HalfOpen { failed: failed @ 1.., .. } => Some((FAILED_PROBES, failed.into())),
            _ => None,
        };
        let under = self.under.map(|it| (it.tag, it.at.max(1)));
        let notes =
            [failed, newer.map(|(.., id)| (*id, 1)), opinion.map(|(id, _)| (*id, 1)), under];
        for (id, at) in
            notes.into_iter().flatten().take((MOST_PROBES as usize).saturating_sub(leases.len()))
        {
            let _ = write!(line, " {id} {at}");
        }
        line
    }
}

impl Found {
    pub fn stored(&self) -> Option<&StoredRecord> {
        if let Self::Record(stored) = self { Some(stored) } else { None }
    }

    pub(super) fn in_entry(entry: &Entry, offset: Offset, now: Time) -> Result<Self, StoreError> {
        if entry.record.is_empty() && entry.version == 0 && entry.generation == 0 {
            return Ok(Self::Missing);
        }
        let mut words = entry.record.split(' ');
        let decoded = match words.next().map(str::parse::<u32>) {
            Some(Ok(FORMAT)) if entry.generation != 0 => {
                decode(words, entry.generation, offset, now)
            }
            Some(Ok(format)) if format > FORMAT => Err(Undecoded::Newer),
            _ => Err(Undecoded::Corrupt),
        };
        match decoded {
            Ok(stored) => Ok(Self::Record(stored)),
            Err(Undecoded::Corrupt) => Ok(Self::Corrupt),
            Err(Undecoded::Newer) => Err(StoreError::new("its record is in a newer format")),
        }
    }
}

enum Undecoded {
    Corrupt,
    Newer,
}

/// A later release may add reasons and words at the end, which are passed over, and phases.
fn decode<'a>(
    mut words: impl Iterator<Item = &'a str>,
    generation: Token,
    offset: Offset,
    now: Time,
) -> Result<StoredRecord, Undecoded> {
    use Undecoded::Corrupt;
    let (name, reason) = words.next().zip(words.next()).ok_or(Corrupt)?;
    let number = |word: &str| word.parse().ok().filter(|n| (0..=FOR_EVER).contains(n));
    let numbers: Vec<i64> = words.map_while(number).collect();
    let (fixed, pairs) = numbers.split_first_chunk().ok_or(Corrupt)?;
    let [serial, since, until, round, passed, successes, failures, command_id, command_at] = *fixed;
    let pairs = pairs.chunks_exact(2).filter_map(|it| Some((u32::try_from(it[0]).ok()?, it[1])));
    let under = pairs.clone().find(|(tag, _)| tag & CommandStamp::TAGGED != 0);
    let has = |id: u32| pairs.clone().any(|pair| pair.0 == id);
    let opinion = SECOND_OPINIONS.iter().find(|(id, _)| has(*id));
    let newer = NEWER_REASONS.iter().find(|(.., id)| has(*id)).map(|it| it.0);
    let reason = newer.or(REASONS.iter().find(|(_, word)| *word == reason).map(|it| it.0));

    // After the store's clock was set back the record lies in the future. It then starts now.
    let ahead = (since - offset.to_store(now)).max(0);
    let local = |time: StoreTime, none: Time| {
        if time == 0 { none } else { offset.to_local(time - ahead) }
    };
    let deadline = |time| {
        let deadline = local(time, Time::NEVER);
        if deadline <= now.plus(LONGEST + CLOCK_ERROR) { Ok(deadline) } else { Err(Corrupt) }
    };
    let round = u8::try_from(round).map_err(|_| Corrupt)?;
    let force =
        |open| (Phase::Forced(Force { open, until: local(until, Time::NEVER) }), Reason::Forced);
    let (phase, usual_reason) = match name {
        "closed" => (Phase::Closed, Reason::Rejoined),
        "open" => (Phase::Open { until: deadline(until)?, round }, Reason::Rejoined),
        "forced-open" => force(true),
        "forced-closed" => force(false),
        "half-open" if pairs.clone().count() > MOST_PROBES as usize => return Err(Corrupt),
        "half-open" => {
            let lease = |(id, until)| Ok(Lease { id: LeaseId(id), until: deadline(until)? });
            let failed = pairs.clone().find(|(id, _)| *id == FAILED_PROBES).map_or(0, |it| it.1);
            let failed = failed.min(MOST_PROBES.into()) as u16;
            let leases = pairs.filter(|(id, _)| *id < LeaseId::LIMIT).map(lease);
            let (leases, passed) = (leases.collect::<Result<_, _>>()?, passed.try_into());
            let passed = passed.map_err(|_| Corrupt)?;
            (Phase::HalfOpen { round, passed, failed, leases }, Reason::BreakEnded)
        }
        _ => return Err(Undecoded::Newer),
    };
    let mut record = Record {
        generation,
        phase,
        reason: reason.unwrap_or(usual_reason),
        since: local(since, Time::MIN),
        cause: Counts::new(successes.unsigned_abs(), failures.unsigned_abs()),
        second_opinion: opinion.map_or(SecondOpinion::FromHealthy, |it| it.1),
        command_id,
        command_at: local(command_at, Time::MIN).min(now),
    };
    record.expire(now);
    Ok(StoredRecord {
        record,
        serial,
        stored_since: since,
        command: CommandStamp::new(command_id, command_at),
        under: under.map(|(tag, at)| CommandStamp { tag, at }),
    })
}
