//! The table of settings. A new one is an entry here, and one in the macro crate's `OPTIONS`.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::limits::{self, Check, DEFAULT_TIMEOUT, MOST_PROBES, duration, require};
use super::value::{BILLION, Parsed, SHARE, UNSET, Value, unpack};

/// The window of a breaker that has a `failure_rate` and names none.
const DEFAULT_WINDOW: Duration = Duration::from_secs(60);

/// Each entry is `name: type = default, limit, gauge;`, and the default may be left out. The doc
/// comment goes to the builder's method and to the getter.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ty $(= $default:expr)?, $limit:expr, $gauge:literal;)*) => {
        /// Some settings, by the names of the attribute's options, for
        /// [`Builder::config`](crate::Builder::config). `None` leaves a setting as it is.
        ///
        /// With the feature `serde` it is read from any format that names its fields, such as TOML,
        /// JSON or YAML. A duration is a string such as `"1m 30s"`. An unknown name, or a value that
        /// is out of range, is an error that names the setting.
        ///
        /// ```
        /// use breaker_runtime::{Breaker, Config};
        ///
        /// let mut config = Config::default();
        /// config.threshold = Some(20);
        /// let breaker = Breaker::builder("api").threshold(5).probes(2).config(&config).build()?;
        /// let settings = breaker.snapshot().settings;
        /// assert_eq!((settings.threshold(), settings.probes()), (20, 2));
        /// # Ok::<(), breaker_runtime::BuildError>(())
        /// ```
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Config {
            $($(#[$doc])* pub $name: Option<$kind>,)*
        }

        impl Config {
            #[doc(hidden)]
            pub const NONE: Self = Self { $($name: None,)* };

            /// The names of those that are set.
            fn given(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
                [$(self.$name.map(|_| stringify!($name))),*].into_iter().flatten()
            }

            /// These, with those of `base` where they are `None`. Turning `adaptive` on sets aside
            /// what `base` says of another policy.
            pub(crate) fn over(&self, base: Self) -> Self {
                let base = if self.adaptive == Some(true) { base.without_fixed_policy() } else { base };
                Self { $($name: self.$name.or(base.$name),)* }
            }

            /// Checks each setting by itself, and fills in the defaults.
            pub(crate) fn validate_each(&self) -> Result<Settings, BuildError> {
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

        /// Writes those that are set.
        #[cfg(feature = "serde")]
        impl serde::Serialize for Config {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut map = serializer.serialize_map(Some(self.given().count()))?;
                $(if let Some(value) = self.$name {
                    map.serialize_entry(stringify!($name), &value.written())?;
                })*
                map.end()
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

/// Writes them as a [`Config`].
#[cfg(feature = "serde")]
impl serde::Serialize for Settings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_config().serialize(serializer)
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

/// Sets one setting from text.
pub(crate) type Parser = fn(&mut Config, &str) -> Parsed<()>;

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
