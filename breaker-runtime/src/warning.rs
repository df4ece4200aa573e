//! What is logged as a warning only once for a breaker and all its keys.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::store::StoreError;

pub(crate) enum Warning {
    Unusable(StoreError),
    Corrupt,
    OtherSettings,
    OtherKeyOverrides,
}

/// A bit for each kind of warning that has been logged.
#[derive(Default)]
pub(crate) struct Warnings(AtomicU8);

impl Warnings {
    /// Logs at `warn` the first time, and at `debug` from then on.
    pub fn log(&self, breaker: impl fmt::Display, warning: Warning) {
        use Warning::*;
        let (bit, text) = match warning {
            Unusable(_) => (1, "uses its local state, as its entry in the store is unusable"),
            Corrupt => (2, "its record in the store is corrupt, and is replaced"),
            OtherSettings => (4, "another process has different settings; each uses its own"),
            OtherKeyOverrides => {
                (8, "asked for with another threshold or rate; it keeps its first")
            }
        };
        let is_repeat = self.0.load(Relaxed) & bit != 0 || self.0.fetch_or(bit, Relaxed) & bit != 0;
        let level = if is_repeat { log::Level::Debug } else { log::Level::Warn };
        match warning {
            Unusable(cause) => log::log!(level, "{breaker}: {text}: {cause}"),
            _ => log::log!(level, "{breaker}: {text}"),
        }
    }

    #[cfg(test)]
    pub fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}
