use std::sync::{Mutex, Once};
use std::time::Duration;

use breaker_runtime::{Breaker, Builder, ManualClock};
use log::Level;

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A breaker on a manual clock.
pub fn breaker(set_up: impl FnOnce(Builder) -> Builder) -> (Breaker, ManualClock) {
    named("test", set_up)
}

pub fn named(name: &str, set_up: impl FnOnce(Builder) -> Builder) -> (Breaker, ManualClock) {
    let clock = ManualClock::new();
    (set_up(Breaker::builder(name)).clock(clock.clone()).build().unwrap(), clock)
}

/// A breaker whose next call is a probe. Its break is 5 s.
pub fn past_its_break(set_up: impl FnOnce(Builder) -> Builder) -> (Breaker, ManualClock) {
    let (breaker, clock) = self::breaker(|builder| set_up(builder.threshold(1)));
    fail(&breaker, 1);
    clock.advance(ms(5_000));
    (breaker, clock)
}

#[track_caller]
pub fn fail(breaker: &Breaker, times: usize) {
    for _ in 0..times {
        assert_eq!(breaker.try_call(|| Err::<(), _>("down")), Ok(Err("down")));
    }
}

#[track_caller]
pub fn succeed(breaker: &Breaker, times: usize) {
    for _ in 0..times {
        assert_eq!(breaker.try_call(|| Ok::<_, ()>(7)), Ok(Ok(7)));
    }
}

/// Returns the rejection's `retry_after`.
#[track_caller]
pub fn rejected(breaker: &Breaker) -> Option<Duration> {
    breaker.try_call(|| -> Result<(), ()> { panic!("the body ran") }).unwrap_err().retry_after()
}

static LINES: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

struct Recorder;

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let line = record.args().to_string();
        // A logger that ships its lines uses breakers too.
        if let Some(breaker) =
            breaker_runtime::get("logged reentrantly").filter(|_| line.starts_with("logged re"))
        {
            drop(breaker.try_acquire());
        }
        if line.starts_with("logged") || line.starts_with("BREAKER_") {
            LINES.lock().unwrap().push((record.level(), line));
        }
    }

    fn flush(&self) {}
}

/// Gives the lines so far that start with `name`, which itself has to start with `logged` or
/// `BREAKER_`.
pub fn log_of(name: &'static str) -> impl Fn() -> Vec<(Level, String)> {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        log::set_logger(&Recorder).unwrap();
        log::set_max_level(log::LevelFilter::Info);
    });
    move || {
        LINES.lock().unwrap().iter().filter(|(_, line)| line.starts_with(name)).cloned().collect()
    }
}

/// Runs the calling test again in a process of its own with these variables, and returns whether
/// this is that process.
pub fn in_own_process(variables: &[(&str, &str)]) -> bool {
    printed_by_own_process(variables).is_none()
}

/// The same, with what that process printed, or `None` in that process.
pub fn printed_by_own_process(variables: &[(&str, &str)]) -> Option<String> {
    if std::env::var_os("IN_OWN_PROCESS").is_some() {
        return None;
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "--exact", std::thread::current().name().unwrap()])
        .env("IN_OWN_PROCESS", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{output:?}");
    Some(printed.into_owned())
}
