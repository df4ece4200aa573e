//! The types that settings have: how each is read from text, written and packed.

use std::fmt;
use std::time::Duration;

use super::limits;
use super::time::nanos;

pub(super) const SHARE: &str = "must be a share, at least 0 and below 1: for 50% write 0.5";

/// A rate is kept in parts of this, so that comparing it with counts is exact.
pub(crate) const BILLION: u64 = 1_000_000_000;

/// `Err` says what is wrong with the text.
pub(crate) type Parsed<T> = Result<T, String>;

pub(super) const UNSET: u64 = u64::MAX;

/// A type that settings have. They are packed into integers, as every key holds a copy.
pub(super) trait Value: Copy + fmt::Debug {
    /// What 1 of a gauge's unit packs to.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    const ONE: u64;

    fn parse(text: &str) -> Parsed<Self>;
    fn pack(self) -> u64;
    fn unpack(packed: u64) -> Self;

    /// As a file would have it.
    #[cfg(feature = "serde")]
    fn written(self) -> impl serde::Serialize;

    /// Whether `Debug` lists it.
    fn is_shown(_packed: u64) -> bool {
        true
    }
}

pub(super) fn unpack<T: Value>(packed: u64) -> Option<T> {
    (packed != UNSET).then(|| T::unpack(packed))
}

pub(crate) fn parse_flag(text: &str) -> Parsed<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("write 1 or 0".into()),
    }
}

impl Value for bool {
    const ONE: u64 = 1;

    fn parse(text: &str) -> Parsed<Self> {
        parse_flag(text)
    }

    fn pack(self) -> u64 {
        self.into()
    }

    fn unpack(packed: u64) -> Self {
        packed != 0
    }

    fn is_shown(packed: u64) -> bool {
        packed != 0
    }

    #[cfg(feature = "serde")]
    fn written(self) -> impl serde::Serialize {
        self
    }
}

impl Value for u32 {
    const ONE: u64 = 1;

    fn parse(text: &str) -> Parsed<Self> {
        text.parse().map_err(|cause| format!("{cause}"))
    }

    fn pack(self) -> u64 {
        self.into()
    }

    fn unpack(packed: u64) -> Self {
        packed as Self
    }

    #[cfg(feature = "serde")]
    fn written(self) -> impl serde::Serialize {
        self
    }
}

impl Value for Duration {
    const ONE: u64 = BILLION;

    fn parse(text: &str) -> Parsed<Self> {
        limits::parse_duration(text).map_err(|cause| cause.to_string())
    }

    fn pack(self) -> u64 {
        nanos(self).unsigned_abs()
    }

    fn unpack(packed: u64) -> Self {
        Self::from_nanos(packed)
    }

    #[cfg(feature = "serde")]
    fn written(self) -> impl serde::Serialize {
        humantime::format_duration(self).to_string()
    }
}

impl Value for f64 {
    const ONE: u64 = BILLION;

    fn parse(text: &str) -> Parsed<Self> {
        text.parse().map_err(|_| format!("it {SHARE}"))
    }

    /// Rounds up, so that 1 of 3 does not exceed `1.0 / 3.0`, but not for the mere noise of a
    /// decimal such as 0.07.
    fn pack(self) -> u64 {
        ((self * BILLION as Self - 1e-3).ceil() as u64).min(BILLION - 1)
    }

    fn unpack(packed: u64) -> Self {
        packed as Self / BILLION as Self
    }

    #[cfg(feature = "serde")]
    fn written(self) -> impl serde::Serialize {
        self
    }
}
