//! What goes wrong, and under what traffic.

use fastrand::Rng;

/// An incident lasts this many units. Its fault begins at [`BEGINS`] and ends at [`ENDS`].
pub(crate) const UNITS: f64 = 120.0;
pub(crate) const BEGINS: f64 = 20.0;
pub(crate) const ENDS: f64 = 80.0;

/// A fault on a stage.
#[derive(Clone, Copy, Debug)]
pub struct Incident {
    pub name: &'static str,
    pub fault: Fault,
    pub stage: Stage,
    /// The caller's timeout drops the breaker's future. Otherwise the breaker sees an error.
    pub is_timeout_outside: bool,
}

/// The traffic, and the dependency when it is well.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Calls a second.
    pub rate: f64,
    /// The mean time of a call.
    pub latency: f64,
    pub shape: Shape,
    pub timeout: f64,
}

impl Stage {
    /// What incidents are measured in, so that each lasts for many calls' time.
    pub fn unit(&self) -> f64 {
        self.timeout.max(1.0)
    }
}

/// How the times of calls are spread.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Evenly, from half the mean to one and a half times it.
    Even,
    Exponential,
    /// Log-normal, with this standard deviation of the logarithm.
    LongTailed(f64),
    /// This share of calls takes ten times as long as the rest.
    TwoHumped(f64),
}

impl Shape {
    /// A time whose mean is 1.
    pub(crate) fn draw(self, rng: &mut Rng) -> f64 {
        let (first, second) = (1.0 - rng.f64(), rng.f64());
        match self {
            Self::Even => 0.5 + second,
            Self::Exponential => -first.ln(),
            Self::LongTailed(spread) => {
                let normal = (-2.0 * first.ln()).sqrt() * (std::f64::consts::TAU * second).cos();
                (spread * normal - spread * spread / 2.0).exp()
            }
            Self::TwoHumped(slow) => {
                (0.9 + second / 5.0) * if first < slow { 10.0 } else { 1.0 } / (1.0 + 9.0 * slow)
            }
        }
    }
}

/// Spans are in [units](Stage::unit), and capacities in multiples of the usual traffic.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// This share of calls fails at once, from start to end.
    Background(f64),
    /// This share of callers hangs up early, from start to end.
    Impatience(f64),
    /// Calls take this many times as long, but at most a fifth of the timeout.
    Slow(f64),
    Refuses,
    Hangs,
    /// It refuses for `length` seconds, once in each `period`.
    Blips {
        length: f64,
        period: f64,
    },
    /// This share of calls fails after its usual time, whatever the load.
    Errors(f64),
    /// This share of calls hangs, whatever the load.
    SomeHang(f64),
    /// Its capacity falls to this. Calls whose callers have left stay in its queue.
    Shrinks(f64),
    /// The same, but it refuses at once what it has no room for.
    Sheds(f64),
    /// Traffic grows to this many times its capacity.
    Surge(f64),
    /// It refuses, and is back with this capacity, which grows as it serves. If `crashes`, a long
    /// queue brings it down again.
    ColdCache {
        capacity: f64,
        crashes: bool,
    },
    /// It refuses, and is then this many times slower for good, as in `Slow`.
    BackSlower(f64),
    /// It refuses, and this share of calls then fails for good.
    BackFlakier(f64),
}

impl Fault {
    /// Whether more calls arrive than it can serve, for as long as the fault lasts.
    pub fn is_overload(self) -> bool {
        matches!(self, Self::Shrinks(_) | Self::Sheds(_) | Self::Surge(_))
    }

    /// Whether the dependency can serve only so many calls at once.
    pub(crate) fn depends_on_load(self) -> bool {
        self.is_overload() || matches!(self, Self::ColdCache { .. })
    }
}
