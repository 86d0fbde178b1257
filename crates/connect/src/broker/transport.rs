//! What the brokers with an asynchronous client share.

use std::fmt::Display;
use std::time::Duration;

use eventlets_model::time::format_duration;
use rustls::ClientConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Handle;

use super::Tls;
use crate::environment::certificates;
use crate::http::{cryptography, trusted_roots};

/// `None` if the time ran out.
pub(super) fn within<T>(patience: Duration, work: impl Future<Output = T>) -> Option<T> {
    Handle::current().block_on(async { tokio::time::timeout(patience, work).await.ok() })
}

pub(super) fn finish<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    within(timeout, work)
        .unwrap_or_else(|| Err(format!("no answer within {}", format_duration(timeout.as_millis() as i64))))
}

pub(super) fn failed<E: Display>(action: &str) -> impl Fn(E) -> String {
    move |error| {
        let error = error.to_string();
        let hint =
            if error.contains("UnknownIssuer") { "; `ca_file` names an authority to trust" } else { "" };
        format!("cannot {action}: {error}{hint}")
    }
}

impl Tls {
    /// The files are read for each connection, so that renewed ones take no restart.
    pub(super) fn config(&self) -> Result<ClientConfig, String> {
        let roots = trusted_roots(self.ca_file.as_deref())?;
        let builder =
            ClientConfig::builder_with_provider(cryptography()).with_safe_default_protocol_versions();
        let builder = builder.map_err(failed("set up TLS"))?.with_root_certificates(roots);
        let Some([certificate, key]) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let secret = PrivateKeyDer::from_pem_file(key)
            .map_err(|_| format!("{} holds no key in PEM", key.display()))?;
        builder
            .with_client_auth_cert(certificates(certificate)?, secret)
            .map_err(failed("use the client's certificate"))
    }
}
