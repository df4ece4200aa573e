//! A request as a call of `entry.lua`, and that script's reply as an entry.

use std::time::Duration;

use once_cell::sync::Lazy;
use redis::{Cmd, Script, cmd};

use super::CHANNEL;
use crate::store::{Action, Edit, Entry, Request, Token};

const SOURCE: &str = include_str!("entry.lua");
static SCRIPT: Lazy<Script> = Lazy::new(|| Script::new(SOURCE));

/// The server's seconds and microseconds, the version, the generation, the record and the counts.
type ScriptReply = (u64, u32, Token, Token, Vec<u8>, Vec<(String, i64)>);

pub(super) fn call(request: &Request, with_source: bool) -> Cmd {
    let (command, script) = match with_source {
        true => ("EVAL", SOURCE),
        false => ("EVALSHA", SCRIPT.get_hash()),
    };
    let mut call = cmd(command);
    call.arg((script, 1, &request.id));
    match &request.action {
        Action::Read => {}
        Action::Apply(batch) => {
            call.arg(("apply", batch.generation, milliseconds(batch.keep)));
            for (field, edit) in &batch.edits {
                match edit {
                    Edit::Add(amount) => call.arg((field, "add", amount)),
                    Edit::Set(value) => call.arg((field, "set", value)),
                    Edit::Delete => call.arg((field, "delete", 0)),
                };
            }
        }
        Action::Swap(swap) => {
            call.arg(("swap", swap.expected, swap.keep.map_or(0, milliseconds)));
            call.arg((swap.version, swap.generation, &swap.record, CHANNEL));
        }
    }
    call
}

pub(super) fn entry((seconds, micros, version, generation, record, counts): ScriptReply) -> Entry {
    Entry {
        now: Duration::from_secs(seconds).saturating_add(Duration::from_micros(micros.into())),
        version,
        generation,
        record: String::from_utf8_lossy(&record).into_owned(),
        counts,
    }
}

/// At least 1, since the script takes 0 as "for ever", and little enough for `PEXPIRE` to accept.
fn milliseconds(keep: Duration) -> u128 {
    keep.as_millis().clamp(1, 1 << 53)
}
