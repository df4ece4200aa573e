//! A member's place in its store's schedule.

use std::sync::{Arc, Weak};

use super::client::StoreClient;
use super::member::Member;
use super::schedule::{Priority, SlotId};
use crate::machine::Time;

/// It remembers what it has booked, so that most steps do not take the schedule's lock.
pub(super) struct Slot {
    client: Arc<StoreClient>,
    id: SlotId,
    booked: Time,
    priority: Priority,
    is_owing: bool,
}

impl Slot {
    pub fn new(client: &Arc<StoreClient>, entry: &str, member: Weak<dyn Member>) -> Self {
        let id = client.with_work(|work| work.schedule.add(entry, member)).unwrap_or_default();
        let (booked, priority) = (Time::NEVER, Priority::Key);
        Self { client: Arc::clone(client), id, booked, priority, is_owing: false }
    }

    pub fn client(&self) -> &Arc<StoreClient> {
        &self.client
    }

    pub fn id(&self) -> SlotId {
        self.id
    }

    /// Books a visit, unless there is an earlier one. Those that are due go in the order of asking.
    pub fn book(&mut self, priority: Priority, due: Time, now: Time) {
        let due = due.max(now);
        if due < self.booked || (priority < self.priority && due != Time::NEVER) {
            (self.booked, self.priority) = (due, priority);
            self.client.post(|work| work.schedule.book(self.id, priority, due));
        }
    }

    /// The visit that was booked has come.
    pub fn begin_visit(&mut self) {
        self.booked = Time::NEVER;
    }

    /// Says whether it has something that an exit should wait for.
    pub fn set_owing(&mut self, is_owing: bool) {
        if std::mem::replace(&mut self.is_owing, is_owing) != is_owing {
            self.client.count_owing(is_owing);
        }
    }

    /// Gives the slot to `member`, and keeps that alive until it has nothing to send.
    pub fn keep_until_sent(&self, member: Arc<dyn Member>) {
        self.client.with_work(|work| {
            // Only the worker releases a member, so none may be kept once that has ended.
            let keeps = !self.client.is_down() && !work.has_ended();
            work.schedule.hand_over(self.id, &member, keeps);
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.set_owing(false);
        self.client.post(|work| work.remove(self.id));
    }
}
