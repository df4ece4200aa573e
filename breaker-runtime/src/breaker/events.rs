//! Changes of state, for the log and for listeners.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::cause::Cause;
use crate::key::KeyName;
use crate::machine::{Change, Origin, Reason, State};
use crate::text::Escaped;
use crate::user_code::catch_panic;

/// One change of a breaker's state, or of whether that is forced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    name: SmolStr,
    key: Option<String>,
    change: Change,
    cause: Option<Cause>,
}

impl Event {
    pub(super) fn new(
        name: &SmolStr,
        key: Option<&KeyName>,
        change: Change,
        cause: Option<Cause>,
    ) -> Self {
        Self { name: name.clone(), key: key.map(KeyName::label), change, cause }
    }

    /// The breaker's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The key that changed, without its user-info and query, and escaped.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The state before.
    pub fn from(&self) -> State {
        self.change.from.state
    }

    /// The state after.
    pub fn to(&self) -> State {
        self.change.to.state
    }

    /// Whether the new state is forced.
    pub fn is_forced(&self) -> bool {
        self.change.to.forced
    }

    /// The length of the break, or of a force with a time limit, that begins.
    pub fn time_left(&self) -> Option<Duration> {
        self.change.time_left
    }

    /// Why it changed.
    pub fn reason(&self) -> Reason {
        self.change.reason
    }

    /// The text of the error that tripped it, as [`Snapshot::cause`](crate::Snapshot::cause) has it.
    pub fn cause(&self) -> Option<&str> {
        self.cause.as_ref().map(Cause::as_str)
    }

    /// Whether the change began in this process or elsewhere in the fleet.
    pub fn origin(&self) -> Origin {
        self.change.origin
    }
}

/// The line that the log gets.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.name).fmt(f)?;
        if let Some(key) = &self.key {
            write!(f, "[{key}]")?;
        }
        write!(f, ": {} -> {}", self.from(), self.to())?;
        if let Some(left) = self.time_left() {
            let millis = u64::try_from((left.as_micros() + 500) / 1_000).unwrap_or(u64::MAX);
            write!(f, " for {}", humantime::format_duration(Duration::from_millis(millis)))?;
        }
        let place = if self.origin() == Origin::Fleet { ", from the fleet" } else { "" };
        write!(f, " ({}{place})", self.reason())?;
        self.cause().map_or(Ok(()), |cause| write!(f, ": {cause}"))
    }
}

type Callback = dyn Fn(&Event) + Send + Sync;

#[derive(Default)]
pub(super) struct Listeners(Mutex<Vec<Entry>>);

/// A listener, with the one key that it listens to, if any.
type Entry = (Option<KeyName>, Arc<Callback>);

impl Listeners {
    pub fn add(self: &Arc<Self>, only: Option<KeyName>, callback: Arc<Callback>) -> Listener {
        let listener = Listener { list: Arc::downgrade(self), callback: Arc::downgrade(&callback) };
        self.0.lock().push((only, callback));
        listener
    }

    /// Calls these listeners and the global ones.
    pub fn call(&self, key: Option<&KeyName>, event: &Event) {
        for listeners in [self, &GLOBAL] {
            let entries = listeners.0.lock().clone();
            for (_, listener) in
                entries.iter().filter(|(only, _)| only.is_none() || only.as_ref() == key)
            {
                catch_panic(|| listener(event));
            }
        }
    }
}

static GLOBAL: Lazy<Arc<Listeners>> = Lazy::new(Arc::default);

/// Calls `listener` for each change of any breaker in the process.
/// [`Breaker::on_change`](crate::Breaker::on_change) says when and where it runs.
pub fn on_change(listener: impl Fn(&Event) + Send + Sync + 'static) -> Listener {
    GLOBAL.add(None, Arc::new(listener))
}

/// A handle for removing a listener. Dropping it leaves the listener in place.
#[derive(Debug)]
pub struct Listener {
    list: Weak<Listeners>,
    callback: Weak<Callback>,
}

impl Listener {
    /// Stops the listener, and frees what it captured.
    pub fn remove(self) {
        // Holding the callback makes its destructor, which is user code, run after the lock.
        if let Some((list, callback)) = self.list.upgrade().zip(self.callback.upgrade()) {
            list.0.lock().retain(|(_, listener)| !Arc::ptr_eq(listener, &callback));
        }
    }
}
