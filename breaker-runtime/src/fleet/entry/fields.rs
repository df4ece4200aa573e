//! A tally as an entry's counts. docs/stored-format.md lists the fields.

use std::time::Duration;

use super::offset::{Offset, StoreTime};
use crate::machine::value::BILLION;
use crate::machine::{Counts, Settings, Streak, Tally, Time, Window};
use crate::store::Edit;

const STREAK: &str = "streak";
/// When counting began.
pub(crate) const BEGAN: &str = "began";
/// A hash of the last writer's settings.
pub(crate) const RULES: &str = "rules";
/// How many batches there have been.
pub(crate) const BATCHES: &str = "batches";
/// The sum of their senders' signatures.
pub(crate) const SIGNED: &str = "signed";
/// When the last batch with a success was sent.
pub(crate) const SUCCEEDED: &str = "succeeded";
/// In a key's entry without a record, the time of its parent's last command.
pub(crate) const PARENT: &str = "parent";

/// The edits that add `unsent` to the fleet's counts.
pub(crate) fn edits(unsent: &Tally, offset: Offset) -> Vec<(String, Edit)> {
    match unsent {
        Tally::InARow(Streak { restarted: true, failures }) => {
            vec![(STREAK.into(), Edit::Set((*failures).into()))]
        }
        Tally::InARow(Streak { failures, .. }) => {
            vec![(STREAK.into(), Edit::Add((*failures).into()))]
        }
        Tally::Window(window) => {
            let step = window.step() / 1_000;
            let sides = window.filled().flat_map(|(at, counts)| {
                let index = offset.to_store(at) / step;
                [('s', index, counts.successes), ('f', index, counts.failures)]
            });
            sides
                .filter(|(.., count)| *count > 0)
                .map(|(side, index, count)| {
                    (format!("{side}{step:x}_{index:x}"), Edit::Add(count as i64))
                })
                .collect()
        }
    }
}

/// The same on every machine and in every release, as processes compare it through the store.
pub(crate) fn hash_of_rules(settings: &Settings) -> i64 {
    let nanos = |span: Option<Duration>| span.map_or(0, |span| span.as_nanos() as u64);
    let rules = [
        nanos(Some(settings.timeout())),
        nanos(settings.window()),
        nanos(settings.max_timeout()),
        nanos(settings.slow_call()),
        if settings.adaptive() { 0 } else { settings.threshold().into() },
        settings.exact_failure_rate().unwrap_or(BILLION),
        settings.min_calls().unwrap_or(0).into(),
        settings.probes().into(),
    ];
    let hash = hmac_sha256::Hash::hash(rules.map(u64::to_le_bytes).as_flattened());
    hash[..6].iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte))
}

/// One side of one bucket, of a window of any length.
struct Bucket {
    step: i64,
    index: i64,
    counts: Counts,
}

impl Bucket {
    fn parse(field: &str, value: i64) -> Option<Self> {
        let (side, place) = field.split_at_checked(1)?;
        let (step, index) = place.split_once('_')?;
        let value = value.clamp(0, 1 << 48).unsigned_abs();
        let counts = match side {
            "s" => Counts::new(value, 0),
            "f" => Counts::new(0, value),
            _ => return None,
        };
        let step = i64::from_str_radix(step, 16).ok().filter(|step| *step > 0)?;
        Some(Self { step, index: i64::from_str_radix(index, 16).ok()?, counts })
    }

    /// In buckets. It is negative for one that lies ahead of `now`.
    fn age(&self, now: StoreTime) -> i64 {
        (now / self.step).saturating_sub(self.index)
    }

    /// A bucket far ahead is from before the store's clock was set back.
    fn is_live(&self, now: StoreTime) -> bool {
        let window = Window::BUCKETS as i64;
        (-window..window).contains(&self.age(now))
    }
}

/// An entry's counts.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a [(String, i64)]);

impl Fields<'_> {
    pub fn get(self, name: &str) -> Option<i64> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, value)| *value)
    }

    /// The fleet's tally at `at`, in the same form as `own`. What came after
    /// goes into the newest bucket.
    pub fn tally(self, own: &Tally, offset: Offset, at: Time) -> Tally {
        let Tally::Window(own) = own else {
            return Tally::InARow(Streak { restarted: false, failures: self.streak() });
        };
        let (step, now) = (own.step() / 1_000, offset.to_store(at));
        let end = offset.to_local((now / step + 1).saturating_mul(step));
        let mut window = Window::new(step * 1_000, end);
        for bucket in self.buckets().filter(|bucket| bucket.step == step && bucket.is_live(now)) {
            window.add(
                Time(end.0.saturating_sub(1 + bucket.age(now).max(0) * step * 1_000)),
                bucket.counts,
            );
        }
        Tally::Window(window)
    }

    /// The buckets that have left their window, whatever its length.
    pub fn expired(self, now: StoreTime) -> Vec<String> {
        let is_expired =
            |field, value| Bucket::parse(field, value).is_some_and(|bucket| !bucket.is_live(now));
        self.0
            .iter()
            .filter(|(field, value)| is_expired(field, *value))
            .map(|(field, _)| field.clone())
            .collect()
    }

    /// What the windows hold, for a reader who does not know the settings.
    pub fn in_any_window(self, now: StoreTime) -> Counts {
        self.buckets()
            .filter(|bucket| bucket.is_live(now))
            .fold(Counts::default(), |sum, bucket| sum + bucket.counts)
    }

    /// All the outcomes that it holds, however old.
    pub fn outcomes(self) -> u64 {
        let add = |sum: u64, bucket: Bucket| sum.saturating_add(bucket.counts.calls());
        self.buckets().fold(self.streak().into(), add)
    }

    pub fn streak(self) -> u32 {
        self.get(STREAK).unwrap_or(0).clamp(0, u32::MAX.into()) as u32
    }

    fn buckets(self) -> impl Iterator<Item = Bucket> {
        self.0.iter().filter_map(|(field, value)| Bucket::parse(field, *value))
    }
}

#[test]
fn a_listing_sums_the_live_buckets_of_a_window_of_any_length() {
    let fields = [("fa_64", 2), ("sa_5b", 3), ("fa_5a", 100)]
        .map(|(field, count)| (field.to_owned(), count));
    assert_eq!(Fields(&fields).in_any_window(1_000), Counts::new(3, 2));
}
