//! Where the time comes from.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crate::machine::Time;

/// A clock that moves only when told to, for tests. Its clones show the same time.
///
/// ```
/// use breaker_runtime::{Breaker, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let breaker = Breaker::builder("db").threshold(1).clock(clock.clone()).build()?;
/// let _ = breaker.try_call(|| Err::<(), _>("down"));
/// assert!(breaker.try_acquire().is_err());
///
/// clock.advance(Duration::from_secs(5));
/// assert!(breaker.try_acquire().is_ok());
/// # Ok::<(), breaker_runtime::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock {
    nanos: Arc<AtomicI64>,
}

impl ManualClock {
    /// About 146 years, which leaves room for any deadline beyond it.
    const END: Time = Time(i64::MAX / 2);

    /// A clock that stands still.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        let later = |nanos| Some(Time(nanos).plus(by).min(Self::END).0);
        let _ = self.nanos.fetch_update(Ordering::SeqCst, Ordering::SeqCst, later);
    }
}

/// A clock other than the system's.
pub(crate) trait Source: Debug + Send + Sync {
    fn now(&self) -> Time;
}

impl Source for ManualClock {
    fn now(&self) -> Time {
        Time(self.nanos.load(Ordering::SeqCst))
    }
}

/// A monotonic clock with an exact reading, and a coarse one that costs less.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Option<Arc<dyn Source>>);

impl Clock {
    /// The most that the coarse reading is taken to lag. A kernel's tick is 1 to 10 ms.
    pub const LAG_NANOS: i64 = 25_000_000;

    pub fn of(source: impl Source + 'static) -> Self {
        Self(Some(Arc::new(source)))
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.0.as_ref().map_or_else(|| system::read(true), |source| source.now())
    }

    #[inline]
    pub fn coarse(&self) -> Time {
        self.0.as_ref().map_or_else(|| system::read(false), |source| source.now())
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod system {
    use rustix::time::{ClockId, clock_gettime};

    #[inline(always)]
    pub fn read(exactly: bool) -> super::Time {
        let time =
            clock_gettime(if exactly { ClockId::Monotonic } else { ClockId::MonotonicCoarse });
        super::Time(time.tv_sec * 1_000_000_000 + time.tv_nsec)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
use portable as system;

#[cfg(any(test, not(any(target_os = "linux", target_os = "android"))))]
mod portable {
    use std::sync::LazyLock;
    use std::time::Instant;

    use crate::machine::Time;

    pub fn read(_exactly: bool) -> Time {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time(0).plus(ORIGIN.elapsed())
    }

    #[test]
    fn the_portable_clock_moves_forward() {
        let start = read(true);
        assert!((0..100_000_000).any(|_| read(false) > start));
    }
}
