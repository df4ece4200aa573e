//! TLS, with a provider named here: the process-wide default is the application's to choose, and
//! rustls panics without one when several are compiled in.

use std::fmt::Display;
use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::OnceCell;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::address::TlsFiles;
use super::link::Socket;

impl Socket for StreamOwned<ClientConnection, TcpStream> {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.sock.set_timeout(timeout)
    }
}

/// Reads the files for each connection, so that renewed certificates need no restart.
pub(super) fn session(files: &TlsFiles, host: &str) -> io::Result<ClientConnection> {
    let roots = files
        .ca
        .as_deref()
        .map_or_else(system_roots, private_roots)?;
    #[allow(deprecated, reason = "the other provider needs far longer to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots);
    let config = match &files.client {
        None => builder.with_no_client_auth(),
        Some((cert, key)) => {
            let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unfit(key, cause))?;
            let config = builder.with_client_auth_cert(certificates(cert)?, secret);
            config.map_err(|cause| unfit(key, cause))?
        }
    };
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
}

fn system_roots() -> io::Result<Arc<RootCertStore>> {
    static ROOTS: OnceCell<Arc<RootCertStore>> = OnceCell::new();
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            let cause = "the system trusts no certificate authority; name one with ?ca=";
            return Err(io::Error::other(cause));
        }
        Ok(Arc::new(roots))
    };
    ROOTS.get_or_try_init(load).cloned()
}

fn private_roots(path: &Path) -> io::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|cause| unfit(path, cause))?;
    }
    Ok(Arc::new(roots))
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unfit(path, "it holds no PEM certificate")),
        found => found.map_err(|cause| unfit(path, cause)),
    }
}

fn unfit(path: &Path, cause: impl Display) -> io::Error {
    io::Error::other(format!("cannot use {}: {cause}", path.display()))
}
