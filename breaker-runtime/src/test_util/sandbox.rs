use std::time::Duration;

use tokio::runtime::Handle;

use crate::breaker::Breaker;
use crate::clock::{Clock, ManualClock};
use crate::key::Key;
use crate::registry::{Entered, Group, Scope};

/// Gives one test its own breakers for all annotated functions, until it is dropped.
///
/// They start closed, live in memory whatever `store` says, ignore `BREAKER_*` variables, and run
/// on a clock that moves only by [`advance`](Self::advance). With the `tokio` feature, a sandbox
/// made while tokio's time is paused follows that time too.
///
/// It covers the thread that made it and, if that is inside a tokio runtime, all of that runtime's
/// tasks and threads. Other tests are not disturbed.
///
/// ```
/// use breaker_runtime::circuit_breaker;
/// use breaker_runtime::test_util::Sandbox;
/// use std::time::Duration;
///
/// #[circuit_breaker(name = "invoices", timeout = "1h")]
/// fn charge() -> Result<(), String> {
///     Ok(())
/// }
///
/// let sandbox = Sandbox::new();
/// sandbox.trip("invoices");
/// assert!(charge().is_err());
///
/// sandbox.advance(Duration::from_secs(3_600));
/// assert!(charge().is_ok());
/// ```
#[derive(Debug)]
#[must_use = "the sandbox ends when it is dropped"]
pub struct Sandbox {
    entered: Entered,
    clock: ManualClock,
}

impl Sandbox {
    /// Begins a sandbox.
    pub fn new() -> Self {
        let (clock, runtime) = (ManualClock::new(), Handle::try_current().ok());
        let source = Clock::of(clock.clone());
        #[cfg(feature = "tokio")]
        let source = paused::Time::of(runtime.clone(), clock.clone()).map_or(source, Clock::of);
        Self { entered: Scope::new(source).enter(runtime.map(|runtime| runtime.id())), clock }
    }

    /// This sandbox's breaker with this name. [`get`](crate::get) finds the same one.
    ///
    /// # Panics
    ///
    /// If no annotated function has the name, as do all methods that take one.
    #[track_caller]
    pub fn breaker(&self, name: &str) -> Breaker {
        let Some(group) = Group::named(name) else {
            let known: Vec<_> = Group::all().map(Group::name).collect();
            panic!("no annotated function's breaker is named {name:?}; there are {known:?}");
        };
        self.entered.0.breaker(group).clone()
    }

    /// Opens the breaker as failures would: a probe follows once `timeout` has passed.
    #[track_caller]
    pub fn trip(&self, name: &str) {
        self.breaker(name).inner().trip();
    }

    /// The same for one key of a function that has `key`.
    #[track_caller]
    pub fn trip_key(&self, name: &str, key: impl Key) {
        self.breaker(name).key(key).inner().trip();
    }

    /// Closes the breaker and its keys, and clears their counts.
    #[track_caller]
    pub fn reset(&self, name: &str) {
        self.breaker(name).reset();
    }

    /// Moves the clock of all its breakers forward.
    pub fn advance(&self, by: Duration) {
        self.clock.advance(by);
    }

    /// Runs `work` inside this sandbox, on a thread that it does not cover by itself.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        let _entered = self.entered.0.enter(None);
        work()
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "tokio")]
mod paused {
    use tokio::runtime::Handle;
    use tokio::time::Instant;

    use crate::clock::{ManualClock, Source};
    use crate::machine;

    /// A runtime's paused time, plus what the sandbox has advanced.
    #[derive(Debug)]
    pub struct Time {
        runtime: Handle,
        start: Instant,
        advanced: ManualClock,
    }

    impl Time {
        /// `None` unless the runtime's time stands still while the system's moves, which is the
        /// only way that tokio shows it.
        pub fn of(runtime: Option<Handle>, advanced: ManualClock) -> Option<Self> {
            let (runtime, start, real) = (runtime?, Instant::now(), std::time::Instant::now());
            while real.elapsed().is_zero() {}
            (Instant::now() == start).then_some(Self { runtime, start, advanced })
        }
    }

    impl Source for Time {
        fn now(&self) -> machine::Time {
            let _inside = self.runtime.enter();
            self.advanced.now().plus(self.start.elapsed())
        }
    }
}
