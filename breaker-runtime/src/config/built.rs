//! The breakers that builders have made, for as long as a handle to each exists.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::breaker::{Breaker, Registration};

/// By name and then by age.
static BUILT: Mutex<BTreeMap<(SmolStr, u64), Built>> = Mutex::new(BTreeMap::new());
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);

/// With the sandbox that it was built in, outside which it is not listed.
type Built = (Weak<Registration>, Option<u64>);

/// Takes a breaker off the list when its last handle is dropped.
struct Listing((SmolStr, u64));

impl Drop for Listing {
    fn drop(&mut self) {
        BUILT.lock().remove(&self.0);
    }
}

pub(super) fn register(breaker: Breaker, sandbox: Option<u64>) -> Breaker {
    let place = (SmolStr::new(breaker.name()), NEXT_SERIAL.fetch_add(1, Relaxed));
    let registration = Registration::new(breaker, Listing(place.clone()));
    BUILT.lock().insert(place, (Arc::downgrade(&registration), sandbox));
    registration.handle()
}

pub(crate) fn newest(name: &str) -> Option<Breaker> {
    let sandbox = super::sandbox().map(|(id, _)| id);
    newest_in(name, sandbox).or_else(|| newest_in(name, None))
}

pub(crate) fn newest_in(name: &str, sandbox: Option<u64>) -> Option<Breaker> {
    in_range((SmolStr::new(name), 0)..=(SmolStr::new(name), u64::MAX), &[sandbox]).pop()
}

pub(crate) fn all() -> Vec<Breaker> {
    in_range(.., &[super::sandbox().map(|(id, _)| id), None])
}

/// It upgrades outside the lock, since dropping what turns out to be the last handle takes it.
fn in_range(places: impl RangeBounds<(SmolStr, u64)>, sandboxes: &[Option<u64>]) -> Vec<Breaker> {
    let is_listed = |(_, sandbox): &&Built| sandboxes.contains(sandbox);
    let listed: Vec<_> =
        BUILT.lock().range(places).map(|it| it.1).filter(is_listed).cloned().collect();
    listed.iter().filter_map(|(registration, _)| Some(registration.upgrade()?.handle())).collect()
}
