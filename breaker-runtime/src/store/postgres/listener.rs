//! Announcements, by `LISTEN`.

use std::hash::{BuildHasher, RandomState};

use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::address::Address;
use super::session::{self, Notifications, answer};
use crate::store::blocking::{Blocking, QUIET, within};
use crate::store::{IO_TIMEOUT, StoreError, Subscription};

/// Where `write.sql` announces swaps.
const CHANNEL: &str = "breaker_v1";

pub(super) struct Listener {
    client: Client,
    notifications: Notifications,
}

impl Listener {
    pub(super) async fn open(address: &Address) -> Result<Self, StoreError> {
        let (client, notifications) = session::open(address).await?;
        Ok(Self { client, notifications })
    }

    /// Starts to listen, and says whether that works here.
    ///
    /// A pooler in transaction mode accepts `LISTEN` and then delivers nothing, so the only proof
    /// is to hear from another connection.
    pub(super) async fn start(&mut self, address: &Address) -> Result<bool, StoreError> {
        let (speaker, _) = within(address.open_timeout(), session::open(address)).await?;
        if !self.listen("LISTEN breaker_v1_echo").await? {
            return Ok(false);
        }
        let word = RandomState::new().hash_one(()).to_string();
        let echo = "SELECT pg_notify('breaker_v1_echo', $1)";
        answer(speaker.execute_typed(echo, &[(&word, Type::TEXT)])).await?;
        let heard = async {
            while self.hear("breaker_v1_echo").await? != word {}
            Ok(())
        };
        match timeout(IO_TIMEOUT, heard).await {
            Ok(Ok(())) => self.listen("UNLISTEN breaker_v1_echo; LISTEN breaker_v1").await,
            Ok(Err(error)) => Err(error),
            // A server that is merely frozen fails this, and is asked again later.
            Err(_) => self.listen("UNLISTEN breaker_v1_echo").await.map(|_| false),
        }
    }

    /// Returns `false` where the server has no `LISTEN`, as on a standby.
    async fn listen(&self, statement: &str) -> Result<bool, StoreError> {
        const UNAVAILABLE: [SqlState; 2] =
            [SqlState::FEATURE_NOT_SUPPORTED, SqlState::READ_ONLY_SQL_TRANSACTION];
        answer(async {
            match self.client.batch_execute(statement).await {
                Err(error) if error.code().is_some_and(|c| UNAVAILABLE.contains(c)) => Ok(false),
                result => result.map(|()| true),
            }
        })
        .await
    }

    async fn hear(&mut self, channel: &str) -> Result<String, StoreError> {
        while let Some(notification) = self.notifications.recv().await.transpose()? {
            if notification.channel() == channel {
                return Ok(notification.payload().to_owned());
            }
        }
        Err(StoreError::new("connection closed"))
    }
}

impl Subscription for Blocking<Listener> {
    fn next(&mut self) -> Result<Option<String>, StoreError> {
        self.run(async |listener| match timeout(QUIET, listener.hear(CHANNEL)).await {
            Ok(id) => id.map(Some),
            Err(_) => answer(listener.client.check_connection()).await.map(|()| None),
        })
    }
}
