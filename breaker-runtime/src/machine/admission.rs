//! The answer to a call that asks to run.

use std::num::NonZeroU64;

use fastrand::Rng;

use super::Time;

/// Numbers the periods between the changes of state that this process has seen. A call carries the
/// epoch in which it began, and decides nothing in any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(pub u32);

/// Tells a probe from the others of its half-open period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LeaseId(pub u32);

impl LeaseId {
    /// Every id is below this, and above 0.
    pub const LIMIT: u32 = 1 << 28;
    /// Marks a call that tests a fleet's trip. No record holds it.
    pub const TRIAL: Self = Self(Self::LIMIT - 1);
    /// Marks a call that runs beside a probe which may be waiting for it. No record holds it.
    pub const COMPANION: Self = Self(Self::LIMIT - 2);

    pub fn random(rng: &mut Rng) -> Self {
        Self(rng.u32(1..PlaceId::FIRST))
    }
}

/// A call's place under an adaptive limit: the low bits of its serial number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PlaceId(u32);

impl PlaceId {
    /// Packed, they come after the leases.
    const FIRST: u32 = LeaseId::LIMIT / 2;
    const COUNT: u32 = LeaseId::LIMIT / 4;

    pub fn of(serial: u64) -> Self {
        Self(serial as u32 % Self::COUNT)
    }

    /// Its whole serial number, given the next one.
    pub fn serial_before(self, next: u64) -> u64 {
        next.wrapping_sub(next.wrapping_sub(self.0.into()) % u64::from(Self::COUNT))
    }
}

/// What a call may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Call,
    Probe(LeaseId),
    /// A call like any other, which also holds a place.
    Limited(PlaceId),
    /// Made inside another call on the same breaker. Only that one's outcome counts.
    Nested,
    /// With the nanoseconds that are left of the break, which are positive only in one.
    Rejected(i64),
}

impl Admission {
    /// Half-open or forced, when there is no telling how long the caller has to wait.
    pub const REJECTED: Self = Self::Rejected(0);

    pub fn rejected_in_break(now: Time, until: Time) -> Self {
        Self::Rejected(until.0 - now.0)
    }
}

/// An [`Admission`] with its epoch and its start, as two integers so that it stays in registers.
#[derive(Clone, Copy)]
pub(crate) struct PackedAdmission {
    /// The epoch in the high half. In the low half, a lease, a place or one of the flags.
    bits: NonZeroU64,
    /// When a call started, or what is left of a rejected call's break.
    nanos: i64,
}

impl PackedAdmission {
    const LEASE: u64 = (LeaseId::LIMIT as u64 - 1) << 1;
    const TIMED: u64 = 1 << 29;
    const NESTED: u64 = 1 << 30;
    const REJECTED: u64 = 1 << 31;

    /// `started` is [`Time::NEVER`] if the clock was not read.
    #[inline]
    pub fn new(admission: Admission, epoch: Epoch, started: Time) -> Self {
        let (low, nanos) = match admission {
            Admission::Call => (0, started.0),
            Admission::Probe(lease) => (u64::from(lease.0) << 1, started.0),
            Admission::Limited(place) => (u64::from(PlaceId::FIRST + place.0) << 1, started.0),
            Admission::Nested => (Self::NESTED, started.0),
            Admission::Rejected(nanos_left) => (Self::REJECTED, nanos_left),
        };
        Self { bits: NonZeroU64::MIN | (u64::from(epoch.0) << 32 | low), nanos }
    }

    /// The same call, which [`Timing`](super::Timing) has to see end.
    pub fn timed_from(self, started: Time) -> Self {
        Self { bits: self.bits | Self::TIMED, nanos: started.0 }
    }

    pub fn starting_at(self, started: Time) -> Self {
        Self { nanos: started.0, ..self }
    }

    pub fn untimed(self) -> Self {
        Self { bits: NonZeroU64::MIN | (self.bits.get() & !Self::TIMED), ..self }
    }

    #[inline]
    pub fn unpack(self) -> Admission {
        match self.bits.get() & (Self::LEASE | Self::NESTED | Self::REJECTED) {
            low if low & Self::REJECTED != 0 => Admission::Rejected(self.nanos),
            0 => Admission::Call,
            Self::NESTED => Admission::Nested,
            id => match ((id >> 1) as u32).wrapping_sub(PlaceId::FIRST) {
                place @ ..PlaceId::COUNT => Admission::Limited(PlaceId(place)),
                _ => Admission::Probe(LeaseId((id >> 1) as u32)),
            },
        }
    }

    #[inline]
    pub fn epoch(self) -> Epoch {
        Epoch((self.bits.get() >> 32) as u32)
    }

    /// Whether it holds a lease or a place, which its own nested calls may be rejected for.
    #[inline]
    pub fn keeps_others_out(self) -> bool {
        (1..LeaseId::COMPANION.0).contains(&(((self.bits.get() & Self::LEASE) >> 1) as u32))
    }

    #[inline]
    pub fn is_nested(self) -> bool {
        self.bits.get() & Self::NESTED != 0
    }

    /// Neither a probe, nor nested, nor timed.
    #[inline]
    pub fn is_plain(self) -> bool {
        self.bits.get() as u32 == 1
    }

    pub fn started(self) -> Time {
        Time(self.nanos)
    }

    #[inline]
    pub fn timed_since(self) -> Option<Time> {
        (self.bits.get() & Self::TIMED != 0).then_some(Time(self.nanos))
    }
}
