//! The breakers that builders have made, for as long as a handle to each exists.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::breaker::{Breaker, Registration};

/// By name and then by age.
static BUILT: Mutex<BTreeMap<(SmolStr, u64), Weak<Registration>>> = Mutex::new(BTreeMap::new());
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);

/// Takes a breaker off the list when its last handle is dropped.
struct Listing((SmolStr, u64));

impl Drop for Listing {
    fn drop(&mut self) {
        BUILT.lock().remove(&self.0);
    }
}

pub(super) fn register(breaker: Breaker) -> Breaker {
    let place = (SmolStr::new(breaker.name()), NEXT_SERIAL.fetch_add(1, Relaxed));
    let registration = Registration::new(breaker, Listing(place.clone()));
    BUILT.lock().insert(place, Arc::downgrade(&registration));
    registration.handle()
}

pub(crate) fn newest(name: &str) -> Option<Breaker> {
    in_range((SmolStr::new(name), 0)..=(SmolStr::new(name), u64::MAX)).next_back()
}

pub(crate) fn all() -> impl Iterator<Item = Breaker> {
    in_range(..)
}

/// It upgrades outside the lock, since dropping what turns out to be the last handle takes it.
fn in_range(places: impl RangeBounds<(SmolStr, u64)>) -> impl DoubleEndedIterator<Item = Breaker> {
    let listed: Vec<_> = BUILT.lock().range(places).map(|(_, it)| it.clone()).collect();
    listed.into_iter().filter_map(|registration| Some(registration.upgrade()?.handle()))
}
