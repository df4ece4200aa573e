//! The state machine proper. A [`Circuit`] is also what a store's record holds, so a process and a
//! fleet take the very same steps.

use std::time::Duration;

use fastrand::Rng;

use super::{Counts, Outcome, Reason, Settings, State, Status, Time};

/// Names the period between two changes of state. It is drawn at random, not counted up, because
/// a store can be wiped or rolled back. 0 is the closed period of a breaker that never changed.
pub(crate) type Generation = i64;

/// Tells a probe from the others of its half-open period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LeaseId(pub u32);

impl LeaseId {
    /// Every id is below this, and above 0.
    pub const LIMIT: u32 = 1 << 28;
}

/// A probe's hold on a slot.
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

/// A command from a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Reset,
    Force(Force),
}

/// The latest order that a breaker got. It outlasts later changes, as keys have to obey it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OrderMark {
    /// The generation that the order began, or 0 if there was none.
    pub id: Generation,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Closed,
    /// `round` counts the probes that have failed since the breaker was last closed.
    Open {
        until: Time,
        round: u8,
    },
    HalfOpen {
        round: u8,
        passed: u32,
        leases: Vec<Lease>,
    },
    Forced(Force),
}

impl Phase {
    pub fn status(&self) -> Status {
        let state = match self {
            Self::Closed | Self::Forced(Force { open: false, .. }) => State::Closed,
            Self::Open { .. } | Self::Forced(Force { open: true, .. }) => State::Open,
            Self::HalfOpen { .. } => State::HalfOpen,
        };
        Status { state, forced: matches!(self, Self::Forced(_)) }
    }

    /// How long a break, or a force with a time limit, has left.
    pub fn time_left(&self, now: Time) -> Option<Duration> {
        match self {
            Self::Open { until, .. } | Self::Forced(Force { until, .. })
                if *until != Time::NEVER =>
            {
                Some(until.since(now))
            }
            _ => None,
        }
    }

    /// Every call before this moment is rejected, unless something else happens first.
    pub fn rejects_until(&self, settings: &Settings) -> Time {
        match self {
            Self::Open { until, .. } | Self::Forced(Force { open: true, until }) => *until,
            Self::HalfOpen { passed, leases, .. }
                if free_slots(*passed, leases.len(), settings) == 0 =>
            {
                leases.iter().map(|lease| lease.until).min().unwrap_or(Time::DAWN)
            }
            _ => Time::DAWN,
        }
    }

    /// How many probes could start at `now`.
    pub fn free_probes(&self, settings: &Settings, now: Time) -> usize {
        match self {
            Self::Open { until, .. } if now >= *until => free_slots(0, 0, settings),
            Self::HalfOpen { passed, leases, .. } => free_slots(
                *passed,
                leases.iter().filter(|lease| lease.until > now).count(),
                settings,
            ),
            _ => 0,
        }
    }

    /// The answer to a call that does not become a probe.
    pub fn without_probe(&self, now: Time) -> Admission {
        match self {
            Self::Closed | Self::Forced(Force { open: false, .. }) => Admission::Call,
            Self::Open { until, .. } if now < *until => Admission::Rejected { until: Some(*until) },
            _ => Admission::Rejected { until: None },
        }
    }
}

/// Processes that want more probes than this one may already have passed all of ours. One more
/// is then due, or nothing here would ever close the breaker.
fn free_slots(passed: u32, running: usize, settings: &Settings) -> usize {
    (settings.probes().saturating_sub(passed).max(1) as usize).saturating_sub(running)
}

/// What a call may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Call,
    Probe(LeaseId),
    /// `until` is when the break ends, if it is in one.
    Rejected {
        until: Option<Time>,
    },
}

/// A breaker's state, apart from its counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Circuit {
    pub generation: Generation,
    pub phase: Phase,
    /// Why, and since when, it is in this phase.
    pub reason: Reason,
    pub since: Time,
    /// The counts that tripped it, until it closes.
    pub cause: Counts,
    pub order: OrderMark,
}

impl Circuit {
    /// A breaker that has never changed state, or whose record is gone.
    pub const PRISTINE: Self = Self {
        generation: 0,
        phase: Phase::Closed,
        reason: Reason::Rejoined,
        since: Time::DAWN,
        cause: Counts::new(0, 0),
        order: OrderMark { id: 0, at: Time::DAWN },
    };

    /// A number that no store has seen, for a generation or a version.
    pub fn fresh_token(rng: &mut Rng) -> i64 {
        rng.i64(1..1 << 48)
    }

    pub fn trip(
        &mut self,
        reason: Reason,
        cause: Counts,
        settings: &Settings,
        now: Time,
        rng: &mut Rng,
    ) {
        self.enter(Phase::Open { until: now.plus(settings.timeout()), round: 0 }, reason, now, rng);
        self.cause = cause;
    }

    /// Starts a probe, if one may start.
    pub fn lease(&mut self, settings: &Settings, now: Time, rng: &mut Rng) -> Option<LeaseId> {
        if self.phase.free_probes(settings, now) == 0 {
            return None;
        }
        if let Phase::Open { round, .. } = self.phase {
            self.enter(
                Phase::HalfOpen { round, passed: 0, leases: Vec::new() },
                Reason::BreakEnded,
                now,
                rng,
            );
        }
        let Phase::HalfOpen { leases, .. } = &mut self.phase else {
            return None;
        };
        let id = LeaseId(rng.u32(1..LeaseId::LIMIT));
        leases.retain(|lease| lease.until > now);
        leases.push(Lease { id, until: now.plus(settings.timeout()) });
        Some(id)
    }

    /// Takes the outcome of a probe of this generation, whether or not its lease has run out.
    pub fn settle(
        &mut self,
        id: LeaseId,
        outcome: Outcome,
        settings: &Settings,
        now: Time,
        rng: &mut Rng,
    ) {
        let Phase::HalfOpen { round, passed, leases } = &mut self.phase else {
            return;
        };
        if let Some(place) = leases.iter().position(|lease| lease.id == id) {
            leases.remove(place);
        }
        match outcome {
            Outcome::Ignored => {}
            Outcome::Success if passed.saturating_add(1) < settings.probes() => *passed += 1,
            Outcome::Success => self.close(Reason::ProbesSucceeded, now, rng),
            Outcome::Failure => {
                let round = round.saturating_add(1);
                let until = now.plus(later_break(round, settings, rng));
                self.enter(Phase::Open { until, round }, Reason::ProbeFailed, now, rng);
            }
        }
    }

    pub fn obey(&mut self, order: Order, now: Time, rng: &mut Rng) {
        match order {
            Order::Reset => self.close(Reason::Reset, now, rng),
            Order::Force(force) => self.enter(Phase::Forced(force), Reason::Forced, now, rng),
        }
        self.order = OrderMark { id: self.generation, at: now };
    }

    pub fn close(&mut self, reason: Reason, now: Time, rng: &mut Rng) {
        self.enter(Phase::Closed, reason, now, rng);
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
        matches!(self.phase, Phase::Open { until, .. } | Phase::Forced(Force { until, .. }) if now < until)
    }

    fn enter(&mut self, phase: Phase, reason: Reason, now: Time, rng: &mut Rng) {
        if matches!(phase, Phase::Closed | Phase::Forced(_)) {
            self.cause = Counts::default();
        }
        self.generation = Self::fresh_token(rng);
        self.phase = phase;
        self.reason = reason;
        self.since = now;
    }
}

/// The break after `round` failed probes. Jitter keeps breakers that opened together from probing
/// together for ever.
fn later_break(round: u8, settings: &Settings, rng: &mut Rng) -> Duration {
    let Some(max) = settings.max_timeout() else {
        return settings.timeout();
    };
    let full = settings.timeout().saturating_mul(2u32.saturating_pow(round.into())).min(max);
    full - (full / 10).mul_f64(rng.f64())
}
