//! What a store's worker keeps in step: breakers, keys and indexes of keys.

use super::entry::{KeyHash, Offset, Reading};
use crate::machine::Time;
use crate::store::{Action, StoreError};
use crate::warning::Warning;

/// The owner of a [`Synced`].
pub(crate) trait Member: Send + Sync {
    /// Runs `step` under the owner's lock, with every outcome so far counted.
    fn visit(&self, step: &mut dyn FnMut(&mut dyn Synced));

    /// Its entry in the store.
    fn id(&self) -> String;

    /// Tells the log. No lock is held.
    fn warn(&self, _warning: Warning) {}

    /// For an index: a key that this process does not hold was swapped.
    fn note_announced(&self, _key: KeyHash) {}
}

/// A copy of one entry. Each request is followed by its reply or its loss, before the next.
pub(crate) trait Synced {
    /// `is_announced` if the entry may have been swapped.
    fn poll_request(&mut self, is_announced: bool, offset: Offset, now: Time) -> Option<Action>;

    fn on_reply(&mut self, reply: &Result<Reading, StoreError>, now: Time) -> Effects;

    fn on_loss(&mut self);

    /// Whether the store lacks something that it should get.
    fn has_news(&self) -> bool;
}

/// What remains to do after a reply, once the lock is released.
#[derive(Default)]
pub(crate) struct Effects {
    pub warnings: Vec<Warning>,
    /// All that it had when the request left has reached the store.
    pub is_flushed: bool,
}
