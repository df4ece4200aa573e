use std::time::Duration;

use crate::machine::Time;

/// A moment on the store's clock, in microseconds since the Unix epoch. 0 is none.
pub(crate) type StoreTime = i64;

/// The greatest number that every store holds exactly.
pub(crate) const FOR_EVER: StoreTime = (1 << 53) - 1;

pub(crate) fn micros(span: Duration) -> i64 {
    i64::try_from(span.as_micros()).unwrap_or(FOR_EVER)
}

/// The store's clock less this process's, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offset(i64);

impl Offset {
    /// Corrects the estimate by a reading that the store took between `sent` and `received`.
    ///
    /// An estimate that fits the reading is kept, so a slow reply moves no deadline.
    pub fn refine(previous: Option<Self>, reading: Duration, sent: Time, received: Time) -> Self {
        const RESOLUTION: i64 = 1_000_000;
        let reading = Time(0).plus(reading).0;
        let least = reading.saturating_sub(received.0);
        let most = reading.saturating_sub(sent.0).saturating_add(RESOLUTION).max(least);
        Self(previous.map_or(least.midpoint(most), |offset| offset.0.clamp(least, most)))
    }

    pub fn to_store(self, time: Time) -> StoreTime {
        match time {
            Time::MIN | Time::NEVER => 0,
            _ => (time.0.saturating_add(self.0) / 1_000).max(1),
        }
    }

    pub fn to_local(self, time: StoreTime) -> Time {
        Time(time.saturating_mul(1_000).saturating_sub(self.0))
    }
}
