//! What subscribers hear. A store that cannot push keeps these rules by saying so.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Rule;
use super::trial::{ROUND, Trial, Verdict, count, swap};
use crate::store::{Action, Subscription};

pub(super) const RULES: &[Rule] = &[
    ("every subscriber hears of every swap", swaps),
    ("nothing but a successful swap is announced", silence),
];

struct Listener {
    subscription: Box<dyn Subscription>,
    prefix: String,
}

impl Listener {
    fn start(trial: &Trial) -> Verdict<Option<Self>> {
        let subscription = trial.store.subscribe();
        let subscription = subscription.map_err(|error| format!("`subscribe` failed: {error}"))?;
        Ok(subscription.map(|subscription| Self { subscription, prefix: trial.prefix.clone() }))
    }

    fn next(&mut self) -> Verdict<Option<String>> {
        let started = Instant::now();
        let id = self.subscription.next();
        let waited = started.elapsed();
        ensure!(waited < Duration::from_secs(4), "`next` took {waited:?}");
        id.map_err(|error| format!("`next` failed: {error}"))
    }

    fn expect(&mut self, names: &[String]) -> Verdict {
        let deadline = Instant::now() + Duration::from_secs(5);
        let mut unheard: BTreeSet<_> =
            names.iter().map(|name| self.prefix.clone() + name).collect();
        while let Some(id) = unheard.first() {
            ensure!(Instant::now() < deadline, "{id:?} was not announced");
            if let Some(id) = self.next()? {
                unheard.remove(&id);
            }
        }
        Ok(())
    }
}

fn swaps(trial: &mut Trial) -> Verdict {
    let (Some(first), Some(second)) = (Listener::start(trial)?, Listener::start(trial)?) else {
        return Ok(());
    };
    let mut listeners = [first, second];
    let awkward = ["a 'b' \"c\" \\ $d 支付".to_owned(), "x".repeat(1500 - trial.prefix.len())];
    let many: Vec<_> = (0..ROUND).map(|n| n.to_string()).collect();
    for names in [&awkward[..], &many] {
        // A new entry, a new version alone, and a new generation.
        for action in [swap(0, 1, 1), swap(1, 2, 1), swap(2, 3, 2)] {
            trial.round(names.iter().map(|name| (name, action.clone())))?;
            for listener in &mut listeners {
                listener.expect(names)?;
            }
        }
    }
    Ok(())
}

fn silence(trial: &mut Trial) -> Verdict {
    let Some(mut listener) = Listener::start(trial)? else {
        return Ok(());
    };
    trial.send("old", swap(0, 1, 1))?;
    listener.expect(&["old".to_owned()])?;
    for action in [Action::Read, swap(7, 8, 8), count(0), count(1)] {
        trial.round([("old", action.clone()), ("new", action)])?;
    }
    let (started, mut idle_returns) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_millis(700) {
        match listener.next()? {
            Some(id) => {
                ensure!(!id.starts_with(&trial.prefix), "{id:?} was announced");
            }
            None => idle_returns += 1,
        }
        ensure!(idle_returns < 20, "`next` returns `None` without waiting");
    }
    Ok(())
}
