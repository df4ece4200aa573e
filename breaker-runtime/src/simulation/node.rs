//! One simulated process.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::breaker::{Breaker, Event, Shared};
use crate::clock::{Clock, ManualClock, Source};
use crate::fleet::{Fleet, Prefix, Round, StoreClient, Worker};
use crate::machine::{Config, Time};

pub const NAME: &str = "payments";

/// Every process's monotonic clock starts somewhere else.
#[derive(Debug)]
struct Uptime(ManualClock, Duration);

impl Source for Uptime {
    fn now(&self) -> Time {
        self.0.now().plus(self.1)
    }
}

/// How a process's requests fare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Fine,
    /// They fail at once.
    Refused,
    /// They never arrive, and time out.
    Cut,
    /// They are carried out, but the reply is lost.
    Deaf,
    /// Those that write fail at once.
    ReadOnly,
    /// The same, but for the write that tests the store.
    Picky,
}

pub struct Node {
    pub breaker: Breaker,
    pub fleet: Arc<Fleet>,
    pub worker: Worker,
    pub events: Arc<Mutex<Vec<Event>>>,
    pub line: Line,
    /// One way.
    pub delay: Duration,
    pub is_subscribed: bool,
    pub in_flight: Option<(Round, Time)>,
    pub wake_at: Option<Duration>,
    pub requests: usize,
}

impl Node {
    pub fn start(config: Config, time: &ManualClock, rng: &mut fastrand::Rng) -> Self {
        let clock = Clock::of(Uptime(time.clone(), Duration::from_micros(rng.u64(..1 << 40))));
        let client = Arc::new(StoreClient::new("the table".into(), Prefix::unchecked(""), clock));
        client.set_pushing(true);
        let fleet = Arc::new(Fleet { client: Arc::clone(&client) });
        let breaker = breaker(NAME, config, &fleet, rng.u64(..));
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&events);
        breaker.on_change(move |event| log.lock().push(event.clone()));
        Self {
            breaker,
            fleet,
            worker: Worker::new(client),
            events,
            line: Line::Fine,
            delay: Duration::from_micros(500),
            is_subscribed: true,
            in_flight: None,
            wake_at: None,
            requests: 0,
        }
    }

    pub fn client(&self) -> &StoreClient {
        &self.fleet.client
    }
}

pub fn breaker(name: &str, config: Config, fleet: &Arc<Fleet>, seed: u64) -> Breaker {
    let shared = Shared::new(name.into(), fleet.client.clock.clone(), Some(Arc::clone(fleet)));
    Breaker::new(shared.with_seed(seed), config.validate().unwrap())
}
