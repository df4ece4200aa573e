//! What the attribute declares for each annotated function or `impl`.

use std::fmt;

use crate::machine::Config;
use crate::store::StoreSource;
use crate::store::source::MEMORY;
use crate::user_code::catch_panic;

/// How a site names its breaker.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// By `name = "..."`.
    Given(&'static str),
    /// By the type name of a function item that stands inside the annotated function.
    Path(fn() -> &'static str),
    /// By the module and the type of an annotated `impl`.
    Impl(&'static str),
}

/// A site's `store` option.
#[derive(Clone, Copy, Debug)]
pub struct StoreChoice {
    /// A built-in store's name, or a function's type name, which is the same however a site spells
    /// its path.
    pub name: fn() -> &'static str,
    /// Gives the store.
    pub open: fn() -> StoreSource,
}

/// An attribute's settings and place.
#[derive(Debug)]
#[allow(missing_docs, reason = "only the attribute writes one")]
pub struct Declaration {
    pub name: Name,
    pub file: &'static str,
    pub line: u32,
    pub config: Config,
    pub store: Option<StoreChoice>,
    pub keyed: bool,
}

impl Declaration {
    pub(super) fn name(&self) -> &'static str {
        match self.name {
            Name::Given(name) | Name::Impl(name) => name,
            Name::Path(item) => {
                let item = item();
                item.rsplit_once("::")
                    .map_or(item, |(function, _)| function)
                    .trim_end_matches("::{{closure}}")
            }
        }
    }

    /// What sites that share a breaker have in common. Paths can repeat, as in two versions of one
    /// crate, so a site without a name is known by its address too.
    pub(super) fn identity(&self) -> (&'static str, usize) {
        let is_given = matches!(self.name, Name::Given(_));
        (self.name(), if is_given { 0 } else { std::ptr::from_ref(self).addr() })
    }

    pub(super) fn open_store(&self) -> StoreSource {
        let Some(StoreChoice { name, open }) = self.store else { return StoreSource::Memory };
        let panicked = || StoreSource::invalid(format_args!("{} panicked", name()));
        catch_panic(open).unwrap_or_else(panicked).or_unusable()
    }

    pub(super) fn has_settings(&self) -> bool {
        self.config != Config::NONE || self.store.is_some()
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let store = |site: &Self| site.store.map_or(MEMORY, |store| (store.name)());
        self.config.validate() == other.config.validate() && store(self) == store(other)
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

// This makes a site known before its first call.
inventory::collect!(&'static Declaration);
