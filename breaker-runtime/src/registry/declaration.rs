//! What the attribute declares for each annotated function.

use std::fmt;

use crate::machine::Config;
use crate::store::source::MEMORY;
use crate::store::{IntoStore, StoreSource};
use crate::user_code::catch_panic;

/// How a site names its breaker.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// By `name = "..."`.
    Given(&'static str),
    /// By the type name of a function item that stands inside the annotated function.
    Path(fn() -> &'static str),
}

/// A site's `store` option.
#[derive(Clone, Copy, Debug)]
pub enum StoreChoice {
    /// A built-in store.
    Named(&'static str),
    /// The user's function.
    Function {
        /// Its type name, which is the same however a site spells its path.
        path: fn() -> &'static str,
        /// Calls it.
        open: fn() -> StoreSource,
    },
}

impl StoreChoice {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Named(name) => name,
            Self::Function { path, .. } => path(),
        }
    }

    pub(super) fn open(self) -> StoreSource {
        let source = match self {
            Self::Named(name) => name.into_store(),
            Self::Function { open, path } => catch_panic(open)
                .unwrap_or_else(|| StoreSource::invalid(format_args!("{} panicked", path()))),
        };
        source.or_unusable()
    }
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
            Name::Given(name) => name,
            Name::Path(item) => {
                let item = item();
                item.rsplit_once("::")
                    .map_or(item, |(function, _)| function)
                    .trim_end_matches("::{{closure}}")
            }
        }
    }

    pub(super) fn has_settings(&self) -> bool {
        self.config != Config::NONE || self.store.is_some()
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let store = |site: &Self| site.store.map_or(MEMORY, StoreChoice::name);
        self.config.validate() == other.config.validate() && store(self) == store(other)
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Makes a site known before its first call.
#[derive(Debug)]
pub struct Declared(pub(super) &'static Declaration);

inventory::collect!(Declared);
