use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits for something that is bound to happen, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value, and panics after `limit`.
#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        // Read first, so that a stall of this thread is followed by one more look.
        let late = start.elapsed() > limit;
        if let Some(value) = probe() {
            return value;
        }
        assert!(!late, "waited {limit:?} for {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Polls until `probe` gives a value, and panics after [`PATIENCE`].
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

/// Polls until `condition` holds, and panics after [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
