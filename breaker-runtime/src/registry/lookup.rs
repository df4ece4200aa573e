//! Finding the process's breakers by name.

use super::group::Group;
use crate::breaker::Breaker;
use crate::config::built;

fn annotated(group: &'static Group) -> Breaker {
    #[cfg(feature = "test-util")]
    if let Some(scope) = crate::config::scope::Scope::current() {
        return group.breaker_in(&scope).clone();
    }
    group.breaker().clone()
}

/// The breaker with this name: an annotated function's, even before its first call, or else the
/// newest built one that has not been dropped.
///
/// ```
/// let built = breaker_runtime::Breaker::builder("search").build()?;
/// breaker_runtime::get("search").unwrap().force_open();
/// assert!(built.try_acquire().is_err());
///
/// drop(built);
/// assert!(breaker_runtime::get("search").is_none());
/// # Ok::<(), breaker_runtime::BuildError>(())
/// ```
pub fn get(name: &str) -> Option<Breaker> {
    Group::named(name).next().map(annotated).or_else(|| built::newest(name))
}

/// Every breaker in the process, in the order of their names. Those of annotated functions are
/// there before their first call. Keys are in their parent's [`snapshot`](Breaker::snapshot).
pub fn all() -> Vec<Breaker> {
    let mut all: Vec<_> = Group::all().map(annotated).collect();
    all.extend(built::all());
    all.sort_by(|a, b| a.name().cmp(b.name()));
    all
}
