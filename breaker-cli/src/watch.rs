//! Following changes of state.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use breaker_runtime::__admin::{Escaped, Report, Target};
use breaker_runtime::State;
use breaker_runtime::store::Subscription;

use crate::args::Watch;
use crate::error::Error;
use crate::session::Session;
use crate::table::{self, Columns};
use crate::text;
use crate::{Output, json, tell};

struct Watcher {
    session: Session,
    output: Output,
    /// A breaker stands for its keys too.
    only: Option<Target>,
    known: BTreeMap<Target, Report>,
    subscription: Option<Box<dyn Subscription>>,
    is_down: bool,
}

/// Ends only when the output is closed, or when the store fails before the first listing.
pub fn run(mut session: Session, watch: &Watch, output: Output) -> Result<(), Error> {
    let find = |name| session.ask(name, |admin| admin.find(name, watch.key.as_deref()));
    let mut watcher = Watcher {
        only: watch.name.as_deref().map(find).transpose()?,
        session,
        output,
        known: BTreeMap::new(),
        subscription: None,
        is_down: false,
    };
    let reports = watcher.survey()?;
    output.print(
        || reports.iter().map(json::object).collect(),
        || table::render(&reports, Columns::Brief),
    )?;
    if !output.json {
        tell(format_args!("watching {}", watcher.session.place()));
    }
    watcher.known = by_target(reports);
    loop {
        match watcher.round(watch.interval) {
            Err(outage @ Error::Message(_)) => {
                if !std::mem::replace(&mut watcher.is_down, true) {
                    tell(format_args!("{outage}; trying again"));
                }
                watcher.subscription = None;
            }
            other => other?,
        }
    }
}

fn by_target(reports: Vec<Report>) -> BTreeMap<Target, Report> {
    (reports.into_iter().map(|it| (it.target.clone(), it))).collect()
}

impl Watcher {
    /// Follows announcements for `interval`, and then lists everything again.
    fn round(&mut self, interval: Duration) -> Result<(), Error> {
        let end = Instant::now() + interval;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            match self.subscription.as_mut().map(|it| it.next()) {
                Some(Ok(Some(id))) => self.announced(&id)?,
                Some(Ok(None)) => {}
                Some(Err(_)) => self.subscription = None,
                None => thread::sleep(left),
            }
        }
        if self.is_down {
            self.session.reconnect()?;
        }
        let reports = self.survey()?;
        if std::mem::take(&mut self.is_down) {
            tell(format_args!("{} is back", self.session.store.describe()));
        }
        let current = by_target(reports);
        // An entry that has expired or was wiped reads as closed, which may be a change.
        let gone = self.known.values().filter(|it| !is_at_rest(it));
        let gone = gone.filter(|it| !current.contains_key(&it.target));
        for target in Vec::from_iter(gone.map(|it| it.target.clone())) {
            self.read(&target)?;
        }
        self.known.retain(|target, _| current.contains_key(target));
        current.into_values().try_for_each(|it| self.note(it))
    }

    /// It subscribes first, so that no change falls between the two.
    fn survey(&mut self) -> Result<Vec<Report>, Error> {
        if self.subscription.is_none() {
            // A store that cannot announce is only listed.
            self.subscription = self.session.store.subscribe().ok().flatten();
        }
        self.session.ask("", |admin| match &self.only {
            Some(key @ Target { key: Some(_), .. }) => admin.report(key).map(|it| vec![it]),
            only => admin.survey(only.as_ref().map(|it| &*it.name)),
        })
    }

    fn announced(&mut self, id: &str) -> Result<(), Error> {
        let Some(target) = self.session.admin.announced(id) else {
            return Ok(());
        };
        match self.only.clone() {
            Some(only) if only.name != target.name => Ok(()),
            // A key also changes with its parent.
            Some(key @ Target { key: Some(_), .. }) => self.read(&key),
            _ => self.read(&target),
        }
    }

    fn read(&mut self, target: &Target) -> Result<(), Error> {
        let report = self.session.ask("", |admin| admin.report(target))?;
        self.note(report)
    }

    fn note(&mut self, report: Report) -> Result<(), Error> {
        let old = self.known.insert(report.target.clone(), report.clone());
        // A parent's line stands for its thousands of keys.
        let shows_parent = self.only.as_ref().is_none_or(|only| only.key.is_none());
        let is_echo = match (old.as_ref().map(|it| &it.standing), &report.standing) {
            (_, Ok(new)) if new.inherited => true,
            (Some(Ok(old)), _) => old.inherited && is_at_rest(&report),
            _ => false,
        };
        if (is_echo && shows_parent) || !is_change(old.as_ref(), &report) {
            return Ok(());
        }
        (self.output).print(|| json::object(&report), || line(old.as_ref(), &report))
    }
}

/// As a breaker is when it has no entry.
fn is_at_rest(report: &Report) -> bool {
    (report.standing.as_ref()).is_ok_and(|it| it.state == State::Closed && !it.forced)
}

/// A new generation in the same state is a change too: a reset, or a probe that failed at once. The
/// first probe is not, as the breaker has been half-open since its break ended.
fn is_change(old: Option<&Report>, new: &Report) -> bool {
    let generation = |it: &Report| it.standing.as_ref().map_or(0, |it| it.generation);
    let is_half_open = new.standing.as_ref().is_ok_and(|it| it.state == State::HalfOpen);
    let is_new_period = !is_half_open && ![0, old.map_or(0, generation)].contains(&generation(new));
    is_new_period || old.map_or(!is_at_rest(new), |old| table::state(old) != table::state(new))
}

fn line(old: Option<&Report>, new: &Report) -> String {
    let standing = new.standing.as_ref().ok();
    let at = text::moment(standing.map_or_else(SystemTime::now, |it| it.at));
    let key = new.target.key.as_ref().map(|it| format!("[{}]", it.label));
    let who = format!("{}{}", Escaped(&new.target.name), Escaped(&key.unwrap_or_default()));
    let from = old.map_or_else(|| State::Closed.to_string(), |it| table::state(it).0);
    let (to, style) = table::state(new);
    let left = standing.and_then(|it| it.time_left);
    let left = left.map_or_else(String::new, |left| format!(" for {}", text::span(left)));
    let reason = table::reason(new).unwrap_or_else(|| "its record is gone".into());
    let reason = Escaped(&reason);
    format!("{at} {who}: {from} -> {style}{to}{style:#}{left} ({reason})\n")
}
