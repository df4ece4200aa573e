//! A process of a fleet, as a test drives it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use test_servers::{PASSWORD, PATIENCE, WRONG_PASSWORD, wait_for, wait_until};

/// Killed when dropped, at which its log is searched for panics and passwords.
pub struct Node {
    child: Child,
    answers: Receiver<String>,
    log: NamedTempFile,
}

impl Node {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut child = command
            .env("RUST_LOG", "breaker_runtime=trace")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, answers) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, answers, log }
    }

    pub fn tell(&self, command: &str) {
        let mut input = self.child.stdin.as_ref().expect("it has not been told to end");
        input.write_all(format!("{command}\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn answer(&self) -> String {
        self.answers.recv_timeout(PATIENCE).expect("the node answers")
    }

    #[track_caller]
    pub fn ask(&self, command: &str) -> String {
        self.tell(command);
        self.answer()
    }

    #[track_caller]
    pub fn ask_for<T: FromStr<Err: std::fmt::Debug>>(&self, command: &str) -> T {
        self.ask(command).parse().unwrap()
    }

    /// Gives an order that has to be carried out.
    #[track_caller]
    pub fn order(&self, command: &str) {
        assert_eq!(self.ask(command), "done", "{command}");
    }

    /// Makes failing calls, which all have to be admitted.
    #[track_caller]
    pub fn fail(&self, times: u32) {
        for call in 1..=times {
            assert_eq!(self.ask("call failure"), "ran", "failure {call} of {times}");
        }
    }

    /// Makes successful calls, which all have to be admitted.
    #[track_caller]
    pub fn succeed(&self, times: u32) {
        for call in 1..=times {
            assert_eq!(self.ask("call success"), "ran", "success {call} of {times}");
        }
    }

    /// Makes a call whose outcome is ignored.
    pub fn admits(&self) -> bool {
        self.ask("call ignored") == "ran"
    }

    #[track_caller]
    pub fn wait_until_it_rejects(&self) {
        wait_until("a rejection", || !self.admits());
    }

    #[track_caller]
    pub fn wait_until_it_admits(&self) {
        wait_until("an admission", || self.admits());
    }

    /// Makes no call, so only the store can bring the state about.
    #[track_caller]
    pub fn wait_for_state(&self, state: &str) {
        wait_until(state, || self.ask("state") == state);
    }

    /// The same for a trip whose break may be over before this looks.
    #[track_caller]
    pub fn wait_until_tripped(&self) {
        wait_until("a trip", || self.ask("state") != "Closed");
    }

    /// When its break ends, by the test's clock: no sooner than the first and no later than the
    /// second.
    #[track_caller]
    pub fn deadline(&self) -> (Instant, Instant) {
        let asked = Instant::now();
        let answer = self.ask("call ignored");
        let left = answer.strip_prefix("rejected ").expect("it is in a break");
        let left = Duration::from_millis(left.parse().unwrap());
        (asked + left, Instant::now() + left)
    }

    /// Waits until the store has all of its outcomes.
    #[track_caller]
    pub fn flush(&self) {
        wait_until("a flush", || self.ask_for("flush"));
    }

    /// The longest that a `call` has taken since this was last asked.
    pub fn longest_wait(&self) -> Duration {
        Duration::from_millis(self.ask_for("longest-wait"))
    }

    /// Ends a `load`, and gives how many of its calls ran and how many were rejected.
    pub fn stop_load(&self) -> (u64, u64) {
        let answer = self.ask("stop");
        let (ran, rejected) = answer.split_once(' ').unwrap();
        (ran.parse().unwrap(), rejected.parse().unwrap())
    }

    /// The calls of a `load` that succeeded, failed and were rejected since this was last asked.
    #[cfg(feature = "redis")]
    pub fn calls(&self) -> [u64; 3] {
        let answer = self.ask("calls");
        Vec::from_iter(answer.split(' ').map(|it| it.parse().unwrap())).try_into().unwrap()
    }

    /// Lets it return from `main`, and gives how long it took to end.
    #[track_caller]
    pub fn end(mut self) -> Duration {
        let start = Instant::now();
        self.child.stdin = None;
        let status = wait_for("the node to end", || self.child.try_wait().unwrap());
        assert!(status.success(), "{status}");
        start.elapsed()
    }

    /// A figure from `/proc/PID/status`.
    #[cfg(feature = "redis")]
    pub fn status(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field));
        value.unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Its warnings and errors, other than those for a trip.
    pub fn complaints(&self) -> Vec<String> {
        let is_complaint = |line: &&str| {
            (line.starts_with("[WARN") || line.starts_with("[ERROR"))
                && !OF_A_TRIP.iter().any(|it| line.contains(it))
        };
        self.log().lines().filter(is_complaint).map(String::from).collect()
    }

    /// Keeps making calls until it has complained, and asserts that it did so once.
    #[track_caller]
    pub fn complaint(&self) -> String {
        let mut complaints = wait_for("a complaint", || {
            self.admits();
            Some(self.complaints()).filter(|found| !found.is_empty())
        });
        assert_eq!(complaints.len(), 1, "{complaints:#?}");
        complaints.remove(0)
    }

    /// How often its breaker has opened.
    pub fn trips(&self) -> usize {
        self.log().matches(TRIP).count()
    }

    /// How often it has rejoined its store.
    pub fn rejoins(&self) -> usize {
        self.log().matches(REJOIN).count()
    }
}

const TRIP: &str = "-> open";
pub const ALONE: &str = "alone in failing";
const OF_A_TRIP: [&str; 3] = [TRIP, ALONE, "keys have opened"];
const REJOIN: &str = "is back;";

impl Drop for Node {
    fn drop(&mut self) {
        // These fail only when it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let log = self.log();
        if thread::panicking() {
            let lines: Vec<_> =
                log.lines().filter(|it| !it.starts_with("[DEBUG")).take(30).collect();
            println!("node {}:\n{}", self.child.id(), lines.join("\n"));
            return;
        }
        for forbidden in ["panicked", PASSWORD, WRONG_PASSWORD] {
            assert!(!log.contains(forbidden), "{log}");
        }
    }
}
