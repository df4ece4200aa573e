//! Changes of state on their way to the log and the listeners, each with the error that caused it.
//!
//! Displaying an error runs user code and allocates. So it is done only once the error is known to
//! matter, and with no lock held. The changes wait meanwhile.

use std::mem;

use super::cause::Cause;
use crate::machine::{Change, Origin, State};

#[derive(Default)]
pub(super) struct EventQueue {
    ready: Vec<(Change, Option<Cause>)>,
    /// The error that a trip would be put down to.
    last_error: Option<Cause>,
    /// That of the present trip.
    cause: Option<Cause>,
    /// How many threads are displaying an error.
    awaited: u32,
    /// Some thread is emitting events, and will emit any new ones too.
    is_emitting: bool,
}

impl EventQueue {
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_ref()
    }

    pub fn forget_error(&mut self) {
        self.last_error = None;
    }

    /// Holds back all changes until [`give_error`](Self::give_error).
    pub fn await_error(&mut self) {
        self.awaited += 1;
    }

    pub fn give_error(&mut self, error: Option<Cause>) {
        (self.awaited, self.last_error) = (self.awaited - 1, error);
    }

    pub fn is_held(&self) -> bool {
        self.awaited > 0
    }

    /// Returns whether this thread is now the one to call [`take`](Self::take).
    pub fn push(&mut self, changes: Vec<Change>) -> bool {
        for change in changes {
            let is_trip = change.to.state == State::Open && !change.to.forced;
            let error = self.last_error.take_if(|_| is_trip);
            let cause = error.filter(|_| change.origin == Origin::Local);
            if change.to.state != State::HalfOpen {
                self.cause.clone_from(&cause);
            }
            self.ready.push((change, cause));
        }
        !mem::replace(&mut self.is_emitting, true)
    }

    /// The changes to emit. After `None`, any thread may start emitting again.
    pub fn take(&mut self) -> Option<Vec<(Change, Option<Cause>)>> {
        self.is_emitting = !self.ready.is_empty();
        self.is_emitting.then(|| mem::take(&mut self.ready))
    }
}
