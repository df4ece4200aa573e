//! Whose record stands when the machine and the store differ.

use super::Link;
use super::absorb::View;
use crate::fleet::record::{self, Found};
use crate::machine::{Machine, Origin, Phase, Reason, Record, StateMachine, Time};

enum Winner {
    /// The machine's. If that is not what the store has, it is news.
    Ours,
    /// The machine's, and the store's record has to go in any case.
    OursOverVoid,
    /// The store's, which another process has changed.
    Theirs,
    /// The store's, which has not heard of what the machine did.
    TheirsUnaware,
}

impl Link {
    /// Brings the machine into line with an entry that this link did not write. Returns whether
    /// the entry's record is void.
    pub(super) fn merge(&mut self, machine: &mut Machine, view: &View, was_apart: bool) -> bool {
        let unchanged = self.base.filter(|base| {
            base.version == view.entry.version && base.generation == view.entry.generation
        });
        if let Some(base) = unchanged.filter(|_| !was_apart && view.found != Found::Corrupt) {
            return base.void;
        }
        if let Some(pending) = self.pending.as_mut().filter(|_| was_apart) {
            pending.held = None;
        }
        let theirs = view.record();
        match self.winner(machine, &theirs, view, was_apart) {
            Winner::Ours => return false,
            Winner::OursOverVoid => {
                // Only a new generation makes the store drop the void one's counts.
                if !machine.record().is_binding(view.now) && !self.has_order() {
                    let mut fresh = machine.record().clone();
                    fresh.close(Reason::Rejoined, view.now, machine.rng());
                    self.adopt(machine, fresh, Origin::Local, view.now);
                }
                return true;
            }
            Winner::Theirs => self.adopt(machine, theirs, Origin::Fleet, view.now),
            Winner::TheirsUnaware => {
                self.adopt(
                    machine,
                    Record { reason: Reason::Rejoined, ..theirs },
                    Origin::Fleet,
                    view.now,
                );
            }
        }
        if let Some(pending) = &mut self.pending {
            pending.order = false;
        }
        false
    }

    fn winner(&self, machine: &Machine, theirs: &Record, view: &View, was_apart: bool) -> Winner {
        let ours = machine.record();
        if self.is_void(machine, theirs, view) {
            return Winner::OursOverVoid;
        }
        if theirs.generation == ours.generation {
            return Winner::Theirs;
        }
        let is_known = self.base.is_some_and(|base| base.generation == theirs.generation);
        if self.has_order() {
            // A force holds until the next order. A reset says nothing of a break that came later.
            let is_overtaken = theirs.command_at > ours.command_at
                || (was_apart
                    && !matches!(ours.phase, Phase::Forced(_))
                    && theirs.since > ours.command_at);
            return if is_overtaken && !is_known { Winner::Theirs } else { Winner::Ours };
        }
        match view.found {
            Found::Missing if ours.is_binding(view.now) => Winner::Ours,
            _ if !is_known => Winner::Theirs,
            _ if !was_apart => Winner::Ours,
            // A break that ended during the outage is old news to a process that has probed since.
            _ if theirs.phase != Phase::Closed && !theirs.is_binding(view.now) => Winner::Ours,
            _ => Winner::TheirsUnaware,
        }
    }

    /// Whether the entry is unreadable, older than one already seen, or from before the parent's
    /// last order.
    fn is_void(&self, machine: &Machine, theirs: &Record, view: &View) -> bool {
        let is_rolled_back = match &view.found {
            Found::Corrupt => return true,
            Found::Record(stored) => self.base.is_some_and(|base| stored.serial < base.newest.1),
            _ => false,
        };
        is_rolled_back || record::predates(theirs.since, view.began(), machine.cleared_at())
    }

    fn has_order(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.order)
    }

    /// Replaces the machine's record, and repeats on it the probes' outcomes that it lacks.
    pub(super) fn adopt(
        &mut self,
        machine: &mut Machine,
        record: Record,
        origin: Origin,
        now: Time,
    ) {
        let generation = record.generation;
        let is_same_period = generation == machine.record().generation;
        machine.adopt(record, origin, now);
        machine.expire(now);
        let Some(pending) = &mut self.pending else {
            return;
        };
        if is_same_period {
            for &(lease, outcome) in &pending.probes {
                machine.finish_probe(machine.epoch(), lease, outcome, now);
            }
        }
        if !is_same_period || machine.record().generation != generation {
            pending.probes.clear();
            pending.held = None;
        }
    }
}
