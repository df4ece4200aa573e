//! Checks that a [`Store`] does what the trait's documentation says.
//!
//! ```
//! use breaker_runtime::test_util::{MemoryStore, conformance};
//!
//! conformance::check(MemoryStore::new()).unwrap();
//! ```
//!
//! The suite cannot make a server fail, so four promises are left to a store's own tests: that it
//! gives up on a silent server, that a subscription notices one, that no write is sent twice after
//! an error, and that no text holds a password.

/// Ends a rule with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

mod announcements;
mod entries;
mod races;
#[cfg(test)]
mod tests;
mod time;
mod trial;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::store::Store;
use trial::{Trial, Verdict};

type Rule = (&'static str, fn(&mut Trial) -> Verdict);

const RULES: [&[Rule]; 4] = [entries::RULES, time::RULES, races::RULES, announcements::RULES];

/// How long one rule may take before the store is said to hang.
const HANG: Duration = Duration::from_secs(60);

/// Runs every rule against `store`, and reports those that it breaks.
///
/// It takes a few seconds and opens up to five connections at once. It writes only under a random
/// prefix inside `breaker:v1:conformance-`, and a store that passes forgets all of that within ten
/// minutes. The store is used from plain threads, so this may be called inside an async runtime.
pub fn check(store: impl Store) -> Result<(), Report> {
    let store: Arc<dyn Store> = Arc::new(store);
    let mut breaches = Vec::new();
    for &rule in RULES.into_iter().flatten() {
        if let Err(detail) = run(&store, rule) {
            let rule = rule.0;
            breaches.push(Breach { rule, detail });
        }
    }
    if breaches.is_empty() {
        return Ok(());
    }
    let store = store.describe();
    Err(Report { store, breaches })
}

fn run(store: &Arc<dyn Store>, (_, test): Rule) -> Verdict {
    let store = Arc::clone(store);
    let (sender, verdict) = mpsc::channel();
    thread::spawn(move || sender.send(Trial::begin(store).and_then(|mut trial| test(&mut trial))));
    verdict.recv_timeout(HANG).map_err(|error| match error {
        RecvTimeoutError::Timeout => format!("the store still hung after {HANG:?}"),
        RecvTimeoutError::Disconnected => "the store panicked".to_owned(),
    })?
}

/// The rules that a store broke. `Debug` reads like `Display`, for the sake of `unwrap`.
#[derive(Clone)]
pub struct Report {
    store: String,
    breaches: Vec<Breach>,
}

impl Report {
    /// Each broken rule. There is at least one.
    pub fn breaches(&self) -> &[Breach] {
        &self.breaches
    }
}

/// One broken rule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Breach {
    /// The rule, as a sentence.
    pub rule: &'static str,
    /// What the store did instead.
    pub detail: String,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} breaks these rules:", self.store)?;
        for Breach { rule, detail } in &self.breaches {
            write!(f, "\n- {rule}: {detail}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for Report {}
