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
use std::mem;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use metrics::{Label, counter, describe_counter, describe_gauge, gauge};
use parking_lot::Mutex;

use crate::breaker::{Breaker, BreakerInner, Snapshot, Totals};
use crate::fleet::StoreHealth;
use crate::machine::{Counts, State, limits};
use crate::registry::all;
use crate::text::Escaped;

/// In the order of their distance from closed, and as label values.
const STATES: [(State, &str); 3] =
    [(State::Closed, "closed"), (State::HalfOpen, "half_open"), (State::Open, "open")];

/// A gauge's name, help text and labels.
type Series = (&'static str, &'static str, Vec<Label>);

const CALLS: &str = "circuit_breaker_calls_total";
const EVICTED_KEYS: &str = "circuit_breaker_evicted_keys_total";

/// Each counter's name, and its outcome.
const COUNTERS: [(&str, Option<&str>); 5] = [
    (CALLS, Some("success")),
    (CALLS, Some("failure")),
    (CALLS, Some("ignored")),
    (CALLS, Some("rejected")),
    (EVICTED_KEYS, None),
];

/// What the recorder has been given.
struct Published {
    /// By the breaker's address, which the `Weak` keeps from being reused. Counters grow by each
    /// breaker's difference, so one that is dropped takes nothing away from its name.
    calls: BTreeMap<usize, (Weak<BreakerInner>, [u64; COUNTERS.len()])>,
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
    let mut gauges: BTreeMap<_, _> =
        snapshots.chunk_by(|a, b| a.name == b.name).flat_map(gauges_of).collect();

    // Listeners and the recorder are user code, so they run before and after the lock.
    let mut published = PUBLISHED.lock();
    published.calls.retain(|_, (inner, _)| inner.strong_count() > 0);
    let mut increments = Vec::new();
    for (breaker, snapshot) in breakers.iter().zip(&snapshots) {
        let inner = Arc::downgrade(breaker.inner());
        let (_, sent) = published.calls.entry(inner.as_ptr().addr()).or_insert((inner, [0; _]));
        let Totals { successes, failures, ignored, rejected } = snapshot.totals;
        let totals = [successes, failures, ignored, rejected, snapshot.evicted_keys];
        for (n, (name, outcome)) in COUNTERS.into_iter().enumerate() {
            // Another thread may have published a later snapshot already.
            let increment = totals[n].saturating_sub(sent[n]);
            sent[n] += increment;
            increments.push((name, labels(snapshot, outcome.map(|it| ("outcome", it))), increment));
        }
    }
    let before = mem::replace(&mut published.gauges, gauges.clone());
    drop(published);

    describe_counter!(CALLS, "Calls in this process, by outcome.");
    describe_counter!(EVICTED_KEYS, "Keys that were forgotten to stay within `max_keys`.");
    for (name, labels, increment) in increments {
        counter!(name, labels).increment(increment);
    }
    for series in before.into_keys() {
        gauges.entry(series).or_insert(0.0);
    }
    let mut described = "";
    for ((name, help, labels), value) in gauges {
        if mem::replace(&mut described, name) != name {
            describe_gauge!(format!("circuit_breaker_{name}"), help);
        }
        gauge!(format!("circuit_breaker_{name}"), labels).set(value);
    }
}

fn labels(breaker: &Snapshot, other: Option<(&'static str, &'static str)>) -> Vec<Label> {
    let name = Label::new("name", Escaped(&breaker.name).to_string());
    [name].into_iter().chain(other.map(|(label, value)| Label::new(label, value))).collect()
}

fn gauges_of(same_name: &[Snapshot]) -> Vec<(Series, f64)> {
    let distance = |it: &&Snapshot| STATES.iter().position(|(state, _)| *state == it.state);
    let worst = same_name.iter().max_by_key(distance).expect("a chunk is never empty");
    let mut gauges = Vec::new();
    let mut set =
        |name, help, label, value| gauges.push(((name, help, labels(worst, label)), value));
    for (state, word) in STATES {
        let (label, is_current) = (Some(("state", word)), state == worst.state);
        set("state", "1 for the breaker's state, and 0 for the others.", label, is_current.into());
        let keys: usize = same_name.iter().map(|it| keys_in(state, it)).sum();
        set("keys", "The breaker's keys, by state.", label, keys as f64);
    }
    let Counts { successes, failures } = worst.counts;
    for (outcome, count) in [("success", successes), ("failure", failures)] {
        let label = Some(("outcome", outcome));
        set("counted_calls", "The outcomes that count towards a trip.", label, count as f64);
    }
    set("forced", "1 while the state is set by hand.", None, worst.forced.into());
    let left = worst.time_left.unwrap_or_default().as_secs_f64();
    set(
        "time_left_seconds",
        "What is left of a break, or of a force with a time limit.",
        None,
        left,
    );
    if worst.settings.adaptive() {
        let help = "How many calls may be in flight, or 0 while there is no limit.";
        set("limit", help, None, worst.limit.unwrap_or(0).into());
    }
    if let Some(health) = &worst.store {
        let is_up = *health == StoreHealth::Up;
        set(
            "store_up",
            "1 while the breaker is in step with its shared store.",
            None,
            is_up.into(),
        );
    }
    worst.settings.gauges().for_each(|(name, help, value)| set(name, help, None, value));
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
