//! What a link asks of the store next, and when.

use std::time::Duration;

use super::{Aftermath, Attention, Base, Link};
use crate::fleet::fields::{self, BEGAN, RULES};
use crate::fleet::pace::{self, EACH_TICK, GAP, GLANCE, HOLD, IDLE, KEEP, KEEP_KEY, POLL, RIPE};
use crate::fleet::record::{self, StoredRecord};
use crate::fleet::roster::Priority;
use crate::machine::{Generation, LeaseId, Machine, Phase, Reason, Record, StateMachine, Time};
use crate::store::{Action, Batch, Edit, Token};

/// What a link has to remember of a request until its reply.
pub(in crate::fleet) struct Sent {
    pub is_for_key: bool,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Read,
    Batch { has_failures: bool },
    Swap(Box<Proposal>),
}

/// A record that the link wants stored.
pub(super) struct Proposal {
    pub version: Token,
    pub stored: StoredRecord,
    /// The machine's generation when it was made.
    pub made_in: Generation,
    /// How many of the pending probes' outcomes it includes.
    pub probes: usize,
    /// The leases that it takes for waiting calls.
    pub leases: Vec<LeaseId>,
}

impl Link {
    pub(in crate::fleet) fn plan(
        &mut self,
        machine: &mut Machine,
        stirred: bool,
    ) -> (Option<(Action, Sent)>, Aftermath) {
        let now = self.hub.clock.now();
        machine.expire(now);
        self.summoned = false;
        if let Some((action, kind)) = self.next_request(machine, stirred, now) {
            self.last_request = now;
            return (Some((action, Sent { is_for_key: self.is_key, kind })), Aftermath::default());
        }
        let flushed = self.held().is_none() || self.barred().is_some();
        let mut aftermath =
            Aftermath { flushed, finished: flushed && self.is_orphan, ..Aftermath::default() };
        self.wrap_up(machine, &mut aftermath, now);
        (None, aftermath)
    }

    fn next_request(
        &mut self,
        machine: &mut Machine,
        stirred: bool,
        now: Time,
    ) -> Option<(Action, Kind)> {
        const READ: Option<(Action, Kind)> = Some((Action::Read, Kind::Read));
        // A write rests on the entry as last seen, so a view in doubt is renewed first.
        let Some(base) = self.base.filter(|_| !self.needs_read && !self.was_apart()) else {
            return READ;
        };
        let write = match self.barred() {
            Some(_) => None,
            None => self.proposal(machine, base, now).or_else(|| self.batch(machine, base, now)),
        };
        let wants_view = stirred
            || self.verdict_due().is_some_and(|due| due <= now)
            || self
                .poll_period(machine, now)
                .is_some_and(|period| now.since(self.last_request) >= period);
        write.or(READ.filter(|_| wants_view))
    }

    fn proposal(&mut self, machine: &mut Machine, base: Base, now: Time) -> Option<(Action, Kind)> {
        let wanted = self.waiters().min(machine.free_probes(now));
        if self.held().is_some() || (wanted == 0 && !self.has_news_of_state(machine)) {
            return None;
        }
        let (settings, made_in) = (*machine.settings(), machine.record().generation);
        let mut record = machine.record().clone();
        let leases =
            (0..wanted).filter_map(|_| record.lease(&settings, now, machine.rng())).collect();
        let serial = match base.newest {
            (generation, serial) if generation == record.generation => serial,
            (_, serial) => record::next_serial(serial, record.since, base.offset),
        };
        let (stored, version) =
            (StoredRecord { record, serial }, Record::fresh_token(machine.rng()));
        let swap = stored.swap(base.version, version, self.keep(machine), base.offset, now);
        let probes = self.pending.as_ref().map_or(0, |pending| pending.probes.len());
        Some((
            Action::Swap(swap),
            Kind::Swap(Box::new(Proposal { version, stored, made_in, probes, leases })),
        ))
    }

    fn batch(&mut self, machine: &Machine, base: Base, now: Time) -> Option<(Action, Kind)> {
        if !self.has_batch() {
            return None;
        }
        let mut edits = fields::edits(&self.unsent, base.offset);
        let has_failures = self.unsent.counts(now).failures > 0;
        self.unsent.clear();
        if base.began.is_none() {
            edits.push((BEGAN.into(), Edit::Set(base.offset.to_store(now))));
        }
        if !base.has_our_rules {
            edits.push((RULES.into(), Edit::Set(fields::hash_of_rules(machine.settings()))));
        }
        for field in self.pending.iter_mut().flat_map(|pending| pending.expired.drain(..)) {
            if edits.iter().all(|(edited, _)| *edited != field) {
                edits.push((field, Edit::Delete));
            }
        }
        let batch = Batch { generation: base.generation, edits, keep: self.keep(machine) };
        Some((Action::Apply(batch), Kind::Batch { has_failures }))
    }

    fn keep(&self, machine: &Machine) -> Duration {
        let settings = machine.settings();
        settings.window().unwrap_or_default().max(settings.timeout())
            + if self.is_key { KEEP_KEY } else { KEEP }
    }

    pub(super) fn was_apart(&self) -> bool {
        self.outages != self.hub.health.outages()
    }

    /// From when on the fleet's totals can speak to a held trip.
    pub(super) fn verdict_due(&self) -> Option<Time> {
        let held = self.held().filter(|_| self.barred().is_none())?;
        let ripe =
            self.base.and_then(|base| base.began).map_or(Time::MIN, |began| began.plus(RIPE));
        Some(if held.by_rate { held.at.plus(HOLD).max(ripe) } else { held.at })
    }

    /// How old the view may be at a tick before it is read again.
    fn poll_period(&self, machine: &mut Machine, now: Time) -> Option<Duration> {
        if self.attention == Attention::Asleep || self.is_orphan || self.is_idle(machine, now) {
            return None;
        }
        let is_pushed = self.hub.health.is_pushing();
        if !machine.is_counting() || self.barred().is_some() {
            // Whoever hears late of a recovery has no successes to set against a sick process.
            return Some(if is_pushed || self.is_key { POLL } else { EACH_TICK });
        }
        // Failures that a success elsewhere has since made up for must not add to a trip here.
        let policy = machine.policy();
        let counts = policy.tally().counts(now);
        let is_in_doubt = match policy.reason() {
            Reason::FailuresInWindow => false,
            Reason::FailuresInARow if !self.is_key => true,
            _ => policy.could_next_failure_trip(counts),
        };
        if counts.failures > 0 && is_in_doubt {
            Some(EACH_TICK)
        } else if self.is_key {
            (!is_pushed).then_some(POLL)
        } else {
            Some(GLANCE)
        }
    }

    /// A forced breaker never idles: it has to restore a force that the store loses.
    fn is_idle(&self, machine: &Machine, now: Time) -> bool {
        now.since(self.active_at) >= IDLE && !matches!(machine.record().phase, Phase::Forced(_))
    }

    /// Ends a visit: answers the calls that have nothing more to wait for, and books the next.
    pub(super) fn wrap_up(&mut self, machine: &Machine, aftermath: &mut Aftermath, now: Time) {
        let is_barred = self.barred().is_some();
        if is_barred || (!self.needs_read && machine.free_probes(now) == 0) {
            aftermath.answered.append(&mut self.dismiss_waiters());
        }
        let is_awaited = self.waiters() > 0;
        if is_awaited {
            self.pending().contested_at = Some(now);
        }
        let has_failures = self.has_batch() && self.unsent.counts(now).failures > 0;
        match self.verdict_due() {
            Some(due) if !self.has_batch() => self.schedule(Priority::Urgent, due),
            Some(_) => self.summon(),
            None if is_awaited || (!is_barred && self.has_news_of_state(machine)) => self.summon(),
            None if has_failures && !is_barred => self.summon_at(self.last_request.plus(GAP)),
            None if self.attention == Attention::Asleep => {}
            None if self.is_idle(machine, now) && (is_barred || !self.has_batch()) => {
                self.attention = Attention::Asleep;
            }
            None => self.schedule(Priority::Routine, pace::next_tick(now)),
        }
        self.pending.take_if(|pending| {
            let is_quiet = pending.waiters.is_empty()
                && pending.probes.is_empty()
                && pending.expired.is_empty();
            is_quiet && !pending.order && pending.held.is_none() && pending.barred.is_none()
        });
    }
}
