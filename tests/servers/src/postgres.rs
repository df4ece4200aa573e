use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{Certificates, PASSWORD, Port, Process, Server, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

const CONFIG: &str = "listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
autovacuum = off
shared_buffers = 16MB
dynamic_shared_memory_type = mmap";

/// One PostgreSQL server, with the superuser `admin` and the database `postgres`.
#[derive(Debug)]
pub struct Postgres {
    process: Option<Process>,
    config: String,
    access: &'static str,
    port: Port,
    folder: TempDir,
}

impl Postgres {
    /// Starts a server with these lines added to its configuration.
    pub fn with_config(lines: &str) -> Self {
        Self::new(lines, "host all all all scram-sha-256").started()
    }

    /// Starts a server that takes only TLS. The role `client` logs in by its certificate.
    pub fn with_tls(certificates: &Certificates) -> Self {
        let config = "ssl = on\nssl_ca_file = '../ca.pem'
            ssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'";
        let access = "hostssl all client all cert\nhostssl all all all scram-sha-256";
        let postgres = Self::new(config, access);
        for name in ["ca.pem", "server.pem", "server.key"] {
            let copy = postgres.folder.path().join(name);
            fs::copy(certificates.path(name), &copy).expect("the file can be copied");
            hand_over(&copy);
        }
        postgres.started()
    }

    fn new(lines: &str, access: &'static str) -> Self {
        let port = Port::reserve();
        let folder = TempDir::new().expect("a temporary folder can be made");
        hand_over(folder.path());
        Self {
            process: None,
            config: format!("{CONFIG}\nport = {port}\n{lines}\n"),
            access,
            port,
            folder,
        }
    }

    fn started(mut self) -> Self {
        self.restart_empty();
        self
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Runs SQL that has to succeed as `admin`, and returns the rows as lines.
    #[track_caller]
    pub fn run(&self, sql: &str) -> String {
        match self.try_run(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql} failed: {error}"),
        }
    }

    fn try_run(&self, sql: &str) -> Result<String, String> {
        output(self.program("psql").args(["-XAtq", "-c", sql, &self.url()]))
    }

    /// Restarts it with its data, as a standby that takes no writes.
    pub fn restart_as_standby(&mut self) {
        self.run("CHECKPOINT");
        self.kill();
        self.write("data/standby.signal", "");
        self.launch();
    }

    fn launch(&mut self) {
        let log = self.folder.path().join("log");
        let mut process = Process::spawn(self.program("postgres").args(["-D", "data"]), &log);
        process.wait_ready(|| self.try_run("SELECT").ok());
        self.process = Some(process);
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(&self.folder).env("HOME", self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).expect("the file can be written");
        hand_over(&path);
    }

    fn process(&self) -> &Process {
        self.process.as_ref().expect("the server runs")
    }

    /// Each connection has a process, and each of those a process group of its own.
    fn signal_children(&self, signal: Signal) {
        let parent = self.process().id().to_string();
        for entry in fs::read_dir("/proc").expect("this is Linux").flatten() {
            let status = fs::read_to_string(entry.path().join("status")).unwrap_or_default();
            let field =
                |name| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
            let child = field("Pid:").and_then(|id| Pid::from_raw(id.parse().ok()?));
            if let Some(child) = child.filter(|_| field("PPid:") == Some(&parent)) {
                // Fails only when it has just ended.
                let _ = kill_process(child, signal);
            }
        }
    }
}

impl Server for Postgres {
    const STORE: &str = "postgres";
    const URL_VARIABLE: &str = "BREAKER_POSTGRES_URL";

    fn start() -> Self {
        Self::with_config("")
    }

    fn url(&self) -> String {
        url(&self.port)
    }

    fn kill(&mut self) {
        if self.process.is_none() {
            return;
        }
        self.process().signal(Signal::STOP);
        self.signal_children(Signal::KILL);
        // Unlike `KILL`, this lets it free its shared memory, which would outlive the test.
        self.process().signal(Signal::QUIT);
        self.process().signal(Signal::CONT);
        let lock = self.folder.path().join("data/postmaster.pid");
        wait_until("PostgreSQL to end", || !lock.exists());
        self.process = None;
    }

    fn restart_empty(&mut self) {
        self.kill();
        // Is not there the first time.
        let _ = fs::remove_dir_all(self.folder.path().join("data"));
        self.write("password", PASSWORD);
        let options =
            "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        output(self.program("initdb").args(options.split(' '))).expect("initdb succeeds");
        self.write("data/postgresql.auto.conf", &self.config);
        self.write("data/pg_hba.conf", self.access);
        self.launch();
    }

    fn freeze(&mut self) {
        self.process().signal(Signal::STOP);
        self.signal_children(Signal::STOP);
    }

    fn thaw(&mut self) {
        self.signal_children(Signal::CONT);
        self.process().signal(Signal::CONT);
    }

    fn wipe(&mut self) {
        self.run("DROP TABLE IF EXISTS breaker_v1");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give a file away");
    }
}

fn output(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| {
        let program = command.get_program().display();
        panic!("cannot start {program}: {error}; tests/run installs what the tests need")
    });
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// PgBouncer in transaction mode, in front of a [`Postgres`].
#[derive(Debug)]
pub struct Pooler {
    _process: Process,
    port: Port,
}

impl Pooler {
    /// Starts one with fewer server connections than a test has clients.
    pub fn start(server: &Postgres) -> Self {
        let port = Port::reserve();
        server.write("users", &format!("\"admin\" \"{PASSWORD}\"\n"));
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 2\n",
            server.port
        );
        server.write("pooler.ini", &config);
        let log = server.folder.path().join("pooler.log");
        let mut process = Process::spawn(server.program("pgbouncer").arg("pooler.ini"), &log);
        process.wait_ready(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).ok());
        Self { _process: process, port }
    }

    /// The server's address, through the pooler.
    pub fn url(&self) -> String {
        url(&self.port)
    }
}

fn url(port: &Port) -> String {
    format!("postgres://admin:{PASSWORD}@127.0.0.1:{port}/postgres")
}
