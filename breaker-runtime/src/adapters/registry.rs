//! Finding the process's breakers by name.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::declared::Group;
use crate::breaker::{Breaker, WeakBreaker};

/// The built breakers, by name and then by age.
static BUILT: Mutex<Built> = Mutex::new(Built { breakers: BTreeMap::new(), serial: 0 });

struct Built {
    breakers: BTreeMap<(SmolStr, u64), WeakBreaker>,
    serial: u64,
}

/// Takes a breaker off the list when its last handle is dropped.
struct Listing((SmolStr, u64));

impl Drop for Listing {
    fn drop(&mut self) {
        BUILT.lock().breakers.remove(&self.0);
    }
}

pub(super) fn enlist(breaker: Breaker) -> Breaker {
    let mut built = BUILT.lock();
    built.serial += 1;
    let place = (SmolStr::new(breaker.name()), built.serial);
    let (breaker, weak) = breaker.claimed_by(Listing(place.clone()));
    built.breakers.insert(place, weak);
    breaker
}

/// Upgrades outside the lock, which a breaker that turns out to be dropped here would take.
fn built(places: impl RangeBounds<(SmolStr, u64)>) -> impl DoubleEndedIterator<Item = Breaker> {
    let listed: Vec<_> =
        BUILT.lock().breakers.range(places).map(|(_, breaker)| breaker.clone()).collect();
    listed.into_iter().filter_map(|breaker| breaker.upgrade())
}

fn annotated(group: &'static Group) -> Breaker {
    #[cfg(feature = "test-util")]
    if let Some(scope) = super::scope::current() {
        return scope.breaker(group).clone();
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
    Group::named(name).map(annotated).or_else(|| {
        let with_name = (SmolStr::new(name), 0)..=(SmolStr::new(name), u64::MAX);
        built(with_name).next_back()
    })
}

/// Every breaker in the process, in the order of their names. Those of annotated functions are
/// there before their first call. Keys are in their parent's [`snapshot`](Breaker::snapshot).
pub fn all() -> Vec<Breaker> {
    let mut all: Vec<_> = Group::all().map(annotated).collect();
    all.extend(built(..));
    all.sort_by(|a, b| a.name().cmp(b.name()));
    all
}
