//! How often the fleet layer talks to a store, and how long it waits.

use std::time::Duration;

use crate::machine::Time;

/// Successes are sent, and a view that holds failures is renewed, this often. One tick to reach
/// the store and one to reach another process fit into the 250 ms after which outcomes count
/// exactly.
pub(super) const TICK: Duration = Duration::from_millis(80);

/// A view this old at a tick is from the tick before.
pub(super) const EACH_TICK: Duration = Duration::from_millis(20);

/// A streak that rests on an older view may have been ended by a success elsewhere.
pub(super) const FRESH: Duration = Duration::from_millis(170);

/// The least time between two batches of one breaker, which caps them below 200 a second.
pub(super) const GAP: Duration = Duration::from_millis(6);

/// A closed breaker in use renews a view this old at the next tick, so it knows of every failure
/// from 250 ms ago and trips on the very call that completes the count. Keys are too many for that,
/// and trip one round trip later.
pub(super) const GLANCE: Duration = Duration::from_millis(120);

/// Any other in use reads its entry this often, in case a push or the entry itself was lost.
pub(super) const POLL: Duration = Duration::from_millis(700);

/// A breaker without calls for this long causes no more requests.
pub(super) const IDLE: Duration = Duration::from_secs(10);

/// The longest that a call waits. It leaves 10 ms of the promised 250 for being scheduled.
pub(crate) const MAX_CALL_WAIT: Duration = Duration::from_millis(240);

/// The longest that a flush waits.
pub(super) const FLUSH: Duration = Duration::from_millis(250);

/// A rate is not held against totals younger than this.
pub(super) const RIPE: Duration = Duration::from_millis(250);

/// Nor before the successes that others had at the trip have had their tick.
pub(super) const HOLD: Duration = Duration::from_millis(100);

/// A store that was slow is trusted again after a round this quick.
pub(super) const QUICK: Duration = Duration::from_millis(100);

/// Replies that took longer than this are too old to act on.
pub(super) const TOO_LATE: Duration = Duration::from_secs(2);

/// Unsent outcomes are kept at least this long. Any longer wait for a round is an outage, after
/// which they are dropped anyway.
pub(super) const UNSENT: Duration = Duration::from_secs(5);

/// The first and the longest pause between attempts to reach a store.
pub(super) const RETRY: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// How long an unused key's entry lives, beyond its break and its window.
pub(super) const KEEP_KEY: Duration = Duration::from_secs(60 * 60);

/// The same for any other breaker. Its last reset has to outlive the longest break of its keys.
pub(super) const KEEP: Duration = Duration::from_secs(26 * 60 * 60);

/// The most requests in a round, which bounds how long an urgent one waits behind others.
pub(super) const ROUND: usize = 256;

/// The next tick. All breakers share the grid, so that their requests share a round.
pub(super) fn next_tick(now: Time) -> Time {
    let tick = TICK.as_nanos() as i64;
    Time((now.0 / tick + 1) * tick)
}
