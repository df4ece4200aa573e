//! One socket to one server, logged in.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, Parser, Pipeline, ServerError, Value, cmd};

use super::address::{Address, Deployment, Endpoint, Login};
use crate::store::{IO_TIMEOUT, StoreError};

trait Socket: Read + Write + Send {
    /// Limits the wait of each later read and write.
    fn set_timeout(&self, timeout: Duration) -> io::Result<()>;
}

macro_rules! socket {
    ($socket:ty $(, .$inner:ident)?) => {
        impl Socket for $socket {
            fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
                self$(.$inner)?.set_read_timeout(Some(timeout))?;
                self$(.$inner)?.set_write_timeout(Some(timeout))
            }
        }
    };
}

socket!(TcpStream);
#[cfg(unix)]
socket!(UnixStream);
#[cfg(feature = "redis-tls")]
socket!(rustls::StreamOwned<rustls::ClientConnection, TcpStream>, .sock);

/// After an error it is out of step with its server, and has to be dropped.
pub(super) struct Link {
    socket: Box<dyn Socket>,
    parser: Parser,
    timeout: Duration,
    heard: Instant,
    /// Starts each error, where the store has several servers.
    label: String,
}

impl Link {
    /// Connects to a server that holds data.
    pub fn open(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        Self::open_as(address, endpoint, &address.login, IO_TIMEOUT)
    }

    pub fn open_as(
        address: &Address,
        endpoint: &Endpoint,
        login: &Login,
        timeout: Duration,
    ) -> Result<Self, StoreError> {
        let label = match address.deployment {
            Deployment::Single(_) => String::new(),
            _ => format!("{endpoint}: "),
        };
        let socket = connect(address, endpoint, timeout)
            .map_err(|cause| StoreError::new(format!("{label}cannot connect: {cause}")))?;
        let mut link =
            Self { socket, parser: Parser::new(), timeout, heard: Instant::now(), label };
        link.set_timeout(timeout)?;
        link.log_in(login)?;
        Ok(link)
    }

    fn log_in(&mut self, login: &Login) -> Result<(), StoreError> {
        let has_login = login.user.is_some() || login.password.is_some();
        let password = login.password.as_deref().unwrap_or_default();
        let mut greeting = Pipeline::new();
        if has_login {
            greeting.cmd("AUTH").arg(&login.user).arg(password);
        }
        // Either one shows a server that is silent or wants a password.
        match login.database {
            0 => greeting.cmd("PING"),
            database => greeting.cmd("SELECT").arg(database),
        };
        self.send(&greeting.get_packed_pipeline())?;
        if has_login && let Value::ServerError(refusal) = self.receive()? {
            let cause = without_password(&refusal, password);
            return Err(self.error(format_args!("authentication failed: {cause}")));
        }
        let reply = self.receive()?;
        self.decode(reply)
    }

    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), StoreError> {
        self.timeout = timeout;
        let result = self.socket.set_timeout(timeout);
        result.map_err(|cause| self.error(cause))
    }

    /// How long ago the server last said something.
    pub fn silence(&self) -> Duration {
        self.heard.elapsed()
    }

    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, StoreError> {
        self.send(&command.get_packed_command())?;
        let reply = self.receive()?;
        self.decode(reply)
    }

    /// Sends a `PING`, and leaves its answer to be received.
    pub fn ping(&mut self) -> Result<(), StoreError> {
        self.send(&cmd("PING").get_packed_command())
    }

    pub fn send(&mut self, commands: &[u8]) -> Result<(), StoreError> {
        let sent = self.socket.write_all(commands);
        match sent.and_then(|()| self.socket.flush()) {
            Ok(()) => Ok(()),
            Err(cause) if is_timeout(&cause) => Err(self.no_answer(self.timeout)),
            Err(cause) => Err(self.error(cause)),
        }
    }

    /// The next reply, which may be the server's refusal of one command.
    pub fn receive(&mut self) -> Result<Value, StoreError> {
        self.listen()?.ok_or_else(|| self.no_answer(self.timeout))
    }

    /// The next message, or `None` after the timeout. The parser keeps one that is half read.
    pub fn listen(&mut self) -> Result<Option<Value>, StoreError> {
        let mut reader = Reader { socket: &mut *self.socket, failure: None };
        match (self.parser.parse_value(&mut reader), reader.failure) {
            (Ok(value), _) => {
                self.heard = Instant::now();
                Ok(Some(value))
            }
            (Err(_), Some(cause)) if is_timeout(&cause) => Ok(None),
            (Err(_), Some(cause)) if cause.kind() == ErrorKind::UnexpectedEof => {
                Err(self.error("the server closed the connection"))
            }
            (Err(_), Some(cause)) => Err(self.error(cause)),
            (Err(_), None) => Err(self.error("the server does not speak the Redis protocol")),
        }
    }

    /// Turns a refusal into an error, and anything else into a `T`.
    pub fn decode<T: FromRedisValue>(&self, reply: Value) -> Result<T, StoreError> {
        match reply {
            Value::ServerError(refusal) => Err(self.refused(&refusal)),
            // The crate's message would quote the reply, which may echo the password.
            reply => T::from_redis_value(reply).map_err(|_| self.error("unexpected reply")),
        }
    }

    pub fn refused(&self, refusal: &ServerError) -> StoreError {
        self.error(words(refusal))
    }

    pub fn no_answer(&self, waited: Duration) -> StoreError {
        self.error(format_args!("timed out: no answer in {waited:?}"))
    }

    pub fn error(&self, cause: impl Display) -> StoreError {
        StoreError::new(format_args!("{}{cause}", self.label))
    }
}

/// Keeps the socket's own error, of which the parser passes on only a part.
struct Reader<'a> {
    socket: &'a mut dyn Socket,
    failure: Option<io::Error>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failure = loop {
            match self.socket.read(buffer) {
                Ok(0) => break ErrorKind::UnexpectedEof.into(),
                Ok(length) => return Ok(length),
                // The kernel never restarts a read that has a timeout.
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => break cause,
            }
        };
        Err(self.failure.insert(failure).kind().into())
    }
}

fn connect(address: &Address, to: &Endpoint, timeout: Duration) -> io::Result<Box<dyn Socket>> {
    match (to, &address.tls) {
        #[cfg(feature = "redis-tls")]
        (Endpoint::Tcp(host, port), Some(files)) => {
            let session = super::tls::session(files, host)?;
            let socket = connect_tcp(host, *port, timeout)?;
            Ok(Box::new(rustls::StreamOwned::new(session, socket)))
        }
        (Endpoint::Tcp(host, port), _) => Ok(Box::new(connect_tcp(host, *port, timeout)?)),
        #[cfg(unix)]
        (Endpoint::Unix(path), _) => Ok(Box::new(UnixStream::connect(path)?)),
    }
}

/// The name is looked up anew each time, since a failover may move it.
fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the host has no address");
    for candidate in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&candidate, timeout) {
            Ok(socket) => return socket.set_nodelay(true).map(|()| socket),
            Err(cause) => failure = cause,
        }
    }
    Err(failure)
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn words(refusal: &ServerError) -> String {
    let details = refusal.details().unwrap_or_default();
    format!("{} {details}", refusal.code())
}

/// A server that lacks `AUTH` quotes its arguments, cut short and with some characters changed, so
/// the password cannot be found and masked.
fn without_password(refusal: &ServerError, password: &str) -> String {
    let words = words(refusal);
    if words.contains("unknown command") {
        "the server has no AUTH command".to_owned()
    } else if !password.is_empty() && words.contains(password) {
        "the server refused the login".to_owned()
    } else {
        words
    }
}
