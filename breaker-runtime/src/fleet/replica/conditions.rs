//! What a replica is told of the world around it.

use crate::fleet::entry::CommandStamp;
use crate::fleet::health::StoreStatus;
use crate::fleet::key_index::{Listing, ParentCommand};

#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    pub store: StoreStatus,
    /// `None` unless it is a key.
    pub key: Option<(Listing, ParentCommand)>,
}

impl Conditions {
    pub fn is_key(&self) -> bool {
        self.key.is_some()
    }

    pub(super) fn listing(&self) -> Option<Listing> {
        self.key.map(|(listing, _)| listing)
    }

    pub(super) fn parent(&self) -> Option<ParentCommand> {
        self.key.map(|(_, parent)| parent)
    }

    pub(super) fn parents_stamp(&self) -> Option<CommandStamp> {
        self.parent().map(|parent| parent.stamp)
    }
}
