//! The annotated functions, by name. Sites with one name share one breaker.

use std::collections::BTreeMap;

use once_cell::sync::{Lazy, OnceCell};
use smol_str::SmolStr;

use super::overrides::Overrides;
use super::site::{Declaration, Declared, Site};
use super::{Recipe, recipe};
use crate::breaker::Breaker;
use crate::clock::Clock;
use crate::store::StoreSource;
use crate::text::Escaped;

static GROUPS: Lazy<BTreeMap<&'static str, Group>> = Lazy::new(|| {
    let mut sites: Vec<_> =
        inventory::iter::<Declared>().map(|declared| &declared.0.declaration).collect();
    sites.sort_by_key(|site| (site.file, site.line));
    let mut groups = BTreeMap::<_, Group>::new();
    for site in sites {
        groups.entry(site.name()).or_default().sites.push(site);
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
    pub fn named(name: &str) -> Option<&'static Self> {
        GROUPS.get(name)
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

    /// A new breaker with the group's settings.
    pub fn build(&self, overrides: Overrides, clock: Option<Clock>) -> Breaker {
        let leader = self.leader();
        let recipe = Recipe {
            name: SmolStr::new_static(leader.name()),
            options: leader.options,
            store: Box::new(|| leader.store.map_or(StoreSource::MEMORY, |store| store.open())),
            clock,
        };
        recipe.cook(overrides).expect("the attribute checks its settings at compile time")
    }

    pub fn name(&self) -> &'static str {
        self.sites[0].name()
    }

    /// The process's breaker. It is built outside the cell, so that no lock is held while a
    /// store's function or a logger runs.
    pub fn breaker(&self) -> &Breaker {
        self.breaker.get().unwrap_or_else(|| {
            match self.breaker.try_insert(self.build(Overrides::of(self.name()), None)) {
                Ok(breaker) => {
                    self.conflicts()
                        .for_each(|conflict| log::error!("{conflict}; the first holds"));
                    recipe::log_problems(breaker);
                    breaker
                }
                Err((first, _)) => first,
            }
        })
    }
}

impl Site {
    /// The breaker that this site's calls go through.
    #[inline]
    pub fn breaker(&'static self) -> &'static Breaker {
        #[cfg(feature = "test-util")]
        if let Some(breaker) =
            super::scope::current().and_then(|scope| Some(scope.breaker(self.group()?)))
        {
            return breaker;
        }
        self.breaker.get().unwrap_or_else(|| self.first_breaker())
    }

    #[cold]
    fn first_breaker(&'static self) -> &'static Breaker {
        let breaker = match self.group() {
            Some(group) => group.breaker().clone(),
            // A library that was loaded after the sites were listed.
            None => Group { sites: vec![&self.declaration], ..Group::default() }.breaker().clone(),
        };
        self.breaker.get_or_init(|| breaker)
    }

    fn group(&self) -> Option<&'static Group> {
        let group = Group::named(self.declaration.name())?;
        if cfg!(debug_assertions)
            && let Some(conflict) = group.conflicts().next()
        {
            panic!("{conflict}");
        }
        Some(group)
    }
}
