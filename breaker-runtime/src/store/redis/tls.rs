//! TLS on a connection to Redis.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use super::address::TlsFiles;
use super::link::Socket;
use crate::store::tls::{builder, finish, private_roots, system_roots};

impl Socket for StreamOwned<ClientConnection, TcpStream> {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.sock.set_timeout(timeout)
    }
}

/// Reads the files for each connection, so that renewed certificates need no restart.
pub(super) fn session(files: &TlsFiles, host: &str) -> io::Result<ClientConnection> {
    let roots = match &files.ca {
        Some(path) => private_roots(path)?,
        None => system_roots("?ca=")?,
    };
    let config = finish(builder()?.with_root_certificates(roots), files.client.clone())?;
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
}
