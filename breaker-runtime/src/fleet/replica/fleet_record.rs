//! The fleet's record: the one last seen in the store, with this process's intents applied.

use std::time::Duration;

use fastrand::Rng;

use crate::fleet::entry::{CommandStamp, Found, Offset, Reading, StoreTime, StoredRecord};
use crate::machine::{Generation, Intent, LeaseId, Origin, Reason, Record, Settings, Time};
use crate::store::{Swap, Token};

/// A command that is sent this soon is dated by the store's own clock.
const PROMPT: Duration = Duration::from_secs(2);

/// An intent that the store does not have yet. It comes out the same each time that it is applied.
struct Queued {
    intent: Intent,
    /// The generation that it was meant for. In any other it is obsolete, except that a command
    /// and a lease need none, and a probe is also known by its lease.
    from: Option<Generation>,
    at: Time,
    seed: u64,
    /// It is in the swap that was sent last.
    is_sent: bool,
}

impl Queued {
    fn apply(&self, record: &mut Record, settings: &Settings) -> bool {
        let rng = || Rng::with_seed(self.seed);
        let is_meant = self.from == Some(record.generation);
        let is_current = match &self.intent {
            Intent::Command(_) => record.command_id != Record::fresh_token(&mut rng()),
            Intent::Lease(..) => true,
            Intent::Probe(lease, ..) => is_meant || record.has_lease(*lease),
            _ => is_meant,
        };
        is_current && record.apply(&self.intent, settings, self.at, &mut rng())
    }

    fn is_command(&self) -> bool {
        matches!(self.intent, Intent::Command(_))
    }

    /// A force holds until the next command. A reset says nothing of a break that came later.
    fn is_overtaken_by(&self, stored: &Record) -> bool {
        match self.intent {
            Intent::Command(force) => {
                stored.command_at > self.at || (force.is_none() && stored.since > self.at)
            }
            _ => false,
        }
    }

    fn is_second_opinion(&self) -> bool {
        matches!(self.intent, Intent::SecondOpinion { .. })
    }
}

/// It is boxed, as every key has a record and few have intents.
struct Pending {
    stored: Record,
    queue: Vec<Queued>,
    /// What the last swap would store, until a reply says whether it did.
    proposal: Option<StoredRecord>,
}

/// What a reply has shown.
#[derive(Default)]
pub(super) struct News {
    /// The second opinion is this process's to give.
    pub has_second_opinion: bool,
    /// Another process has written the record.
    pub is_foreign: bool,
}

pub(super) struct FleetRecord {
    record: Record,
    /// Where the record's generation began.
    origin: Origin,
    pending: Option<Box<Pending>>,
    /// The entry as it was last seen.
    version: Token,
    generation: Generation,
    command: CommandStamp,
    written_under: Option<CommandStamp>,
    /// The entry's record and counts are worthless, and only a new generation clears them.
    is_void: bool,
    /// The generation and serial of the newest record ever seen, which outlast a wipe.
    newest: (Generation, StoreTime),
    /// This process numbers its versions on from a random one, and so knows its own writes.
    first_version: Token,
    last_version: Token,
}

impl FleetRecord {
    pub fn new(rng: &mut Rng) -> Self {
        let first_version = Record::fresh_token(rng) / 2;
        Self {
            record: Record::INITIAL,
            origin: Origin::Fleet,
            pending: None,
            version: 0,
            generation: 0,
            command: CommandStamp::NONE,
            written_under: None,
            is_void: false,
            newest: (0, 0),
            first_version,
            last_version: first_version,
        }
    }

    pub fn get(&self) -> &Record {
        &self.record
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn is_void(&self) -> bool {
        self.is_void
    }

    /// Whether the entry's counts are those of the record's generation.
    pub fn owns_counts(&self) -> bool {
        !self.is_void && self.record.generation == self.generation
    }

    pub fn has_intents(&self) -> bool {
        self.pending.is_some()
    }

    pub fn has_command(&self) -> bool {
        self.queue().any(Queued::is_command)
    }

    /// Whether the store has this lease, or is being asked for it.
    pub fn wants(&self, lease: LeaseId) -> bool {
        self.record.has_lease(lease)
            || (lease == LeaseId::TRIAL && self.queue().any(Queued::is_second_opinion))
    }

    pub fn has_stored(&self, lease: LeaseId) -> bool {
        self.stored().has_lease(lease)
    }

    /// The last command that the store has.
    pub fn stored_command(&self) -> CommandStamp {
        self.command
    }

    pub fn expire(&mut self, now: Time) {
        self.record.expire(now);
    }

    /// Applies an intent at once and queues it for the store, unless it cannot be carried out.
    pub fn push(&mut self, intent: Intent, at: Time, seed: u64, settings: &Settings) -> bool {
        // A probe that is known by its lease cannot count twice, if a reply is lost.
        let has_lease = matches!(intent, Intent::Probe(lease, ..) if self.record.has_lease(lease));
        let from = (!has_lease).then_some(self.record.generation);
        let (queued, before) =
            (Queued { intent, from, at, seed, is_sent: false }, self.record.clone());
        if !queued.apply(&mut self.record, settings) {
            return false;
        }
        if self.record.generation != before.generation {
            self.origin = Origin::Local;
        }
        let new = || Box::new(Pending { stored: before, queue: Vec::new(), proposal: None });
        let queue = &mut self.pending.get_or_insert_with(new).queue;
        if queued.is_command() {
            queue.retain(|earlier| earlier.is_sent);
        }
        queue.push(queued);
        true
    }

    /// Sums up the unsent intents in one, so that the queue does not grow while the store is away.
    pub fn compact(&mut self, settings: &Settings, now: Time) {
        let Some(pending) = &mut self.pending else { return };
        pending.queue.retain(|queued| queued.is_sent || queued.is_command());
        let (stored, wanted) = (pending.stored.clone(), self.record.clone());
        self.rebase(stored, settings, now);
        if self.record != wanted {
            self.push(Intent::Restore(Box::new(wanted)), now, 0, settings);
        }
    }

    /// The swap that stores the record. `parent` is the last command of a key's parent.
    pub fn propose(
        &mut self,
        parent: Option<CommandStamp>,
        keep: Duration,
        offset: Offset,
        seen_at: Time,
        now: Time,
    ) -> Option<Swap> {
        let (pending, record) = (self.pending.as_mut()?, self.record.clone());
        let stored_since = offset.to_store(record.since);
        let serial = match self.newest {
            (generation, serial) if generation == record.generation => serial,
            (_, serial) => stored_since.max(serial + 1),
        };
        // A new process knows the store's clock only roughly, and a command that is dated too
        // early would seem to have come before what it has to clear.
        let is_prompt = now.since(record.command_at) < PROMPT;
        let command_at = if is_prompt { record.command_at.max(seen_at) } else { record.command_at };
        let command = self.command.next(&record, offset.to_store(command_at));
        let stored = StoredRecord { record, serial, stored_since, command, under: parent };
        self.last_version += 1;
        let swap = stored.swap(self.version, self.last_version, keep, offset, now);
        pending.queue.iter_mut().for_each(|queued| queued.is_sent = true);
        pending.proposal = Some(stored);
        Some(swap)
    }

    /// Takes the entry of a reply. `is_rejoining` after replies may have been missed.
    pub fn absorb(
        &mut self,
        reading: &Reading,
        found: Found,
        is_rejoining: bool,
        settings: &Settings,
    ) -> News {
        let (entry, now) = (&reading.entry, reading.now);
        let (before, mut news) = (self.record.clone(), News::default());
        let is_ours = |version| self.first_version < version && version <= self.last_version;
        let proposal = self.pending.as_mut().and_then(|pending| pending.proposal.take());
        let is_unchanged = (entry.version, entry.generation) == (self.version, self.generation);
        let is_rolled_back = found.stored().is_some_and(|stored| stored.serial < self.newest.1)
            || (is_ours(entry.version) && is_ours(self.version) && entry.version < self.version);
        let (is_missing, is_corrupt) = (found == Found::Missing, found == Found::Corrupt);
        let mut lies_ahead = false;

        if is_missing || !is_unchanged {
            self.written_under = reading.written_under(&found);
        }
        let stored = match (proposal, found) {
            (Some(proposal), _) if entry.version == self.last_version => {
                news.has_second_opinion =
                    self.queue().any(|it| it.is_sent && it.is_second_opinion());
                self.pending.iter_mut().for_each(|pending| pending.queue.retain(|it| !it.is_sent));
                self.see(proposal)
            }
            // Decoding it again would move its deadlines with the store's clock.
            (_, Found::Record(_)) if is_unchanged => self.stored().clone(),
            (_, Found::Record(stored)) if !is_rolled_back => {
                news.is_foreign = !is_ours(entry.version);
                lies_ahead = stored.lies_ahead(reading.store_now());
                self.see(stored)
            }
            _ => {
                self.is_void =
                    !is_missing || (self.is_void && is_unchanged && !entry.counts.is_empty());
                if is_missing && !before.is_binding(now) {
                    self.command = CommandStamp::NONE;
                }
                reading.blank_record()
            }
        };
        (self.version, self.generation) = (entry.version, entry.generation);

        if let Some(pending) = &mut self.pending {
            pending.queue.iter_mut().for_each(|queued| queued.is_sent = false);
            pending.queue.retain(|it| !is_rejoining || lies_ahead || !it.is_overtaken_by(&stored));
        }
        self.rebase(stored, settings, now);
        let is_old_news =
            is_rejoining && !self.stored().phase.is_tripped() && !before.is_binding(now);
        if (is_old_news && !self.has_command()) || self.record == *self.stored() {
            self.drop_intents();
        }
        if self.record.generation != before.generation {
            self.origin = Origin::Fleet;
        }

        let is_lost = is_missing || is_corrupt || (is_rolled_back && !is_unchanged);
        if is_lost && !self.has_command() && self.record != before {
            if before.is_binding(now) || (is_rolled_back && before.generation != 0) {
                self.drop_intents();
                self.push(Intent::Restore(Box::new(before)), now, 0, settings);
            }
        } else if lies_ahead && self.record.phase.is_tripped() && !self.has_intents() {
            // Each process that starts would otherwise begin this break anew.
            self.push(Intent::Restore(Box::new(self.record.clone())), now, 0, settings);
        }
        if is_lost && !is_missing && !self.has_intents() {
            self.renew(settings, now);
        }
        news
    }

    /// Whether the entry is from before this command of its key's parent.
    pub fn is_cleared_by(&self, parent: CommandStamp) -> bool {
        !self.is_void && parent.clears(self.written_under)
    }

    /// Forgets the entry and the intents from before `since`, which costs no write. A stored force
    /// has to go all the same, or it would return when its parent's entry expires.
    pub fn clear(&mut self, since: Time, settings: &Settings, now: Time) {
        let before = self.record.clone();
        let was_forced = self.stored().phase.is_forced();
        let is_later =
            self.origin == Origin::Local && before.since > since && before.is_binding(now);
        self.pending = None;
        self.record = Record { generation: self.generation, ..Record::INITIAL };
        self.is_void = self.written_under.is_some();
        if is_later {
            self.push(Intent::Restore(Box::new(before)), now, 0, settings);
        } else if was_forced {
            self.renew(settings, now);
        }
    }

    /// Replaces a void entry's record with a closed one.
    pub fn renew(&mut self, settings: &Settings, now: Time) {
        let seed = (self.last_version ^ self.generation).cast_unsigned();
        self.push(Intent::Close(Reason::Rejoined), now, seed, settings);
    }

    /// Gives up what the store does not have.
    pub fn drop_intents(&mut self) {
        if let Some(pending) = self.pending.take() {
            self.record = pending.stored;
        }
    }

    fn see(&mut self, stored: StoredRecord) -> Record {
        self.newest = (stored.record.generation, stored.serial);
        (self.command, self.is_void) = (stored.command, false);
        stored.record
    }

    fn stored(&self) -> &Record {
        self.pending.as_ref().map_or(&self.record, |pending| &pending.stored)
    }

    fn queue(&self) -> impl Iterator<Item = &Queued> {
        self.pending.iter().flat_map(|pending| &pending.queue)
    }

    /// Applies the intents again on `stored`, and drops those that are obsolete there.
    fn rebase(&mut self, stored: Record, settings: &Settings, now: Time) {
        self.record.clone_from(&stored);
        if let Some(pending) = &mut self.pending {
            pending.queue.retain(|queued| queued.apply(&mut self.record, settings));
            pending.stored = stored;
        }
        self.pending.take_if(|pending| pending.queue.is_empty());
        self.record.expire(now);
    }
}
