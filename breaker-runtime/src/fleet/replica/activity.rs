//! Whether a breaker is busy enough to be visited at each sync.

use crate::fleet::pace::{IDLE_AFTER, SYNC_INTERVAL};
use crate::machine::Time;

/// A key with this many calls in one sync interval is busy.
const BUSY_KEY: u8 = 8;

/// A busy breaker's calls pass without the lock, and each sync collects their outcomes. Any other
/// sees each call under the lock, and takes no time between them. A breaker is busy until it is
/// idle. Keys are too many for that, so a key is busy only while the visits cost less than its calls.
pub(super) struct Activity {
    is_key: bool,
    is_busy: bool,
    /// The uses since `burst_began`, or 0 if it was never used.
    uses: u8,
    burst_began: Time,
    used_at: Time,
    calls: u64,
}

impl Activity {
    pub fn new(is_key: bool) -> Self {
        let never = Time::MIN;
        Self { is_key, is_busy: false, uses: 0, burst_began: never, used_at: never, calls: 0 }
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn used_at(&self) -> Time {
        self.used_at
    }

    pub fn mark_used(&mut self, now: Time) {
        if now.since(self.burst_began) >= SYNC_INTERVAL {
            (self.burst_began, self.uses) = (now, 0);
        }
        (self.uses, self.used_at) = (self.uses.saturating_add(1), now);
        self.is_busy |= !self.is_key || self.uses >= BUSY_KEY;
    }

    /// Takes the number of calls so far, whose growth shows those that passed without the lock.
    pub fn note_calls(&mut self, calls: u64, now: Time) {
        if std::mem::replace(&mut self.calls, calls) != calls && self.is_busy {
            self.used_at = now;
        }
        let idle_after = if self.is_key { SYNC_INTERVAL } else { IDLE_AFTER };
        self.is_busy &= now.since(self.used_at) < idle_after;
    }
}
