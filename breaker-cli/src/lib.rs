//! `breakerctl`, which shows and steers the circuit breakers in a shared store.

mod args;
mod error;
mod json;
mod session;
mod stores;
mod table;
mod text;
mod watch;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use breaker_runtime::__admin::{Admin, Command, Escaped, Report};
use clap::Parser;

use crate::args::{Action, Args, Order, Subject};
use crate::error::Error;
use crate::session::Session;
use crate::table::Columns;

/// Runs the command on this process's command line.
pub fn run() -> ExitCode {
    match execute(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants, as with `| head`.
        Err(Error::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            tell(error);
            ExitCode::FAILURE
        }
    }
}

fn execute(args: Args) -> Result<(), Error> {
    let store = stores::choose(args.store.as_deref()).map_err(Error::Message)?;
    let mut session = Session::open(store, args.namespace.unwrap_or_default())?;
    let output = Output { json: args.json };
    let (order, command) = match args.action {
        Action::List => return list(&mut session, output),
        Action::Show(subject) => return show(&mut session, &subject, output),
        Action::Watch(watch) => return watch::run(session, &watch, output),
        Action::Open(force) => (force.order, Command::Open(force.span)),
        Action::Close(force) => (force.order, Command::Close(force.span)),
        Action::Reset(order) => (order, Command::Reset),
    };
    steer(&mut session, &order, command, output)
}

fn list(session: &mut Session, output: Output) -> Result<(), Error> {
    let reports = session.ask("", |admin| admin.survey(None))?;
    if reports.is_empty() && !output.json {
        tell(format_args!("{} has no breakers", session.place()));
    }
    output.reports(&reports, Columns::Brief)
}

fn show(session: &mut Session, subject: &Subject, output: Output) -> Result<(), Error> {
    let (name, key) = (&subject.name, subject.key.as_deref());
    let target = session.ask(name, |admin| admin.find(name, key))?;
    let reports = session.ask(name, |admin| match key {
        Some(_) => admin.report(&target).map(|report| vec![report]),
        None => admin.survey(Some(name)),
    })?;
    output.reports(&reports, Columns::Full)
}

fn steer(
    session: &mut Session,
    order: &Order,
    command: Command,
    output: Output,
) -> Result<(), Error> {
    let (name, key) = (&order.subject.name, order.subject.key.as_deref());
    let target = match order.create {
        true => Admin::target(name, key),
        false => session.ask(name, |admin| admin.find(name, key))?,
    };
    session.ask(name, |admin| admin.order(&target, command))?;
    let report = session.ask(name, |admin| admin.report(&target))?;
    output.reports(&[report], Columns::Brief)
}

#[derive(Clone, Copy)]
struct Output {
    json: bool,
}

impl Output {
    fn reports(self, reports: &[Report], columns: Columns) -> Result<(), Error> {
        self.print(|| json::array(reports), || table::render(reports, columns))
    }

    /// Colours are dropped here unless a terminal is reading.
    fn print(
        self,
        json: impl FnOnce() -> String,
        plain: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let text = if self.json { json() } else { plain() };
        let mut stdout = anstream::stdout().lock();
        (stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush()).map_err(Error::Output)
    }
}

/// Unlike `eprintln!`, it does not panic on a closed pipe.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "breakerctl: {}", Escaped(&message.to_string()));
}
