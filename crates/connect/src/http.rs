//! What services and webhooks share of HTTP.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eventlets_model::time::{format_duration, parse_instant};
use rustls::crypto::CryptoProvider;
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::environment::{Environment, certificates};

/// Why one attempt failed. It quotes neither the URL nor the response, which may echo a secret.
pub(crate) struct Failure {
    pub cause: String,
    pub may_pass: bool,
    pub retry_after: Option<Duration>,
}

pub(crate) fn agent(
    timeout: Duration,
    connections: usize,
    ca_file: Option<&Path>,
    environment: &Environment<'_>,
) -> Result<Agent, String> {
    let config = Agent::config_builder()
        .tls_config(http_tls(ca_file.map(|file| environment.folder.join(file)).as_deref())?)
        // By default, any proxy variable would capture every scheme and host, loopback included.
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .max_idle_connections(connections)
        .max_idle_connections_per_host(connections)
        .output_buffer_size(32 << 10)
        .user_agent(concat!("eventlets/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
}

/// Trusts the authorities in `ca_file`, or else the public ones.
pub fn http_tls(ca_file: Option<&Path>) -> Result<TlsConfig, String> {
    let roots = match ca_file {
        None => RootCerts::WebPki,
        Some(file) => certificates(file)?.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
    };
    Ok(TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography()).root_certs(roots).build())
}

/// Likewise for protocols other than HTTP.
#[cfg(any(feature = "broker-tls", feature = "postgres"))]
pub(crate) fn trusted_roots(ca_file: Option<&Path>) -> Result<rustls::RootCertStore, String> {
    let mut roots = rustls::RootCertStore::empty();
    match ca_file {
        Some(file) => _ = roots.add_parsable_certificates(certificates(file)?),
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
    }
    Ok(roots)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares the build aws-lc")]
pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Failure {
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), may_pass: false, retry_after: None }
    }

    pub fn of_response<B>(response: &Response<B>) -> Self {
        let status = response.status();
        let mut cause = format!("it answered {}", status.as_str());
        cause.extend(status.canonical_reason().map(|reason| format!(" {reason}")));
        if status.is_redirection() {
            cause += ", and redirects are not followed";
        }
        let may_pass = status.is_server_error()
            || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        let retry_after = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        Self { cause, may_pass, retry_after: retry_after.and_then(seconds_or_date) }
    }

    pub fn of_transport(error: &Error, agent: &Agent) -> Self {
        let cause = match error {
            Error::Timeout(_) => {
                let timeout = agent.config().timeouts().global.unwrap_or_default();
                format!("no answer within {}", format_duration(timeout.as_millis() as i64))
            }
            Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(tls) => return Self::of_tls(tls),
                None if error.kind() == ErrorKind::UnexpectedEof => {
                    "the connection was closed early".to_owned()
                }
                None => format!("the connection failed: {error}"),
            },
            Error::Rustls(tls) => return Self::of_tls(tls),
            Error::HostNotFound => "its host was not found".to_owned(),
            Error::ConnectionFailed => "the connection failed".to_owned(),
            Error::LargeResponseHeader(..) => return Self::lasting("the headers of its answer are too long"),
            Error::Http(_) | Error::BadUri(_) => {
                return Self::lasting("the request's URL or a header is too long or not valid");
            }
            _ => "its answer is not valid HTTP".to_owned(),
        };
        Self { cause, may_pass: true, retry_after: None }
    }

    fn of_tls(error: &rustls::Error) -> Self {
        let is_unknown = *error == rustls::CertificateError::UnknownIssuer.into();
        let hint = if is_unknown { "; `ca_file` names an authority to trust" } else { "" };
        Self::lasting(format!("TLS failed: {error}{hint}"))
    }
}

fn seconds_or_date(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let instant = u64::try_from(parse_instant(text, None).ok()?).ok()?;
        Duration::from_millis(instant).checked_sub(since_1970())
    })
}
