//! Requests, as commands on the collection.
//!
//! Only `findAndModify` returns a document as a write left it, and it takes one document. So a
//! round of many writes reads them all, works out the results here, and writes those back wherever
//! nobody else has written since. Just the contested writes then go one by one.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use mongodb::bson::{self, Bson, DateTime, Document, doc};
use mongodb::error::Error;
use mongodb::options::{IndexOptions, ReturnDocument};
use mongodb::{Collection, IndexModel};

use super::document::{Stored, Update, foreign, replacement};
use super::{COLLECTION, UNAUTHORIZED, answer, has_code};
use crate::store::blocking::Blocking;
use crate::store::step::step;
use crate::store::{Action, Connection, Reply, Request, StoreError};

const TYPE_MISMATCH: i32 = 14;
const INDEX_OPTIONS_CONFLICT: i32 = 85;
const DUPLICATE_KEY: i32 = 11000;

/// How many single writes are under way at once, each on a connection of its own.
const LANES: usize = 4;

pub(super) struct Entries(Collection<Document>);

impl Entries {
    pub(super) async fn open(collection: Collection<Document>) -> Result<Self, Error> {
        let expiry = IndexOptions::builder().expire_after(Duration::ZERO).build();
        let index = IndexModel::builder().keys(doc! { "expires": 1 }).options(expiry);
        match collection.create_index(index.build()).await {
            // With either code, the index is the administrator's business.
            Err(error) if !has_code(&error, &[UNAUTHORIZED, INDEX_OPTIONS_CONFLICT]) => Err(error),
            _ => Ok(Self(collection)),
        }
    }

    async fn exchange(&self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let is_write = |request: &&Request| request.action != Action::Read;
        let (single, together): (Vec<_>, Vec<_>) = match requests.iter().filter(is_write).count() {
            1 => requests.iter().partition(is_write),
            _ => (Vec::new(), requests.iter().collect()),
        };
        let mut replies = self.one_by_one(&single).await?;
        let contested = self.together(&together, &mut replies).await?;
        replies.extend(self.one_by_one(&contested).await?);
        let repeated = || StoreError::new("a round names one id twice");
        let reply = |request: &Request| replies.remove(request.id.as_str()).ok_or_else(repeated);
        requests.iter().map(reply).collect()
    }

    /// Carries out requests in two round trips, and returns the writes that it did not make.
    async fn together<'a>(
        &self,
        requests: &[&'a Request],
        replies: &mut HashMap<&'a str, Reply>,
    ) -> Result<Vec<&'a Request>, StoreError> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let (now, found) = self.read(requests).await?;
        let (mut writes, mut updates) = (Vec::new(), Vec::new());
        for &request in requests {
            let stored = match found.get(&request.id) {
                Some(document) => Stored::parse(document, now),
                None => Ok(Stored::missing(now)),
            };
            let reply = stored.map(|Stored { mut entry, stamp }| {
                if let Some(written) = step(&mut entry, &request.action) {
                    // After another write the stamp matches nothing, and the upsert hits the id.
                    updates.push(doc! {
                        "q": { "_id": &request.id, "stamp": stamp },
                        "u": replacement(&entry, written.expires, &request.action),
                        "upsert": true,
                    });
                    writes.push(request);
                }
                entry
            });
            replies.insert(&request.id, reply);
        }
        let contested = self.update(updates).await?;
        Ok(contested.into_iter().filter_map(|n| writes.get(n).copied()).collect())
    }

    /// Returns the server's time, and the documents by id.
    async fn read(
        &self,
        requests: &[&Request],
    ) -> Result<(DateTime, HashMap<String, Document>), StoreError> {
        let ids: Vec<_> = requests.iter().map(|request| &request.id).collect();
        // `$facet` gives one document even when nothing matches, and that carries the time.
        let pipeline = [
            doc! { "$match": { "_id": { "$in": ids } } },
            doc! { "$facet": { "found": [{ "$match": {} }] } },
            doc! { "$set": { "now": "$$NOW" } },
        ];
        let reply = answer(async { self.0.aggregate(pipeline).await?.try_next().await }).await?;
        let mut reply = reply.unwrap_or_default();
        let now = *reply.get_datetime("now").map_err(StoreError::new)?;
        let found = reply.get_array_mut("found").map_err(StoreError::new)?;
        let by_id = found.drain(..).filter_map(|document| match document {
            Bson::Document(document) => Some((document.get_str("_id").ok()?.to_owned(), document)),
            _ => None,
        });
        Ok((now, by_id.collect()))
    }

    /// Returns the positions of the updates that hit an existing id.
    async fn update(&self, updates: Vec<Document>) -> Result<Vec<usize>, StoreError> {
        if updates.is_empty() {
            return Ok(Vec::new());
        }
        let concern = bson::serialize_to_bson(&self.0.write_concern()).map_err(StoreError::new)?;
        let command = doc! {
            "update": COLLECTION, "updates": updates, "ordered": false, "writeConcern": concern,
        };
        let database = self.0.client().database(&self.0.namespace().db);
        let reply = answer(database.run_command(command)).await?;
        let refused =
            |error: &Document| StoreError::new(error.get_str("errmsg").unwrap_or("refused"));
        if let Ok(error) = reply.get_document("writeConcernError") {
            return Err(refused(error));
        }
        let errors = reply.get_array("writeErrors").into_iter().flatten();
        let position = |error: &Document| match (error.get_i32("code"), error.get_i32("index")) {
            (Ok(DUPLICATE_KEY), Ok(index)) => Ok(index as usize),
            _ => Err(refused(error)),
        };
        errors.filter_map(Bson::as_document).map(position).collect()
    }

    async fn one_by_one<'a>(
        &self,
        writes: &[&'a Request],
    ) -> Result<HashMap<&'a str, Reply>, StoreError> {
        let updates = writes.iter().filter_map(|&write| Some((write, Update::new(&write.action)?)));
        stream::iter(updates)
            .map(async |(write, update)| Ok((write.id.as_str(), self.modify(write, update).await?)))
            .buffer_unordered(LANES)
            .try_collect()
            .await
    }

    async fn modify(&self, write: &Request, update: Update) -> Result<Reply, StoreError> {
        let mut concern = self.0.write_concern().cloned().unwrap_or_default();
        if matches!(write.action, Action::Swap(_)) {
            // A change stream shows a write once it is in the journal, which by itself takes 100 ms.
            concern.journal.get_or_insert(true);
        }
        let command = (self.0.find_one_and_update(doc! { "_id": &write.id }, update.pipeline))
            .write_concern(concern)
            .upsert(update.creates)
            .return_document(ReturnDocument::After)
            .projection(doc! { "_id": 0, "found": "$$ROOT", "now": "$$NOW" });
        let reply = answer(async {
            match command.await {
                Err(error) if has_code(&error, &[TYPE_MISMATCH]) => Ok(Err(foreign())),
                reply => reply.map(Ok),
            }
        });
        let stored = match reply.await? {
            Ok(Some(reply)) => {
                let now = *reply.get_datetime("now").map_err(StoreError::new)?;
                Stored::parse(reply.get_document("found").map_err(StoreError::new)?, now)
            }
            Ok(None) => Ok(Stored::missing(self.read(&[]).await?.0)),
            Err(error) => Err(error),
        };
        Ok(stored.map(|stored| stored.entry))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let mut pattern = String::from("^");
        for character in prefix.chars() {
            pattern.extend(character.is_ascii_punctuation().then_some('\\'));
            pattern.push(character);
        }
        let filter = doc! {
            "_id": { "$regex": pattern },
            "$or": [{ "record": { "$ne": "" } }, { "counts": { "$ne": {} } }],
            "$expr": { "$gt": ["$expires", "$$NOW"] },
        };
        let find = self.0.find(filter).projection(doc! { "_id": 1 });
        let mut cursor = answer(find.batch_size(2_000)).await?;
        let mut ids = Vec::new();
        while answer(cursor.advance()).await? {
            let id = cursor.current().get_str("_id").map_err(StoreError::new)?;
            ids.push(id.to_owned());
        }
        Ok(ids)
    }
}

impl Connection for Blocking<Entries> {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        self.run(async |entries| entries.exchange(requests).await)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.run(async |entries| entries.list(prefix).await)
    }
}
