//! What a link makes of a reply.

use super::plan::{Kind, Proposal};
use super::{Aftermath, Attention, Base, Link, Sent};
use crate::fleet::fields::{self, BEGAN, Fields, RULES};
use crate::fleet::offset::Offset;
use crate::fleet::pace::{POLL, TICK, UNSENT};
use crate::fleet::record::Found;
use crate::machine::{Machine, Origin, Outcome, Reason, Record, StateMachine, Tally, Time};
use crate::store::{Entry, Reply, StoreError};
use crate::warning::Warning;

/// When a round left and when its replies came.
#[derive(Clone, Copy)]
pub(in crate::fleet) struct Timing {
    pub sent: Time,
    pub received: Time,
}

/// An entry, read in this process's time.
pub(super) struct View<'a> {
    pub entry: &'a Entry,
    pub found: Found,
    pub offset: Offset,
    pub now: Time,
}

impl View<'_> {
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.entry.counts)
    }

    pub fn began(&self) -> Option<Time> {
        self.fields().get(BEGAN).map(|began| self.offset.to_local(began).min(self.now))
    }

    /// The fleet's record, or a closed one if the entry has none.
    pub fn record(&self) -> Record {
        match &self.found {
            Found::Record(stored) => stored.record.clone(),
            _ => Record { generation: self.entry.generation, ..Record::INITIAL },
        }
    }
}

impl Link {
    pub(in crate::fleet) fn absorb(
        &mut self,
        machine: &mut Machine,
        sent: Sent,
        reply: Reply,
        timing: Timing,
    ) -> Aftermath {
        let now = self.hub.clock.now();
        machine.expire(now);
        let mut aftermath = Aftermath::default();
        let was_batch = matches!(sent.kind, Kind::Batch { .. });
        let taken = reply.and_then(|entry| {
            let offset = Offset::refine(
                self.base.map(|base| base.offset),
                entry.now,
                timing.sent,
                timing.received,
            );
            match Found::in_entry(&entry, offset, now) {
                Found::NewerFormat => Err(StoreError::new("its record is in a newer format")),
                found => {
                    let view = View { entry: &entry, found, offset, now };
                    self.take(machine, sent, &view, timing, &mut aftermath);
                    Ok(())
                }
            }
        });
        if let Err(cause) = taken {
            if self.pending().barred.replace(cause.clone()).is_none() {
                aftermath.warnings.push(Warning::Unusable(cause));
            }
            self.unsent.clear();
        }
        (self.needs_read, self.outages) = (false, self.hub.health.outages());
        if self.attention == Attention::Waking {
            self.attention = Attention::Awake;
        }
        aftermath.flushed = was_batch && !self.has_news_of_state(machine);
        self.wrap_up(machine, &mut aftermath, now);
        if self.is_orphan {
            self.summon();
        }
        aftermath
    }

    /// No reply came, so the request may or may not have been carried out. What could then count
    /// twice is not sent again.
    pub(in crate::fleet) fn lost(&mut self, sent: &Sent) {
        if let Kind::Swap(proposal) = &sent.kind {
            self.forget_probes(proposal.probes);
        }
        self.needs_read = true;
        self.summon();
    }

    fn take(
        &mut self,
        machine: &mut Machine,
        sent: Sent,
        view: &View,
        timing: Timing,
        aftermath: &mut Aftermath,
    ) {
        let was_barred = self.pending.as_mut().and_then(|pending| pending.barred.take()).is_some();
        let was_apart = was_barred || self.was_apart();
        let has_failures = matches!(sent.kind, Kind::Batch { has_failures: true });
        let void = match sent.kind {
            Kind::Swap(proposal) if proposal.version == view.entry.version => {
                self.won(machine, *proposal, view.now, aftermath);
                false
            }
            _ => self.merge(machine, view, was_apart),
        };
        if view.found == Found::Corrupt {
            aftermath.warnings.push(Warning::Corrupt);
        }
        let ours = fields::hash_of_rules(machine.settings());
        let rules = view.fields().get(RULES);
        if rules.is_some_and(|rules| rules != ours) {
            aftermath.warnings.push(Warning::OtherSettings);
        }

        let mut totals = view.fields().tally(machine.policy().tally(), view.offset, view.now);
        let is_counting = matches!(totals, Tally::InARow(_)) || !totals.is_empty();
        let newest = self.base.map_or((0, 0), |base| base.newest);
        let is_first = self.base.is_none();
        let all_told = if self.hub.health.is_pushing() {
            Time::MIN
        } else {
            view.record().since.plus(POLL + TICK)
        };
        self.base = Some(Base {
            version: view.entry.version,
            generation: view.entry.generation,
            offset: view.offset,
            seen_at: view.now,
            void,
            newest: match &view.found {
                Found::Record(stored) if stored.serial >= newest.1 => {
                    (view.entry.generation, stored.serial)
                }
                _ => newest,
            },
            began: view.began().filter(|_| is_counting).map(|began| began.max(all_told)),
            has_our_rules: rules == Some(ours),
        });
        let expired = view.fields().expired(view.offset.to_store(view.now));
        if self.pending.is_some() || !expired.is_empty() {
            self.pending().expired = expired;
        }

        if is_first && self.counted_in == 0 {
            self.counted_in = view.entry.generation;
        }
        self.sift_unsent(machine, &totals, view, was_apart);
        if self.verdict_due().is_some_and(|due| due <= timing.sent) && !self.has_batch() {
            self.pass_verdict(machine, view);
        }
        if machine.is_counting() && machine.record().generation == view.entry.generation && !void {
            totals.extend(&self.unsent, view.now);
            *machine.policy().tally_mut() = totals;
            if let Some(reason) = has_failures.then(|| machine.check_trip(view.now)).flatten() {
                self.tripped(reason, view.now);
            }
        }
    }

    /// The store has taken the proposal.
    fn won(
        &mut self,
        machine: &mut Machine,
        proposal: Proposal,
        now: Time,
        aftermath: &mut Aftermath,
    ) {
        self.forget_probes(proposal.probes);
        if proposal.stored.record.command_id == machine.record().command_id {
            self.pending().order = false;
        }
        if proposal.made_in != machine.record().generation {
            return;
        }
        let generation = proposal.stored.record.generation;
        self.adopt(machine, proposal.stored.record, Origin::Local, now);
        if machine.record().generation != generation {
            return;
        }
        for lease in proposal.leases {
            let answer = Some((machine.epoch(), lease));
            let waiters = &mut self.pending().waiters;
            if let Some(taker) = waiters.iter().position(|waiter| waiter.offer(answer)) {
                aftermath.answered.push(waiters.remove(taker));
            } else {
                machine.finish_probe(machine.epoch(), lease, Outcome::Ignored, now);
                self.pending().probes.push((lease, Outcome::Ignored));
            }
        }
    }

    /// Drops the unsent outcomes that are old news, and puts the rest on the store's grid.
    fn sift_unsent(&mut self, machine: &Machine, totals: &Tally, view: &View, was_apart: bool) {
        let is_current = self.counted_in == machine.record().generation
            || (self.counted_in == view.entry.generation && self.held().is_some());
        let mut kept = totals.recent(UNSENT);
        if is_current && !was_apart {
            kept.extend(&self.unsent, view.now);
        }
        self.unsent = kept;
    }

    /// Holds a trip against the fleet's totals. Either it becomes news, or it is undone.
    fn pass_verdict(&mut self, machine: &mut Machine, view: &View) {
        let Some(tripped_at) = self.pending().held.take().map(|held| held.at) else {
            return;
        };
        let totals = view.fields().tally(machine.policy().tally(), view.offset, tripped_at);
        if machine.policy().verdict(totals.counts(tripped_at)).is_none() {
            self.adopt(
                machine,
                Record { reason: Reason::Withdrawn, ..view.record() },
                Origin::Local,
                view.now,
            );
        }
    }

    fn forget_probes(&mut self, count: usize) {
        let probes = &mut self.pending().probes;
        probes.drain(..count.min(probes.len()));
    }
}
