//! Connects to NATS, and refuses a server that cannot fence.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};

use super::Nats;
use crate::{Error, Result};

/// Before it, several racing writers can all win a compare-and-set on a replicated stream.
const OLDEST_VERSION: [u64; 3] = [2, 10, 27];
/// NATS may be starting too.
const CONNECT_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Connection {
    /// Split by commas. They may hold a password, so they are never shown.
    pub urls: String,
    /// Starts the names of its streams and subjects.
    pub name: String,
    /// `USER:PASSWORD`, or a token.
    pub login: Option<String>,
    /// A user's JWT and seed, or only an NKey seed.
    pub credentials_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// The files of the node's certificate and key.
    pub identity: Option<[PathBuf; 2]>,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("--cluster: {cause}"))
}

impl Connection {
    /// The addresses, and the login that they hold.
    fn addresses(&self) -> Result<(Vec<ServerAddr>, Option<String>)> {
        let (mut addresses, mut login) = (Vec::new(), None);
        for url in self.urls.split(',').map(str::trim) {
            let wrong =
                || refusal("write addresses like nats://HOST:4222 or tls://HOST:4222, split by commas");
            let (scheme, rest) = url
                .split_once("://")
                .filter(|(scheme, _)| ["nats", "tls"].contains(scheme))
                .ok_or_else(wrong)?;
            let (secret, host) =
                rest.rsplit_once('@').map_or((None, rest), |(secret, host)| (Some(secret), host));
            login = secret
                .map(|secret| percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned())
                .or(login);
            addresses.push(
                format!("{scheme}://{host}").parse().ok().filter(|_| !host.is_empty()).ok_or_else(wrong)?,
            );
        }
        Ok((addresses, login))
    }

    fn options(&self, login: Option<&str>, node: &str) -> Result<ConnectOptions> {
        let mut options = ConnectOptions::new()
            .name(format!("eventlets {node}"))
            .connection_timeout(Duration::from_secs(2))
            // A node must find another server before its lease is over.
            .ping_interval(Duration::from_secs(1))
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(50 * attempts.saturating_sub(1).min(10) as u64)
            })
            // A request that lacks permission is otherwise just never answered.
            .event_callback(|event| async move {
                if let Event::ServerError(error) = event {
                    tracing::warn!(%error, "NATS reports an error");
                }
            })
            .subscription_capacity(8192);
        options = match login.map(|login| (login, login.split_once(':'))) {
            Some((_, Some((user, password)))) => {
                options.user_and_password(user.to_owned(), password.to_owned())
            }
            Some((token, None)) => options.token(token.to_owned()),
            None => options,
        };
        let read = |file: &PathBuf| {
            std::fs::read_to_string(file)
                .map_err(|error| refusal(format!("cannot read {}: {error}", file.display())))
        };
        if let Some(file) = &self.credentials_file {
            let text = read(file)?;
            options = match text.trim() {
                seed if seed.starts_with("SU") => options.nkey(seed.to_owned()),
                _ => options.credentials(&text).map_err(|_| {
                    refusal(format!("{} holds neither a user's credentials nor an NKey seed", file.display()))
                })?,
            };
        }
        self.ca_file
            .iter()
            .chain(self.identity.iter().flatten())
            .try_for_each(|file| read(file).map(drop))?;
        if let Some(file) = &self.ca_file {
            options = options.require_tls(true).add_root_certificates(file.clone());
        }
        if let Some([certificate, key]) = self.identity.clone() {
            options = options.require_tls(true).add_client_certificate(certificate, key);
        }
        Ok(options)
    }

    pub(crate) async fn open(&self, node: &str) -> Result<Nats> {
        if !(1..=64).contains(&self.name.len())
            || !self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(refusal("a cluster's name has 1 to 64 letters, digits, - and _"));
        }
        let ((addresses, login), start) = (self.addresses()?, Instant::now());
        let options = || self.options(login.as_deref().or(self.login.as_deref()), node);
        let client = loop {
            let error = match options()?.connect(&addresses[..]).await {
                Ok(client) => break client,
                Err(error) => error,
            };
            let hint = match error.kind() {
                _ if error.to_string().contains("certificate") => {
                    "; --cluster-ca names an authority to trust"
                }
                ConnectErrorKind::Io | ConnectErrorKind::TimedOut | ConnectErrorKind::Dns
                    if start.elapsed() < CONNECT_WITHIN =>
                {
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    continue;
                }
                ConnectErrorKind::AuthorizationViolation => {
                    "; see EVENTLETS_CLUSTER_LOGIN and --cluster-credentials"
                }
                _ => "",
            };
            let places: Vec<_> =
                addresses.iter().map(|address| format!("{}:{}", address.host(), address.port())).collect();
            return Err(refusal(format!("cannot connect to NATS at {}: {error}{hint}", places.join(", "))));
        };
        check_version(&client)?;
        // One that is down now is checked if this node ever connects to it.
        for address in addresses.iter().filter(|_| addresses.len() > 1) {
            options()?.connect(address).await.map_or(Ok(()), |other| check_version(&other))?;
        }
        let info = client.server_info();
        if !info.jetstream && info.cluster.is_none() {
            return Err(refusal("the NATS server has no JetStream; start it with -js"));
        }
        Ok(Nats { client, name: self.name.clone(), trouble: Default::default() })
    }
}

fn is_recent(version: &str) -> bool {
    let (release, is_early) =
        version.split_once('-').map_or((version, false), |(release, _)| (release, true));
    let numbers: Vec<u64> = release.split('.').map_while(|part| part.parse().ok()).collect();
    numbers[..] > OLDEST_VERSION[..] || numbers == OLDEST_VERSION && !is_early
}

fn check_version(client: &Client) -> Result<()> {
    let Some(info) = client.try_server_info().filter(|info| !is_recent(&info.version)) else { return Ok(()) };
    Err(refusal(format!(
        "the NATS server at port {} has version {}, and a cluster needs 2.10.27 or later: an older one lets two nodes both \
         win a compare-and-set, so a stalled node could not be fenced",
        info.port, info.version
    )))
}

impl Nats {
    /// Of the server that it is connected to now.
    pub fn check_version(&self) -> Result<()> {
        check_version(&self.client)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        assert!(["2.10.27", "2.10.100", "2.11.0-RC.1", "3.0.0"].into_iter().all(is_recent));
        assert!(!["2.9.10", "2.9.100", "2.10.3", "2.10.27-RC.1", "", "dev"].into_iter().any(is_recent));
    }

    #[test]
    fn a_login_is_taken_out_of_the_addresses() {
        let connection =
            Connection { urls: "nats://a:1, tls://me:p%40ss@b:2".into(), ..Connection::default() };
        let (addresses, login) = connection.addresses().unwrap();
        assert_eq!(
            (addresses[1].host(), addresses[1].password(), login.as_deref()),
            ("b", None, Some("me:p@ss"))
        );
    }
}
