//! Sends requests in pipelines, one to each server.

use std::sync::Arc;

use parking_lot::Mutex;
use redis::{Value, cmd};

use super::address::Address;
use super::cluster;
use super::script::{self, Step};
use super::server::{ServerIndex, Servers};
use crate::store::{Connection, Reply, Request, StoreError};

/// Enough for a moved slot, a migrating one and a missing script, one after another.
const MOST_ATTEMPTS: usize = 6;

/// The id for which a node of a cluster last refused a write, kept from one connection to the
/// next. One node can be full while the others take writes, and a test of the store may reach only
/// those.
pub(super) type Refused = Arc<Mutex<Option<String>>>;

pub(super) struct RedisConnection {
    servers: Servers,
    refused: Refused,
}

/// How to send one step.
#[derive(Clone, Copy)]
struct Attempt {
    /// Its place among the steps.
    place: usize,
    server: ServerIndex,
    /// The server is importing the slot, and has to be asked.
    asking: bool,
    /// The server does not know the script by its hash.
    with_source: bool,
}

enum Answer {
    Done(Reply),
    /// The server said that it did not run the request, which alone makes it safe to send again.
    NotRun(Attempt),
}

impl RedisConnection {
    pub fn open(address: &Address, refused: &Refused) -> Result<Self, StoreError> {
        let mut connection =
            Self { servers: Servers::open(address)?, refused: Arc::clone(refused) };
        let suspect = refused.lock().take();
        if let Some(id) = suspect {
            connection.run(&[Step::WriteTest(&id)])?;
        }
        Ok(connection)
    }

    fn run(&mut self, steps: &[Step]) -> Result<Vec<Reply>, StoreError> {
        let first_attempt = |(place, step): (usize, &Step)| Attempt {
            place,
            server: self.servers.owner(step.id()),
            asking: false,
            with_source: false,
        };
        let mut attempts: Vec<_> = steps.iter().enumerate().map(first_attempt).collect();
        let mut replies = vec![None; steps.len()];
        for _ in 0..MOST_ATTEMPTS {
            self.send(&attempts, steps)?;
            for attempt in std::mem::take(&mut attempts) {
                match self.receive(attempt, steps[attempt.place])? {
                    Answer::Done(reply) => replies[attempt.place] = Some(reply),
                    Answer::NotRun(next) => attempts.push(next),
                }
            }
            if attempts.is_empty() {
                return Ok(replies.into_iter().flatten().collect());
            }
        }
        Err(StoreError::new("the cluster keeps redirecting a request"))
    }

    fn send(&mut self, attempts: &[Attempt], steps: &[Step]) -> Result<(), StoreError> {
        let mut pipelines = vec![Vec::new(); self.servers.count()];
        for attempt in attempts {
            let pipeline = &mut pipelines[attempt.server];
            if attempt.asking {
                cmd("ASKING").write_packed_command(pipeline);
            }
            steps[attempt.place].command(attempt.with_source).write_packed_command(pipeline);
        }
        for (server, pipeline) in pipelines.iter().enumerate() {
            if !pipeline.is_empty() {
                self.servers.fresh_link(server)?.send(pipeline)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self, mut attempt: Attempt, step: Step) -> Result<Answer, StoreError> {
        let (id, sender) = (step.id(), attempt.server);
        let is_cluster = self.servers.is_cluster();
        let link = self.servers.link(sender);
        if attempt.asking {
            let consent = link.receive()?;
            link.decode::<()>(consent)?;
        }
        match link.receive()? {
            Value::ServerError(refusal) if refusal.code() == "WRONGTYPE" => {
                let cause = format!("the key {id} holds something other than a hash (WRONGTYPE)");
                return Ok(Answer::Done(Err(StoreError::new(cause))));
            }
            // The ACL's other refusals are of a command, and so concern every key.
            Value::ServerError(refusal)
                if refusal.code() == "NOPERM" && refusal.details().is_some_and(is_about_a_key) =>
            {
                let cause = format!("the ACL denies the key {id} (NOPERM)");
                return Ok(Answer::Done(Err(StoreError::new(cause))));
            }
            Value::ServerError(refusal) if refusal.code() == "NOSCRIPT" => {
                attempt.with_source = true;
            }
            Value::ServerError(refusal) if matches!(refusal.code(), "MOVED" | "ASK") => {
                if !is_cluster {
                    let cause = "the server is part of a cluster: use redis+cluster://";
                    return Err(StoreError::new(cause));
                }
                let target = cluster::redirection(&refusal, self.servers.endpoint(sender))
                    .ok_or_else(|| self.servers.link(sender).error("unexpected redirection"))?;
                attempt.server = self.servers.reach(target)?;
                attempt.asking = refusal.code() == "ASK";
                if !attempt.asking {
                    self.servers.set_owner(id, attempt.server);
                }
            }
            // A denied command says nothing of the node, and may never be allowed.
            Value::ServerError(refusal)
                if is_cluster && step.writes() && refusal.code() != "NOPERM" =>
            {
                *self.refused.lock() = Some(id.to_owned());
                return Err(link.refused(&refusal));
            }
            reply => return Ok(Answer::Done(Ok(script::entry(link.decode(reply)?)))),
        }
        Ok(Answer::NotRun(attempt))
    }
}

impl Connection for RedisConnection {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        self.servers.check_master()?;
        self.run(&Vec::from_iter(requests.iter().map(Step::Request)))
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.servers.check_master()?;
        if self.servers.is_cluster() {
            // `SCAN` is never redirected, so it would miss a master that has joined since.
            self.servers = Servers::open(self.servers.address())?;
        }
        let pattern = starting_with(prefix);
        let mut ids = Vec::new();
        for server in 0..self.servers.count() {
            let link = self.servers.fresh_link(server)?;
            let mut cursor = 0;
            loop {
                let mut scan = cmd("SCAN");
                scan.arg(cursor).arg(("MATCH", &pattern, "COUNT", 1000, "TYPE", "hash"));
                let (next, keys): (u64, Vec<Vec<u8>>) = link.query(&scan)?;
                ids.extend(keys.into_iter().flat_map(String::from_utf8));
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(ids)
    }
}

/// Each version words it differently, and all say "permissions to access" a key, or "to run" a
/// command.
fn is_about_a_key(refusal: &str) -> bool {
    refusal.contains("permissions to access")
}

/// The glob pattern for keys that start with `prefix`.
fn starting_with(prefix: &str) -> String {
    let mut pattern = String::new();
    for character in prefix.chars() {
        if r"*?[]\".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern + "*"
}
