//! Which of a breaker's keys are in trouble. It does no I/O, and has no clock or lock.
//!
//! One entry lists the keys that are open, forced or failing, so that all others need no request.
//! It only says which entries are worth reading: a key that is listed by mistake costs a read, and
//! any process that reads a key corrects its line.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::entry::{CommandStamp, FOR_EVER, Found, KeyHash, Offset, Reading, StoreTime, micros};
use super::pace::{
    IDLE_AFTER, KEEP, KEEP_ALIVE_INTERVAL, KEEP_KEY, MIN_BATCH_INTERVAL, POLL_INTERVAL,
    WATCH_INTERVAL, next_sync,
};
use crate::machine::{Phase, Time};
use crate::store::{Action, Batch, Edit, StoreError};

/// The most keys that are listed, and the most of them that are only failing. All keys then share
/// one line for the rest.
const MOST_KEYS: usize = 96;
const MOST_FAILING: usize = 48;

/// The most announced keys that are remembered.
const MOST_ANNOUNCED: usize = 1_024;

/// A failing key's time is rounded down to this, so that its line seldom changes.
const FAILING_STEP: Duration = Duration::from_secs(10 * 60);

const COMPLETE: &str = "complete";
const USED: &str = "used";
const MORE_OPEN: &str = "more_open";
const MORE_UNDER: &str = "more_under";
const MORE_FAILING: &str = "more_failing";

/// What a key's entry holds that other processes have to know of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    None,
    /// A streak that a success has to end, with about the time when it was seen.
    Failing(StoreTime),
    /// Any phase but closed, with the end of its break, force or leases.
    Open(StoreTime),
}

impl Trouble {
    pub fn in_entry(reading: &Reading, found: &Found) -> Self {
        let (now, step) = (reading.store_now(), micros(FAILING_STEP));
        let until = match found.stored().map(|stored| (&stored.record.phase, stored.stored_since)) {
            None | Some((Phase::Closed, _)) if reading.fields().streak() == 0 => return Self::None,
            None | Some((Phase::Closed, _)) => return Self::Failing(now - now % step),
            Some((Phase::HalfOpen { leases, .. }, _)) => leases.iter().map(|it| it.until).max(),
            Some((phase, _)) => Some(phase.holds_until()),
        };
        // Whole seconds, so that processes with different estimates of the clock mostly agree.
        let second = micros(Duration::from_secs(1));
        Self::Open(match until.unwrap_or(reading.now) {
            Time::NEVER => FOR_EVER,
            until => {
                (reading.offset.to_store(until) / second + 1).saturating_mul(second).min(FOR_EVER)
            }
        })
    }

    fn from_value(value: i64) -> Self {
        if value > 0 { Self::Open(value) } else { Self::Failing(value.saturating_neg()) }
    }

    fn edit(self) -> Edit {
        match self {
            Self::None => Edit::Delete,
            Self::Failing(at) => Edit::Set(-at),
            Self::Open(until) => Edit::Set(until),
        }
    }

    /// Whether the key's entry may still exist.
    fn is_live(self, now: StoreTime) -> bool {
        let (Self::Failing(at) | Self::Open(at)) = self else { return false };
        now < at.saturating_add(micros(KEEP_KEY + FAILING_STEP))
    }
}

/// What the index says of one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    /// The index, and the parent's last command, have to be read first.
    Unknown,
    Clear,
    /// It may have a streak.
    Failing,
    /// It is not listed, and neither are some keys that are open or forced.
    MaybeOpen,
    Open,
}

/// The last command of a key's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ParentCommand {
    /// The last one that the store has.
    pub stamp: CommandStamp,
    /// A later one is on its way there.
    pub is_pending: bool,
    pub at: Time,
}

impl ParentCommand {
    pub const NONE: Self = Self { stamp: CommandStamp::NONE, is_pending: false, at: Time::MIN };
}

/// The troubled keys that have no line of their own.
#[derive(Clone, Copy, Default, PartialEq)]
struct More {
    open_until: StoreTime,
    failing_at: StoreTime,
}

pub(crate) struct KeyIndex {
    /// As last seen, with the unsent lines.
    keys: BTreeMap<KeyHash, Trouble>,
    more: More,
    /// It covers the keys that release 0.1 stored too.
    is_complete: bool,
    /// What the store has yet to confirm, by field. Writing it twice does no harm.
    unsent: BTreeMap<String, Edit>,
    in_flight: Option<Vec<(String, Edit)>>,
    /// Keys whose swap was announced, and that this process has not read.
    announced: BTreeSet<KeyHash>,
    parent: ParentCommand,
    offset: Offset,
    used_at: Time,
    seen_at: Time,
    requested_at: Time,
    is_usable: bool,
}

impl KeyIndex {
    pub fn new() -> Self {
        Self {
            keys: BTreeMap::new(),
            more: More::default(),
            is_complete: false,
            unsent: BTreeMap::new(),
            in_flight: None,
            announced: BTreeSet::new(),
            parent: ParentCommand::NONE,
            offset: Offset::default(),
            used_at: Time::MIN,
            seen_at: Time::MIN,
            requested_at: Time::MIN,
            is_usable: true,
        }
    }

    pub fn listing(&self, key: KeyHash, now: Time) -> Listing {
        let store_now = self.offset.to_store(now);
        match self.keys.get(&key) {
            _ if now.since(self.seen_at) >= 2 * POLL_INTERVAL || !self.is_in_use(now) => {
                Listing::Unknown
            }
            Some(Trouble::Open(_)) => Listing::Open,
            _ if self.announced.contains(&key) => Listing::Open,
            _ if !self.is_complete || store_now < self.more.open_until => Listing::MaybeOpen,
            Some(_) => Listing::Failing,
            None if Trouble::Failing(self.more.failing_at).is_live(store_now) => Listing::Failing,
            None => Listing::Clear,
        }
    }

    pub fn parent(&self) -> ParentCommand {
        self.parent
    }

    pub fn set_parent(&mut self, parent: ParentCommand) {
        if self.parent.stamp != parent.stamp && parent.stamp != CommandStamp::NONE {
            self.more.open_until = 0;
        }
        self.parent = parent;
    }

    pub fn mark_used(&mut self, at: Time) {
        if !self.is_in_use(at) {
            self.seen_at = Time::MIN;
        }
        self.used_at = self.used_at.max(at);
    }

    /// Release 0.1 lists no key, and any other lists it only after its swap.
    pub fn note_announced(&mut self, key: KeyHash) {
        if self.announced.len() >= MOST_ANNOUNCED {
            self.announced.clear();
        }
        self.announced.insert(key);
    }

    /// Takes what a key's entry has been seen to hold.
    pub fn set(&mut self, key: KeyHash, trouble: Trouble) {
        self.announced.remove(&key);
        let listed = self.keys.get(&key).copied();
        let room = if matches!(trouble, Trouble::Open(_)) { MOST_KEYS } else { MOST_FAILING };
        if listed.unwrap_or(Trouble::None) == trouble {
        } else if listed.is_none() && self.keys.len() >= room {
            self.add_to_more(trouble);
        } else {
            self.unsent.insert(key.field(), trouble.edit());
            match trouble {
                Trouble::None => self.keys.remove(&key),
                _ => self.keys.insert(key, trouble),
            };
        }
    }

    /// Whether the store's keys have to be looked through, before any is taken to be clear.
    pub fn needs_survey(&self) -> bool {
        self.is_usable && !self.is_complete && self.seen_at != Time::MIN
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Every stored key has been [`set`](Self::set).
    pub fn complete(&mut self) {
        self.is_complete = true;
        self.unsent.insert(COMPLETE.into(), Edit::Set(1));
    }

    pub fn has_news(&self) -> bool {
        self.is_usable && !self.unsent.is_empty()
    }

    fn is_in_use(&self, now: Time) -> bool {
        now.since(self.used_at) < IDLE_AFTER
    }

    pub fn poll_timeout(&self, now: Time) -> Time {
        let next_read =
            self.requested_at.plus(if self.is_usable { WATCH_INTERVAL } else { POLL_INTERVAL });
        match () {
            () if self.in_flight.is_some() => Time::NEVER,
            () if self.has_news() => self.requested_at.plus(MIN_BATCH_INTERVAL),
            () if !self.is_in_use(now) => Time::NEVER,
            () if now.since(self.seen_at) >= POLL_INTERVAL => next_read,
            () => next_sync(next_read),
        }
    }

    /// It writes only what it has read, as a line may stand in for one that is not there.
    pub fn poll_request(&mut self, now: Time) -> Option<Action> {
        let writes = self.has_news() && now.since(self.seen_at) < IDLE_AFTER;
        if !self.has_news() && !self.is_in_use(now) {
            return None;
        }
        let unsent = self.unsent.iter().filter(|_| writes);
        let edits: Vec<_> = unsent.map(|(field, edit)| (field.clone(), *edit)).collect();
        (self.in_flight, self.requested_at) = (Some(edits.clone()), now);
        Some(if writes {
            Action::Apply(Batch { generation: 0, edits, keep: KEEP })
        } else {
            Action::Read
        })
    }

    pub fn on_loss(&mut self) {
        self.in_flight = None;
    }

    pub fn on_reply(&mut self, reply: &Result<Reading, StoreError>, now: Time) {
        for (field, edit) in self.in_flight.take().into_iter().flatten() {
            if self.unsent.get(&field) == Some(&edit) {
                self.unsent.remove(&field);
            }
        }
        self.seen_at = now;
        let reading = reply.as_ref().ok().filter(|reading| reading.entry.generation == 0);
        self.is_usable = reading.is_some();
        let Some(reading) = reading else {
            (self.keys, self.unsent, self.is_complete) = Default::default();
            return;
        };
        let (fields, store_now) = (reading.fields(), reading.store_now());
        self.offset = reading.offset;
        self.is_complete = fields.get(COMPLETE).is_some() || self.unsent.contains_key(COMPLETE);

        // What this process has said of the unlisted keys stands, if a racing write lowered it.
        let stamp = self.parent.stamp;
        let is_cleared = stamp.clears(fields.get(MORE_UNDER).map(CommandStamp::at));
        let open_until = fields.get(MORE_OPEN).filter(|_| !is_cleared).unwrap_or(0);
        let ours = self.more;
        self.more = More { open_until, failing_at: fields.get(MORE_FAILING).unwrap_or(0) };
        if ours.open_until > store_now {
            self.add_to_more(Trouble::Open(ours.open_until));
        }
        if Trouble::Failing(ours.failing_at).is_live(store_now) {
            self.add_to_more(Trouble::Failing(ours.failing_at));
        }

        self.keys.retain(|key, _| self.unsent.contains_key(&key.field()));
        for (field, value) in fields
            .0
            .iter()
            .filter(|(field, _)| !self.unsent.contains_key(field))
            .cloned()
            .collect::<Vec<_>>()
        {
            let (Some(key), trouble) = (KeyHash::of_field(&field), Trouble::from_value(value))
            else {
                continue;
            };
            if trouble.is_live(store_now) {
                self.keys.insert(key, trouble);
            } else {
                self.unsent.insert(field, Edit::Delete);
            }
        }
        // Processes that add lines at the same moment can pass the limit together.
        while let Some(last) = (self.keys.len() > MOST_KEYS).then(|| self.keys.pop_last()).flatten()
        {
            self.unsent.insert(last.0.field(), Edit::Delete);
            self.add_to_more(last.1);
        }
        let used = fields.get(USED).unwrap_or(0);
        if used.abs_diff(store_now) > micros(KEEP_ALIVE_INTERVAL).unsigned_abs() {
            self.unsent.insert(USED.into(), Edit::Set(store_now));
        }
    }

    fn add_to_more(&mut self, trouble: Trouble) {
        let mut set = |field: &str, value| self.unsent.insert(field.into(), Edit::Set(value));
        match trouble {
            Trouble::Open(until) if until > self.more.open_until => {
                self.more.open_until = until;
                set(MORE_OPEN, until);
                set(MORE_UNDER, self.parent.stamp.at);
            }
            Trouble::Failing(at) if at > self.more.failing_at => {
                self.more.failing_at = at;
                set(MORE_FAILING, at);
            }
            _ => {}
        }
    }
}
