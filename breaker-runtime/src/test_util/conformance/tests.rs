//! Stores with one flaw each, and the rule that must catch it.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::{RULES, check, run};
use crate::store::{
    Action, Connection, Edit, Entry, Reply, Request, Store, StoreError, Subscription,
};
use crate::test_util::MemoryStore;

/// Stands between the suite and a sound store, for one request.
type Flaw = fn(&mut dyn FnMut(&Request) -> Entry, Request) -> Entry;

#[derive(Clone)]
struct Flawed {
    sound: MemoryStore,
    flaw: Flaw,
    listing: fn(Vec<String>) -> Vec<String>,
    announcer: MemoryStore,
}

fn flawed(flaw: Flaw) -> Flawed {
    let sound = MemoryStore::new();
    Flawed { announcer: sound.clone(), sound, flaw, listing: |ids| ids }
}

fn sound() -> Flawed {
    flawed(|send, request| send(&request))
}

impl Store for Flawed {
    fn describe(&self) -> String {
        "a flawed store".to_owned()
    }

    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        Ok(Box::new(self.clone()))
    }

    fn subscribe(&self) -> Result<Option<Box<dyn Subscription>>, StoreError> {
        self.announcer.subscribe()
    }
}

impl Connection for Flawed {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let mut sound = self.sound.connect()?;
        let mut send = |request: &Request| {
            let replies = sound.exchange(std::slice::from_ref(request));
            replies.unwrap().remove(0).unwrap()
        };
        let replies = requests.iter().map(|request| Ok((self.flaw)(&mut send, request.clone())));
        Ok(replies.collect())
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.sound.connect()?.list(prefix).map(self.listing)
    }
}

fn read(request: &Request) -> Request {
    Request { id: request.id.clone(), action: Action::Read }
}

/// Stands for a round trip, in which other connections get their turn.
fn pause() {
    thread::sleep(Duration::from_millis(1));
}

#[track_caller]
fn assert_breaks(rule: &str, store: Flawed) {
    let mut rules = RULES.into_iter().flatten();
    let rule = *rules.find(|(name, _)| name.contains(rule)).unwrap();
    let store: Arc<dyn Store> = Arc::new(store);
    assert!(run(&store, rule).is_err(), "passed: {}", rule.0);
}

#[test]
fn the_memory_store_passes_also_through_the_wrapper_that_adds_flaws() {
    check(sound()).unwrap();
}

#[test]
fn a_wiped_memory_store_is_empty_for_its_clones() {
    let store = MemoryStore::new();
    let mut connection = store.clone().connect().unwrap();
    let (id, action) = ("a".to_owned(), super::trial::count(0));
    connection.exchange(&[Request { id, action }]).unwrap();
    assert_eq!(connection.list("").unwrap(), ["a"]);
    store.wipe();
    assert!(connection.list("").unwrap().is_empty());
}

#[test]
fn a_swap_that_is_not_atomic_is_named_in_the_report() {
    let store = flawed(|send, mut request| {
        let look = read(&request);
        if let Action::Swap(swap) = &mut request.action
            && send(&look).version == swap.expected
        {
            pause();
            swap.expected = send(&look).version;
        }
        send(&request)
    });
    let report = check(store).unwrap_err();
    assert_eq!(report.breaches().len(), 1, "{report}");
    let start = "a flawed store breaks these rules:\n- exactly one of concurrent swaps wins: ";
    assert!(report.to_string().starts_with(start), "{report}");
}

#[test]
fn counts_lost_between_a_read_and_a_write_are_caught() {
    let store = flawed(|send, mut request| {
        let old = send(&read(&request)).counts;
        pause();
        if let Action::Apply(batch) = &mut request.action {
            for (field, edit) in &mut batch.edits {
                let old = old.iter().find(|(name, _)| name == field);
                if let Edit::Add(amount) = *edit {
                    *edit = Edit::Set(old.map_or(0, |(_, n)| *n) + amount);
                }
            }
        }
        send(&request)
    });
    assert_breaks("lose no count", store.clone());
    assert_breaks("opposite orders", store);
}

#[test]
fn a_reply_that_is_read_after_the_write_is_caught() {
    let store = flawed(|send, request| {
        send(&request);
        pause();
        send(&read(&request))
    });
    assert_breaks("batches are atomic", store);
}

#[test]
fn a_generation_that_is_checked_before_the_write_is_caught() {
    let store = flawed(|send, mut request| {
        let look = read(&request);
        let generation = send(&look).generation;
        pause();
        if let Action::Apply(batch) = &mut request.action
            && batch.generation == generation
        {
            batch.generation = send(&look).generation;
        }
        send(&request)
    });
    assert_breaks("crosses into a new generation", store);
}

#[test]
fn a_batch_that_is_sent_twice_is_caught() {
    let store = flawed(|send, request| {
        send(&request);
        send(&request)
    });
    assert_breaks("adds, sets and deletes", store);
}

macro_rules! replies_with {
    ($entry:ident => $change:expr) => {
        flawed(|send, request| {
            let mut $entry = send(&request);
            $change;
            $entry
        })
    };
}

macro_rules! sends_with {
    ($pattern:pat => $change:expr) => {
        flawed(|send, mut request| {
            if let $pattern = &mut request.action {
                $change;
            }
            send(&request)
        })
    };
}

#[test]
fn a_wrong_clock_is_caught() {
    let hour = replies_with!(entry => entry.now += Duration::from_secs(3600));
    assert_breaks("Unix epoch", hour);
    let seconds = replies_with!(entry => entry.now = Duration::from_secs(entry.now.as_secs()));
    assert_breaks("to the millisecond", seconds);
    assert_breaks("to the millisecond", replies_with!(entry => entry.now /= 1000));
}

#[test]
fn mangled_values_are_caught() {
    let narrow = replies_with!(entry => entry.version &= 0xffff_ffff);
    assert_breaks("stay exact", narrow);
    let trimmed = replies_with!(entry => entry.record = entry.record.trim().to_owned());
    assert_breaks("kept as it is", trimmed);
    let clash = replies_with!(entry => entry.counts.retain(|(field, _)| field != "version"));
    assert_breaks("kept as it is", clash);
}

#[test]
fn wrong_expiry_is_caught() {
    assert_breaks("expires", sends_with!(Action::Swap(swap) => swap.keep = None));
    assert_breaks("expires", sends_with!(Action::Apply(batch) => batch.keep /= 10));
    let never_for_ever = sends_with!(Action::Swap(swap) => swap.keep.get_or_insert_default());
    assert_breaks("expires", never_for_ever);
}

#[test]
fn ids_that_ignore_letter_case_are_caught() {
    let store = flawed(|send, mut request| {
        request.id.make_ascii_lowercase();
        send(&request)
    });
    assert_breaks("literally", store);
}

#[test]
fn a_listing_that_stops_at_its_first_page_is_caught() {
    let listing = |ids: Vec<String>| ids.into_iter().take(1000).collect();
    assert_breaks("a record are listed", Flawed { listing, ..sound() });
}

#[test]
fn a_subscription_that_hears_nothing_is_caught() {
    let announcer = MemoryStore::new();
    assert_breaks("every swap", Flawed { announcer, ..sound() });
}

#[test]
fn a_panic_is_a_breach() {
    assert_breaks("creates nothing", flawed(|_, _| panic!("a bug in the store")));
}
