//! One breaker or key. It joins the fast state, the lock, the keys and the events.

use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Duration;

use log::Level;
use once_cell::race::OnceBox;

use super::cause::Cause;
use super::counters::ThreadCounters;
use super::error::CircuitBreakerError;
use super::eviction::{Evictable, Trouble, Usage};
use super::fast_state::{FastState, Remainder};
use super::key_table::{KeyTable, Keyed};
use super::locked::{Backend, Locked};
use super::shared::Shared;
use super::snapshot::{Snapshot, Totals};
use crate::fleet::{Link, Member, Synced, Wait};
use crate::key::{KeyName, KeyOverrides};
use crate::machine::{
    Adaptive, Budget, Count, Epoch, Force, Machine, Origin, Outcome, PackedAdmission, Phase,
    Settings, State, StateMachine, Streak, Time, View,
};
use crate::sync::Mutex;
use crate::text::Escaped;
use crate::warning::Warning;

/// What a [`Breaker`](crate::Breaker) points to. The fields that calls touch come first, to share
/// cache lines with each other and not with the lock.
#[repr(C)]
pub struct BreakerInner {
    fast: FastState,
    shared: Arc<Shared>,
    usage: Usage,
    key: Option<KeyInfo>,
    keys: OnceBox<KeyTable<Self>>,
    locked: Mutex<Locked>,
}

// A panic in a call is recorded as a failure, and leaves no step half done.
impl UnwindSafe for BreakerInner {}
impl RefUnwindSafe for BreakerInner {}

/// What only a key has.
#[repr(C)]
struct KeyInfo {
    name: KeyName,
    overrides: Option<KeyOverrides>,
    parent: Weak<BreakerInner>,
}

impl BreakerInner {
    pub(super) fn new(shared: Shared, settings: Settings) -> Arc<Self> {
        let (mut machine, now) = (shared.new_machine(settings.into()), shared.clock().now());
        if shared.is_disabled() {
            machine.command(Some(Force { open: false, until: Time::NEVER }), now);
            machine.take_changes();
        }
        let breaker = Self::assemble(Arc::new(shared), None, machine);
        // Reading the store now spares the first call its wait.
        breaker.step(|locked| locked.state_machine().mark_used(now));
        breaker
    }

    fn assemble(shared: Arc<Shared>, key: Option<KeyInfo>, machine: Machine) -> Arc<Self> {
        let is_key = key.is_some();
        let (command, _) = shared.command();
        let machine = machine.under(command);
        Arc::new_cyclic(|weak: &Weak<Self>| {
            let backend = match shared.fleet() {
                None => Backend::Memory(Box::new(machine)),
                Some((fleet, index)) => {
                    let key = key.as_ref().map(|key| &key.name);
                    let (id, is_renamed) =
                        (fleet.id(shared.name(), key), key.is_some_and(KeyName::is_renamed));
                    let link =
                        Link::new(machine, &fleet.client, index, &id, is_renamed, weak.clone());
                    Backend::Fleet(Box::new(link))
                }
            };
            let (counters, budget) = match is_key {
                true => (ThreadCounters::default(), Budget::Key),
                false => (ThreadCounters::per_thread(), Budget::Breaker),
            };
            let (fast, locked) = (FastState::new(counters), Locked::new(backend, command, budget));
            locked.publish(&fast);
            let (usage, keys) = Default::default();
            Self { fast, shared, usage, key, keys, locked: Mutex::new(locked) }
        })
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        &self.shared
    }

    #[inline]
    pub(super) fn fast(&self) -> &FastState {
        &self.fast
    }

    pub(super) fn key_name(&self) -> Option<&KeyName> {
        self.key.as_ref().map(|key| &key.name)
    }

    pub(super) fn now(&self) -> Time {
        self.shared.clock().now()
    }

    // The lock

    /// Reads the state without taking a step, and so runs no user code.
    pub(crate) fn view<R>(&self, read: impl FnOnce(View) -> R) -> R {
        read(self.locked.lock().view())
    }

    /// Runs `step` under the lock. A command that it brings is from another process.
    fn step<R>(&self, step: impl FnOnce(&mut Locked) -> R) -> R {
        self.step_from(Origin::Fleet, step)
    }

    /// Runs `step` under the lock. Then, with no lock held, it emits the events and passes on any
    /// new command to the keys.
    fn step_from<R>(&self, origin: Origin, step: impl FnOnce(&mut Locked) -> R) -> R {
        let mut locked = self.locked.lock();
        locked.link().map(Link::begin_step);
        self.freeze(&mut locked);
        let result = step(&mut locked);
        locked.link().map(Link::end_step);
        let View { has_changes, command, .. } = locked.publish(&self.fast);
        let has_command = self.key.is_none() && locked.note_command(command);
        if has_command {
            self.shared.set_command(command, origin);
        }
        let emits = has_changes && locked.queue_events();
        drop(locked);
        if emits {
            self.emit_events();
        }
        if has_command {
            self.pass_command_to_keys();
        }
        self.shared.fleet().inspect(|(fleet, _)| fleet.client.log_if_forked());
        result
    }

    fn pass_command_to_keys(&self) {
        if let Some(keys) = self.keys.get() {
            keys.all().0.iter().for_each(|key| key.follow_parent());
        }
    }

    fn freeze(&self, locked: &mut Locked) {
        if let Some((epoch, run)) = self.fast.freeze() {
            locked.state_machine().count(epoch, Count::Run(run));
        }
    }

    /// One thread emits at a time, so events arrive in order, and a listener that causes a change
    /// is not called from inside itself.
    #[cold]
    fn emit_events(&self) {
        let next_changes = || self.locked.lock().events().take();
        for (change, cause) in std::iter::from_fn(next_changes).flatten() {
            #[cfg(feature = "tower")]
            self.shared.parked().wake(std::ptr::from_ref(self).addr());
            self.shared.emit(self.key_name(), change, cause);
        }
    }

    /// Has each change of state wake a task.
    #[cfg(feature = "tower")]
    pub(crate) fn park(&self, waker: std::task::Waker) -> super::Parked {
        self.shared.parked().park(std::ptr::from_ref(self).addr(), waker)
    }

    // Calls

    #[inline(never)]
    pub(crate) fn admit_unlocked(&self) -> Option<PackedAdmission> {
        self.fast.admit(self.shared.clock())
    }

    #[cold]
    pub(super) fn admit_blocking(&self, patience: Option<Duration>) -> PackedAdmission {
        let mut wait = None;
        loop {
            if let Some(answer) = self.admit_or_wait(&mut wait) {
                return answer;
            }
            wait.iter_mut().for_each(|wait| wait.block(patience));
        }
    }

    /// Answers a call, or else sets `wait`. The call asks again with that once it is woken.
    #[cold]
    pub(crate) fn admit_or_wait(&self, wait: &mut Option<Box<Wait>>) -> Option<PackedAdmission> {
        let answer = self.step(|locked| {
            let now = self.now();
            let waits = locked.link().is_some_and(|link| link.prepare(wait, now));
            (!waits).then(|| locked.admit(&self.fast, now, self.shared.clock()))
        })?;
        wait.take().inspect(|wait| wait.end());
        Some(answer)
    }

    /// Ends a wait whose call was dropped.
    #[cold]
    #[allow(clippy::boxed_local, reason = "freeing it here keeps that code out of every caller")]
    pub(crate) fn cancel_wait(&self, wait: Box<Wait>) {
        self.step(|locked| locked.link().map(|link| link.cancel(&wait, self.now())));
    }

    /// `error` is displayed only if the call may have tripped the breaker.
    #[inline]
    pub(super) fn finish(
        &self,
        call: PackedAdmission,
        outcome: Outcome,
        error: Option<&dyn Display>,
    ) {
        if outcome != Outcome::Success {
            self.finish_other(call, outcome, error);
        } else if !self.fast.finish_healthy(call) {
            self.finish_success(call);
        }
    }

    /// Ends a call that was dropped.
    #[inline(never)]
    pub(super) fn cancel(&self, call: PackedAdmission) {
        let has_hung = self.fast.may_have_hung(call, self.shared.clock())
            && self.step(|locked| locked.note_drop(call, self.now()));
        let outcome = if has_hung { Outcome::Failure } else { Outcome::Ignored };
        self.finish_other(call.untimed(), outcome, None);
    }

    /// Whether a probe that did not succeed has passed all the same.
    #[cold]
    pub(super) fn excuses_probe(&self, error: Option<&dyn fmt::Debug>) -> bool {
        let rejection = CircuitBreakerError::rejection(self.shared.name(), 0);
        // The alternate form has anyhow's sources, and not its backtrace, which is slow to print.
        let shows_rejection = error.is_some_and(|it| rejection.is_shown_in(&format!("{it:#?}")));
        self.step(|locked| locked.excuses_probe(shows_rejection, self.fast.counters()))
    }

    /// Compiled apart from the other outcomes, as most calls with a window or a key end here.
    #[inline(never)]
    fn finish_success(&self, call: PackedAdmission) {
        self.finish_unlocked(call, Outcome::Success, None);
    }

    #[inline(never)]
    fn finish_other(&self, call: PackedAdmission, outcome: Outcome, error: Option<&dyn Display>) {
        self.finish_unlocked(call, outcome, error);
    }

    #[inline(always)]
    fn finish_unlocked(
        &self,
        call: PackedAdmission,
        outcome: Outcome,
        error: Option<&dyn Display>,
    ) {
        match self.fast.finish(call, outcome, self.shared.clock()) {
            Remainder::Nothing => {}
            Remainder::EndStreak => self.end_streak(call.epoch()),
            // A call that failed only by being slow did not do so by its error.
            Remainder::Count(counted) => {
                self.finish_locked(call, counted, error.filter(|_| outcome.is_failure()))
            }
        }
    }

    #[cold]
    fn end_streak(&self, epoch: Epoch) {
        self.step(|locked| locked.state_machine().count(epoch, Count::Run(Streak::SUCCESS)));
    }

    #[inline(never)]
    fn finish_locked(&self, call: PackedAdmission, outcome: Outcome, error: Option<&dyn Display>) {
        let (fast, clock) = (&self.fast, self.shared.clock());
        let awaited = self.step(|locked| {
            let at = fast.outcome_time(clock);
            let may_have_tripped = locked.finish(call, outcome, at, fast.counters(), clock);
            error.filter(|_| may_have_tripped).inspect(|_| locked.events().await_error())
        });
        if let Some(cause) = awaited.map(Cause::of) {
            self.step(|locked| locked.events().give_error(cause));
        }
    }

    // Commands

    /// Forces it, or resets it if `force` is `None`.
    pub(super) fn command(&self, force: Option<Force>) {
        if self.shared.is_disabled() {
            return;
        }
        self.step_from(Origin::Local, |locked| locked.state_machine().command(force, self.now()));
    }

    fn follow_parent(&self) {
        self.step(|locked| {
            let (command, origin) = self.shared.command();
            if locked.note_command(command) {
                locked.link().map(Link::consult_index);
                locked.state_machine().follow_parent(command, origin, self.now());
            }
        });
        // A key that has outlived its parent holds its own keys.
        self.pass_command_to_keys();
    }

    #[cfg(test)]
    pub(crate) fn fleets_generation(&self) -> Option<crate::machine::Generation> {
        self.locked.lock().link().map(|link| link.replica().fleets_generation())
    }

    #[cfg(feature = "test-util")]
    pub(crate) fn trip(&self) {
        self.step(|locked| locked.trip(self.now()));
    }

    // Keys

    pub(super) fn key(self: &Arc<Self>, key: &str) -> Arc<Self> {
        self.known_key(key).unwrap_or_else(|| self.add_key(key, self.settings(), None))
    }

    #[inline]
    pub(crate) fn known_key(&self, key: &str) -> Option<Arc<Self>> {
        self.keys.get()?.get((key, true))
    }

    /// Finds or makes a key. A key's own keys go into its parent's table, for as long as it has one.
    #[cold]
    pub(crate) fn add_key(
        self: &Arc<Self>,
        key: &str,
        settings: Arc<Settings>,
        overrides: Option<KeyOverrides>,
    ) -> Arc<Self> {
        let (name, parent) = match &self.key {
            None => (KeyName::new(key), Arc::downgrade(self)),
            Some(own) => (own.name.join(key), own.parent.clone()),
        };
        let owner = parent.upgrade().unwrap_or_else(|| Arc::clone(self));
        let keys = owner.keys.get_or_init(|| Box::new(KeyTable::new()));
        let max_keys = settings.max_keys();
        let (key, has_overflowed) =
            keys.get_or_insert(name, max_keys, self.shared.clock(), |name| {
                let key = KeyInfo { name, overrides, parent };
                Self::assemble(
                    Arc::clone(&self.shared),
                    Some(key),
                    self.shared.new_machine(settings),
                )
            });
        if has_overflowed {
            owner.warn(Warning::TooManyKeys);
        }
        if overrides.is_some() && key.overrides() != overrides {
            key.warn(Warning::OtherKeyOverrides);
        }
        key
    }

    #[inline]
    pub(crate) fn overrides(&self) -> Option<KeyOverrides> {
        self.key.as_ref()?.overrides
    }

    // Reading

    #[cold]
    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.view(|view| Arc::clone(view.policy.settings()))
    }

    pub(super) fn state(&self) -> State {
        self.step(|locked| {
            let now = self.now();
            locked.state_machine().mark_used(now);
            locked.view().state_at(now)
        })
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.snapshot_without_keys();
        let (keys, evicted) = self.keys.get().map(KeyTable::all).unwrap_or_default();
        snapshot.totals = keys
            .iter()
            .fold(snapshot.totals.plus(evicted.totals), |sum, key| sum.plus(key.totals()));
        (snapshot.key_count, snapshot.evicted_keys) = (keys.len(), evicted.keys);
        snapshot.keys = (keys.iter())
            .filter(|key| key.view(|view| view.state_at(Time::MIN) != State::Closed))
            .map(|key| key.snapshot_without_keys())
            .filter(|key| key.state != State::Closed)
            .collect();
        snapshot.keys.sort_by(|a, b| a.key.cmp(&b.key));
        snapshot
    }

    fn snapshot_without_keys(&self) -> Snapshot {
        let (name, key) = (self.shared.name().to_string(), self.key_name().map(KeyName::label));
        self.step(|locked| {
            locked.drain(self.fast.counters());
            let (now, store) = (self.now(), locked.link().map(|link| link.health()));
            locked.state_machine().expire(now);
            let counts = locked.state_machine().counts(now);
            let cause = locked.cause().map(|cause| cause.as_str().to_owned());
            let view @ View { phase, record, policy, .. } = locked.view();
            let counts = if *phase == Phase::Closed { counts } else { record.cause };
            let state = view.state_at(now);
            Snapshot {
                name,
                key,
                state,
                cause: cause.filter(|_| state != State::Closed),
                limit: view.limit(),
                forced: phase.status().forced,
                time_left: phase.time_left(now),
                settings: **policy.settings(),
                counts,
                totals: locked.totals(self.fast.counters()),
                store,
                key_count: 0,
                evicted_keys: 0,
                keys: Vec::new(),
            }
        })
    }
}

impl Keyed for BreakerInner {
    #[inline]
    fn name(&self) -> (&str, bool) {
        self.key_name().map_or(("", false), KeyName::parts)
    }

    fn totals(&self) -> Totals {
        self.locked.lock().totals(self.fast.counters())
    }
}

impl Evictable for BreakerInner {
    #[inline]
    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn trouble(&self, now: Time) -> Trouble {
        match self.locked.lock().trouble(now) {
            Trouble::None if self.fast.has_streak() => Trouble::Failing,
            trouble => trouble,
        }
    }
}

impl Member for BreakerInner {
    fn visit(&self, step: &mut dyn FnMut(&mut dyn Synced)) {
        self.step(|locked| {
            locked.link().map(Link::consult_index);
            locked.drain(self.fast.counters());
            // A process that only obeys its fleet ends no call, and so has no other time to observe.
            if locked.view().policy.adaptive().is_some_and(Adaptive::is_in_fleet) {
                locked.observe(self.fast.counters(), false, self.now());
            }
            let calls = locked.totals(self.fast.counters()).calls();
            if let Some(link) = locked.link() {
                link.replica_mut().note_calls(calls, self.now());
                step(link);
            }
        });
    }

    fn id(&self) -> String {
        let id = self.shared.fleet().map(|(it, _)| it.id(self.shared.name(), self.key_name()));
        id.unwrap_or_default()
    }

    fn warn(&self, warning: Warning) {
        let (warnings, name) = (self.shared.warnings(), Escaped(self.shared.name()));
        let level = match (&self.key, &warning) {
            (Some(_), Warning::AloneInFailing) => {
                warnings.level_for_key(name, Level::Warn, self.now())
            }
            _ => Level::Warn,
        };
        warnings.log(self, warning, level);
    }
}

impl Drop for BreakerInner {
    fn drop(&mut self) {
        if self.shared.fleet().is_none() {
            return;
        }
        let mut locked = self.locked.lock();
        self.freeze(&mut locked);
        locked.drain(self.fast.counters());
        let Some(mut link) = locked.take_link() else { return };
        link.end_step();
        // Keys that are still held go on following the fleet's commands to their parent.
        let keys = self.keys.get().filter(|_| self.key.is_none()).map(KeyTable::held);
        let on_command = keys.filter(|keys| !keys.is_empty()).map(|keys| {
            let shared = Arc::downgrade(&self.shared);
            Box::new(move |command| {
                shared.upgrade().inspect(|shared| shared.set_command(command, Origin::Fleet));
                keys.iter().filter_map(Weak::upgrade).for_each(|key| key.follow_parent());
            }) as Box<_>
        });
        let is_followed = on_command.is_some();
        if let Some(link) = link.outlive(|| self.id(), on_command).filter(|_| is_followed) {
            self.shared.keep_dropped_parent(link);
        }
    }
}

/// Its name, and its key's label, for the log.
impl Display for BreakerInner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.shared.name()).fmt(f)?;
        self.key_name().map_or(Ok(()), |key| write!(f, "[{}]", key.label()))
    }
}
