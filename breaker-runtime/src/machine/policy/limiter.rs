//! How many calls may be in flight while a dependency recovers, or is overloaded.
//!
//! Prompt successes raise the limit and slow calls lower it. Calls with little company show what is
//! not the fault of load: how slow the dependency is anyway, and how often it fails anyway. Only
//! what goes beyond that is a reason to shed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::burst::Bursts;
use crate::machine::{Outcome, PlaceId, Time};

/// A call is slow at this many times the usual time, or at half the callers' timeout if that is less.
const SLOW_FACTOR: f32 = 3.0;
/// It is not slow at less than this many times the time of a call under light load.
const PROMPT_FACTOR: f32 = 1.6;
/// Shorter times are mostly noise.
const NEVER_SLOW: f32 = 0.001;

/// The load is light with this share of the most calls that have been in flight.
const LIGHT: f32 = 1.0 / 4.0;
/// The time under light load rests on about this many calls.
const LIGHT_SAMPLES: f32 = 16.0;

/// A burst of failures takes the limit to this share of the calls that were in flight, and leaves
/// it this share of its speed.
const CUT: f32 = 0.85;
const SPEED_AFTER_CUT: f32 = 1.0 / 16.0;
/// The speed at which it holds a limit that is about right.
const STEADY_SPEED: f32 = 1.0 / 8.0;

/// The speed changes once in a round of successes, which is as long as the limit, or this.
const SHORTEST_ROUND: f32 = 16.0;

/// After a relapse under load, it stays below this share of the calls that were in flight.
const CEILING: f32 = 0.5;
/// That ceiling doubles in this many times the span that the failed recovery lasted.
const CEILING_DOUBLING: f32 = 6.0;

/// A limit below 1 is the share of the time in which a call may be in flight.
const LOWEST_LIMIT: f32 = 0.05;

#[derive(Clone, Debug)]
struct Place {
    taken_at: Time,
    /// How many calls were in flight when it began, itself included.
    crowd: f32,
}

/// Spans are in seconds.
#[derive(Clone, Debug)]
pub(super) struct Limiter {
    limit: f32,
    /// The calls in flight, by serial number.
    places: BTreeMap<u64, Place>,
    next_serial: u64,
    began: Time,
    /// The most calls that have been in flight.
    peak: f32,
    /// A limit that brought no relapse, and the span in which that may double.
    ceiling: Option<(f32, f32)>,
    /// With a limit below 1, no call starts before this.
    rests_until: Time,
    /// When it last rejected a call or cut the limit.
    bound_at: Time,

    /// The most that one success moves the limit.
    speed: f32,
    /// The successes of this round, and the sum of their promptness.
    round: (f32, f32),

    /// The usual time from before the trouble.
    usual: f32,
    /// The time of a call under light load, and how many calls that rests on.
    light: (f32, f32),
    /// The limit that was about right when that was last measured.
    settled: Option<f32>,

    bursts: Bursts,
    cut_at: Time,
}

impl Limiter {
    pub fn new(limit: f32, usual: f32, now: Time) -> Self {
        Self {
            limit,
            places: BTreeMap::new(),
            next_serial: 0,
            began: now,
            peak: 0.0,
            ceiling: None,
            rests_until: Time::MIN,
            bound_at: now,
            speed: 1.0,
            round: (0.0, 0.0),
            usual,
            light: (usual, 0.5),
            settled: None,
            bursts: Bursts::new(),
            cut_at: Time::MIN,
        }
    }

    /// The breaker has opened again. If calls were held back or slow, load may be why.
    pub fn note_relapse(&mut self, now: Time) {
        let was_binding = now.seconds_since(self.bound_at) < (4.0 * self.round_trip()).max(1.0);
        let was_strained = was_binding || self.light.0 > PROMPT_FACTOR * self.usual;
        let doubling = CEILING_DOUBLING * now.seconds_since(self.began);
        self.ceiling = was_strained.then(|| ((CEILING * self.peak).max(1.0), doubling));
    }

    /// Begins again after a relapse.
    pub fn restart(&mut self, limit: f32, now: Time) {
        let Self { next_serial, ceiling, light: (time, _), .. } = *self;
        let light = (time, 0.5);
        *self = Self { next_serial, ceiling, light, ..Self::new(limit, self.usual, now) };
        self.limit = self.limit.min(self.most(now));
    }

    /// Admits no call for `span`.
    pub fn rest(&mut self, span: Duration, now: Time) {
        self.rests_until = now.plus(span);
    }

    pub fn limit(&self) -> f32 {
        self.limit
    }

    /// How many calls may be in flight.
    pub fn places(&self) -> u32 {
        (self.limit as u32).max(1)
    }

    pub fn bound_at(&self) -> Time {
        self.bound_at
    }

    /// How long a call takes when it has not queued.
    pub fn round_trip(&self) -> f32 {
        self.usual.max(self.light.0)
    }

    /// A call gives up its place after `longest_hold`, or later if calls take that long.
    pub fn admit(&mut self, longest_hold: Duration, now: Time) -> Option<PlaceId> {
        let hold = longest_hold.as_secs_f32().max(2.0 * SLOW_FACTOR * self.round_trip());
        while let Some(oldest) = self.places.first_entry()
            && now.seconds_since(oldest.get().taken_at) >= hold
        {
            oldest.remove();
        }
        if self.places.len() >= self.places() as usize || now < self.rests_until {
            self.bound_at = now;
            return None;
        }
        let crowd = self.places.len() as f32 + 1.0;
        self.peak = self.peak.max(crowd);
        self.places.insert(self.next_serial, Place { taken_at: now, crowd });
        self.next_serial += 1;
        Some(PlaceId::of(self.next_serial - 1))
    }

    /// `timeout` is how long callers seem to wait.
    pub fn finish(&mut self, id: PlaceId, outcome: Outcome, timeout: f32, now: Time) {
        let Some(place) = self.places.remove(&id.serial_before(self.next_serial)) else { return };
        let time = now.seconds_since(place.taken_at);
        if outcome == Outcome::Success {
            self.succeed(&place, time, timeout, now);
        } else {
            self.lower(-self.promptness(time, timeout) / 2.0, place.crowd / 2.0);
        }
        // A cut has to take effect before it is judged.
        if outcome != Outcome::Ignored
            && place.taken_at > self.cut_at
            && self.bursts.add(outcome != Outcome::Success, place.crowd, self.limit)
            && now.seconds_since(self.cut_at) >= self.round_trip()
        {
            self.cut(place.crowd, now);
        }
        if self.limit < 1.0 {
            let rest = self.round_trip() * (1.0 / self.limit - 1.0);
            self.rests_until = now.plus(Duration::from_secs_f32(rest));
        }
    }

    fn succeed(&mut self, place: &Place, time: f32, timeout: f32, now: Time) {
        let (light_time, samples) = self.light;
        if place.crowd <= (LIGHT * self.peak).max(if samples < 3.0 { 2.0 } else { 1.0 }) {
            let samples = (samples + 1.0).min(LIGHT_SAMPLES);
            self.light = (light_time + (time - light_time) / samples, samples);
        }

        let promptness = self.promptness(time, timeout);
        // Doubling would overshoot a timeout that is near.
        let headroom = (timeout / self.round_trip().max(NEVER_SLOW) - 1.0) / 3.0;
        let step = promptness * self.speed * headroom.clamp(0.25, 1.0);
        // A call says little of a crowd that is much unlike its own. At full speed the limit grows to
        // twice what is used, which leaves room for chance.
        if step < 0.0 {
            self.lower(-step, place.crowd / 2.0);
        } else if self.limit < (place.crowd + 1.0) * (1.0 + self.speed * promptness) {
            self.limit = (self.limit + step * self.limit.min(1.0)).min(self.most(now));
        }

        self.round = (self.round.0 + 1.0, self.round.1 + promptness);
        if self.round.0 >= self.limit.max(SHORTEST_ROUND) {
            self.end_round(now);
        }
    }

    /// 1 for a call that took no longer than it had to, 0 for one that is just slow, and down to -1.
    fn promptness(&self, time: f32, timeout: f32) -> f32 {
        let prompt = self.round_trip().max(NEVER_SLOW);
        let slow = (SLOW_FACTOR * self.usual).min(timeout / 2.0).max(PROMPT_FACTOR * prompt);
        let slow = slow.min(prompt + (timeout - prompt) / 3.0).max(1.25 * prompt);
        ((slow - time) / (slow - prompt)).clamp(-1.0, 1.0)
    }

    /// Slowness takes it no lower than 1, as one call cannot queue behind another then.
    fn lower(&mut self, by: f32, floor: f32) {
        self.limit = (self.limit - by.max(0.0)).max(self.limit.min(floor.max(1.0)));
    }

    /// Slows down near the right limit, and speeds up far from it.
    fn end_round(&mut self, now: Time) {
        let (successes, promptness) = std::mem::take(&mut self.round);
        if promptness / successes < 0.3 {
            self.bound_at = now;
        }
        let is_near = (promptness / successes).abs() < 0.4;
        // A limit that grows while calls stay slow shows that the dependency has become quicker.
        if is_near && self.limit > 1.3 * *self.settled.get_or_insert(self.limit) {
            (self.settled, self.peak) = (Some(self.limit), self.limit);
            self.light.1 = LIGHT_SAMPLES / 4.0;
        }
        if promptness / successes < 0.4 && self.light.1 < LIGHT_SAMPLES {
            // Calls are slow, and only a light load can show whether that is why.
            self.lower(self.limit, LIGHT * self.peak);
        } else if is_near && self.speed >= STEADY_SPEED {
            self.speed = (self.speed / 2.0).max(STEADY_SPEED);
        } else {
            self.speed = (2.0 * self.speed).min(1.0);
        }
    }

    fn cut(&mut self, crowd: f32, now: Time) {
        self.limit = (CUT * crowd.clamp(self.limit / 2.0, self.limit)).max(LOWEST_LIMIT);
        self.speed = (self.speed * SPEED_AFTER_CUT).max(SPEED_AFTER_CUT * SPEED_AFTER_CUT);
        (self.round, self.cut_at, self.bound_at) = ((0.0, 0.0), now, now);
        self.bursts.clear();
    }

    fn most(&self, now: Time) -> f32 {
        let risen = |(ceiling, span): (f32, f32)| {
            ceiling * (now.seconds_since(self.began) / span.max(NEVER_SLOW)).exp2()
        };
        self.ceiling.map_or(f32::INFINITY, risen)
    }
}
