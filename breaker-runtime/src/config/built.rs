//! The breakers that builders have made, for as long as a handle to each exists.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::breaker::{Breaker, WeakBreaker};

/// By name and then by age.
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

pub(super) fn register(breaker: Breaker) -> Breaker {
    let mut built = BUILT.lock();
    built.serial += 1;
    let place = (SmolStr::new(breaker.name()), built.serial);
    let (breaker, weak) = breaker.registered(Listing(place.clone()));
    built.breakers.insert(place, weak);
    breaker
}

pub(crate) fn newest(name: &str) -> Option<Breaker> {
    in_range((SmolStr::new(name), 0)..=(SmolStr::new(name), u64::MAX)).next_back()
}

pub(crate) fn all() -> impl Iterator<Item = Breaker> {
    in_range(..)
}

/// It upgrades outside the lock, since dropping what turns out to be the last handle takes it.
fn in_range(places: impl RangeBounds<(SmolStr, u64)>) -> impl DoubleEndedIterator<Item = Breaker> {
    let listed: Vec<_> =
        BUILT.lock().breakers.range(places).map(|(_, breaker)| breaker.clone()).collect();
    listed.into_iter().filter_map(|breaker| breaker.upgrade())
}
