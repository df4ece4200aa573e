use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use redis::{Client, Connection, FromRedisValue, RedisResult};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::{PASSWORD, PATIENCE, Port, Process, Server};

/// One `redis-server`, or the program that `CIRCUIT_BREAKER_TEST_REDIS_SERVER` names.
#[derive(Debug)]
pub struct Redis {
    process: Option<Process>,
    config: String,
    port: Port,
    folder: TempDir,
}

impl Redis {
    /// Starts a server with these lines added to its configuration. Its default user has
    /// [`PASSWORD`], and it runs in [`folder`](Self::folder).
    pub fn with_config(lines: &str) -> Self {
        let port = Port::reserve();
        let mut redis = Self {
            process: None,
            config: format!(
                "bind 127.0.0.1\nport {port}\nsave \"\"\nrequirepass {PASSWORD}\n{lines}\n"
            ),
            port,
            folder: TempDir::new().expect("a temporary folder can be made"),
        };
        redis.restart_empty();
        redis
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Its working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A new connection as the default user.
    pub fn connection(&self) -> RedisResult<Connection> {
        let connection = Client::open(self.url())?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        Ok(connection)
    }

    /// Runs a command as the default user.
    pub fn try_run<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(words).query(&mut self.connection()?)
    }

    /// Runs a command that has to succeed.
    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        match self.try_run(words) {
            Ok(reply) => reply,
            Err(error) => panic!("{words:?} failed: {error}"),
        }
    }

    /// One field of `INFO`.
    pub fn info(&self, section: &str, field: &str) -> Option<String> {
        let info: String = self.run(&["INFO", section]);
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| *name == field)?;
        Some(value.to_owned())
    }

    /// How often it has run this command, named in lower case.
    pub fn calls(&self, command: &str) -> u64 {
        let stats = self.info("commandstats", &format!("cmdstat_{command}"));
        stats.map_or(0, |stats| {
            let calls = stats.split(['=', ',']).nth(1);
            calls.and_then(|it| it.parse().ok()).expect("calls=N,...")
        })
    }

    /// Any answer will do, since some configurations refuse every login.
    fn answers(&self) -> io::Result<()> {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port()))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.write_all(b"PING\r\n")?;
        socket.read_exact(&mut [0])
    }

    fn signal(&self, signal: Signal) {
        let process = self.process.as_ref().expect("the server runs");
        process.signal(signal);
    }
}

impl Server for Redis {
    const STORE: &str = "redis";
    const URL_VARIABLE: &str = "BREAKER_REDIS_URL";

    fn start() -> Self {
        Self::with_config("")
    }

    fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    fn kill(&mut self) {
        self.process = None;
    }

    fn restart_empty(&mut self) {
        self.kill();
        // A replica writes one even with `save ""`. Usually there is none to remove.
        let _ = fs::remove_file(self.folder().join("dump.rdb"));
        let config = self.folder().join("redis.conf");
        fs::write(&config, &self.config).expect("the configuration can be written");

        let program = env::var_os("CIRCUIT_BREAKER_TEST_REDIS_SERVER");
        let mut command = Command::new(program.unwrap_or_else(|| "redis-server".into()));
        command.arg(config).current_dir(self.folder());
        if self.config.contains("sentinel monitor") {
            command.arg("--sentinel");
        }
        let mut process = Process::spawn(&mut command, &self.folder().join("log"));
        process.wait_ready(|| self.answers().ok());
        self.process = Some(process);
    }

    fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    fn wipe(&mut self) {
        self.run::<()>(&["FLUSHALL"]);
        self.run::<()>(&["SCRIPT", "FLUSH"]);
    }
}
