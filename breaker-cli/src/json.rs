//! Reports for programs.

use std::fmt::Write;

use breaker_runtime::__admin::Report;
use serde::Serialize;

use crate::{table, text};

#[derive(Serialize)]
struct Object<'a> {
    name: &'a str,
    key: Option<&'a str>,
    key_digest: Option<&'a str>,
    state: String,
    forced: bool,
    inherited: bool,
    time_left_seconds: Option<f64>,
    failure_rate: Option<f64>,
    successes: u64,
    failures: u64,
    reason: Option<String>,
    since: Option<String>,
}

impl<'a> Object<'a> {
    fn of(report: &'a Report) -> Self {
        let (key, standing) = (report.target.key.as_ref(), report.standing.as_ref().ok());
        let counts = standing.map(|it| it.counts).unwrap_or_default();
        Self {
            name: &report.target.name,
            key: key.map(|key| &*key.label),
            key_digest: key.map(|key| &*key.digest),
            state: standing.map_or_else(|| table::state(report).0, |it| it.state.to_string()),
            forced: standing.is_some_and(|it| it.forced),
            inherited: standing.is_some_and(|it| it.inherited),
            time_left_seconds: standing.and_then(|it| Some(it.time_left?.as_secs_f64())),
            failure_rate: standing.and_then(table::failure_rate),
            successes: counts.successes,
            failures: counts.failures,
            reason: table::reason(report),
            since: standing.and_then(|it| it.since).map(text::moment),
        }
    }
}

pub fn array(reports: &[Report]) -> String {
    line(&Vec::from_iter(reports.iter().map(Object::of)))
}

pub fn object(report: &Report) -> String {
    line(&Object::of(report))
}

/// JSON may leave DEL and the controls beyond ASCII as they are, and a terminal obeys some.
fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("it has only strings, numbers and booleans");
    let mut line = String::with_capacity(json.len() + 1);
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => line.push(byte.into()),
            _ => _ = write!(line, "\\u{unit:04x}"),
        }
    }
    line + "\n"
}
