//! An entry's document, and the update that changes it on the server.

use std::time::Duration;

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, DateTime, Document, doc};

use crate::store::{Action, Batch, Edit, Entry, StoreError, Token};

/// The last second of the year 9999, which every tool can show.
const NEVER: DateTime = DateTime::from_millis(253_402_300_799_000);

/// An entry as it was read.
pub(super) struct Stored {
    pub(super) entry: Entry,
    /// Differs after every write. `None` if there is no document.
    pub(super) stamp: Option<ObjectId>,
}

impl Stored {
    pub(super) fn missing(now: DateTime) -> Self {
        let now = Duration::from_millis(now.timestamp_millis().try_into().unwrap_or(0));
        let entry = Entry { now, ..Entry::default() };
        Self { entry, stamp: None }
    }

    pub(super) fn parse(document: &Document, now: DateTime) -> Result<Self, StoreError> {
        let parse = || {
            let Self { mut entry, .. } = Self::missing(now);
            // The server removes expired documents only once a minute.
            if *document.get_datetime("expires").ok()? > now {
                entry.version = document.get_i64("version").ok()?;
                entry.generation = document.get_i64("generation").ok()?;
                entry.record = document.get_str("record").ok()?.to_owned();
                for (field, count) in document.get_document("counts").ok()? {
                    entry.counts.push((field.clone(), count.as_i64()?));
                }
            }
            let stamp = Some(document.get_object_id("stamp").ok()?);
            Some(Self { entry, stamp })
        };
        parse().ok_or_else(foreign)
    }
}

pub(super) fn foreign() -> StoreError {
    StoreError::new("its document is not a breaker's")
}

/// The document that holds `entry` after `action`.
pub(super) fn replacement(entry: &Entry, expires: Option<Duration>, action: &Action) -> Document {
    let counts = entry.counts.iter().map(|(field, count)| (field.clone(), Bson::Int64(*count)));
    let mut document = doc! {
        "version": entry.version,
        "generation": entry.generation,
        "record": &entry.record,
        "counts": Document::from_iter(counts),
        "expires": expires.map_or(NEVER, |expires| DateTime::from_millis(millis(expires))),
    };
    document.extend(stamps(action));
    document
}

/// `swap` is how a change stream tells a swap from a batch.
fn stamps(action: &Action) -> Document {
    let stamp = ObjectId::new();
    doc! { "stamp": stamp, "swap": matches!(action, Action::Swap(_)).then_some(stamp) }
}

/// A write as the server carries it out.
pub(super) struct Update {
    pub(super) pipeline: Vec<Document>,
    /// Whether it is meant for a missing entry.
    pub(super) creates: bool,
}

impl Update {
    /// Returns `None` for a read.
    pub(super) fn new(action: &Action) -> Option<Self> {
        let (guard, expected, mut changes): (_, Token, _) = match action {
            Action::Read => return None,
            Action::Apply(batch) => {
                let changes = doc! { "counts": edited(batch), "expires": expiry(Some(batch.keep)) };
                ("$$old.generation", batch.generation, changes)
            }
            Action::Swap(swap) => {
                let is_same = doc! { "$eq": ["$$old.generation", swap.generation] };
                let changes = doc! {
                    "version": swap.version,
                    "generation": swap.generation,
                    "record": { "$literal": &swap.record },
                    "counts": { "$cond": [is_same, "$$old.counts", {}] },
                    "expires": expiry(swap.keep),
                };
                ("$$old.version", swap.expected, changes)
            }
        };
        changes.extend(stamps(action));
        // An upsert starts from a document that has nothing but its id.
        let is_new = doc! { "$eq": ["$$ROOT", { "_id": "$_id" }] };
        let has_expired = doc! { "$lte": [{ "$ifNull": ["$expires", NEVER] }, "$$NOW"] };
        let blank = doc! {
            "_id": "$_id", "version": 0_i64, "generation": 0_i64, "record": "", "counts": {},
        };
        let stage = doc! { "$replaceWith": { "$let": {
            "vars": { "old": { "$cond": [{ "$or": [is_new, has_expired] }, blank, "$$ROOT"] } },
            "in": { "$cond": [
                { "$eq": [guard, expected] },
                { "$mergeObjects": ["$$old", changes] },
                "$$ROOT",
            ] },
        } } };
        Some(Self { pipeline: vec![stage], creates: expected == 0 })
    }
}

fn edited(batch: &Batch) -> Document {
    let values = batch.edits.iter().map(|(field, edit)| {
        let value = match *edit {
            Edit::Add(amount) => {
                let old = doc! { "$ifNull": [format!("$$old.counts.{field}"), 0_i64] };
                doc! { "$add": [old, amount] }.into()
            }
            Edit::Set(value) => Bson::Int64(value),
            Edit::Delete => Bson::Null,
        };
        (field.clone(), value)
    });
    let merged = doc! { "$mergeObjects": ["$$old.counts", Document::from_iter(values)] };
    doc! { "$arrayToObject": { "$filter": {
        "input": { "$objectToArray": merged },
        "cond": { "$ne": ["$$this.v", null] },
    } } }
}

fn expiry(keep: Option<Duration>) -> Bson {
    keep.map_or(NEVER.into(), |keep| doc! { "$add": ["$$NOW", millis(keep)] }.into())
}

fn millis(duration: Duration) -> i64 {
    let millis = duration.as_millis().try_into().unwrap_or(i64::MAX);
    millis.min(NEVER.timestamp_millis())
}
