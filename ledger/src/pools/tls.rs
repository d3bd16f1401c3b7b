//! TLS for the bare connection and the tunnel, with the meaning that libpq gives to `sslmode` and the certificates.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sqlx::postgres::PgSslMode;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// `parameter` gives `sslrootcert`, `sslcert` and `sslkey`.
pub(super) async fn handshake(
    stream: TcpStream,
    host: &str,
    mode: PgSslMode,
    parameter: impl Fn(&str) -> Option<String>,
) -> sqlx::Result<TlsStream<TcpStream>> {
    let config = config(mode, parameter).map_err(sqlx::Error::Tls)?;
    let name = ServerName::try_from(host.to_owned()).map_err(|error| sqlx::Error::Tls(error.into()))?;
    Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
}

fn config(mode: PgSslMode, parameter: impl Fn(&str) -> Option<String>) -> Result<ClientConfig, Failure> {
    #[allow(deprecated, reason = "it is the provider that sqlx uses")]
    let provider = Arc::new(ring::default_provider());
    let verifies = matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    let verifier = Verifier {
        roots: verifies.then(|| roots(parameter("sslrootcert"))).transpose()?,
        checks_name: matches!(mode, PgSslMode::VerifyFull),
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match parameter("sslcert").zip(parameter("sslkey")) {
        Some((chain, key)) => {
            config.with_client_auth_cert(certificates(chain)?, PrivateKeyDer::from_pem_slice(&pem(key)?)?)?
        }
        None => config.with_no_client_auth(),
    })
}

fn roots(own: Option<String>) -> Result<RootCertStore, Failure> {
    let mut roots = RootCertStore::empty();
    let own = own.map(certificates).transpose()?;
    roots.add_parsable_certificates(own.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs));
    Ok(roots)
}

fn certificates(given: String) -> Result<Vec<CertificateDer<'static>>, Failure> {
    Ok(CertificateDer::pem_slice_iter(&pem(given)?).collect::<Result<_, _>>()?)
}

/// sqlx prints either the text itself, or `file: PATH`.
fn pem(given: String) -> io::Result<Vec<u8>> {
    match given.strip_prefix("file: ") {
        Some(path) => std::fs::read(path),
        None => Ok(given.into_bytes()),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, as under `sslmode=require`, any certificate will do.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
