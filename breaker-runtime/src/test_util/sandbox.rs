use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use crate::breaker::Breaker;
use crate::clock::{Clock, ManualClock, Source};
use crate::config::built;
use crate::config::scope::{Entered, Scope};
use crate::key::Key;
use crate::machine::Time;
use crate::registry::Group;

/// Gives one test its own breakers, until it is dropped: those of all annotated functions, and those
/// that are built inside it.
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
    time: Arc<SandboxTime>,
}

impl Sandbox {
    /// Begins a sandbox.
    pub fn new() -> Self {
        let runtime = Handle::try_current().ok();
        let time = Arc::new(SandboxTime {
            advanced: ManualClock::new(),
            #[cfg(feature = "tokio")]
            paused: paused::Time::of(runtime.clone()),
            ended: OnceLock::new(),
        });
        let scope = Scope::new(Clock::of(Arc::clone(&time)));
        Self { entered: scope.enter(runtime.map(|runtime| runtime.id())), time }
    }

    /// This sandbox's breaker with this name. [`get`](crate::get) finds the same one.
    ///
    /// # Panics
    ///
    /// If no annotated function has the name, and no breaker that was built inside it. So do all
    /// methods that take a name.
    #[track_caller]
    pub fn breaker(&self, name: &str) -> Breaker {
        let scope = &self.entered.0;
        let annotated = Group::named(name).next().map(|group| group.breaker_in(scope).clone());
        let Some(breaker) = annotated.or_else(|| built::newest_in(name, Some(scope.id))) else {
            let known: Vec<_> = Group::all().map(Group::name).collect();
            panic!(
                "no annotated function's breaker is named {name:?}, and none that was built in \
                 this sandbox; there are {known:?}"
            );
        };
        breaker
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
        self.time.advanced.advance(by);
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

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.time.ended.get_or_init(Instant::now);
    }
}

#[derive(Debug)]
struct SandboxTime {
    advanced: ManualClock,
    #[cfg(feature = "tokio")]
    paused: Option<paused::Time>,
    /// From then on the time runs, or a breaker that was put in a static could stay open for ever.
    ended: OnceLock<Instant>,
}

impl Source for Arc<SandboxTime> {
    fn now(&self) -> Time {
        let now = self.advanced.now();
        #[cfg(feature = "tokio")]
        let now = now.plus(self.paused.as_ref().map(paused::Time::elapsed).unwrap_or_default());
        now.plus(self.ended.get().map(Instant::elapsed).unwrap_or_default())
    }
}

#[cfg(feature = "tokio")]
mod paused {
    use std::time::Duration;

    use tokio::runtime::Handle;
    use tokio::time::Instant;

    /// A runtime's paused time.
    #[derive(Debug)]
    pub struct Time {
        runtime: Handle,
        start: Instant,
    }

    impl Time {
        /// `None` unless the runtime's time stands still while the system's moves, which is the
        /// only way that tokio shows it.
        pub fn of(runtime: Option<Handle>) -> Option<Self> {
            let (runtime, start, real) = (runtime?, Instant::now(), std::time::Instant::now());
            while real.elapsed().is_zero() {}
            (Instant::now() == start).then_some(Self { runtime, start })
        }

        pub fn elapsed(&self) -> Duration {
            let _inside = self.runtime.enter();
            self.start.elapsed()
        }
    }
}
