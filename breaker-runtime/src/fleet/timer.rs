//! Ends the waits of async calls.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use super::signal::Signal;

type Alarm = (Instant, Arc<Signal<()>>);

/// A thread that starts with the first alarm. It is not the async runtime's, as there may be none,
/// nor the worker, which may hang, nor one for the whole process, which a fork would lose.
#[derive(Default)]
pub(super) struct Timer(OnceLock<Sender<Alarm>>);

impl Timer {
    /// Returns false if there is no thread. All waits are equally long, so they end in order.
    pub fn send_at(&self, deadline: Instant, signal: Arc<Signal<()>>) -> bool {
        let start = || {
            let (sender, alarms) = mpsc::channel::<Alarm>();
            let _ = thread::Builder::new().name("breaker-timer".into()).spawn(move || {
                for (deadline, signal) in alarms {
                    thread::sleep(deadline.saturating_duration_since(Instant::now()));
                    signal.send(());
                }
            });
            sender
        };
        self.0.get_or_init(start).send((deadline, signal)).is_ok()
    }
}
