//! The table of settings. A new one is an entry here, and one in the macro crate's `OPTIONS`.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::limits::{self, Check, DEFAULT_TIMEOUT, MOST_PROBES, duration, require};
use super::time::nanos;

/// The window of a breaker that has a `failure_rate` and names none.
const DEFAULT_WINDOW: Duration = Duration::from_secs(60);

const SHARE: &str = "must be a share, at least 0 and below 1: for 50% write 0.5";

/// A rate is kept in parts of this, so that comparing it with counts is exact.
pub(crate) const BILLION: u64 = 1_000_000_000;

/// Each entry is `name: type = default, limit, gauge;`, and the default may be left out. The doc
/// comment goes to the builder's method and to the getter.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ty $(= $default:expr)?, $limit:expr, $gauge:literal;)*) => {
        /// Settings as they were written: unchecked, and `None` where the default applies.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Config {
            $($(#[$doc])* pub $name: Option<$kind>,)*
        }

        impl Config {
            /// All defaults.
            pub const NONE: Self = Self { $($name: None,)* };

            /// The names of those that are set.
            fn given(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
                [$(self.$name.map(|_| stringify!($name))),*].into_iter().flatten()
            }

            /// Checks each setting by itself, and fills in the defaults.
            fn validate_each(&self) -> Result<Settings, BuildError> {
                $(check(stringify!($name), self.$name, range::$name)?;)*
                Ok(Settings { $($name: self.$name$(.or(Some($default)))?.map_or(UNSET, Value::pack),)* })
            }
        }

        /// The settings that a breaker runs with, after defaults and overrides.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct Settings {
            $($name: u64,)*
        }

        impl Settings {
            $(settings!(@getter $(#[$doc])* $name: $kind $(= $default)?);)*

            pub(crate) fn to_config(self) -> Config {
                let config = Config { $($name: unpack(self.$name),)* };
                if self.adaptive() { config.without_fixed_policy() } else { config }
            }

            /// The name, help text and value of the gauge of each setting that is set.
            #[cfg(feature = "metrics")]
            pub(crate) fn gauges(&self) -> impl Iterator<Item = (&'static str, &'static str, f64)> {
                let gauges = [$(self.to_config().$name.map(|value| {
                    let help = concat!("The setting `", stringify!($name), "`.");
                    ($gauge, help, value.pack() as f64 / <$kind>::ONE as f64)
                })),*];
                gauges.into_iter().flatten()
            }
        }

        impl fmt::Debug for Settings {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct("Settings");
                $(if <$kind>::is_shown(self.$name) {
                    fields.field(stringify!($name), &self.$name());
                })*
                fields.finish()
            }
        }

        /// The range of each setting, by its name.
        pub mod range {
            use super::*;
            $($(#[$doc])* pub const fn $name($name: $kind) -> Check { $limit })*
        }

        /// Each setting's name, and what sets it from text without checking its range.
        pub(crate) const PARSERS: &[(&str, Parser)] = &[$(
            (stringify!($name), |config, text| Value::parse(text).map(|it| config.$name = Some(it))),
        )*];

        /// A method for each setting, on a type that has a field `config`.
        macro_rules! builder_methods {
            () => {$(
                $(#[$doc])*
                pub fn $name(mut self, $name: $kind) -> Self {
                    self.config.$name = Some($name);
                    self
                }
            )*};
        }
        pub(crate) use builder_methods;
    };
    (@getter $(#[$doc:meta])* $name:ident: $kind:ty = $default:expr) => {
        $(#[$doc])*
        pub fn $name(&self) -> $kind {
            Value::unpack(self.$name)
        }
    };
    (@getter $(#[$doc:meta])* $name:ident: $kind:ty) => {
        $(#[$doc])*
        pub fn $name(&self) -> Option<$kind> {
            unpack(self.$name)
        }
    };
}

settings! {
    /// A policy with nothing to tune. It opens when most calls fail, probes soon and then less
    /// often, and lets traffic back only as fast as the dependency takes it. `timeout` is then the
    /// longest break. It excludes `threshold`, `window`, `failure_rate`, `min_calls`, `probes` and
    /// `max_timeout`.
    adaptive: bool = false,
    {
        let _ = adaptive;
        Ok(())
    },
    "adaptive";

    /// The failure that opens the breaker: the Nth in a row or, with a window, the Nth inside it.
    /// The default is 5.
    threshold: u32 = 5,
    require(threshold >= 1, "must be at least 1, which opens on the first failure"),
    "threshold";

    /// The length of the first break, and of a probe's lease. Under `adaptive` it is the longest of
    /// each. It does not limit a call. The default is 5 s.
    timeout: Duration = DEFAULT_TIMEOUT,
    duration(timeout),
    "timeout_seconds";

    /// The sliding span of time over which outcomes are counted. Without one, failures are counted
    /// in a row. With `failure_rate` the default is 60 s.
    window: Duration,
    duration(window),
    "window_seconds";

    /// The share of failures in the window that must also be exceeded. It is at least 0 and below 1.
    failure_rate: f64,
    require(failure_rate >= 0.0 && failure_rate < 1.0, SHARE),
    "failure_threshold_ratio";

    /// The calls that the window must also hold. It needs `window` or `failure_rate`.
    min_calls: u32,
    require(min_calls >= 1, "must be at least 1; leave it out for no minimum"),
    "min_calls";

    /// The trial calls of a half-open breaker, from 1 (the default) to 1,000. All must succeed or,
    /// with `failure_rate`, the share that fails must not exceed it.
    probes: u32 = 1,
    require(probes >= 1 && probes <= MOST_PROBES, "must be from 1 to 1000"),
    "probes";

    /// The length up to which each failed probe doubles the break, less up to 10% of jitter.
    max_timeout: Duration,
    duration(max_timeout),
    "max_timeout_seconds";

    /// The running time beyond which a call counts as a failure, whether it then succeeds or is
    /// dropped. Its result is still returned. A dropped call that ran for less then never counts as
    /// a hang.
    slow_call: Duration,
    duration(slow_call),
    "slow_call_seconds";

    /// How many [keys](crate::Breaker::key) are kept. The default is 10,000.
    max_keys: u32 = 10_000,
    require(max_keys >= 1, "must be at least 1"),
    "max_keys";
}

impl Config {
    /// Without the settings that `adaptive` excludes.
    pub(crate) fn without_fixed_policy(self) -> Self {
        let Self { adaptive, timeout, slow_call, max_keys, .. } = self;
        Self { adaptive, timeout, slow_call, max_keys, ..Self::NONE }
    }

    pub(crate) fn validate(&self) -> Result<Settings, BuildError> {
        let kept = self.without_fixed_policy().given();
        if let Some(excluded) = self.given().find(|it| kept.clone().all(|kept| kept != *it)) {
            limits::not_adaptive(self.adaptive == Some(true))
                .map_err(|rule| BuildError::new(excluded, rule))?;
        }
        let window = self.window.or(self.failure_rate.map(|_| DEFAULT_WINDOW));
        let settings = Self { window, ..*self }.validate_each()?;
        check("min_calls", self.min_calls, |_| limits::min_calls_has_window(window.is_some()))?;
        check("max_timeout", self.max_timeout, |max| {
            limits::max_timeout_covers_timeout(max, self.timeout)
        })?;
        Ok(settings)
    }
}

impl Settings {
    /// `failure_rate` in parts of a [`BILLION`].
    pub(crate) fn exact_failure_rate(&self) -> Option<u64> {
        (self.failure_rate != UNSET).then_some(self.failure_rate)
    }

    /// Whether the usual time of a call is needed. For hangs, `slow_call` takes its place.
    pub(crate) fn times_calls(&self) -> bool {
        self.adaptive() || self.slow_call().is_none()
    }

    /// How many probes may fail without opening it again.
    pub(crate) fn tolerated_probe_failures(&self) -> u64 {
        self.exact_failure_rate().map_or(0, |rate| self.probes * rate / BILLION)
    }
}

fn check<T: Value>(
    setting: &'static str,
    value: Option<T>,
    limit: impl FnOnce(T) -> Check,
) -> Result<(), BuildError> {
    let Some(value) = value else { return Ok(()) };
    limit(value).map_err(|rule| BuildError::new(setting, format_args!("{rule} (got {value:?})")))
}

/// `Err` says what is wrong with the text.
pub(crate) type Parsed<T> = Result<T, String>;
type Parser = fn(&mut Config, &str) -> Parsed<()>;

const UNSET: u64 = u64::MAX;

/// A type that settings have. They are packed into integers, as every key holds a copy.
trait Value: Copy + fmt::Debug {
    /// What 1 of a gauge's unit packs to.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    const ONE: u64;

    fn parse(text: &str) -> Parsed<Self>;
    fn pack(self) -> u64;
    fn unpack(packed: u64) -> Self;

    /// Whether `Debug` lists it.
    fn is_shown(_packed: u64) -> bool {
        true
    }
}

fn unpack<T: Value>(packed: u64) -> Option<T> {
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
}

/// A setting that is out of range, or that does not go with another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    setting: &'static str,
    problem: String,
}

impl BuildError {
    #[cold]
    pub(crate) fn new(setting: &'static str, problem: impl fmt::Display) -> Self {
        Self { setting, problem: problem.to_string() }
    }

    /// The setting's name, such as `"threshold"`.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.setting, self.problem)
    }
}

impl Error for BuildError {}
