//! `eventlets.toml`.

mod links;
mod outbound;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use ureq::http::{HeaderName, HeaderValue, Method, header};

use crate::broker::{Link, Protocol};
use crate::environment::Environment;
use crate::template::Template;
use links::WrittenLink;
#[cfg(feature = "mail")]
pub(crate) use outbound::Encryption;
pub use outbound::{Correlation, Reach, Relay};
use outbound::{WrittenCorrelation, WrittenReach, WrittenRelay};
use values::{at, duration, filled, method, number, sections, timeout, url, variable};

const DEFAULT_CACHE: Duration = Duration::from_secs(60);
const HEADERS_OF_OUR_OWN: [&str; 3] = ["content-length", "transfer-encoding", "idempotency-key"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub services: BTreeMap<String, Service>,
    pub tables: BTreeMap<String, Table>,
    pub sources: BTreeMap<String, Source>,
    pub sinks: BTreeMap<String, Sink>,
    pub outbound: Reach,
    pub mail: Option<Relay>,
    pub correlations: BTreeMap<String, Correlation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub message: String,
    /// The byte in the text.
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub(crate) url: Url,
    pub(crate) method: Method,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) concurrency: usize,
    pub(crate) headers: Vec<(HeaderName, Header)>,
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(crate) database: Database,
    pub(crate) rows: Rows,
    pub(crate) cache: Duration,
    pub(crate) timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    /// Which published events it gets, not yet parsed. Empty for all.
    pub filter: String,
    /// `full`, `recent`, `change` or `no`.
    pub delivery: String,
    pub(crate) destination: Destination,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Destination {
    Webhook(Hook),
    Broker(Box<Link>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hook {
    pub url: Url,
    pub secret_variable: String,
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// For events that have no `type`.
    pub event_type: Option<String>,
    pub private: Option<Private>,
    pub(crate) link: Link,
}

/// Of a source whose events are sealed.
#[derive(Clone, Debug, PartialEq)]
pub struct Private {
    pub keys: PathBuf,
    /// In place of those of the eventlets. It is not yet parsed.
    pub filter: Option<String>,
    /// Whether a filter that the broker cannot route exactly is an error.
    pub refuses_wider: bool,
}

impl Source {
    pub fn keeps_backlog(&self) -> bool {
        self.link.protocol != Protocol::Nats || self.link.stream.is_some()
    }

    pub fn takes_selectors(&self) -> bool {
        self.link.protocol == Protocol::Eventlets
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Url {
    Written(Template),
    Variable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Header {
    Written(HeaderValue),
    Variable { prefix: &'static str, variable: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres { variable: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rows {
    Keyed { table: String, key: String },
    Query(String),
}

impl Table {
    /// `None` for a table that is a query.
    pub fn key_column(&self) -> Option<&str> {
        if let Rows::Keyed { key, .. } = &self.rows { Some(key) } else { None }
    }
}

impl Url {
    pub fn resolve(&self, environment: &Environment<'_>) -> Result<Template, String> {
        match self {
            Self::Written(template) => Ok(template.clone()),
            Self::Variable(variable) => Template::parse(&environment.secret(variable)?)
                .map_err(|cause| format!("{variable}: {cause}")),
        }
    }
}

impl Settings {
    /// Reads no file and no environment variable.
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self::parse_without_bom(body)
            .map_err(|mistake| Mistake { offset: mistake.offset + text.len() - body.len(), ..mistake })
    }

    fn parse_without_bom(text: &str) -> Result<Self, Mistake> {
        let file: WrittenFile = toml::from_str(text).map_err(|error| Mistake {
            message: error
                .message()
                .trim_end()
                .replace("unknown field", "unknown key")
                .replace("expected i64", "expected a whole number"),
            offset: error.span().map_or(0, |span| span.start),
        })?;
        Ok(Self {
            services: sections(file.services, WrittenService::check)?,
            tables: sections(file.tables, WrittenTable::check)?,
            sources: sections(file.sources, WrittenLink::source)?,
            sinks: sections(file.sinks, WrittenLink::sink)?,
            outbound: file.outbound.check()?,
            mail: file.mail.map(WrittenRelay::check).transpose()?,
            correlations: sections(file.correlations, WrittenCorrelation::check)?,
        })
    }
}

type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenFile {
    services: BTreeMap<Text, WrittenService>,
    tables: BTreeMap<Text, WrittenTable>,
    sources: BTreeMap<Text, WrittenLink>,
    sinks: BTreeMap<Text, WrittenLink>,
    outbound: WrittenReach,
    mail: Option<WrittenRelay>,
    correlations: BTreeMap<Text, WrittenCorrelation>,
    // Other crates read these.
    contexts: IgnoredAny,
    producers: IgnoredAny,
    concepts: IgnoredAny,
    relationships: IgnoredAny,
    actions: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section like [services.NAME]")]
struct WrittenService {
    url: Option<Text>,
    url_env: Option<Text>,
    method: Option<Text>,
    timeout: Option<Text>,
    retries: Option<Spanned<i64>>,
    concurrency: Option<Spanned<i64>>,
    headers: BTreeMap<Text, Text>,
    headers_env: BTreeMap<Text, Text>,
    token_env: Option<Text>,
    ca_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section like [tables.NAME]")]
struct WrittenTable {
    sqlite: Option<Text>,
    postgres_env: Option<Text>,
    table: Option<Text>,
    key: Option<Text>,
    query: Option<Text>,
    cache: Option<Text>,
    timeout: Option<Text>,
}

impl WrittenService {
    fn check(self, name: &Text) -> Result<Service, Mistake> {
        Ok(Service {
            headers: self.headers()?,
            url: url(name, "url", self.url, self.url_env)?,
            method: self.method.as_ref().map_or(Ok(Method::POST), method)?,
            timeout: timeout(self.timeout)?,
            retries: number("retries", self.retries, 0, 100)?.unwrap_or(3),
            concurrency: number("concurrency", self.concurrency, 1, 1024)?.unwrap_or(64) as usize,
            ca_file: self.ca_file,
        })
    }

    fn headers(&self) -> Result<Vec<(HeaderName, Header)>, Mistake> {
        let mut headers = Vec::new();
        if let Some(token) = &self.token_env {
            let value = Header::Variable { prefix: "Bearer ", variable: variable(token)? };
            headers.push((header::AUTHORIZATION, value));
        }
        let written = self.headers.iter().map(|(name, value)| {
            let parsed = HeaderValue::from_str(value.get_ref());
            (
                name,
                parsed.map(Header::Written).map_err(|_| at(value, "a header cannot hold control characters")),
            )
        });
        let secret = self.headers_env.iter().map(|(name, value)| {
            (name, variable(value).map(|variable| Header::Variable { prefix: "", variable }))
        });
        for (name, value) in written.chain(secret) {
            let parsed = HeaderName::try_from(name.get_ref())
                .map_err(|_| at(name, format!("{:?} is not the name of a header", name.get_ref())))?;
            if HEADERS_OF_OUR_OWN.contains(&parsed.as_str()) {
                return Err(at(name, format!("the header {name} is set for each call, and cannot be given")));
            }
            if headers.iter().any(|(earlier, _)| *earlier == parsed) {
                return Err(at(name, format!("the header {name} is given twice")));
            }
            headers.push((parsed, value?));
        }
        Ok(headers)
    }
}

impl WrittenTable {
    fn check(self, name: &Text) -> Result<Table, Mistake> {
        let database = match (self.sqlite, self.postgres_env) {
            (Some(path), None) => Database::Sqlite(filled(path)?.into()),
            (None, Some(name)) => Database::Postgres { variable: variable(&name)? },
            _ => return Err(at(name, format!("{name} needs either `sqlite` or `postgres_env`"))),
        };
        let rows = match (self.table, self.key, self.query) {
            (Some(table), Some(key), None) => Rows::Keyed { table: filled(table)?, key: filled(key)? },
            (None, None, Some(query)) => Rows::Query(filled(query)?),
            _ => return Err(at(name, format!("{name} needs either `table` and `key`, or `query`"))),
        };
        let cache = self.cache.as_ref().map_or(Ok(DEFAULT_CACHE), duration)?;
        Ok(Table { database, rows, cache, timeout: timeout(self.timeout)? })
    }
}
