//! Finds the probe that fails only because its own nested call was rejected.
//!
//! A nested call on another task or thread looks like anyone's call. If the probe's error shows the
//! rejection, that settles it. Otherwise the sign is that every probe meets the same number of
//! rejections, and the test is to let one of those calls run: the *companion*.

use crate::machine::Outcome;

/// How many probes in a row have to fail alike.
const RUN: u8 = 3;

#[derive(Clone, Copy, Default, PartialEq)]
enum Companion {
    #[default]
    None,
    Invited,
    Succeeded,
}

#[derive(Default)]
pub(super) struct OwnRejections {
    /// The breaker's total when the last probe began. Only differences matter, so it may wrap.
    total_before: u16,
    /// The rejections during each of the last `run` probes.
    during: u16,
    run: u8,
    companion: Companion,
}

impl OwnRejections {
    pub fn start_probe(&mut self, total: u64) {
        self.total_before = total as u16;
        if self.run >= RUN && self.companion == Companion::None {
            (self.run, self.companion) = (0, Companion::Invited);
        }
    }

    pub fn wants_companion(&self) -> bool {
        self.companion == Companion::Invited
    }

    /// Returns whether this call, which would be rejected, is the companion.
    pub fn take_companion(&mut self) -> bool {
        let is_wanted = self.wants_companion();
        if is_wanted {
            self.companion = Companion::None;
        }
        is_wanted
    }

    pub fn finish_companion(&mut self, outcome: Outcome) {
        if outcome == Outcome::Success {
            self.companion = Companion::Succeeded;
        }
    }

    /// Takes a probe that did not succeed, and returns whether it passes all the same.
    pub fn excuses(&mut self, shows_rejection: bool, total: u64) -> bool {
        let during = (total as u16).wrapping_sub(self.total_before);
        if during == 0 {
            *self = Self::default();
            return false;
        }
        self.run = if during == self.during { self.run.saturating_add(1) } else { 1 };
        self.during = during;
        shows_rejection || self.companion == Companion::Succeeded
    }
}
