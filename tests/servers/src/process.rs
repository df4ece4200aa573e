use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

/// A server's process, which is killed when this is dropped.
#[derive(Debug)]
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, with its output in the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let output = File::create(log).expect("the log can be created");
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("the log can be shared"))
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| {
                let program = command.get_program().display();
                panic!("cannot start {program}: {error}; tests/run installs what the tests need")
            });
        let log = log.to_owned();
        Self { child, log }
    }

    /// Waits until `probe` gives a value. Panics with the log if the process ends first.
    pub fn wait_ready<T>(&mut self, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for("the server to be ready", || {
            if let Ok(Some(status)) = self.child.try_wait() {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                panic!("the server ended with {status}:\n{log}");
            }
            probe()
        })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends it a signal, such as `STOP` to freeze it and `CONT` to thaw it.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process exists");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only when it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
