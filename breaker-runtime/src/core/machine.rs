//! One process's breaker: a circuit, its counts, and the changes not yet told.

use std::time::Duration;

use fastrand::Rng;

use super::{
    Admission, Circuit, Count, Counts, Force, LeaseId, Order, Origin, Outcome, Phase, Reason,
    Settings, Status, Tally, Time,
};

/// Counts the periods that this process has seen. A call carries the epoch in which it began, and
/// decides nothing in any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(pub u32);

/// A change of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub from: Status,
    pub to: Status,
    pub reason: Reason,
    pub origin: Origin,
    pub time_left: Option<Duration>,
    /// It is a key's echo of a change in its parent.
    pub inherited: bool,
}

/// A parent's latest order, as its keys have to take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decree {
    pub force: Option<Force>,
    pub at: Time,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    settings: Settings,
    circuit: Circuit,
    tally: Tally,
    /// A parent's force. It covers the circuit rather than entering it, so that it is never stored
    /// once for each key.
    inherited: Option<Force>,
    /// What a key did before this moment, its parent has reset.
    cleared_at: Time,
    epoch: Epoch,
    rng: Rng,
    changes: Vec<Change>,
}

impl Machine {
    pub fn new(settings: Settings, seed: u64) -> Self {
        Self {
            settings,
            circuit: Circuit::PRISTINE,
            tally: Tally::new(&settings),
            inherited: None,
            cleared_at: Time::DAWN,
            epoch: Epoch::default(),
            rng: Rng::with_seed(seed),
            changes: Vec::new(),
        }
    }

    /// A key that is born under its parent's latest order.
    pub fn under(mut self, decree: Decree) -> Self {
        self.inherited = decree.force;
        self.cleared_at = decree.at;
        self
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn cleared_at(&self) -> Time {
        self.cleared_at
    }

    pub fn tally(&mut self) -> &mut Tally {
        &mut self.tally
    }

    /// The failures in a row. It is 0 with a window.
    pub fn streak(&self) -> u32 {
        if let Tally::InARow(streak) = self.tally { streak.failures } else { 0 }
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Looks at the phase that calls meet: a key's own force, else its parent's, else its circuit.
    pub fn with_phase<R>(&self, look: impl FnOnce(&Phase) -> R) -> R {
        match (&self.circuit.phase, self.inherited) {
            (own @ Phase::Forced(_), _) | (own, None) => look(own),
            (_, Some(force)) => look(&Phase::Forced(force)),
        }
    }

    pub fn status(&self) -> Status {
        self.with_phase(Phase::status)
    }

    pub fn is_counting(&self) -> bool {
        self.with_phase(|phase| matches!(phase, Phase::Closed))
    }

    /// The counts so far, or those that tripped it.
    pub fn counts(&mut self, now: Time) -> Counts {
        if self.is_counting() { self.tally.counts(now) } else { self.circuit.cause }
    }

    pub fn free_probes(&self, now: Time) -> usize {
        self.with_phase(|phase| phase.free_probes(&self.settings, now))
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub fn admit(&mut self, now: Time) -> Admission {
        let lease = (self.free_probes(now) > 0).then(|| {
            self.step(Origin::Local, now, |m| m.circuit.lease(&m.settings, now, &mut m.rng))
        });
        match lease.flatten() {
            Some(id) => Admission::Probe(id),
            None => self.with_phase(|phase| phase.without_probe(now)),
        }
    }

    /// Whether [`judge`](Self::judge) could open it, with successes still to be counted.
    pub fn may_trip(&mut self, now: Time) -> bool {
        self.settings.may_trip(self.tally.counts(now))
    }

    /// Returns whether the count belongs to the present period, and so was taken.
    pub fn count(&mut self, epoch: Epoch, count: Count) -> bool {
        let current = epoch == self.epoch && self.is_counting();
        if current {
            self.tally.add(count);
        }
        current
    }

    /// Opens it if the counts say so. Only a failure gives cause to ask.
    pub fn judge(&mut self, now: Time) -> Option<Reason> {
        let counts = self.tally.counts(now);
        let reason = self.settings.verdict(counts).filter(|_| self.is_counting())?;
        self.trip(reason, now);
        Some(reason)
    }

    pub fn trip(&mut self, reason: Reason, now: Time) {
        let counts = self.tally.counts(now);
        self.step(Origin::Local, now, |m| {
            m.circuit.trip(reason, counts, &m.settings, now, &mut m.rng)
        });
    }

    pub fn settle(&mut self, id: LeaseId, outcome: Outcome, now: Time) {
        self.step(Origin::Local, now, |m| {
            m.circuit.settle(id, outcome, &m.settings, now, &mut m.rng)
        });
    }

    pub fn obey(&mut self, order: Order, now: Time) {
        self.step(Origin::Local, now, |m| m.circuit.obey(order, now, &mut m.rng));
    }

    /// Takes a parent's order. One from elsewhere may arrive late, and spares what came after it.
    pub fn inherit(&mut self, decree: Decree, now: Time) {
        let reason = if decree.force.is_some() { Reason::Forced } else { Reason::Reset };
        self.step_for(Some(reason), decree.origin, now, |m| {
            if decree.origin == Origin::Local || m.circuit.since < decree.at {
                m.circuit.close(Reason::Reset, now, &mut m.rng);
            }
            m.inherited = decree.force;
            m.cleared_at = decree.at;
        });
    }

    /// Takes a circuit from the store in place of its own.
    pub fn adopt(&mut self, circuit: Circuit, origin: Origin, now: Time) {
        self.step(origin, now, |m| m.circuit = circuit);
    }

    /// Ends the forces whose time is up.
    pub fn expire(&mut self, now: Time) {
        if self.status().forced {
            self.step_for(Some(Reason::ForceEnded), Origin::Local, now, |m| {
                m.circuit.expire(now);
                m.inherited.take_if(|force| now >= force.until);
            });
        }
    }

    fn step<R>(&mut self, origin: Origin, now: Time, step: impl FnOnce(&mut Self) -> R) -> R {
        self.step_for(None, origin, now, step)
    }

    /// Every change goes through here, so none can miss its new epoch or its event.
    fn step_for<R>(
        &mut self,
        reason: Option<Reason>,
        origin: Origin,
        now: Time,
        step: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let (generation, from) = (self.circuit.generation, self.status());
        let result = step(self);
        let to = self.status();
        if generation != self.circuit.generation || from != to {
            self.epoch = Epoch(self.epoch.0.wrapping_add(1));
            self.tally.clear();
        }
        if from != to {
            let inherited = reason.is_some() && self.cleared_at != Time::DAWN;
            let reason = reason.unwrap_or(self.circuit.reason);
            let time_left = self.with_phase(|phase| phase.time_left(now));
            self.changes.push(Change { from, to, reason, origin, time_left, inherited });
        }
        result
    }
}
