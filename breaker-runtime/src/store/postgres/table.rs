//! Requests, as statements on the table.
//!
//! No statement is prepared and no setting outlives its transaction, so a pooler may hand each
//! round to another server connection.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::{try_join3, try_join5};
use serde_json::{Map, Value, json};
use tokio_postgres::types::{Json, ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::address::Address;
use super::error::explain;
use super::session::{self, answer};
use crate::store::blocking::Blocking;
use crate::store::{Action, Connection, Edit, Entry, Reply, Request, StoreError};
use crate::user_code::log_safely;

/// A stricter isolation would fail concurrent writes. The timeouts free the locks of a client
/// that has given up or frozen.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '1s';
    SET LOCAL idle_in_transaction_session_timeout = '1s';";

/// Counts are not worth holding their rows' locks through a flush to disk. Records are.
const COMMIT_COUNTS: &str = "SET LOCAL synchronous_commit = off; COMMIT";

/// Concurrent `CREATE TABLE IF NOT EXISTS` statements collide in the catalogue. The number is
/// "breaker" in ASCII.
const LOCK_CREATION: &str = "SELECT pg_advisory_xact_lock(27710327469335922);";

const READ: &str = "SELECT id, version, generation, record, counts FROM breaker_v1
    WHERE id = ANY ($1) AND expires > statement_timestamp()";

pub(super) const CREATE: &str = include_str!("create.sql");
const WRITE: &str = include_str!("write.sql");

const LIST: &str = "SELECT id FROM breaker_v1
    WHERE id >= $1 AND starts_with(id, $1) AND id > $2
      AND expires > statement_timestamp() AND (record <> '' OR counts <> '{}')
    ORDER BY id LIMIT $3";

/// `expires` has no index, which would make every write touch it.
const SWEEP: &str = "DELETE FROM breaker_v1 WHERE id = ANY (ARRAY(
    SELECT id FROM breaker_v1 WHERE expires <= statement_timestamp()
    LIMIT $1 FOR UPDATE SKIP LOCKED))";

/// The most rows that one statement lists or sweeps.
const PAGE: i64 = 2_000;

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Table {
    client: Client,
    next_sweep: Instant,
}

impl Table {
    pub(super) async fn open(address: &Address) -> Result<Self, StoreError> {
        let (client, _) = session::open(address).await?;
        // Looks first, because `IF NOT EXISTS` still needs the right to create.
        let look = client.query_typed_one("SELECT to_regclass('breaker_v1') IS NULL", &[]);
        if look.await.and_then(|row| row.try_get(0)).map_err(explain)? {
            let create = [LOCK_CREATION, CREATE].concat();
            client.batch_execute(&create).await.map_err(|error| {
                StoreError::new(format!("cannot create the table breaker_v1: {}", explain(error)))
            })?;
        }
        let next_sweep = Instant::now();
        Ok(Self { client, next_sweep })
    }

    /// Sends the whole transaction before it waits for any of it: one round trip.
    async fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        let reads = requests.iter().filter(|request| request.action == Action::Read);
        let reads: Vec<_> = reads.map(|request| request.id.as_str()).collect();
        let writes: Vec<_> = requests.iter().filter_map(as_write).collect();
        let has_swap = requests.iter().any(|request| matches!(request.action, Action::Swap(_)));
        let ((), written, read, clock, ()) = answer(try_join5(
            self.client.batch_execute(BEGIN),
            self.rows(WRITE, !writes.is_empty(), &Json(&writes), Type::JSONB),
            self.rows(READ, !reads.is_empty(), &reads, Type::TEXT_ARRAY),
            self.client.query_typed_one("SELECT clock_timestamp()", &[]),
            self.client.batch_execute(if has_swap { "COMMIT" } else { COMMIT_COUNTS }),
        ))
        .await?;
        if !writes.is_empty() && self.next_sweep <= Instant::now() {
            self.sweep().await;
        }

        let now: SystemTime = clock.try_get(0).map_err(explain)?;
        let now = now.duration_since(SystemTime::UNIX_EPOCH).map_err(StoreError::new)?;
        let rows = written.iter().chain(&read).map(|row| Ok((row.try_get("id")?, row)));
        let rows: HashMap<&str, _> = rows.collect::<Result<_, _>>().map_err(explain)?;
        let reply = |request: &Request| match rows.get(request.id.as_str()) {
            Some(row) => as_entry(row, now).map_err(explain),
            None => Ok(Entry { now, ..Entry::default() }),
        };
        Ok(requests.iter().map(reply).collect())
    }

    async fn rows(
        &self,
        statement: &str,
        is_needed: bool,
        parameter: &(dyn ToSql + Sync),
        kind: Type,
    ) -> Result<Vec<Row>, Error> {
        if !is_needed {
            return Ok(Vec::new());
        }
        self.client.query_typed(statement, &[(parameter, kind)]).await
    }

    /// The round has been committed, so a failure here must not turn it into an error.
    async fn sweep(&mut self) {
        let swept = answer(try_join3(
            self.client.batch_execute(BEGIN),
            self.client.execute_typed(SWEEP, &[(&PAGE, Type::INT8)]),
            self.client.batch_execute("COMMIT"),
        ));
        match swept.await {
            Ok(((), rows, ())) if rows == PAGE as u64 => {}
            Ok(_) => self.next_sweep = Instant::now() + SWEEP_INTERVAL,
            Err(error) => {
                log_safely!(
                    log::Level::Warn,
                    "cannot remove expired rows from the table breaker_v1: {error}"
                );
                self.next_sweep = Instant::now() + 60 * SWEEP_INTERVAL;
            }
        }
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let mut ids: Vec<String> = Vec::new();
        loop {
            let after = ids.last().map_or("", String::as_str);
            let parameters: [(&(dyn ToSql + Sync), _); 3] =
                [(&prefix, Type::TEXT), (&after, Type::TEXT), (&PAGE, Type::INT8)];
            let rows = answer(self.client.query_typed(LIST, &parameters)).await?;
            for row in &rows {
                ids.push(row.try_get(0).map_err(explain)?);
            }
            if rows.len() < PAGE as usize {
                return Ok(ids);
            }
        }
    }
}

impl Connection for Blocking<Table> {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, StoreError> {
        self.run(async |table| table.exchange(requests).await)
    }

    fn list(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.run(async |table| table.list(prefix).await)
    }
}

/// The request as `write.sql` takes it. To set a field is to remove it and then add to it.
fn as_write(Request { id, action }: &Request) -> Option<Value> {
    match action {
        Action::Read => None,
        Action::Apply(batch) => {
            let (mut added, mut removed) = (Map::new(), Vec::new());
            for (field, edit) in &batch.edits {
                if let Edit::Add(amount) | Edit::Set(amount) = *edit {
                    added.insert(field.clone(), amount.into());
                }
                if let Edit::Set(_) | Edit::Delete = edit {
                    removed.push(field);
                }
            }
            Some(json!({
                "id": id, "expected": batch.generation, "generation": batch.generation,
                "added": added, "removed": removed, "keep": batch.keep.as_secs_f64(),
            }))
        }
        Action::Swap(swap) => Some(json!({
            "id": id, "expected": swap.expected, "version": swap.version,
            "generation": swap.generation, "record": swap.record,
            "added": {}, "keep": swap.keep.map(|keep| keep.as_secs_f64()),
        })),
    }
}

fn as_entry(row: &Row, now: Duration) -> Result<Entry, Error> {
    let Json::<BTreeMap<String, i64>>(counts) = row.try_get("counts")?;
    Ok(Entry {
        now,
        version: row.try_get("version")?,
        generation: row.try_get("generation")?,
        record: row.try_get("record")?,
        counts: counts.into_iter().collect(),
    })
}
