//! libpq's TLS options, on rustls.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::tls::{builder, finish, private_roots, system_roots};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Default)]
pub(super) struct Tls {
    mode: Option<Mode>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Tls {
    /// Keeps an option of the address if it is about TLS, and says whether it was.
    pub(super) fn take(&mut self, key: &str, value: &str) -> Result<bool, &'static str> {
        match key {
            "sslmode" => self.mode = Some(parse_mode(value)?),
            "sslrootcert" => self.roots = Some(value.to_owned()),
            "sslcert" => self.certificate = Some(value.to_owned()),
            "sslkey" => self.key = Some(value.to_owned()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether the driver is to ask for TLS, or insist on it. Fails if the options disagree.
    pub(super) fn driver_mode(&self) -> Result<SslMode, &'static str> {
        if self.certificate.is_some() != self.key.is_some() {
            return Err("`sslcert` and `sslkey` go together");
        }
        Ok(match self.mode {
            Some(Mode::Disable) => SslMode::Disable,
            Some(Mode::Prefer) => SslMode::Prefer,
            None if self.roots.is_none() => SslMode::Prefer,
            _ => SslMode::Require,
        })
    }

    /// Reads the files, so that each new connection sees renewed certificates.
    pub(super) fn connector(&self) -> io::Result<MakeRustlsConnect> {
        let builder = builder()?;
        let verifier = Arc::new(Verifier {
            trust: self.trust()?,
            algorithms: builder.crypto_provider().signature_verification_algorithms,
        });
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let mut config = finish(builder, self.certificate.as_ref().zip(self.key.as_ref()))?;
        // `sslnegotiation=direct` is refused without it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn trust(&self) -> io::Result<Trust> {
        Ok(match (self.mode, self.roots.as_deref()) {
            (Some(Mode::Disable), _) => Trust::Anyone,
            // Anyone can get a certificate from a public CA, so there the name always counts.
            (_, Some("system")) | (Some(Mode::VerifyCa | Mode::VerifyFull), None) => {
                Trust::IssuerAndName(system_roots("sslrootcert")?)
            }
            (_, None) => Trust::Anyone,
            (Some(Mode::VerifyFull), Some(path)) => {
                Trust::IssuerAndName(private_roots(path.as_ref())?)
            }
            (_, Some(path)) => Trust::Issuer(private_roots(path.as_ref())?),
        })
    }
}

fn parse_mode(text: &str) -> Result<Mode, &'static str> {
    Ok(match text.to_ascii_lowercase().as_str() {
        "disable" => Mode::Disable,
        "allow" | "prefer" => Mode::Prefer,
        "require" => Mode::Require,
        "verify-ca" => Mode::VerifyCa,
        "verify-full" => Mode::VerifyFull,
        _ => return Err("`sslmode` is disable, allow, prefer, require, verify-ca or verify-full"),
    })
}

#[derive(Debug)]
enum Trust {
    Anyone,
    Issuer(Arc<RootCertStore>),
    IssuerAndName(Arc<RootCertStore>),
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Trust::Issuer(roots) | Trust::IssuerAndName(roots) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                chain,
                now,
                self.algorithms.all,
            )?;
            if matches!(self.trust, Trust::IssuerAndName(_)) {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
