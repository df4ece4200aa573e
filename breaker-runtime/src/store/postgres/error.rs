use std::error::Error as _;

use tokio_postgres::Error;

use crate::store::StoreError;

/// The driver's own message is as bare as "db error".
pub(super) fn explain(error: Error) -> StoreError {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => StoreError::new(refusal.message()),
        (None, Some(cause)) => StoreError::new(format!("{error}: {cause}")),
        (None, None) => StoreError::new(error),
    }
}
