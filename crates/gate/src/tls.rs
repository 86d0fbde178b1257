//! The server's certificate and key.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, ServerConfig};
use tokio_rustls::TlsAcceptor;

/// Two PEM files, or the same one twice.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The chain, with the server's own certificate first.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Tls {
    /// The PEM reader's errors are left out, because they can quote a line of the key.
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, String> {
        let (certificate_path, key_path) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(&read("--tls-cert", &self.certificate)?)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| format!("--tls-cert {certificate_path} holds no readable PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&read("--tls-key", &self.key)?).map_err(|_| {
            format!("--tls-key {key_path} holds no readable PEM private key; it must not be encrypted")
        })?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| match error {
                Error::InconsistentKeys(_) => {
                    format!(
                        "--tls-key {key_path} is not the key of the first certificate in {certificate_path}"
                    )
                }
                Error::InvalidCertificate(cause) => {
                    format!("--tls-cert {certificate_path} holds a certificate that cannot be used: {cause}")
                }
                error => format!("--tls-key {key_path} cannot be used: {error}"),
            })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

#[allow(deprecated, reason = "for lacking post-quantum key exchange, which docs/access.md states")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>, String> {
    fs::read(path).map_err(|error| format!("cannot read {flag} {}: {error}", path.display()))
}
