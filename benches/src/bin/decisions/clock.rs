//! Simulated time for the peers, which read `Instant`.

use std::cell::Cell;
use std::time::Duration;

thread_local!(static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) });

/// Some peers subtract their window from the present.
const START: Duration = Duration::from_secs(1_000_000);

pub fn set(now: Duration) {
    NOW.set(now);
}

/// Takes the place of the C library's function in this program, for every clock.
#[allow(unsafe_code, reason = "a program can replace the C library's clock in no other way")]
#[unsafe(no_mangle)]
extern "C" fn clock_gettime(_clock: libc::clockid_t, time: &mut libc::timespec) -> libc::c_int {
    let now = START + NOW.get();
    (time.tv_sec, time.tv_nsec) = (now.as_secs() as _, now.subsec_nanos().into());
    0
}

/// Fails where the function above is not the one that `Instant` calls.
pub fn check() {
    let start = std::time::Instant::now();
    set(NOW.get() + Duration::from_secs(7));
    assert_eq!(start.elapsed(), Duration::from_secs(7), "the clock is not simulated");
}
