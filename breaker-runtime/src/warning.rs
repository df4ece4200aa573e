//! Keeps a breaker and its keys from flooding the log.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use log::Level;
use parking_lot::Mutex;

use crate::machine::Time;
use crate::store::StoreError;
use crate::user_code::log_safely;

/// Keys get this many lines of each level in a period, and then a summary at each tenfold of it.
const KEY_LINES: u64 = 10;
const KEY_PERIOD: Duration = Duration::from_secs(60);

pub(crate) enum Warning {
    Unusable(StoreError),
    Corrupt,
    OtherSettings,
    OtherKeyOverrides,
    TooManyKeys,
    AloneInFailing,
}

#[derive(Default)]
pub(crate) struct Warnings {
    /// A bit for each kind of warning that has been logged.
    logged: AtomicU8,
    /// For `warn` and for `info`: when the period began, and the keys' lines in it.
    key_lines: Mutex<[Option<(Time, u64)>; 2]>,
}

impl Warnings {
    /// Logs a fault of the set-up at `warn` the first time, and at `debug` from then on.
    pub fn log(&self, breaker: impl fmt::Display, warning: Warning, level: Level) {
        use Warning::*;
        let (bit, text) = match warning {
            Unusable(_) => (1, "uses its local state, as its entry in the store is unusable"),
            Corrupt => (2, "its record in the store is corrupt, and is replaced"),
            OtherSettings => (4, "another process has different settings; each uses its own"),
            OtherKeyOverrides => {
                (8, "asked for with another threshold or rate; it keeps its first")
            }
            TooManyKeys => {
                (16, "has more keys than `max_keys`, so some are evicted, healthy ones first")
            }
            AloneInFailing => {
                (0, "this instance is alone in failing, so it is open and the fleet is not")
            }
        };
        let logged = &self.logged;
        let is_repeat = logged.load(Relaxed) & bit != 0 || logged.fetch_or(bit, Relaxed) & bit != 0;
        let level = if is_repeat { Level::Debug } else { level };
        match warning {
            Unusable(cause) => log_safely!(level, "{breaker}: {text}: {cause}"),
            _ => log_safely!(level, "{breaker}: {text}"),
        }
    }

    /// The level for a line about the state of one of `breaker`'s keys. It logs the summaries.
    pub fn level_for_key(&self, breaker: impl fmt::Display, level: Level, now: Time) -> Level {
        let (place, what) = match level {
            Level::Warn => (0, "opened"),
            Level::Info => (1, "probed or closed"),
            _ => return level,
        };
        let mut periods = self.key_lines.lock();
        let ended = periods[place].take_if(|(began, _)| now.since(*began) >= KEY_PERIOD);
        let (_, lines) = periods[place].get_or_insert((now, 0));
        *lines += 1;
        let lines = *lines;
        drop(periods);
        if let Some((_, lines)) = ended.filter(|(_, lines)| *lines > KEY_LINES) {
            log_safely!(level, "{breaker}: keys {what} {lines} times in an earlier minute");
        }
        if lines > KEY_LINES && 10_u64.pow((lines - 1).ilog10()) == lines - 1 {
            log_safely!(
                level,
                "{breaker}: keys have {what} more than {} times in a minute; each is logged at debug",
                lines - 1
            );
        }
        if lines > KEY_LINES { Level::Debug } else { level }
    }

    #[cfg(test)]
    pub fn any(&self) -> bool {
        self.logged.load(Relaxed) != 0
    }
}
