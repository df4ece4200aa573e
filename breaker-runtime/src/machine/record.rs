//! A breaker's state and the rules by which it changes. A store holds the same [`Record`], so one
//! process and a fleet take the same steps.

use std::time::Duration;

use fastrand::Rng;

use super::{Admission, Counts, LeaseId, Outcome, Reason, Settings, State, Status, Time};

/// Names the period between two changes of state. It is drawn at random, not counted up, because
/// a store can be wiped or rolled back. 0 is the closed period of a breaker that never changed.
pub(crate) type Generation = i64;

/// A probe's right to one of the `probes` slots, until it ends or its time is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lease {
    pub id: LeaseId,
    pub until: Time,
}

/// A state set by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Force {
    pub open: bool,
    pub until: Time,
}

/// A force or a reset that a breaker has had. Its keys follow it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Command {
    /// The generation that it began, or 0 if there has been no command.
    pub id: Generation,
    pub at: Time,
    /// `None` for a reset, and once a force has ended.
    pub force: Option<Force>,
}

/// `round` counts the times that probes have opened it again since it was last closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Closed,
    Open { until: Time, round: u8 },
    HalfOpen { round: u8, passed: u32, failed: u16, leases: Vec<Lease> },
    Forced(Force),
}

impl Phase {
    pub fn status(&self) -> Status {
        let state = match self {
            Self::Closed | Self::Forced(Force { open: false, .. }) => State::Closed,
            Self::Open { .. } | Self::Forced(Force { open: true, .. }) => State::Open,
            Self::HalfOpen { .. } => State::HalfOpen,
        };
        Status { state, forced: self.is_forced() }
    }

    /// The state for someone who looks. The phase itself moves on only when a call takes the probe.
    pub fn state_at(&self, now: Time) -> State {
        match self {
            Self::Open { until, .. } if now >= *until => State::HalfOpen,
            _ => self.status().state,
        }
    }

    pub fn is_forced(&self) -> bool {
        matches!(self, Self::Forced(_))
    }

    pub fn is_half_open(&self) -> bool {
        matches!(self, Self::HalfOpen { .. })
    }

    /// Open or half-open, and not by a force.
    pub fn is_tripped(&self) -> bool {
        matches!(self, Self::Open { .. } | Self::HalfOpen { .. })
    }

    /// The phase that a key's calls meet: its own force, else its parent's, else its own phase.
    pub fn under<'a>(&'a self, parent_force: Option<&'a Self>) -> &'a Self {
        parent_force.filter(|_| !self.is_forced()).unwrap_or(self)
    }

    /// When its break or its force ends. Any other phase can change at once.
    pub fn holds_until(&self) -> Time {
        match self {
            Self::Open { until, .. } | Self::Forced(Force { until, .. }) => *until,
            Self::Closed | Self::HalfOpen { .. } => Time::MIN,
        }
    }

    /// How long a break, or a force with a time limit, has left.
    pub fn time_left(&self, now: Time) -> Option<Duration> {
        let until = self.holds_until();
        (now < until && until != Time::NEVER).then(|| until.since(now))
    }

    /// Every call before this moment is rejected, unless something else happens first.
    pub fn rejects_until(&self, settings: &Settings) -> Time {
        match self {
            Self::Open { until, .. } | Self::Forced(Force { open: true, until }) => *until,
            Self::HalfOpen { leases, .. } if self.probes_left(settings) <= leases.len() => {
                leases.iter().map(|lease| lease.until).min().unwrap_or(Time::MIN)
            }
            _ => Time::MIN,
        }
    }

    /// How many probes could start at `now`.
    pub fn free_probes(&self, settings: &Settings, now: Time) -> usize {
        match self {
            Self::Open { until, .. } if now >= *until => self.probes_left(settings),
            Self::HalfOpen { leases, .. } => {
                let running = leases.iter().filter(|lease| lease.until > now).count();
                self.probes_left(settings).saturating_sub(running)
            }
            _ => 0,
        }
    }

    /// Processes with a larger `probes` may have ended more probes than this one needs. It still
    /// gets one, or it could never close the breaker.
    fn probes_left(&self, settings: &Settings) -> usize {
        let ended = match *self {
            Self::HalfOpen { passed, failed, .. } => passed.saturating_add(failed.into()),
            _ => 0,
        };
        settings.probes().saturating_sub(ended).max(1) as usize
    }

    /// The answer to a call that does not become a probe.
    pub fn without_probe(&self, now: Time) -> Admission {
        match self {
            Self::Closed | Self::Forced(Force { open: false, .. }) => Admission::Call,
            Self::Open { until, .. } if now < *until => Admission::rejected_in_break(now, *until),
            _ => Admission::REJECTED,
        }
    }
}

/// When a probe fails or is slow to end, one other process of a fleet may make one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SecondOpinion {
    /// It takes a process that has reason to think itself healthy.
    FromHealthy,
    /// The prober had been failing all along, so any process that has not failed will do.
    FromAnyone,
    Given,
}

/// A change that someone wants made to a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Trip {
        reason: Reason,
        cause: Counts,
        length: Duration,
    },
    /// Starts a probe, if one may start, with a lease of this length.
    Lease(LeaseId, Duration),
    /// Takes a probe's outcome, whether or not its lease has run out. A length is that of the break
    /// if it fails, in place of the one that the settings give.
    Probe(LeaseId, Outcome, Option<Duration>),
    /// Lets any process that has not failed give a second opinion.
    InviteAnyone,
    /// One from a process with no outcome yet leaves room for one from a healthy process.
    SecondOpinion {
        is_healthy: bool,
    },
    /// Begins a closed period.
    Close(Reason),
    /// Forces it, or resets it if there is no force.
    Command(Option<Force>),
    /// Puts back a record that a store has lost.
    Restore(Box<Record>),
}

/// A breaker's state, apart from its counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub generation: Generation,
    pub phase: Phase,
    /// Why, and since when, it is in this phase.
    pub reason: Reason,
    pub since: Time,
    /// The counts that tripped it, until it closes.
    pub cause: Counts,
    pub second_opinion: SecondOpinion,
    /// The last force or reset. It outlasts later changes, as keys may have yet to follow it.
    pub command_id: Generation,
    pub command_at: Time,
}

impl Record {
    /// A breaker that has never changed state, or whose record is gone.
    pub const INITIAL: Self = Self {
        generation: 0,
        phase: Phase::Closed,
        reason: Reason::Rejoined,
        since: Time::MIN,
        cause: Counts::new(0, 0),
        second_opinion: SecondOpinion::FromHealthy,
        command_id: 0,
        command_at: Time::MIN,
    };

    /// A number that no store has seen, for a generation or a version.
    pub fn fresh_token(rng: &mut Rng) -> i64 {
        rng.i64(1..1 << 48)
    }

    /// Returns whether the intent could be carried out.
    pub fn apply(
        &mut self,
        intent: &Intent,
        settings: &Settings,
        now: Time,
        rng: &mut Rng,
    ) -> bool {
        match *intent {
            Intent::Trip { reason, cause, length } => {
                self.enter(Phase::Open { until: now.plus(length), round: 0 }, reason, now, rng);
                self.cause = cause;
            }
            Intent::Lease(id, length) => {
                let lease = Lease { id, until: now.plus(length) };
                return self.has_lease(id) || self.lease(lease, settings, now, rng);
            }
            Intent::Probe(id, outcome, length) => {
                return self.finish_probe(id, outcome, length, settings, now, rng);
            }
            Intent::InviteAnyone if self.awaits_second_opinion(true) => {
                self.second_opinion = SecondOpinion::FromAnyone;
            }
            Intent::SecondOpinion { is_healthy } if self.awaits_second_opinion(is_healthy) => {
                self.second_opinion =
                    if is_healthy { SecondOpinion::Given } else { SecondOpinion::FromHealthy };
            }
            Intent::InviteAnyone | Intent::SecondOpinion { .. } => return false,
            Intent::Close(reason) => self.enter(Phase::Closed, reason, now, rng),
            Intent::Command(force) => {
                match force {
                    None => self.enter(Phase::Closed, Reason::Reset, now, rng),
                    Some(force) => self.enter(Phase::Forced(force), Reason::Forced, now, rng),
                }
                (self.command_id, self.command_at) = (self.generation, now);
            }
            Intent::Restore(ref record) => self.clone_from(record),
        }
        true
    }

    fn lease(&mut self, lease: Lease, settings: &Settings, now: Time, rng: &mut Rng) -> bool {
        if self.phase.free_probes(settings, now) == 0 {
            return false;
        }
        if let Phase::Open { round, .. } = self.phase {
            let half_open = Phase::HalfOpen { round, passed: 0, failed: 0, leases: Vec::new() };
            self.enter(half_open, Reason::BreakEnded, now, rng);
        }
        let Phase::HalfOpen { leases, .. } = &mut self.phase else { return false };
        leases.retain(|lease| lease.until > now);
        leases.push(lease);
        true
    }

    fn finish_probe(
        &mut self,
        id: LeaseId,
        outcome: Outcome,
        length: Option<Duration>,
        settings: &Settings,
        now: Time,
        rng: &mut Rng,
    ) -> bool {
        let is_last = self.phase.probes_left(settings) == 1;
        let Phase::HalfOpen { round, passed, failed, leases } = &mut self.phase else {
            return false;
        };
        if let Some(place) = leases.iter().position(|lease| lease.id == id) {
            leases.remove(place);
        }
        let reason = match outcome {
            Outcome::Ignored => return true,
            Outcome::RetryAfter(_) => Reason::RetryAfter,
            Outcome::Failure if u64::from(*failed) >= settings.tolerated_probe_failures() => {
                Reason::ProbeFailed
            }
            Outcome::Success | Outcome::Failure => {
                if outcome == Outcome::Success {
                    *passed = passed.saturating_add(1)
                } else {
                    *failed += 1
                }
                if is_last {
                    self.enter(Phase::Closed, Reason::ProbesSucceeded, now, rng);
                }
                return true;
            }
        };
        let (round, second_opinion) = (round.saturating_add(1), self.second_opinion);
        let until = now.plus(length.unwrap_or_else(|| later_break(round, settings, rng)));
        self.enter(Phase::Open { until, round }, reason, now, rng);
        self.second_opinion = second_opinion;
        true
    }

    pub fn has_lease(&self, id: LeaseId) -> bool {
        matches!(&self.phase, Phase::HalfOpen { leases, .. } if leases.iter().any(|it| it.id == id))
    }

    pub fn awaits_second_opinion(&self, from_healthy: bool) -> bool {
        matches!(self.phase, Phase::Open { round: 1.., .. } | Phase::HalfOpen { passed: 0, .. })
            && match self.second_opinion {
                SecondOpinion::FromHealthy => from_healthy,
                SecondOpinion::FromAnyone => true,
                SecondOpinion::Given => false,
            }
    }

    pub fn last_command(&self) -> Command {
        let force = if let Phase::Forced(force) = self.phase { Some(force) } else { None };
        Command { id: self.command_id, at: self.command_at, force }
    }

    /// Ends a force whose time is up. The generation stays, so every process arrives at the same
    /// closed period without a write.
    pub fn expire(&mut self, now: Time) {
        if matches!(self.phase, Phase::Forced(force) if now >= force.until) {
            self.phase = Phase::Closed;
            self.reason = Reason::ForceEnded;
        }
    }

    /// Whether it is forced, or in a break that has not ended.
    pub fn is_binding(&self, now: Time) -> bool {
        now < self.phase.holds_until()
    }

    fn enter(&mut self, phase: Phase, reason: Reason, now: Time, rng: &mut Rng) {
        if matches!(phase, Phase::Closed | Phase::Forced(_)) {
            self.cause = Counts::default();
        }
        self.second_opinion = SecondOpinion::FromHealthy;
        *self = Self { generation: Self::fresh_token(rng), phase, reason, since: now, ..*self };
    }
}

/// The break after `round` failed probes. Jitter keeps breakers that opened together from probing
/// together for ever.
fn later_break(round: u8, settings: &Settings, rng: &mut Rng) -> Duration {
    let Some(max) = settings.max_timeout() else { return settings.timeout() };
    let full = settings.timeout().saturating_mul(2u32.saturating_pow(round.into())).min(max);
    full - (full / 10).mul_f64(rng.f64())
}
