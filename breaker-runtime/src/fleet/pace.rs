//! How often the fleet layer talks to a store, and how long it waits.

use std::time::Duration;

use crate::machine::Time;

/// Successes are sent this often. One interval to reach the store and one to reach another process
/// fit into the 250 ms after which outcomes count exactly.
pub(super) const SYNC_INTERVAL: Duration = Duration::from_millis(80);

/// An entry that is watched is read again at the first sync after this, which is every other one.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(120);

/// Counts that were read longer ago may lack outcomes from 250 ms ago, and so trip nothing.
pub(super) const FRESH_FOR: Duration = Duration::from_millis(170);

/// The least time between two batches of one breaker, which caps them below 200 a second.
pub(super) const MIN_BATCH_INTERVAL: Duration = Duration::from_millis(6);

/// Any other entry in use is read this often, in case a push or the entry itself was lost.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(700);

/// A breaker without calls for this long causes no more requests.
pub(super) const IDLE_AFTER: Duration = Duration::from_secs(10);

/// The longest that a call waits. It leaves 10 ms of the promised 250 for being scheduled.
pub(crate) const MAX_CALL_WAIT: Duration = Duration::from_millis(240);

/// How long an unused key's entry lives, beyond its break and its window.
pub(super) const KEEP_KEY: Duration = Duration::from_secs(60 * 60);

/// The same for any other entry. A breaker's last reset has to outlive its keys' longest break.
pub(super) const KEEP: Duration = Duration::from_secs(26 * 60 * 60);

/// An entry in use is written at least this often, so that it neither expires nor goes unlisted.
pub(super) const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// The first and the longest pause between attempts to reach a store.
pub(super) const RETRY_PAUSES: (Duration, Duration) =
    (Duration::from_millis(50), Duration::from_secs(1));

/// The most requests in a round, which bounds how long an urgent one waits behind others.
pub(super) const MAX_ROUND: usize = 256;

/// The first sync after `time`. All breakers share the grid, so that their requests share a round.
pub(super) fn next_sync(time: Time) -> Time {
    let interval = SYNC_INTERVAL.as_nanos() as i64;
    Time((time.0 / interval).saturating_add(1).saturating_mul(interval))
}
