//! The sections of sources and sinks.

use serde::Deserialize;
use toml::Spanned;

use super::values::{at, delivery, filled, timeout, url, variable};
use super::{Destination, Hook, Mistake, Private, Sink, Source, Text, Url};
use crate::broker::{Link, Protocol, Tls, Topic};

const SCHEMES: [(&str, Protocol, bool, u16); 9] = [
    ("mqtt", Protocol::Mqtt, false, 1883),
    ("mqtts", Protocol::Mqtt, true, 8883),
    ("nats", Protocol::Nats, false, 4222),
    ("tls", Protocol::Nats, true, 4222),
    ("amqp", Protocol::Amqp, false, 5672),
    ("amqps", Protocol::Amqp, true, 5671),
    ("kafka", Protocol::Kafka, false, 9092),
    ("http", Protocol::Eventlets, false, 80),
    ("https", Protocol::Eventlets, true, 443),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section like [sources.NAME] or [sinks.NAME]")]
pub(super) struct WrittenLink {
    webhook: Option<Text>,
    webhook_env: Option<Text>,
    secret_env: Option<Text>,
    filter: Option<Text>,
    actions: Option<toml::Spanned<Vec<String>>>,
    delivery: Option<Text>,
    timeout: Option<Text>,
    broker: Option<Text>,
    topic: Option<Text>,
    #[serde(rename = "type")]
    event_type: Option<Text>,
    key: Option<Text>,
    stream: Option<Text>,
    start: Option<Text>,
    missing_offset: Option<Text>,
    client_id: Option<Text>,
    username: Option<Text>,
    password_env: Option<Text>,
    token_env: Option<Text>,
    credentials_file: Option<Text>,
    sasl: Option<Text>,
    tls: Option<Spanned<bool>>,
    ca_file: Option<Text>,
    cert_file: Option<Text>,
    key_file: Option<Text>,
    keys: Option<Text>,
    unroutable: Option<Text>,
}

/// `false` for the first word, which is the default.
fn is_second(text: Option<Text>, [first, second]: [&str; 2]) -> Result<bool, Mistake> {
    match text {
        Some(text) if text.get_ref() == second => Ok(true),
        Some(text) if text.get_ref() != first => Err(at(&text, format!("this is `{first}` or `{second}`"))),
        _ => Ok(false),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Source,
    PrivateSource,
    Sink,
}

type HostAndPort = (String, u16);

/// Its message never repeats the address, which may hold a password.
fn addresses(broker: &Text, purpose: Use) -> Result<(Protocol, bool, Vec<HostAndPort>), Mistake> {
    let (scheme, hosts) = broker.get_ref().split_once("://").unwrap_or_default();
    let applies = |protocol| protocol != Protocol::Eventlets || purpose == Use::PrivateSource;
    let &(_, protocol, is_encrypted, default_port) = SCHEMES
        .iter()
        .find(|(name, protocol, ..)| *name == scheme && applies(*protocol))
        .ok_or_else(|| {
            at(
                broker,
                "a broker starts with mqtt://, mqtts://, nats://, tls://, amqp://, amqps:// or kafka://; \
                 only a source with `keys` may name a server of ours, by http:// or https://",
            )
        })?;
    if hosts.contains('@') {
        return Err(at(broker, "put credentials in `username` and `password_env`, not in the address"));
    }
    let address = |text: &str| {
        let text = text.trim().trim_start_matches(&format!("{scheme}://")).trim_end_matches('/');
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (text, default_port),
        };
        let is_host = !host.is_empty()
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_[]:".contains(&byte));
        is_host.then(|| (host.to_owned(), port))
    };
    match hosts.split(',').map(address).collect::<Option<Vec<_>>>() {
        Some(all) if all.len() == 1 || matches!(protocol, Protocol::Nats | Protocol::Kafka) => {
            Ok((protocol, is_encrypted, all))
        }
        Some(_) => Err(at(broker, "only NATS and Kafka take several addresses")),
        None => Err(at(broker, format!("expected {scheme}://HOST:PORT"))),
    }
}

impl WrittenLink {
    pub fn source(mut self, name: &Text) -> Result<Source, Mistake> {
        let keys = self.keys.take();
        let event_type = self.event_type.take_if(|_| keys.is_none()).map(filled).transpose()?;
        self.actions.take().map_or(Ok(()), |actions| Err(at(&actions, "only a sink has `actions`")))?;
        let Some(keys) = keys else {
            return Ok(Source { event_type, private: None, link: self.link(name, Use::Source)? });
        };
        let (filter, refuses_wider) = (
            self.filter.take().map(Spanned::into_inner),
            is_second(self.unroutable.take(), ["widen", "refuse"])?,
        );
        let link = self.link(name, Use::PrivateSource)?;
        if matches!(link.protocol, Protocol::Amqp | Protocol::Kafka) || !link.topic.is_plain() {
            return Err(at(
                &keys,
                "sealed events come from a server of ours, or from NATS or MQTT on a topic with no wildcard or {name}",
            ));
        }
        Ok(Source {
            event_type,
            link,
            private: Some(Private { keys: filled(keys)?.into(), filter, refuses_wider }),
        })
    }

    pub fn sink(mut self, name: &Text) -> Result<Sink, Mistake> {
        let filter = match (self.filter.take(), self.actions.take()) {
            (filter, None) => filter.map(Spanned::into_inner).unwrap_or_default(),
            (None, Some(actions)) if !actions.get_ref().is_empty() => {
                let quoted: Vec<_> =
                    actions.get_ref().iter().map(|name| eventlets_expr::quoted(name)).collect();
                format!("type = 'PolicyAction' AND action IN ({})", quoted.join(", "))
            }
            (_, Some(actions)) => {
                return Err(at(&actions, "a sink has a `filter`, or else at least one of `actions`"));
            }
        };
        let delivery = self.delivery.take().as_ref().map_or(Ok("full"), delivery)?.to_owned();
        let destination = match self.broker {
            Some(_) => Destination::Broker(self.link(name, Use::Sink)?.into()),
            None => Destination::Webhook(self.hook(name)?),
        };
        Ok(Sink { filter, delivery, destination })
    }

    fn hook(mut self, name: &Text) -> Result<Hook, Mistake> {
        if self.webhook.is_none() && self.webhook_env.is_none() {
            return Err(at(name, format!("{name} needs `broker`, `webhook` or `webhook_env`")));
        }
        let url = url(name, "webhook", self.webhook.take(), self.webhook_env.take())?;
        if matches!(&url, Url::Written(template) if template.has_members()) {
            return Err(at(name, crate::webhook::NO_MEMBERS));
        }
        let secret = self.secret_env.take().ok_or_else(|| {
            at(
                name,
                format!("{name} needs `secret_env`: the variable with the secret that signs its requests"),
            )
        })?;
        let (timeout, ca_file) =
            (timeout(self.timeout.take())?, self.ca_file.take().map(|file| file.into_inner().into()));
        let hook = Hook { url, secret_variable: variable(&secret)?, timeout, ca_file };
        self.refuse_the_rest("a webhook").map(|()| hook)
    }

    fn link(mut self, name: &Text, purpose: Use) -> Result<Link, Mistake> {
        let needed =
            |text: Option<Text>, key: &str| text.ok_or_else(|| at(name, format!("{name} needs `{key}`")));
        let (protocol, is_encrypted, addresses) = addresses(&needed(self.broker.take(), "broker")?, purpose)?;
        let (is_source, is_ours) = (purpose != Use::Sink, protocol == Protocol::Eventlets);
        let topic = if is_ours { name.clone() } else { needed(self.topic.take(), "topic")? };
        let topic = Topic::parse(topic.get_ref(), protocol, is_source).map_err(|cause| at(&topic, cause))?;
        let [is_mqtt, is_nats, is_kafka] =
            [Protocol::Mqtt, Protocol::Nats, Protocol::Kafka].map(|other| protocol == other);
        let take = |text: &mut Option<Text>, applies: bool| text.take_if(|_| applies);
        let text = |text: &mut Option<Text>, applies: bool| take(text, applies).map(filled).transpose();
        let stream = text(&mut self.stream, is_nats)?;
        let has_offsets = is_source && (is_kafka || is_ours || stream.is_some());
        let login = match (text(&mut self.username, !is_ours)?, take(&mut self.password_env, !is_ours)) {
            (Some(username), Some(password)) => Some((username, variable(&password)?)),
            (None, None) => None,
            _ => return Err(at(name, "`username` and `password_env` go together")),
        };
        let sasl = match take(&mut self.sasl, is_kafka && login.is_some()) {
            Some(sasl) if !["plain", "scram-sha-256", "scram-sha-512"].contains(&sasl.get_ref().as_str()) => {
                return Err(at(&sasl, "`sasl` is plain, scram-sha-256 or scram-sha-512"));
            }
            sasl => sasl.map_or("plain".to_owned(), Spanned::into_inner),
        };
        let link = Link {
            protocol,
            addresses,
            topic,
            stream,
            login,
            sasl,
            tls: self.tls(name, is_encrypted)?,
            token_variable: take(&mut self.token_env, is_nats || is_ours)
                .as_ref()
                .map(variable)
                .transpose()?,
            credentials_file: text(&mut self.credentials_file, is_nats)?.map(Into::into),
            client_id: text(&mut self.client_id, is_mqtt)?,
            key: text(&mut self.key, is_kafka && !is_source)?,
            starts_at_latest: is_second(take(&mut self.start, has_offsets), ["earliest", "latest"])?,
            skips_missing: is_second(take(&mut self.missing_offset, has_offsets), ["fail", "skip"])?,
            timeout: timeout(self.timeout.take())?,
        };
        if is_ours && link.tls.as_ref().is_some_and(|tls| tls.identity.is_some()) {
            return Err(at(name, "a server of ours takes `token_env`, and no client certificate"));
        }
        self.refuse_the_rest(&format!("this {} of {protocol}", if is_source { "source" } else { "sink" }))
            .map(|()| link)
    }

    fn tls(&mut self, name: &Text, is_encrypted: bool) -> Result<Option<Tls>, Mistake> {
        let file = |text: &mut Option<Text>| text.take().map(|text| filled(text).map(Into::into)).transpose();
        let identity = match (file(&mut self.cert_file)?, file(&mut self.key_file)?) {
            (Some(certificate), Some(key)) => Some([certificate, key]),
            (None, None) => None,
            _ => return Err(at(name, "`cert_file` and `key_file` go together")),
        };
        let tls = Tls { ca_file: file(&mut self.ca_file)?, identity };
        let is_implied = is_encrypted || tls != Tls::default();
        match self.tls.take() {
            Some(stated) if is_implied && !stated.get_ref() => {
                Err(at(&stated, "the address or a certificate asks for TLS"))
            }
            stated => Ok((is_implied || stated.is_some_and(Spanned::into_inner)).then_some(tls)),
        }
    }

    /// A key that has no effect must not look as if it had.
    fn refuse_the_rest(self, kind: &str) -> Result<(), Mistake> {
        let Self {
            webhook,
            webhook_env,
            secret_env,
            filter,
            delivery,
            timeout,
            broker,
            topic,
            event_type,
            key,
            stream,
            start,
            missing_offset,
            client_id,
            username,
            password_env,
            token_env,
            credentials_file,
            sasl,
            tls,
            ca_file,
            cert_file,
            key_file,
            keys,
            unroutable,
            actions,
        } = self;
        let texts = [
            webhook,
            webhook_env,
            secret_env,
            filter,
            delivery,
            timeout,
            broker,
            topic,
            event_type,
            key,
            stream,
            start,
            missing_offset,
            client_id,
            username,
            password_env,
            token_env,
            credentials_file,
            sasl,
            ca_file,
            cert_file,
            key_file,
            keys,
            unroutable,
        ];
        let offset = texts
            .iter()
            .flatten()
            .map(Spanned::span)
            .chain(tls.map(|tls| tls.span()))
            .chain(actions.map(|actions| actions.span()))
            .map(|span| span.start)
            .min();
        offset.map_or(Ok(()), |offset| {
            Err(Mistake { message: format!("this key does not apply to {kind}"), offset })
        })
    }
}
