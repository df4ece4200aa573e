//! What TLS to Redis and to PostgreSQL have in common.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustls::client::WantsClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

/// Names its provider: the process-wide default is the application's to choose, and rustls panics
/// without one when several are compiled in.
pub(super) fn builder() -> io::Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    #[allow(deprecated, reason = "the other provider needs far longer to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)
}

/// `client` is the files of a client certificate and its key.
pub(super) fn finish(
    builder: ConfigBuilder<ClientConfig, WantsClientCert>,
    client: Option<(impl AsRef<Path>, impl AsRef<Path>)>,
) -> io::Result<ClientConfig> {
    let Some((certificate, key)) = client else {
        return Ok(builder.with_no_client_auth());
    };
    let key = key.as_ref();
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unfit(key, cause))?;
    let config = builder.with_client_auth_cert(certificates(certificate.as_ref())?, secret);
    config.map_err(|cause| unfit(key, cause))
}

/// `option` is how an address names a private authority instead.
pub(super) fn system_roots(option: &str) -> io::Result<Arc<RootCertStore>> {
    static ROOTS: OnceCell<Arc<RootCertStore>> = OnceCell::new();
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            let cause =
                format!("the system trusts no certificate authority; name one with {option}");
            return Err(io::Error::other(cause));
        }
        Ok(Arc::new(roots))
    };
    ROOTS.get_or_try_init(load).cloned()
}

pub(super) fn private_roots(path: &Path) -> io::Result<Arc<RootCertStore>> {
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
