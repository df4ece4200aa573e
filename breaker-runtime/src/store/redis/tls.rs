//! TLS on a connection to Redis.

use std::io;
use std::sync::Arc;

use rustls::ClientConnection;
use rustls::pki_types::ServerName;

use super::address::TlsFiles;
use crate::store::tls::{builder, finish, private_roots, system_roots};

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
