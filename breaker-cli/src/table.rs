//! Reports for people.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use breaker_runtime::__admin::{Escaped, Report, Standing, Target};
use breaker_runtime::State;
use unicode_width::UnicodeWidthStr;

use crate::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Brief,
    Full,
}

const HEADINGS: [&str; 8] =
    ["NAME", "KEY", "STATE", "TIME LEFT", "FAILURE RATE", "FAILURES", "SINCE", "REASON"];
const KEY: usize = 1;
const STATE: usize = 2;
const SINCE: usize = 6;
const NONE: &str = "-";

struct Row {
    cells: [String; HEADINGS.len()],
    /// That of the state.
    style: Style,
}

/// An aligned table with colours, or nothing if there are no reports.
pub fn render(reports: &[Report], columns: Columns) -> String {
    if reports.is_empty() {
        return String::new();
    }
    let has_keys = reports.iter().any(|report| report.target.key.is_some());
    let shown: Vec<_> = (0..HEADINGS.len())
        .filter(|&column| column != KEY || has_keys)
        .filter(|&column| column < SINCE || columns == Columns::Full)
        .collect();
    let mut rows = vec![Row { cells: HEADINGS.map(String::from), style: Style::new() }];
    for alike in reports.chunk_by(|a, b| look_alike(&a.target, &b.target)) {
        rows.extend(alike.iter().map(|report| row(report, alike.len() > 1)));
    }
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row.cells[column].width());
        widths.max().unwrap_or(0)
    });

    let mut table = String::new();
    for row in &rows {
        let mut gap = 0;
        for &column in &shown {
            let cell = &row.cells[column];
            let style = if column == STATE { row.style } else { Style::new() };
            let _ = write!(table, "{:gap$}{style}{cell}{style:#}", "");
            gap = widths[column] - cell.width() + 2;
        }
        table.push('\n');
    }
    table
}

/// Keys that differ only in what is not shown, such as their query.
fn look_alike(a: &Target, b: &Target) -> bool {
    let labels = a.key.as_ref().zip(b.key.as_ref());
    a.name == b.name && labels.is_some_and(|(a, b)| a.label == b.label)
}

fn row(report: &Report, needs_digest: bool) -> Row {
    let key = report.target.key.as_ref().map(|key| {
        // An empty cell would shift the columns for a program that splits on spaces.
        match needs_digest || key.label.is_empty() {
            true => key.distinct(),
            false => key.label.clone(),
        }
    });
    let (state, style) = state(report);
    let standing = report.standing.as_ref().ok();
    let cells = [
        Some(report.target.name.clone()),
        key,
        Some(state),
        standing.and_then(|it| it.time_left).map(text::span),
        (standing.and_then(failure_rate)).map(|rate| format!("{:.1}%", rate * 100.0)),
        standing.and_then(failures),
        standing.and_then(|it| it.since).map(text::moment),
        reason(report),
    ];
    Row { cells: cells.map(|cell| Escaped(cell.as_deref().unwrap_or(NONE)).to_string()), style }
}

/// The state in words, and its colour.
pub fn state(report: &Report) -> (String, Style) {
    let Ok(standing) = &report.standing else {
        return ("unreadable".into(), AnsiColor::Magenta.on_default());
    };
    let colour = match standing.state {
        State::Closed => AnsiColor::Green,
        State::HalfOpen => AnsiColor::Yellow,
        State::Open => AnsiColor::Red,
    };
    match standing.forced {
        true => (format!("forced-{}", standing.state), colour.on_default().bold()),
        false => (standing.state.to_string(), colour.on_default()),
    }
}

pub fn reason(report: &Report) -> Option<String> {
    match &report.standing {
        Err(cause) => Some(cause.to_string()),
        Ok(it) if it.inherited => Some(format!("{}, through its parent", it.reason?)),
        Ok(it) => Some(it.reason?.to_string()),
    }
}

pub fn failure_rate(standing: &Standing) -> Option<f64> {
    (standing.counts.failure_rate()).filter(|_| !standing.in_a_row)
}

fn failures(standing: &Standing) -> Option<String> {
    let (failures, calls) = (standing.counts.failures, standing.counts.calls());
    (calls > 0).then(|| match standing.in_a_row {
        true => format!("{failures} in a row"),
        false => format!("{failures} of {calls}"),
    })
}
