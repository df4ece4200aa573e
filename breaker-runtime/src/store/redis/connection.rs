//! Sends requests in pipelines, one to each server.

use redis::{Value, cmd};

use super::address::Address;
use super::server::{ServerIndex, Servers};
use super::{cluster, script};
use crate::store::{Connection, Reply, Request, StoreError};

/// Enough for a moved slot, a migrating one and a missing script, one after another.
const MOST_ATTEMPTS: usize = 6;

pub(super) struct RedisConnection {
    servers: Servers,
}

/// How to send one request.
#[derive(Clone, Copy)]
struct Attempt {
    /// Its place among the requests.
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
    pub fn open(address: &Address) -> Result<Self, StoreError> {
        Servers::open(address).map(|servers| Self { servers })
    }

    fn send(&mut self, attempts: &[Attempt], requests: &[Request]) -> Result<(), StoreError> {
        let mut pipelines = vec![Vec::new(); self.servers.count()];
        for attempt in attempts {
            let pipeline = &mut pipelines[attempt.server];
            if attempt.asking {
                cmd("ASKING").write_packed_command(pipeline);
            }
            script::call(&requests[attempt.place], attempt.with_source)
                .write_packed_command(pipeline);
        }
        for (server, pipeline) in pipelines.iter().enumerate() {
            if !pipeline.is_empty() {
                self.servers.fresh_link(server)?.send(pipeline)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self, mut attempt: Attempt, id: &str) -> Result<Answer, StoreError> {
        let sender = attempt.server;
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
            Value::ServerError(refusal) if refusal.code() == "NOSCRIPT" => {
                attempt.with_source = true;
            }
            Value::ServerError(refusal) if matches!(refusal.code(), "MOVED" | "ASK") => {
                if !self.servers.is_cluster() {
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
            reply => return Ok(Answer::Done(Ok(script::entry(link.decode(reply)?)))),
        }
        Ok(Answer::NotRun(attempt))
    }
}

impl Connection for RedisConnection {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        self.servers.check_master()?;
        let first_attempt = |(place, request): (usize, &Request)| Attempt {
            place,
            server: self.servers.owner(&request.id),
            asking: false,
            with_source: false,
        };
        let mut attempts: Vec<_> = requests.iter().enumerate().map(first_attempt).collect();
        let mut replies = vec![None; requests.len()];
        for _ in 0..MOST_ATTEMPTS {
            self.send(&attempts, requests)?;
            for attempt in std::mem::take(&mut attempts) {
                match self.receive(attempt, &requests[attempt.place].id)? {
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
                scan.arg(cursor)
                    .arg(("MATCH", &pattern, "COUNT", 1000, "TYPE", "hash"));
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
