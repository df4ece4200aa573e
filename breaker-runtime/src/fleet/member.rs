use std::sync::Arc;

use parking_lot::Mutex;

use super::Replica;
use crate::warning::Warning;

/// A breaker, as the fleet layer sees it.
pub(crate) trait Member: Send + Sync {
    /// Runs `step` under the breaker's lock, with every outcome so far counted.
    fn visit(&self, step: &mut dyn FnMut(&mut Replica));

    /// Its entry in the store.
    fn id(&self) -> String;

    /// For a key, the breaker whose orders it follows.
    fn parent(&self) -> Option<Arc<dyn Member>> {
        None
    }

    /// Tells the log. No lock is held.
    fn warn(&self, _warning: Warning) {}
}

/// What is left of a dropped breaker until its last outcomes are sent.
pub(super) struct Orphan {
    pub id: String,
    pub replica: Mutex<Replica>,
}

impl Member for Orphan {
    fn visit(&self, step: &mut dyn FnMut(&mut Replica)) {
        step(&mut self.replica.lock());
    }

    fn id(&self) -> String {
        self.id.clone()
    }
}
