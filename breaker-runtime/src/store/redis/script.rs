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

/// One run of the script.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Request(&'a Request),
    /// Writes to this entry and undoes that, to learn whether its server takes writes.
    WriteTest(&'a str),
}

impl<'a> Step<'a> {
    pub fn id(self) -> &'a str {
        match self {
            Self::Request(request) => &request.id,
            Self::WriteTest(id) => id,
        }
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Request(request) if request.action == Action::Read)
    }

    pub fn command(self, with_source: bool) -> Cmd {
        let (name, script) = match with_source {
            true => ("EVAL", SOURCE),
            false => ("EVALSHA", SCRIPT.get_hash()),
        };
        let mut command = cmd(name);
        command.arg((script, 1, self.id()));
        match self {
            Self::Request(request) => add_arguments(&mut command, &request.action),
            Self::WriteTest(_) => _ = command.arg("test"),
        }
        command
    }
}

fn add_arguments(command: &mut Cmd, action: &Action) {
    match action {
        Action::Read => {}
        Action::Apply(batch) => {
            command.arg(("apply", batch.generation, milliseconds(batch.keep)));
            for (field, edit) in &batch.edits {
                match edit {
                    Edit::Add(amount) => command.arg((field, "add", amount)),
                    Edit::Set(value) => command.arg((field, "set", value)),
                    Edit::Delete => command.arg((field, "delete", 0)),
                };
            }
        }
        Action::Swap(swap) => {
            command.arg(("swap", swap.expected, swap.keep.map_or(0, milliseconds)));
            command.arg((swap.version, swap.generation, &swap.record, CHANNEL));
        }
    }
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
