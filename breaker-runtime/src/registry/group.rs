//! The annotated functions, by name. Sites that are given one name share one breaker.

use std::collections::BTreeMap;

use once_cell::sync::{Lazy, OnceCell};
use smol_str::SmolStr;

use super::declaration::Declaration;
use crate::breaker::Breaker;
use crate::clock::Clock;
#[cfg(feature = "test-util")]
use crate::config::scope::Scope;
use crate::config::{Setup, from_config, log_environment};
use crate::text::Escaped;
use crate::user_code::log_safely;

static GROUPS: Lazy<BTreeMap<(&'static str, usize), Group>> = Lazy::new(|| {
    let mut sites: Vec<_> = inventory::iter::<&Declaration>().copied().collect();
    sites.sort_by_key(|site| (site.file, site.line));
    let mut groups = BTreeMap::<_, Group>::new();
    for site in sites {
        groups.entry(site.identity()).or_default().sites.push(site);
    }
    groups
});

/// The sites with one name, in the order of file and line.
#[derive(Default)]
pub(crate) struct Group {
    sites: Vec<&'static Declaration>,
    breaker: OnceCell<Breaker>,
}

impl Group {
    pub fn of_one(site: &'static Declaration) -> Self {
        Self { sites: vec![site], breaker: OnceCell::new() }
    }

    pub fn of(site: &Declaration) -> Option<&'static Self> {
        GROUPS.get(&site.identity())
    }

    /// A name that was given comes first.
    pub fn named(name: &str) -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().filter(move |((known, _), _)| *known == name).map(|(_, group)| group)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        GROUPS.values()
    }

    /// The site whose settings hold.
    fn leader(&self) -> &'static Declaration {
        self.sites.iter().find(|site| site.has_settings()).unwrap_or(&self.sites[0])
    }

    pub fn conflicts(&self) -> impl Iterator<Item = String> {
        let leader = self.leader();
        self.sites.iter().filter_map(move |site| {
            let name = Escaped(leader.name());
            if site.has_settings() && !site.agrees_with(leader) {
                Some(format!("{name}: the settings at {leader} and at {site} conflict"))
            } else {
                (site.keyed != leader.keyed)
                    .then(|| format!("{name}: only one of {leader} and {site} has a `key`"))
            }
        })
    }

    /// A new breaker with the group's settings. One with its own `clock` is a sandbox's, and ignores
    /// the environment.
    fn build(&self, clock: Option<Clock>) -> Breaker {
        let (name, leader) = (self.name(), self.leader());
        let setup = Setup::new(name, leader.config, clock.is_some());
        from_config(SmolStr::new_static(name), setup, || leader.open_store(), clock)
            .expect("the attribute checks its settings at compile time")
    }

    pub fn name(&self) -> &'static str {
        self.sites[0].name()
    }

    #[cfg(feature = "test-util")]
    pub fn breaker_in(&self, scope: &Scope) -> &'static Breaker {
        scope.annotated(std::ptr::from_ref(self).addr(), || self.build(Some(scope.clock.clone())))
    }

    /// The process's breaker. It is built outside the `OnceCell`, so that no lock is held while a
    /// store's function or a logger runs.
    pub fn breaker(&self) -> &Breaker {
        if self.breaker.get().is_none()
            && let Ok(breaker) = self.breaker.try_insert(self.build(None))
        {
            self.conflicts()
                .for_each(|conflict| log_safely!(log::Level::Error, "{conflict}; the first holds"));
            log_environment(breaker, &Vec::from_iter(Self::all().map(Self::name)));
        }
        self.breaker.wait()
    }
}
