//! A breaker's [`KeyIndex`], as its keys and its store's worker share it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::client::StoreClient;
use super::entry::{KeyHash, Offset, Prefix, Reading};
use super::fork;
use super::key_index::{KeyIndex, Listing, ParentCommand, Trouble};
use super::member::{Effects, Member, Synced};
use super::migration::move_entry;
use super::pace::{MAX_CALL_WAIT, MAX_ROUND, POLL_INTERVAL};
use super::schedule::{Priority, SlotId};
use super::slot::Slot;
use crate::machine::{Phase, Time};
use crate::store::{Action, Connection, Request, StoreError};
use crate::user_code::log_safely;

/// The least time between two surveys, should one fail or the store lose its result.
const SURVEY_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

pub(crate) struct SharedIndex {
    id: String,
    /// What the ids of the breaker's keys start with.
    keys_prefix: String,
    prefix: Prefix,
    locked: Mutex<Locked>,
}

struct Locked {
    index: KeyIndex,
    slot: Slot,
    this: Weak<SharedIndex>,
    /// The breaker's slot, and when it was last read for the keys' sake.
    parent: Option<SlotId>,
    parent_read_at: Time,
    next_survey: Time,
    survey_pause: Duration,
    /// When keys stop waiting for the survey to move their entries.
    waits_end: Option<Time>,
}

impl SharedIndex {
    /// It makes no request until a key is used.
    pub fn new(client: &Arc<StoreClient>, name: &str) -> Arc<Self> {
        let (id, keys_prefix) = (client.prefix.index_id(name), client.prefix.id(name, None) + ":");
        Arc::new_cyclic(|this: &Weak<Self>| {
            let locked = Locked {
                index: KeyIndex::new(),
                slot: Slot::new(client, &id, this.clone()),
                this: this.clone(),
                parent: None,
                parent_read_at: Time::MIN,
                next_survey: Time::MIN,
                survey_pause: SURVEY_PAUSES.0,
                waits_end: None,
            };
            Self { id, keys_prefix, prefix: client.prefix.clone(), locked: Mutex::new(locked) }
        })
    }

    pub(super) fn look_up(&self, key: KeyHash, now: Time) -> (Listing, ParentCommand) {
        let index = &self.locked.lock().index;
        (index.listing(key, now), index.parent())
    }

    /// Whether a key whose id has changed should wait for its entry to be moved.
    pub(super) fn awaits_survey(&self, now: Time) -> bool {
        let locked = &mut *self.locked.lock();
        !locked.index.is_complete()
            && now < *locked.waits_end.get_or_insert(now.plus(MAX_CALL_WAIT))
    }

    pub(super) fn set_parent(&self, slot: SlotId, command: ParentCommand) {
        let mut locked = self.locked.lock();
        locked.parent = Some(slot);
        locked.index.set_parent(command);
    }

    pub(super) fn mark_used(&self, now: Time) {
        self.step(|locked| {
            locked.index.mark_used(now);
            locked.poll_parent(now);
        });
    }

    pub(super) fn set(&self, key: KeyHash, trouble: Trouble) {
        self.step(|locked| locked.index.set(key, trouble));
    }

    fn step(&self, step: impl FnOnce(&mut Locked)) {
        let locked = &mut *self.locked.lock();
        step(locked);
        let now = locked.slot.client().clock.coarse();
        locked.slot.book(Priority::Breaker, locked.index.poll_timeout(now), now);
        let this = locked.this.upgrade().filter(|_| locked.index.has_news());
        locked.slot.set_owing(this.is_some());
        if let Some(this) = this {
            locked.slot.keep_until_sent(this);
        }
    }

    /// Lists the troubled keys that release 0.1 has stored, which keeps no index, and moves those
    /// whose ids have changed.
    fn survey(&self, connection: &mut dyn Connection) -> Result<(), StoreError> {
        let mut ids = connection.list(&self.keys_prefix)?;
        ids.sort_unstable();
        ids.dedup();
        for ids in ids.chunks(MAX_ROUND) {
            let read = |id: &String| Request { id: id.clone(), action: Action::Read };
            let replies = connection.exchange(&Vec::from_iter(ids.iter().map(read)))?;
            for (id, reading) in ids.iter().zip(replies) {
                let Ok(reading) = reading.map(Reading::on_store_clock) else { continue };
                let (Some(key), Ok(found)) = (KeyHash::of_id(id), reading.found()) else {
                    continue;
                };
                if let Some(new) = self.prefix.renamed(id) {
                    let phase = found.stored().map_or(&Phase::Closed, |it| &it.record.phase);
                    move_entry(connection, (id, &new), &reading, phase)?;
                }
                let trouble = Trouble::in_entry(&reading, &found);
                if trouble != Trouble::None {
                    let _no_fork = fork::hold_off();
                    self.set(key, trouble);
                }
            }
        }
        Ok(())
    }

    fn end_survey(&self, result: Result<(), StoreError>) {
        let _no_fork = fork::hold_off();
        self.step(|locked| {
            locked.next_survey = locked.slot.client().clock.now().plus(locked.survey_pause);
            locked.survey_pause = (locked.survey_pause * 2).min(SURVEY_PAUSES.1);
            if result.is_ok() {
                locked.index.complete();
            }
        });
        if let Err(cause) = result {
            let prefix = &self.keys_prefix;
            log_safely!(log::Level::Debug, "cannot list {prefix}, so new keys are read: {cause}");
        }
    }
}

impl Locked {
    /// Keys have to know their parent's commands, even if it has no calls of its own.
    fn poll_parent(&mut self, now: Time) {
        if let Some(parent) =
            self.parent.filter(|_| now.since(self.parent_read_at) >= POLL_INTERVAL)
        {
            self.parent_read_at = now;
            self.slot.client().read_now(parent);
        }
    }
}

impl Synced for Locked {
    fn poll_request(&mut self, _is_announced: bool, _offset: Offset, now: Time) -> Option<Action> {
        self.slot.begin_visit();
        let request = self.index.poll_request(now)?;
        self.poll_parent(now);
        Some(request)
    }

    fn on_reply(&mut self, reply: &Result<Reading, StoreError>, now: Time) -> Effects {
        self.index.on_reply(reply, now);
        if self.index.needs_survey() && self.next_survey <= now {
            self.next_survey = Time::NEVER;
            let this = self.this.clone();
            self.slot.client().run_aside(Box::new(move |connection| {
                if let Some(this) = this.upgrade() {
                    this.end_survey(connection.and_then(|connection| this.survey(connection)));
                }
            }));
        }
        Effects { is_flushed: !self.index.has_news(), ..Effects::default() }
    }

    fn on_loss(&mut self) {
        self.index.on_loss();
    }

    fn has_news(&self) -> bool {
        self.index.has_news()
    }
}

impl Member for SharedIndex {
    fn visit(&self, step: &mut dyn FnMut(&mut dyn Synced)) {
        self.step(|locked| step(locked));
    }

    fn id(&self) -> String {
        self.id.clone()
    }

    fn note_announced(&self, key: KeyHash) {
        self.locked.lock().index.note_announced(key);
    }
}
