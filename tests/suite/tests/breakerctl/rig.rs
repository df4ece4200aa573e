use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use breaker_runtime::store::{IntoStore, StoreError};
use breaker_runtime::{Breaker, Builder, State, StoreHealth};
use serde_json::Value;
use tempfile::TempDir;
use test_servers::{Process, Server, wait_for, wait_until};

pub const HOUR: Duration = Duration::from_secs(3_600);

/// A program that gets no address, setting or colour from the test's environment.
pub fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

pub fn breakerctl() -> Command {
    isolated(env!("CARGO_BIN_EXE_suite-breakerctl"))
}

/// The output of a command that has to succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(message.contains(cause), "{message}");
    assert!(!message.contains("s3cret"), "{message}");
    assert_eq!((message.lines().count(), output.stdout.len()), (1, 0));
}

/// A server, with breakers in this process and `breakerctl` in others.
pub struct Rig<S: Server>(pub S);

impl<S: Server> Rig<S> {
    pub fn start() -> Self {
        Self(S::start())
    }

    /// `words` are split at spaces.
    pub fn ctl(&self, words: &str) -> Command {
        let mut command = breakerctl();
        command.env(S::URL_VARIABLE, self.0.url());
        command.args(words.split(' '));
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        stdout(&mut self.ctl(words))
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Vec<Value> {
        serde_json::from_str(&stdout(self.ctl(words).arg("--json"))).unwrap()
    }

    /// Waits until the table has these rows, apart from their spacing.
    #[track_caller]
    pub fn lists(&self, expected: &[&str]) {
        wait_until("the listing", || {
            let table = self.run("list");
            let rows = table.lines().skip(1);
            let rows: Vec<_> =
                rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
            println!("{table}");
            rows.len() == expected.len() && rows.iter().zip(expected).all(|(row, it)| fits(row, it))
        });
    }

    /// A breaker that opens for an hour on the second failure, once it has heard from the store.
    pub fn join<T>(&self, store: fn(&str) -> Result<T, StoreError>, builder: Builder) -> Breaker
    where
        Result<T, StoreError>: IntoStore,
    {
        let builder = builder.threshold(2).timeout(HOUR);
        let breaker = builder.store(store(&self.0.url())).build().unwrap();
        wait_until("the store", || breaker.snapshot().store == Some(StoreHealth::Up));
        breaker
    }
}

#[cfg(feature = "redis")]
pub type RedisRig = Rig<test_servers::Redis>;

#[cfg(feature = "redis")]
impl RedisRig {
    pub fn breaker(&self, name: &str) -> Breaker {
        self.build(Breaker::builder(name))
    }

    pub fn build(&self, builder: Builder) -> Breaker {
        self.join(breaker_runtime::store::RedisStore::new, builder)
    }

    /// Writes a record as another program might.
    pub fn plant(&self, id: &str, record: &str) {
        let fields = ["@version", "7", "@generation", "7", "@record1", record];
        self.0.run::<()>(&[&["HSET", id], &fields[..]].concat());
    }
}

/// `*` in the pattern stands for any text.
fn fits(text: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => text.starts_with(start) && text.ends_with(end),
        None => text == pattern,
    }
}

pub fn succeed(breaker: &Breaker) {
    breaker.try_call(|| Ok::<_, ()>(())).unwrap().unwrap();
}

pub fn fail(breaker: &Breaker) {
    breaker.try_call(|| Err::<(), _>(())).unwrap().unwrap_err();
}

pub fn trip(breaker: &Breaker) {
    while breaker.try_call(|| Err::<(), _>(())).is_ok() {}
}

#[track_caller]
pub fn becomes(breaker: &Breaker, state: State, forced: bool) {
    wait_until("the breaker to follow", || {
        breaker.state() == state && breaker.snapshot().forced == forced
    });
}

/// A process that runs until this is dropped, with both its outputs in one file.
pub struct Background {
    _process: Process,
    log: PathBuf,
    _folder: TempDir,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let _folder = TempDir::new().unwrap();
        let log = _folder.path().join("log");
        let _process = Process::spawn(command, &log);
        Self { _process, log, _folder }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a whole line that holds `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> String {
        wait_for(text, || {
            let output = self.output();
            let mut lines = output.split_inclusive('\n');
            let line = lines.find(|line| line.contains(text) && line.ends_with('\n'));
            line.map(|line| line.trim_end().to_owned())
        })
    }
}
