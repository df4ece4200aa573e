//! The answer to a call that asks to run. It is two scalars, so that it stays in registers.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::core::{Epoch, LeaseId, Time};

/// The low half of a pass: one of these flags, or a lease above the lowest bit.
const LEASE: u64 = (LeaseId::LIMIT as u64 - 1) << 1;
const NESTED: u64 = 1 << 30;
const REJECTED: u64 = 1 << 31;

/// What a running call has to remember.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    /// The epoch in the high half, and the role in the low.
    bits: NonZeroU64,
    /// Only meaningful with `slow_call`.
    pub started: Time,
}

pub(super) enum Role {
    Call,
    Probe(LeaseId),
    /// Made inside a probe, whose outcome speaks for both.
    Nested,
}

impl Pass {
    #[inline]
    pub fn new(epoch: Epoch, role: Role, started: Time) -> Self {
        let role = match role {
            Role::Call => 0,
            Role::Probe(lease) => u64::from(lease.0) << 1,
            Role::Nested => NESTED,
        };
        Self { bits: NonZeroU64::MIN | (u64::from(epoch.0) << 32 | role), started }
    }

    #[inline]
    pub fn epoch(self) -> Epoch {
        Epoch((self.bits.get() >> 32) as u32)
    }

    #[inline]
    pub fn is_probe(self) -> bool {
        self.bits.get() & LEASE != 0
    }

    pub fn role(self) -> Role {
        match self.bits.get() & (LEASE | NESTED) {
            0 => Role::Call,
            NESTED => Role::Nested,
            lease => Role::Probe(LeaseId((lease >> 1) as u32)),
        }
    }
}

/// A rejected call's wait in nanoseconds, or a negative number if there is no telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Refusal(i64);

impl Refusal {
    pub const INDEFINITE: Self = Self(-1);

    #[inline]
    pub fn between(now: Time, until: Time) -> Self {
        Self(until.0 - now.0)
    }

    #[inline]
    pub fn retry_after(self) -> Option<Duration> {
        u64::try_from(self.0).ok().map(Duration::from_nanos)
    }
}

/// `Result<Pass, Refusal>`, which as such would be returned through memory.
#[derive(Clone, Copy)]
pub(super) struct Verdict(Pass);

impl Verdict {
    #[inline]
    pub fn run(pass: Pass) -> Self {
        Self(pass)
    }

    #[inline]
    pub fn reject(refusal: Refusal) -> Self {
        Self(Pass { bits: NonZeroU64::MIN | REJECTED, started: Time(refusal.0) })
    }

    #[inline]
    pub fn open(self) -> Result<Pass, Refusal> {
        if self.0.bits.get() & REJECTED == 0 { Ok(self.0) } else { Err(Refusal(self.0.started.0)) }
    }
}
