//! Announcements, by change stream.

use futures_util::TryFutureExt;
use mongodb::Collection;
use mongodb::bson::{Document, doc};
use mongodb::change_stream::ChangeStream;
use mongodb::error::Error;

use super::{UNAUTHORIZED, explain, has_code};
use crate::store::blocking::{Blocking, QUIET, within};
use crate::store::{IO_TIMEOUT, StoreError, Subscription};

const COMMAND_NOT_SUPPORTED: i32 = 115;
const NOT_A_REPLICA_SET: i32 = 40573;

/// Returns `None` where this server or this user has no change streams.
pub(super) async fn watch(
    collection: Collection<Document>,
) -> Result<Option<ChangeStream<Document>>, Error> {
    // The server reports a write as a new document or as a difference, whichever is shorter.
    let swaps = doc! { "$match": { "$or": [
        { "fullDocument.swap": { "$type": "objectId" } },
        { "updateDescription.updatedFields.swap": { "$type": "objectId" } },
    ] } };
    let pipeline = [swaps, doc! { "$project": { "id": "$documentKey._id" } }];
    match collection.watch().pipeline(pipeline).max_await_time(QUIET).await {
        Ok(stream) => Ok(Some(stream.with_type())),
        Err(error)
            if has_code(&error, &[NOT_A_REPLICA_SET, COMMAND_NOT_SUPPORTED, UNAUTHORIZED]) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

impl Subscription for Blocking<Option<ChangeStream<Document>>> {
    fn next(&mut self) -> Result<Option<String>, StoreError> {
        self.run(async |stream| {
            let stream = stream.as_mut().filter(|stream| stream.is_alive());
            let stream = stream.ok_or_else(|| StoreError::new("the change stream has ended"))?;
            let change = within(QUIET + IO_TIMEOUT, stream.next_if_any().map_err(explain)).await?;
            Ok(change.and_then(|change| change.get_str("id").ok().map(str::to_owned)))
        })
    }
}
