//! Hears of swaps. Any node of a cluster relays them all.

use std::time::{Duration, Instant};

use redis::{Msg, cmd};

use super::CHANNEL;
use super::address::Address;
use super::link::Link;
use super::sentinel::MasterWatch;
use super::server::first_link;
use crate::store::{IO_TIMEOUT, StoreError, Subscription};

const WAIT: Duration = Duration::from_millis(500);

/// A dead server looks like a quiet one, so it is pinged after this much silence.
const PING_AFTER: Duration = Duration::from_millis(900);

pub(super) struct RedisSubscription {
    link: Link,
    watch: Option<MasterWatch>,
    /// When a ping was sent, if nothing has been heard since.
    pinged: Option<Instant>,
}

impl RedisSubscription {
    pub fn open(address: &Address) -> Result<Self, StoreError> {
        let (_, mut link, watch) = first_link(address)?;
        link.query::<()>(cmd("SUBSCRIBE").arg(CHANNEL))
            .map_err(|cause| StoreError::new(format!("cannot subscribe to {CHANNEL}: {cause}")))?;
        link.set_timeout(WAIT)?;
        Ok(Self { link, watch, pinged: None })
    }

    fn notice_silence(&mut self) -> Result<(), StoreError> {
        match self.pinged {
            Some(at) if at.elapsed() >= IO_TIMEOUT => return Err(self.link.no_answer(IO_TIMEOUT)),
            None if self.link.silence() >= PING_AFTER => {
                self.pinged = Some(Instant::now());
                self.link.ping()?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Subscription for RedisSubscription {
    fn next(&mut self) -> Result<Option<String>, StoreError> {
        self.watch.as_mut().map_or(Ok(()), MasterWatch::check)?;
        while let Some(heard) = self.link.listen()? {
            self.pinged = None;
            match Msg::from_value(&heard) {
                Some(message) => return Ok(message.get_payload().ok()),
                None => self.link.decode::<()>(heard)?,
            }
        }
        self.notice_silence().map(|()| None)
    }
}
