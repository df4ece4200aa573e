//! The dependency: what becomes of a call that is sent at a given moment.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::incident::{BEGINS, ENDS, Fault, Incident};

/// Its capacity when it is well, over the usual traffic.
const CAPACITY: f64 = 1.6;

/// An outage that something else follows ends here.
const RETURNS: f64 = 40.0;

/// A cache is warm once it has served this many units of the usual traffic.
const WARMING: f64 = 12.0;
const RESTART: f64 = 4.0;

/// What chance has decided about one call, whether or not it is sent.
#[derive(Clone, Copy)]
pub(crate) struct Luck {
    /// Its time, over the mean.
    pub length: f64,
    /// From 0 to 1. It fails if this is below the share that fails.
    pub dice: f64,
}

/// How long a call takes, and whether it then succeeds.
pub(crate) type Reply = (f64, bool);

/// What holds at one moment.
#[derive(Clone, Copy)]
struct Conditions {
    failing: f64,
    /// How long a failure takes, over a success.
    failure_time: f64,
    /// The mean time to serve a call.
    latency: f64,
    /// How many calls it can hold before it refuses or crashes.
    room: usize,
    workers: usize,
}

pub(crate) struct Dependency {
    incident: Incident,
    /// How many workers it has when it is well, or 0 if load makes no difference.
    all_workers: usize,
    /// When each worker is free, in nanoseconds.
    workers: BinaryHeap<Reverse<u64>>,
    /// When the calls that it holds end.
    held: BinaryHeap<Reverse<u64>>,
    served: f64,
    down_until: f64,
}

pub(crate) fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

impl Dependency {
    pub fn new(incident: Incident) -> Self {
        let count = (CAPACITY * incident.stage.rate * incident.stage.latency).ceil() as usize;
        let all_workers = if incident.fault.depends_on_load() { count } else { 0 };
        let (workers, held) = Default::default();
        Self { incident, all_workers, workers, held, served: 0.0, down_until: 0.0 }
    }

    /// The calls a second that arrive.
    pub fn traffic(&self, now: f64) -> f64 {
        let Incident { fault, stage, .. } = self.incident;
        match fault {
            Fault::Surge(factor) if self.is_during(now) => factor * CAPACITY * stage.rate,
            _ => stage.rate,
        }
    }

    pub fn is_during(&self, now: f64) -> bool {
        (BEGINS..ENDS).contains(&(now / self.incident.stage.unit()))
    }

    /// The calls a second that it can serve.
    pub fn capacity(&self, now: f64) -> f64 {
        let Conditions { workers, latency, .. } = self.conditions(now);
        workers as f64 / latency
    }

    /// Whether a caller who knows its state, but not a call's luck, would send a call.
    pub fn is_worth_a_call(&mut self, now: f64) -> bool {
        let Conditions { failing, latency, room, workers, .. } = self.conditions(now);
        let wait = self.wait(workers, now);
        let is_in_time = wait == 0.0 || wait + 2.0 * latency < self.incident.stage.timeout / 1.5;
        failing < 0.5 && is_in_time && self.holding(now) < room
    }

    pub fn send(&mut self, now: f64, luck: Luck) -> Reply {
        let Conditions { failing, failure_time, latency, room, workers } = self.conditions(now);
        let stage = self.incident.stage;
        if luck.dice < failing {
            return (failure_time * latency * luck.length, false);
        }
        if self.holding(now) >= room {
            if matches!(self.incident.fault, Fault::ColdCache { .. }) {
                (self.down_until, self.served) = (now + RESTART * stage.unit(), 0.0);
            }
            return (stage.latency / 50.0, false);
        }
        let time = self.wait(workers, now) + latency * luck.length;
        if self.workers.pop().is_some() {
            self.workers.push(Reverse(nanos(now + time)));
            self.held.push(Reverse(nanos(now + time)));
        }
        if time < stage.timeout && now >= RETURNS * stage.unit() {
            self.served += 1.0;
        }
        (time, true)
    }

    /// How long a call waits for one of `count` workers.
    fn wait(&mut self, count: usize, now: f64) -> f64 {
        while self.workers.len() > count {
            self.workers.pop();
        }
        self.workers.extend((self.workers.len()..count).map(|_| Reverse(0)));
        self.workers.peek().map_or(0.0, |free| (free.0 as f64 / 1e9 - now).max(0.0))
    }

    fn holding(&mut self, now: f64) -> usize {
        while self.held.peek().is_some_and(|end| end.0 <= nanos(now)) {
            self.held.pop();
        }
        self.held.len()
    }

    fn conditions(&self, now: f64) -> Conditions {
        let Incident { fault, stage, .. } = self.incident;
        let (units, room) = (now / stage.unit(), usize::MAX);
        let plain = Conditions {
            failing: 0.0,
            failure_time: 1.0,
            latency: stage.latency,
            room,
            workers: 0,
        };
        // It loses capacity by getting slower and, once a call takes a third of the timeout, by
        // losing workers.
        let serving = |capacity: f64| {
            let most = (capacity * stage.rate * stage.timeout / 3.0) as usize;
            let workers = self.all_workers.min(most.max(1));
            Conditions { workers, latency: workers as f64 / (capacity * stage.rate), ..plain }
        };
        let well = if self.all_workers > 0 { serving(CAPACITY) } else { plain };
        let failing = |failing, failure_time| Conditions { failing, failure_time, ..well };
        let (at_once, never) = (1.0 / 50.0, 1e9);
        let slower = |factor: f64| {
            let latency = (well.latency * factor).min(stage.timeout / 5.0).max(well.latency);
            Conditions { latency, ..well }
        };
        match fault {
            Fault::Background(share) => failing(share, at_once),
            _ if units < BEGINS => well,
            Fault::ColdCache { .. } | Fault::BackSlower(_) | Fault::BackFlakier(_)
                if units < RETURNS || now < self.down_until =>
            {
                failing(1.0, at_once)
            }
            Fault::ColdCache { capacity, crashes } => {
                let warmth = (self.served / (WARMING * stage.unit() * stage.rate)).min(1.0);
                let cold = serving(capacity + (CAPACITY - capacity) * warmth);
                let room = if crashes && warmth < 1.0 { 4 * cold.workers + 8 } else { room };
                Conditions { room, ..cold }
            }
            Fault::BackSlower(factor) => slower(factor),
            Fault::BackFlakier(share) => failing(share, 1.0),
            _ if units >= ENDS => well,
            Fault::Slow(factor) => slower(factor),
            Fault::Refuses => failing(1.0, at_once),
            Fault::Hangs => failing(1.0, never),
            Fault::Blips { length, period } if now % (period * stage.unit()) < length => {
                failing(1.0, at_once)
            }
            Fault::Errors(share) => failing(share, 1.0),
            Fault::SomeHang(share) => failing(share, never),
            Fault::Shrinks(capacity) => serving(capacity),
            Fault::Sheds(capacity) => {
                let shrunk = serving(capacity);
                Conditions { room: shrunk.workers + shrunk.workers / 4 + 1, ..shrunk }
            }
            Fault::Blips { .. } | Fault::Impatience(_) | Fault::Surge(_) => well,
        }
    }
}
