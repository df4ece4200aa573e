//! Every breaker's figures, through the [`metrics`] facade.
//!
//! Calls never touch the recorder. It gets the [snapshots](crate::Snapshot) when [`publish`] runs:
//! call that from a scrape handler, or have [`publish_every`] do it.
//!
//! ```
//! fn scrape(render: impl Fn() -> String) -> String {
//!     breaker_runtime::metrics::publish();
//!     render()
//! }
//! # scrape(String::new);
//! ```
//!
//! Each series starts with `circuit_breaker_` and has the label `name`. Keys never become labels.
//! Where breakers share a name, their calls and keys are added up, and the other gauges are those
//! of the one that is furthest from closed.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{iter, mem};

use metrics::{Label, counter, describe_counter, describe_gauge, gauge};
use parking_lot::Mutex;

use crate::breaker::BreakerInner;
use crate::machine::limits;
use crate::machine::settings::GAUGES;
use crate::text::Escaped;
use crate::{Breaker, Snapshot, State, StoreHealth, Totals, all};

/// In the order of their distance from closed, and as label values.
const STATES: [(State, &str); 3] =
    [(State::Closed, "closed"), (State::HalfOpen, "half_open"), (State::Open, "open")];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Metric {
    name: &'static str,
    help: &'static str,
}

macro_rules! metric {
    ($name:literal, $help:literal) => {
        Metric { name: concat!("circuit_breaker_", $name), help: $help }
    };
}

const CALLS: Metric = metric!("calls_total", "Calls in this process, by outcome.");
const STATE: Metric = metric!("state", "1 for the breaker's state, and 0 for the others.");
const KEYS: Metric = metric!("keys", "The breaker's keys, by state.");
const COUNTED: Metric = metric!("counted_calls", "The outcomes that count towards a trip.");

type Reading = fn(&Snapshot) -> Option<f64>;

/// The gauges with no label but the name. One that reads `None` is left out.
#[rustfmt::skip]
const PLAIN: [(Metric, Reading); 3] = [
    (metric!("forced", "1 while the state is set by hand."),
        |it| Some(it.forced.into())),
    (metric!("time_left_seconds", "What is left of a break, or of a force with a time limit."),
        |it| Some(it.time_left.unwrap_or_default().as_secs_f64())),
    (metric!("store_up", "1 while the breaker is in step with its shared store."),
        |it| Some((*it.store.as_ref()? == StoreHealth::Up).into())),
];

type Tag = (&'static str, &'static str);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    metric: Metric,
    breaker: String,
    tag: Option<Tag>,
}

impl Series {
    fn new(metric: Metric, snapshot: &Snapshot, tag: Option<Tag>) -> Self {
        Self { metric, breaker: Escaped(&snapshot.name).to_string(), tag }
    }

    fn labels(self) -> Vec<Label> {
        let tag = self.tag.map(|(label, value)| Label::new(label, value));
        let name = Label::new("name", self.breaker);
        iter::once(name).chain(tag).collect()
    }
}

/// What the recorder has been given.
struct Published {
    /// By the breaker's address, which the `Weak` keeps from being reused. Counters grow by each
    /// breaker's difference, so one that is dropped takes nothing away from its name.
    calls: BTreeMap<usize, (Weak<BreakerInner>, [u64; 4])>,
    gauges: BTreeMap<Series, f64>,
}

static PUBLISHED: Mutex<Published> =
    Mutex::new(Published { calls: BTreeMap::new(), gauges: BTreeMap::new() });

/// Hands the figures of every breaker in the process to the current recorder.
///
/// Counters get the calls since the last time, so install the recorder first. A breaker that has
/// been dropped has its gauges set to 0, and its calls since the last time are not counted.
pub fn publish() {
    let breakers = all();
    let snapshots: Vec<_> = breakers.iter().map(Breaker::snapshot).collect();
    let mut gauges = BTreeMap::new();
    for same_name in snapshots.chunk_by(|a, b| a.name == b.name) {
        gauges.extend(gauges_of(same_name));
    }

    // Listeners and the recorder are user code, so they run before and after the lock.
    let mut published = PUBLISHED.lock();
    published.calls.retain(|_, (inner, _)| inner.strong_count() > 0);
    let mut increments = Vec::new();
    for (breaker, snapshot) in breakers.iter().zip(&snapshots) {
        let inner = Arc::downgrade(&breaker.owned_inner());
        let (_, counted) =
            (published.calls.entry(inner.as_ptr().addr())).or_insert((inner, [0; 4]));
        for (counted, (outcome, total)) in counted.iter_mut().zip(outcomes(snapshot.totals)) {
            // Another thread may have published a later snapshot already.
            let increment = total.saturating_sub(*counted);
            *counted += increment;
            let series = Series::new(CALLS, snapshot, Some(("outcome", outcome)));
            increments.push((series, increment));
        }
    }
    let before = mem::replace(&mut published.gauges, gauges.clone());
    drop(published);

    describe();
    for (series, increment) in increments {
        counter!(series.metric.name, series.labels()).increment(increment);
    }
    for series in before.into_keys() {
        gauges.entry(series).or_insert(0.0);
    }
    for (series, value) in gauges {
        gauge!(series.metric.name, series.labels()).set(value);
    }
}

fn describe() {
    describe_counter!(CALLS.name, CALLS.help);
    let plain = PLAIN.map(|(metric, _)| metric);
    let settings = GAUGES.iter().map(|it| Metric { name: it.name, help: it.help });
    for metric in [STATE, KEYS, COUNTED].into_iter().chain(plain).chain(settings) {
        describe_gauge!(metric.name, metric.help);
    }
}

fn outcomes(totals: Totals) -> [(&'static str, u64); 4] {
    [
        ("success", totals.successes),
        ("failure", totals.failures),
        ("ignored", totals.ignored),
        ("rejected", totals.rejected),
    ]
}

fn gauges_of(same_name: &[Snapshot]) -> Vec<(Series, f64)> {
    let distance = |it: &&Snapshot| STATES.iter().position(|(state, _)| *state == it.state);
    let Some(worst) = same_name.iter().max_by_key(distance) else {
        return Vec::new();
    };
    let mut gauges = Vec::new();
    let mut set = |metric, tag, value| gauges.push((Series::new(metric, worst, tag), value));
    for (state, word) in STATES {
        let tag = Some(("state", word));
        let keys: usize = same_name.iter().map(|it| keys_in(state, it)).sum();
        set(STATE, tag, (state == worst.state).into());
        set(KEYS, tag, keys as f64);
    }
    let counts = worst.counts;
    for (outcome, count) in [("success", counts.successes), ("failure", counts.failures)] {
        set(COUNTED, Some(("outcome", outcome)), count as f64);
    }
    let plain = PLAIN.map(|(metric, read)| (metric, read(worst)));
    let settings = GAUGES
        .iter()
        .map(|it| (Metric { name: it.name, help: it.help }, (it.read)(&worst.settings)));
    for (metric, value) in plain.into_iter().chain(settings) {
        if let Some(value) = value {
            set(metric, None, value);
        }
    }
    gauges
}

fn keys_in(state: State, snapshot: &Snapshot) -> usize {
    match state {
        State::Closed => snapshot.key_count - snapshot.keys.len(),
        _ => (snapshot.keys.iter().filter(|key| key.state == state)).count(),
    }
}

/// Starts a thread that [`publish`]es to the global recorder now and after each `period`. It is
/// for exporters that push, or that serve scrapes by themselves.
///
/// ```
/// let publisher = breaker_runtime::metrics::publish_every(std::time::Duration::from_secs(5))?;
/// publisher.stop();
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// When `period` is not from 1 ms to 24 h, or no thread can be started.
pub fn publish_every(period: Duration) -> io::Result<Publisher> {
    limits::duration(period)
        .map_err(|rule| io::Error::new(ErrorKind::InvalidInput, format!("the period {rule}")))?;
    let (stop, stopped) = mpsc::channel();
    let keeps_channel_open = stop.clone();
    let thread = thread::Builder::new().name("breaker-metrics".into()).spawn(move || {
        let _open = keeps_channel_open;
        publish();
        while stopped.recv_timeout(period).is_err() {
            publish();
        }
        publish();
    })?;
    Ok(Publisher { stop, thread })
}

/// A handle for stopping [`publish_every`]. Dropping it leaves the thread running.
#[derive(Debug)]
pub struct Publisher {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Publisher {
    /// Publishes once more, and waits for the thread to end.
    pub fn stop(self) {
        // These fail only after a panic in the recorder, which the panic hook has reported.
        let _ = self.stop.send(());
        let _ = self.thread.join();
    }
}
