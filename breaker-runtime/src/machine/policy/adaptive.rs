//! The policy with nothing to tune: when it trips, how long it waits, and how it lets traffic back.

use std::time::Duration;

use super::limiter::Limiter;
use super::tally::Count;
use crate::machine::{Counts, Outcome, PlaceId, Time};

/// The mark is the lead of failures over successes that opens it. This is the least.
const LEAST_MARK: f32 = 7.0;
/// The same just after a good probe. Each success then adds one.
const MARK_AFTER_PROBE: f32 = 3.0;
/// A fleet has more calls than this process sees.
const FLEET_MARGIN: f32 = 3.0;

const FIRST_BREAK: Duration = Duration::from_millis(25);

/// An outage that is over in this many calls' time has left nothing cold, and starting from the
/// first limit would cost more than it did.
const SHORT_OUTAGE: f32 = 10.0;
const FIRST_LIMIT: f32 = 2.0;

/// A trip before this many successes is a part of the same outage.
const RECOVERED: u32 = 10;

/// It closes once its limit has not bound for this many calls, within these seconds.
const QUIET_CALLS: f32 = 40.0;
const QUIET_SECONDS: (f32, f32) = (2.0, 8.0);

/// What a breaker has measured of its calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    /// All that have ended or were rejected.
    pub calls: u64,
    /// The mean time of a success in seconds, or 0 before the first.
    pub usual: f32,
    /// Before the first success, the calls in flight.
    pub unanswered: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Adaptive {
    traffic: Traffic,
    observed_at: Time,
    /// Calls a second.
    rate: f32,
    /// The outcomes since successes last drew level with failures.
    run: Counts,
    /// How long calls have lately run without succeeding, if that was long: the callers' timeout.
    timeout: Option<f32>,
    /// Whether the last failure was quick beside the time since the first. Calls that are older
    /// than it then speak for a dependency that is slow to succeed.
    fails_fast: bool,
    first_started: Time,
    outage: Option<Box<Outage>>,
    /// In a fleet, a random share by which this process comes back later than the first.
    turn: Option<f32>,
}

/// From a trip until the limit is lifted.
#[derive(Clone, Debug)]
struct Outage {
    began: Time,
    calls_before: u64,
    /// The calls that were in flight before it.
    usual_crowd: f32,
    /// Made at the first good probe, and kept through relapses.
    limiter: Option<Limiter>,
    is_limiting: bool,
    /// Since the last good probe.
    successes: u32,
}

impl Adaptive {
    pub fn new() -> Self {
        let (traffic, run) = Default::default();
        Self {
            traffic,
            observed_at: Time::MIN,
            rate: 0.0,
            run,
            timeout: None,
            fails_fast: false,
            first_started: Time::NEVER,
            outage: None,
            turn: None,
        }
    }

    // What it knows

    pub fn needs_traffic(&self, now: Time) -> bool {
        now.seconds_since(self.observed_at) >= 0.1
    }

    pub fn observe(&mut self, traffic: Traffic, now: Time) {
        // The rate is that of about the last second, or of one call's time.
        let memory = traffic.usual.max(1.0);
        let passed = now.seconds_since(self.observed_at) / memory;
        let kept = (-passed).exp();
        // The new calls are taken to have come evenly.
        let weight = if passed > 0.01 { (1.0 - kept) / passed } else { 1.0 };
        let calls = traffic.calls.saturating_sub(self.traffic.calls) as f32;
        self.rate = self.rate * kept + calls * weight / memory;
        // The failures so far came beside calls that are only now succeeding.
        if self.unanswered() > 0.0 && traffic.unanswered == 0 && traffic.usual > 0.0 {
            self.clear_run();
        }
        (self.traffic, self.observed_at) = (traffic, now);
    }

    /// A call has ended without a success.
    pub fn note_unanswered(&mut self, started: Time, now: Time) {
        let time = now.seconds_since(started);
        self.first_started = self.first_started.min(started);
        self.fails_fast = time < now.seconds_since(self.first_started) / 4.0;
        if self.traffic.usual > 0.0 && time > 2.0 * self.traffic.usual {
            self.timeout = Some(time.max(self.timeout.unwrap_or(0.0) / 2.0));
        }
    }

    /// Other processes share the breaker. `turn` is from 0 to 1.
    pub fn join_fleet(&mut self, turn: f32) {
        self.turn = Some(turn);
    }

    pub fn is_in_fleet(&self) -> bool {
        self.turn.is_some()
    }

    /// About how many calls are in flight.
    fn crowd(&self) -> f32 {
        self.rate * self.traffic.usual + self.unanswered()
    }

    fn unanswered(&self) -> f32 {
        if self.fails_fast { self.traffic.unanswered as f32 } else { 0.0 }
    }

    // Tripping

    pub fn run(&self) -> Counts {
        self.run
    }

    pub fn clear_run(&mut self) {
        self.run = Counts::default();
    }

    pub fn count(&mut self, count: Count) {
        match count {
            Count::Failure(_) => self.run.failures += 1,
            Count::Success(_) => self.run.successes += 1,
            // Outcomes pass without the lock only while there is no run.
            Count::Drained(..) | Count::Run(_) => {}
        }
        if self.run.successes >= self.run.failures {
            self.clear_run();
        }
    }

    /// Whether failures lead by enough for some rate of calls.
    pub fn may_trip(counts: Counts) -> bool {
        lead(counts) >= MARK_AFTER_PROBE
    }

    pub fn trips(&self, counts: Counts) -> bool {
        let after_probe = self.limiting().map(|it| MARK_AFTER_PROBE + it.successes as f32);
        lead(counts) >= self.mark().min(after_probe.unwrap_or(f32::MAX))
    }

    /// Whether the fleet's failures in a row open the fleet. If this process has tripped, they only
    /// have to show that no other is succeeding.
    pub fn trips_fleet(&self, streak: Counts, has_tripped: bool) -> bool {
        lead(streak) >= if has_tripped { MARK_AFTER_PROBE } else { self.mark() + FLEET_MARGIN }
    }

    /// The more calls there are, the more chances errors have to bunch, and the more a needless trip
    /// costs: a probe takes as long as a call, so it loses as many as are in flight.
    fn mark(&self) -> f32 {
        LEAST_MARK + (self.rate / 4.0).max(1.0).log2() + self.crowd()
    }

    // Breaks

    /// Calls are being rejected, by this process's trip or by its fleet's.
    pub fn note_open(&mut self, now: Time) {
        let (calls_before, usual_crowd) = (self.traffic.calls, self.crowd());
        let new = Outage {
            began: now,
            calls_before,
            usual_crowd,
            limiter: None,
            is_limiting: false,
            successes: 0,
        };
        let outage = self.outage.get_or_insert_with(|| Box::new(new.clone()));
        if outage.successes >= RECOVERED {
            outage.limiter.iter_mut().for_each(|limiter| limiter.note_relapse(now));
            **outage = Outage { limiter: outage.limiter.take(), ..new };
        }
        (outage.is_limiting, outage.successes) = (false, 0);
    }

    /// Whether it is in an outage, and no probe has passed since it last opened.
    pub fn is_open(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| !outage.is_limiting)
    }

    /// The break that balances doomed probes against a late recovery: with `n` calls in the `t`
    /// seconds of this outage, `2t/√n`.
    pub fn next_break(&self, now: Time) -> Duration {
        let Some(outage) = self.outage.as_ref().filter(|it| it.successes < RECOVERED) else {
            return FIRST_BREAK;
        };
        let calls = self.traffic.calls.saturating_sub(outage.calls_before).max(1) as f32;
        now.since(outage.began).mul_f32(2.0 / calls.sqrt()).max(FIRST_BREAK)
    }

    /// The same for the fleet's record. A fleet has more calls to lose, and one probe serves all.
    pub fn fleets_break(&self, now: Time) -> Duration {
        let own = self.next_break(now);
        if self.is_in_fleet() { FIRST_BREAK.max(own / 2) } else { own }
    }

    /// How long a probe holds up the next one, if that is known. One that hangs should not.
    pub fn lease(&self, now: Time) -> Option<Duration> {
        let answer = Duration::from_secs_f32(10.0 * self.traffic.usual);
        (!answer.is_zero()).then(|| answer.max(2 * self.next_break(now)))
    }

    // Recovery

    /// A probe has passed. The processes of a fleet come back in turns, as unshared ones would.
    pub fn start_limiting(&mut self, longest_break: Duration, now: Time) {
        let (usual, crowd) = (self.traffic.usual, self.crowd());
        let delay = self.turn.map(|turn| self.fleets_break(now).min(longest_break).mul_f32(turn));
        let Some(outage) = self.outage.as_mut().filter(|it| !it.is_limiting) else { return };
        let is_short = now.seconds_since(outage.began) < SHORT_OUTAGE * usual;
        let ample = 2.0 * outage.usual_crowd.max(crowd) + 2.0 * FIRST_LIMIT;
        let limiter = outage.limiter.get_or_insert_with(|| Limiter::new(ample, usual, now));
        let first = if delay.is_some() { 1.0 } else { FIRST_LIMIT };
        limiter.restart(if is_short { limiter.limit().max(first) } else { first }, now);
        if let Some(delay) = delay.filter(|_| !is_short) {
            limiter.rest(delay, now);
        }
        outage.is_limiting = true;
    }

    pub fn end_outage(&mut self) {
        self.outage = None;
    }

    /// How many calls may be in flight, while that is limited.
    pub fn limit(&self) -> Option<u32> {
        Some(self.limiting()?.limiter.as_ref()?.places())
    }

    /// Whether its limit has not bound for so long that it can be lifted.
    pub fn has_recovered(&self, now: Time) -> bool {
        self.limiting().and_then(|it| it.limiter.as_ref()).is_some_and(|limiter| {
            let quiet = (QUIET_CALLS / self.rate).clamp(QUIET_SECONDS.0, QUIET_SECONDS.1);
            now.seconds_since(limiter.bound_at()) >= quiet.max(20.0 * limiter.round_trip())
        })
    }

    pub fn take_place(&mut self, longest_hold: Duration, now: Time) -> Option<PlaceId> {
        self.outage.as_mut()?.limiter.as_mut()?.admit(longest_hold, now)
    }

    pub fn leave_place(&mut self, place: PlaceId, outcome: Outcome, now: Time) {
        if let Some(Outage { limiter: Some(limiter), successes, .. }) = self.outage.as_deref_mut() {
            *successes = successes.saturating_add((outcome == Outcome::Success).into());
            // A dependency that answers later than that shows that it was no timeout.
            let timeout = self.timeout.filter(|timeout| *timeout > limiter.round_trip());
            limiter.finish(place, outcome, timeout.unwrap_or(f32::INFINITY), now);
        }
    }

    fn limiting(&self) -> Option<&Outage> {
        self.outage.as_deref().filter(|outage| outage.is_limiting)
    }
}

fn lead(counts: Counts) -> f32 {
    counts.failures.saturating_sub(counts.successes) as f32
}
