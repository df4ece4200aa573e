//! The fleet's leases that this process has asked for or holds.

use std::time::Duration;

use crate::fleet::pace::SYNC_INTERVAL;
use crate::machine::limits::MOST_PROBES;
use crate::machine::{LeaseId, Outcome, Time};

/// How long a lease waits for a call, when the one that asked for it has gone.
const SPARE_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The store has yet to confirm it.
    Asked,
    /// Confirmed at this time, and no call has had it.
    Granted(Time),
    Running(Time),
    /// Its probe was ignored. It serves further calls for one sync interval from its grant, so that
    /// such calls do not each cost two writes.
    Returned(Time),
}

impl Stage {
    /// When a lease that no call is using has to be given back.
    fn spare_until(self) -> Option<Time> {
        match self {
            Self::Granted(at) => Some(at.plus(SPARE_FOR)),
            Self::Returned(at) => Some(at.plus(SYNC_INTERVAL)),
            Self::Asked | Self::Running(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Leases {
    held: Vec<(LeaseId, Stage)>,
    /// The last one came too late for any call, so the next call does not wait for the store's word.
    came_too_late: bool,
}

impl Leases {
    pub fn ask(&mut self, id: LeaseId) {
        // Probes that were leaked never end.
        if self.held.len() > MOST_PROBES as usize {
            self.held.remove(0);
        }
        self.held.push((id, Stage::Asked));
    }

    pub fn is_asked(&self, id: LeaseId) -> bool {
        self.held.contains(&(id, Stage::Asked))
    }

    pub fn came_too_late(&self) -> bool {
        self.came_too_late
    }

    /// How many have no call yet.
    pub fn unused(&self) -> usize {
        self.held.iter().filter(|(_, stage)| !matches!(stage, Stage::Running(_))).count()
    }

    pub fn has_spare(&self) -> bool {
        self.next_release() != Time::NEVER
    }

    pub fn grant(&mut self, is_granted: impl Fn(LeaseId) -> bool, now: Time) {
        for (id, stage) in &mut self.held {
            if *stage == Stage::Asked && is_granted(*id) {
                *stage = Stage::Granted(now);
            }
        }
    }

    /// Gives a spare lease to a call.
    pub fn start(&mut self) -> Option<LeaseId> {
        self.held.iter_mut().find_map(|(id, stage)| {
            let (Stage::Granted(at) | Stage::Returned(at)) = *stage else { return None };
            (*stage, self.came_too_late) = (Stage::Running(at), false);
            Some(*id)
        })
    }

    /// Returns whether the fleet has to hear of this outcome now.
    pub fn finish(&mut self, id: LeaseId, outcome: Outcome) -> bool {
        let Some(place) = self.held.iter().position(|(held, _)| *held == id) else { return false };
        let Stage::Running(at) = self.held[place].1 else { return false };
        match outcome {
            Outcome::Ignored => self.held[place].1 = Stage::Returned(at),
            _ => _ = self.held.remove(place),
        }
        outcome != Outcome::Ignored
    }

    pub fn next_release(&self) -> Time {
        self.held.iter().filter_map(|(_, stage)| stage.spare_until()).min().unwrap_or(Time::NEVER)
    }

    /// Takes a spare lease whose time is up.
    pub fn release(&mut self, now: Time) -> Option<LeaseId> {
        let is_due = |(_, stage): &(_, Stage)| stage.spare_until().is_some_and(|due| due <= now);
        let (id, stage) = self.held.remove(self.held.iter().position(is_due)?);
        self.came_too_late |= matches!(stage, Stage::Granted(_));
        Some(id)
    }

    /// Forgets those that the store has refused.
    pub fn retain_asked(&mut self, is_still_wanted: impl Fn(LeaseId) -> bool) {
        self.held.retain(|(id, stage)| *stage != Stage::Asked || is_still_wanted(*id));
    }

    /// Forgets those of a period that has ended.
    pub fn retain(&mut self, is_current: impl Fn(LeaseId) -> bool) {
        self.held.retain(|(id, _)| is_current(*id));
        self.held.shrink_to_fit();
    }
}
