//! The one word that a healthy call reads.

use crate::core::{Epoch, Streak};

/// The epoch in the high half. In the low half, flags and the streak.
///
/// Calls may lengthen or end a streak in the word without the lock, for as long as that cannot
/// open the breaker. Whoever takes the lock freezes the word, hands that run to the machine, and
/// publishes a new word on leaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word(pub u64);

impl Word {
    const STREAK: u64 = (1 << 20) - 1;
    const EPOCH: u64 = u64::MAX << 32;

    /// A success has ended the streak since the word was published.
    const RESTARTED: u64 = 1 << 20;
    /// The lock's holder owns the streak.
    pub const FROZEN: u64 = 1 << 21;
    /// The next failure takes the lock.
    pub const LOCK_FAILURE: u64 = 1 << 22;
    /// Outcomes are counted by time.
    pub const WINDOW: u64 = 1 << 23;
    /// Open or half-open.
    pub const SHUT: u64 = 1 << 24;
    /// Open, and not forced, so a rejection can say when to retry.
    pub const IN_BREAK: u64 = 1 << 25;
    /// Forced closed, until a deadline.
    pub const EXPIRING: u64 = 1 << 26;
    /// The store may know better.
    pub const STALE: u64 = 1 << 27;
    /// Calls are timed.
    pub const TIMED: u64 = 1 << 28;

    #[inline]
    pub fn new(epoch: Epoch, flags: u64, streak: u64) -> Self {
        Self(u64::from(epoch.0) << 32 | flags | streak.min(Self::STREAK))
    }

    #[inline]
    pub fn epoch(self) -> Epoch {
        Epoch((self.0 >> 32) as u32)
    }

    #[inline]
    pub fn has(self, any_flag: u64) -> bool {
        self.0 & any_flag != 0
    }

    #[inline]
    pub fn streak(self) -> u32 {
        (self.0 & Self::STREAK) as u32
    }

    #[inline]
    pub fn admits_plainly(self) -> bool {
        !self.has(Self::SHUT | Self::EXPIRING | Self::STALE | Self::TIMED)
    }

    /// Whether a success from `epoch` needs nothing but counting.
    #[inline]
    pub fn takes_plain_success(self, epoch: Epoch) -> bool {
        let relevant =
            Self::EPOCH | Self::STREAK | Self::SHUT | Self::STALE | Self::TIMED | Self::WINDOW;
        self.0 & relevant == Self::new(epoch, 0, 0).0
    }

    /// The word after one more outcome, unless it has no room for it.
    #[inline]
    pub fn then(self, outcome: Streak) -> Option<Self> {
        let run =
            Streak { restarted: self.has(Self::RESTARTED), failures: self.streak() }.then(outcome);
        let restarted = if run.restarted { Self::RESTARTED } else { 0 };
        let streak = u64::from(run.failures);
        (streak <= Self::STREAK).then_some(Self(self.0 & !Self::STREAK | restarted | streak))
    }

    /// What calls have added since it was published with this streak.
    pub fn run_since(self, published: u32) -> Streak {
        let restarted = self.has(Self::RESTARTED);
        Streak { restarted, failures: self.streak() - if restarted { 0 } else { published } }
    }
}
