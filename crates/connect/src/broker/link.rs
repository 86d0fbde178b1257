//! The way to one topic of one broker.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::{Broker, Routes, Topic};
use crate::environment::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Mqtt,
    Nats,
    Amqp,
    Kafka,
    Eventlets,
}

impl fmt::Display for Protocol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Mqtt => "MQTT",
            Self::Nats => "NATS",
            Self::Amqp => "AMQP",
            Self::Kafka => "Kafka",
            Self::Eventlets => "Eventlets",
        })
    }
}

impl Protocol {
    fn broker(self) -> Option<&'static dyn Broker> {
        #[allow(unreachable_patterns, reason = "it depends on the features")]
        match self {
            #[cfg(feature = "mqtt")]
            Self::Mqtt => Some(&super::mqtt::Mqtt),
            #[cfg(feature = "nats")]
            Self::Nats => Some(&super::nats::Nats),
            #[cfg(feature = "amqp")]
            Self::Amqp => Some(&super::amqp::Amqp),
            #[cfg(feature = "kafka")]
            Self::Kafka => Some(&super::kafka::Kafka),
            Self::Eventlets => Some(&super::eventlets::Eventlets),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tls {
    pub ca_file: Option<PathBuf>,
    /// The files of the client's certificate and key.
    pub identity: Option<[PathBuf; 2]>,
}

/// As `eventlets.toml` has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub protocol: Protocol,
    /// Hosts with their ports. There is at least one.
    pub addresses: Vec<(String, u16)>,
    pub topic: Topic,
    pub stream: Option<String>,
    /// The user's name, and the variable with the password.
    pub login: Option<(String, String)>,
    pub sasl: String,
    pub token_variable: Option<String>,
    pub credentials_file: Option<PathBuf>,
    pub tls: Option<Tls>,
    pub client_id: Option<String>,
    /// The attribute that is a Kafka message's key.
    pub key: Option<String>,
    pub starts_at_latest: bool,
    pub skips_missing: bool,
    pub timeout: Duration,
}

impl Link {
    /// Where to read a partition or stream that has the offsets `present`, of which the last is yet to come.
    pub fn resume(
        &self,
        place: &str,
        saved: Option<u64>,
        present: RangeInclusive<u64>,
        is_first: bool,
    ) -> Result<u64, String> {
        let (&first, &next) = (present.start(), present.end());
        match saved {
            // A partition that was added later has had no reader yet.
            None => Ok(if self.starts_at_latest && is_first { next } else { first }),
            Some(saved) if present.contains(&saved) => Ok(saved),
            Some(saved) if self.skips_missing => {
                tracing::warn!(
                    place,
                    saved,
                    first,
                    "the saved offset no longer exists, so reading skips to the earliest"
                );
                Ok(first)
            }
            Some(saved) => Err(format!(
                "the saved offset {saved} of {place} no longer exists: the broker has {first} up to {next}; \
                 `missing_offset = \"skip\"` goes on from its earliest"
            )),
        }
    }
}

/// A link with its secrets, and with the whole paths of its files.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub link: Link,
    pub broker: &'static dyn Broker,
    pub login: Option<(String, String)>,
    pub token: Option<String>,
    pub routes: Option<Routes>,
}

impl Endpoint {
    pub fn new(link: &Link, environment: &Environment<'_>) -> Result<Self, String> {
        let (protocol, mut link) = (link.protocol, link.clone());
        let broker = protocol.broker().ok_or_else(|| {
            format!(
                "this binary has no {protocol}; build it with `--features {}`",
                protocol.to_string().to_lowercase()
            )
        })?;
        let of_tls = link
            .tls
            .iter_mut()
            .flat_map(|tls| tls.ca_file.iter_mut().chain(tls.identity.iter_mut().flatten()));
        for file in of_tls.chain(&mut link.credentials_file) {
            *file = environment.folder.join(&file);
            std::fs::File::open(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        }
        let login = link.login.as_ref().map(|(username, variable)| {
            environment.secret(variable).map(|password| (username.clone(), password))
        });
        let token = link.token_variable.as_ref().map(|variable| environment.secret(variable));
        Ok(Self { broker, login: login.transpose()?, token: token.transpose()?, link, routes: None })
    }

    /// What to subscribe to.
    pub fn filters(&self) -> Vec<String> {
        let topic = &self.link.topic;
        self.routes.as_ref().map_or_else(
            || vec![topic.filter()],
            |it| it.subjects.iter().map(|parts| topic.followed_by(parts)).collect(),
        )
    }

    /// `None` if it is not one of those.
    pub fn parts_of(&self, topic: &str) -> Option<Vec<(String, String)>> {
        if self.routes.is_some() { self.link.topic.read_rest(topic) } else { self.link.topic.read(topic) }
    }

    pub fn addresses(&self) -> Vec<String> {
        self.link.addresses.iter().map(|(host, port)| format!("{host}:{port}")).collect()
    }
}
