//! Joins a breaker's replica to its store's schedule and to the index of its keys.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::client::StoreClient;
use super::entry::{KeyHash, Offset, Reading};
use super::health::{Reach, StoreHealth};
use super::key_index::{Listing, ParentCommand};
use super::member::{Effects, Member, Synced};
use super::pace::{MIN_BATCH_INTERVAL, SYNC_INTERVAL};
use super::replica::{Conditions, Replica};
use super::schedule::Priority;
use super::shared_index::SharedIndex;
use super::slot::Slot;
use super::threads::on_store_thread;
use super::wait::Wait;
use crate::machine::{Command, Machine, StateMachine, Time};
use crate::store::{Action, StoreError};

pub(crate) struct Link {
    replica: Replica,
    slot: Slot,
    index: Arc<SharedIndex>,
    /// `None` unless it is a key.
    key: Option<KeyHash>,
    /// For a key, what the index last said. For a breaker, what it last told the index.
    listing: Listing,
    parent: ParentCommand,
    /// The last use that the index knows of.
    used_at: Time,
    /// No visit comes before this, after one that had nothing to send.
    rests_until: Time,
    /// Its entry may still be under the id that release 0.1 gave it.
    may_be_unmoved: bool,
}

impl Link {
    pub fn new(
        machine: Machine,
        client: &Arc<StoreClient>,
        index: &Arc<SharedIndex>,
        id: &str,
        is_renamed: bool,
        member: Weak<dyn Member>,
    ) -> Self {
        let (now, key) = (client.clock.coarse(), KeyHash::of_id(id));
        let (listing, parent) = (Listing::Unknown, ParentCommand::NONE);
        let conditions =
            Conditions { store: client.status(now), key: key.map(|_| (listing, parent)) };
        let slot = Slot::new(client, id, member);
        if key.is_none() {
            index.set_parent(slot.id(), parent);
        }
        Self {
            replica: Replica::new(machine, conditions, now),
            slot,
            index: Arc::clone(index),
            key,
            listing,
            parent,
            used_at: Time::MIN,
            rests_until: Time::MIN,
            may_be_unmoved: is_renamed,
        }
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub fn replica_mut(&mut self) -> &mut Replica {
        &mut self.replica
    }

    pub fn health(&self) -> StoreHealth {
        let unusable = self.replica.unusable().map(|cause| StoreHealth::Down(cause.clone()));
        unusable.unwrap_or_else(|| self.slot.client().health())
    }

    /// Comes before each step of the replica.
    pub fn begin_step(&mut self) {
        // A busy key's calls leave the index to its visits.
        self.refresh(!self.replica.is_busy());
    }

    fn refresh(&mut self, asks_index: bool) {
        let client = self.slot.client();
        let now = client.clock.coarse();
        if let Some(key) = self.key.filter(|_| asks_index) {
            (self.listing, self.parent) = self.index.look_up(key, now);
        }
        let key = self.key.map(|_| (self.listing, self.parent));
        self.replica.set_conditions(Conditions { store: client.status(now), key }, now);
    }

    /// Comes before a visit, and before a key follows its parent's command.
    pub fn consult_index(&mut self) {
        self.refresh(true);
    }

    /// Comes after each step of the replica, and books what has become due.
    pub fn end_step(&mut self) {
        let used_at = self.replica.used_at();
        if self.key.is_none() {
            let ((stamp, is_pending), at) = (self.replica.stored_command(), self.command().at);
            let parent = ParentCommand { stamp, is_pending, at };
            if std::mem::replace(&mut self.parent, parent) != parent {
                self.index.set_parent(self.slot.id(), parent);
            }
        } else if used_at.since(self.used_at) >= SYNC_INTERVAL {
            self.used_at = used_at;
            self.index.mark_used(used_at);
        }
        let (due, is_urgent) = self.replica.poll_timeout();
        let priority = match self.key {
            None => Priority::Breaker,
            Some(_) if is_urgent => Priority::UrgentKey,
            Some(_) => Priority::Key,
        };
        let earliest = if is_urgent && !self.is_held_up() { Time::MIN } else { self.rests_until };
        self.slot.book(priority, due.max(earliest), self.replica.now());
        self.slot.set_owing(self.replica.has_urgent_news());
    }

    fn is_held_up(&self) -> bool {
        self.may_be_unmoved || (self.key.is_some() && self.parent.is_pending)
    }

    /// Returns whether the call has to wait, in which case `wait` is set. It then asks again.
    pub fn prepare(&mut self, wait: &mut Option<Box<Wait>>, now: Time) -> bool {
        let client = self.slot.client();
        let mut claim = wait.as_ref().and_then(|wait| wait.claim);
        let is_over = wait.as_ref().is_some_and(|wait| wait.is_over(now));
        // A listener can call a breaker on the worker's thread, which must not wait for itself.
        let may_wait = !is_over && !on_store_thread() && client.status(now).reach == Reach::Quick;
        let waits = self.replica.prepare(&mut claim, may_wait, now);
        if waits {
            let wait = wait.get_or_insert_with(|| Box::new(Wait::new(client, now)));
            wait.enlist(self.slot.id(), claim);
        }
        waits
    }

    /// The waiting call was dropped.
    pub fn cancel(&mut self, wait: &Wait, now: Time) {
        wait.cancel();
        if let Some(lease) = wait.claim {
            self.replica.stop_waiting(lease, now);
        }
    }

    /// The breaker is being dropped. The link goes on until it has sent what it has, and beyond that
    /// for as long as the result is kept, passing each command to `on_command`.
    pub fn outlive(
        self: Box<Self>,
        id: impl FnOnce() -> String,
        on_command: Option<Box<dyn Fn(Command) + Send + Sync>>,
    ) -> Option<Arc<dyn Member>> {
        if !self.replica.has_news() && on_command.is_none() {
            return None;
        }
        let orphan = Arc::new(Orphan { id: id(), link: Mutex::new(self), on_command });
        let mut link = orphan.link.lock();
        link.slot.keep_until_sent(orphan.clone());
        // The worker may have found the breaker gone, and dropped its visit.
        link.slot.begin_visit();
        let now = link.replica.now();
        link.slot.book(Priority::UrgentKey, now, now);
        drop(link);
        Some(orphan)
    }

    fn command(&self) -> Command {
        self.replica.last_command()
    }
}

impl Drop for Link {
    /// Keys hold back their writes for a command that their parent has yet to send.
    fn drop(&mut self) {
        if self.key.is_none() && self.parent.is_pending {
            self.index
                .set_parent(self.slot.id(), ParentCommand { is_pending: false, ..self.parent });
        }
    }
}

impl Synced for Link {
    fn poll_request(&mut self, is_announced: bool, offset: Offset, now: Time) -> Option<Action> {
        self.slot.begin_visit();
        self.may_be_unmoved = self.may_be_unmoved && self.index.awaits_survey(now);
        let request = match self.may_be_unmoved {
            true => None,
            false => self.replica.poll_request(is_announced, offset, now),
        };
        self.rests_until = if request.is_some() { Time::MIN } else { now.plus(MIN_BATCH_INTERVAL) };
        request
    }

    fn on_reply(&mut self, reply: &Result<Reading, StoreError>, now: Time) -> Effects {
        let (effects, trouble) = self.replica.on_reply(reply, now);
        if let Some((key, trouble)) = self.key.zip(trouble) {
            self.index.set(key, trouble);
            self.consult_index();
        }
        effects
    }

    fn on_loss(&mut self) {
        self.replica.on_loss();
    }

    fn has_news(&self) -> bool {
        self.replica.has_news()
    }
}

/// The link of a breaker that has been dropped.
struct Orphan {
    id: String,
    link: Mutex<Box<Link>>,
    on_command: Option<Box<dyn Fn(Command) + Send + Sync>>,
}

impl Member for Orphan {
    fn visit(&self, step: &mut dyn FnMut(&mut dyn Synced)) {
        let mut link = self.link.lock();
        let before = link.command();
        link.consult_index();
        let now = link.replica.now();
        link.replica.note_calls(0, now);
        step(&mut **link);
        link.replica.take_changes();
        link.end_step();
        let command = link.command();
        drop(link);
        if let Some(on_command) = self.on_command.as_ref().filter(|_| command != before) {
            on_command(command);
        }
    }

    fn id(&self) -> String {
        self.id.clone()
    }
}
