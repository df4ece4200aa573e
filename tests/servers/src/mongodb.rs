use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

pub use mongodb::bson::{Document, doc};
use mongodb::sync::{Client, Collection, Database};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Certificates, PASSWORD, Port, Process, Server};

/// Few rounds of hashing, which are slow in a test build, and a quick removal of expired documents.
const OPTIONS: &str = "--auth --bind_ip 127.0.0.1 --nounixsocket --dbpath data
    --wiredTigerCacheSizeGB 0.25
    --setParameter scramSHA256IterationCount=5000
    --setParameter ttlMonitorSleepSecs=1
    --setParameter diagnosticDataCollectionEnabled=false
    --setParameter enableTestCommands=1";

/// A standalone `mongod`, which cannot push.
pub type Mongo = Mongod<false>;

/// A replica set of one member, which pushes.
pub type MongoReplicaSet = Mongod<true>;

/// One `mongod`, with the superuser `admin`.
#[derive(Debug)]
pub struct Mongod<const REPLICATED: bool> {
    process: Option<Process>,
    options: String,
    query: String,
    port: Port,
    folder: TempDir,
}

impl<const REPLICATED: bool> Mongod<REPLICATED> {
    /// Starts a server that takes only TLS. Its [`url`](Server::url) names the authority.
    pub fn with_tls(certificates: &Certificates) -> Self {
        let read = |name| fs::read(certificates.path(name)).expect("the file can be read");
        let mut mongo = Self::new();
        mongo.write("server.pem", &[read("server.pem"), read("server.key")].concat());
        mongo.write("ca.pem", &read("ca.pem"));
        mongo.options += " --tlsMode requireTLS --tlsCertificateKeyFile server.pem \
                          --tlsCAFile ca.pem --tlsAllowConnectionsWithoutCertificates";
        mongo.query += &format!("&tlsCAFile={}", certificates.path("ca.pem").display());
        mongo.restart_empty();
        mongo
    }

    fn new() -> Self {
        let port = Port::reserve();
        let mut mongo = Self {
            process: None,
            options: format!("{OPTIONS} --port {port}"),
            // Or a client would leave a relay for the address that the member announces.
            query: "directConnection=true".to_owned(),
            port,
            folder: TempDir::new().expect("a temporary folder can be made"),
        };
        if REPLICATED {
            mongo.write("members.key", b"knownToMembers");
            mongo.options += " --replSet set --keyFile members.key --oplogSize 64";
        }
        mongo
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The database `breaker`, as `admin`.
    pub fn database(&self) -> Database {
        connect(&self.url()).database("breaker")
    }

    /// The store's collection, as `admin`.
    pub fn collection(&self) -> Collection<Document> {
        self.database().collection("breaker_v1")
    }

    /// Runs a command that has to succeed, in the database `admin`.
    #[track_caller]
    pub fn administer(&self, command: Document) -> Document {
        let admin = connect(&self.url()).database("admin");
        admin.run_command(command).run().expect("the command succeeds")
    }

    fn write(&self, name: &str, secret: &[u8]) {
        let path = self.folder.path().join(name);
        fs::write(&path, secret).expect("the file can be written");
        fs::set_permissions(path, Permissions::from_mode(0o600)).expect("the file is ours");
    }

    fn signal(&self, signal: Signal) {
        self.process.as_ref().expect("the server runs").signal(signal);
    }
}

impl<const REPLICATED: bool> Server for Mongod<REPLICATED> {
    const STORE: &str = "mongodb";
    const URL_VARIABLE: &str = "BREAKER_MONGODB_URL";

    fn start() -> Self {
        let mut mongo = Self::new();
        mongo.restart_empty();
        mongo
    }

    fn url(&self) -> String {
        format!("mongodb://admin:{PASSWORD}@127.0.0.1:{}/?{}", self.port, self.query)
    }

    fn kill(&mut self) {
        self.process = None;
    }

    fn restart_empty(&mut self) {
        self.kill();
        let data = self.folder.path().join("data");
        // Is not there the first time.
        let _ = fs::remove_dir_all(&data);
        fs::create_dir(data).expect("the folder can be made");
        let mut command = Command::new("mongod");
        command.args(self.options.split_whitespace()).current_dir(&self.folder);
        let mut process = Process::spawn(&mut command, &self.folder.path().join("log"));

        // Until it has a user, it lets anyone on loopback set it up.
        let anonymous = self.url().replace(&format!("admin:{PASSWORD}@"), "");
        let admin = connect(&(anonymous + "&serverSelectionTimeoutMS=1000")).database("admin");
        let run = |command: Document| admin.run_command(command).run();
        process.wait_ready(|| run(doc! { "ping": 1 }).ok());
        if REPLICATED {
            let members = [doc! { "_id": 0, "host": format!("127.0.0.1:{}", self.port) }];
            let set = doc! { "_id": "set", "members": members.to_vec() };
            run(doc! { "replSetInitiate": set }).expect("the set can be formed");
            let hello = || run(doc! { "hello": 1 }).ok();
            process.wait_ready(|| hello()?.get_bool("isWritablePrimary").ok()?.then_some(()));
        }
        let user = doc! { "createUser": "admin", "pwd": PASSWORD, "roles": ["root"] };
        run(user).expect("the first user can be made");
        self.process = Some(process);
    }

    fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    fn wipe(&mut self) {
        self.database().drop().run().expect("the database can be dropped");
    }
}

fn connect(url: &str) -> Client {
    Client::with_uri_str(url).expect("the address is valid")
}
