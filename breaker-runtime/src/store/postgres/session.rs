//! One logged-in connection.

use std::future::poll_fn;

use futures_util::TryFutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_postgres::{AsyncMessage, Client, Error, Notification};

use super::address::Address;
use super::error::explain;
use crate::store::blocking::within;
use crate::store::{IO_TIMEOUT, StoreError};

pub(super) type Notifications = UnboundedReceiver<Result<Notification, StoreError>>;

pub(super) async fn open(address: &Address) -> Result<(Client, Notifications), StoreError> {
    let tls = address.tls.connector().map_err(StoreError::new)?;
    let (client, mut connection) = address.config.connect(tls).await.map_err(explain)?;
    // In any other, one id with a foreign letter would fail the whole round.
    if let Some(encoding) = connection.parameter("server_encoding")
        && !matches!(encoding, "UTF8" | "SQL_ASCII")
    {
        return Err(StoreError::new(format!("the database's encoding is {encoding}, not UTF8")));
    }
    let (sender, notifications) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            match message {
                Ok(AsyncMessage::Notification(heard)) => drop(sender.send(Ok(heard))),
                Ok(_) => {}
                Err(error) => return drop(sender.send(Err(explain(error)))),
            }
        }
    });
    Ok((client, notifications))
}

/// Waits for one round trip.
pub(super) async fn answer<T>(
    trip: impl Future<Output = Result<T, Error>>,
) -> Result<T, StoreError> {
    within(IO_TIMEOUT, trip.map_err(explain)).await
}
