//! `eventlets.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use eventlets_model::time::parse_duration;
use serde::Deserialize;
use toml::Spanned;
use ureq::http::{HeaderName, HeaderValue, Method, header};

use crate::environment::Environment;
use crate::template::Template;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_CACHE: Duration = Duration::from_secs(60);
const DELIVERY_POLICIES: [&str; 4] = ["full", "recent", "change", "no"];
const HEADERS_OF_OUR_OWN: [&str; 3] = ["content-length", "transfer-encoding", "idempotency-key"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub services: BTreeMap<String, Service>,
    pub tables: BTreeMap<String, Table>,
    pub sinks: BTreeMap<String, Sink>,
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
    pub(crate) url: Url,
    pub(crate) secret_variable: String,
    pub(crate) timeout: Duration,
    pub(crate) ca_file: Option<PathBuf>,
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
            message: error.message().trim_end().replace("unknown field", "unknown key"),
            offset: error.span().map_or(0, |span| span.start),
        })?;
        Ok(Self {
            services: sections(file.services, WrittenService::check)?,
            tables: sections(file.tables, WrittenTable::check)?,
            sinks: sections(file.sinks, WrittenSink::check)?,
        })
    }
}

type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenFile {
    services: BTreeMap<Text, WrittenService>,
    tables: BTreeMap<Text, WrittenTable>,
    sinks: BTreeMap<Text, WrittenSink>,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section like [sinks.NAME]")]
struct WrittenSink {
    webhook: Option<Text>,
    webhook_env: Option<Text>,
    secret_env: Option<Text>,
    filter: Option<String>,
    delivery: Option<Text>,
    timeout: Option<Text>,
    ca_file: Option<PathBuf>,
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

impl WrittenSink {
    fn check(self, name: &Text) -> Result<Sink, Mistake> {
        let url = url(name, "webhook", self.webhook, self.webhook_env)?;
        if matches!(&url, Url::Written(template) if template.has_members()) {
            return Err(at(name, crate::webhook::NO_MEMBERS));
        }
        let secret = self.secret_env.ok_or_else(|| {
            at(
                name,
                format!("{name} needs `secret_env`: the variable with the secret that signs its requests"),
            )
        })?;
        Ok(Sink {
            filter: self.filter.unwrap_or_default(),
            delivery: self.delivery.as_ref().map_or(Ok("full"), delivery)?.to_owned(),
            url,
            secret_variable: variable(&secret)?,
            timeout: timeout(self.timeout)?,
            ca_file: self.ca_file,
        })
    }
}

fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Mistake {
    Mistake { message: message.into(), offset: place.span().start }
}

fn sections<W, T>(
    written: BTreeMap<Text, W>,
    check: impl Fn(W, &Text) -> Result<T, Mistake>,
) -> Result<BTreeMap<String, T>, Mistake> {
    let checked = |(name, section): (Text, W)| {
        if name.get_ref().is_empty() || name.get_ref().contains(char::is_control) {
            return Err(at(&name, "a name cannot be empty, or hold control characters"));
        }
        check(section, &name).map(|section| (name.into_inner(), section))
    };
    written.into_iter().map(checked).collect()
}

fn filled(text: Text) -> Result<String, Mistake> {
    if text.get_ref().trim().is_empty() || text.get_ref().contains('\0') {
        return Err(at(&text, "this cannot be empty, or hold a NUL character"));
    }
    Ok(text.into_inner())
}

fn url(name: &Text, key: &str, written: Option<Text>, from_variable: Option<Text>) -> Result<Url, Mistake> {
    match (written, from_variable) {
        (Some(url), None) => {
            Template::parse(url.get_ref()).map(Url::Written).map_err(|cause| at(&url, cause))
        }
        (None, Some(name)) => variable(&name).map(Url::Variable),
        _ => Err(at(name, format!("{name} needs either `{key}` or `{key}_env`"))),
    }
}

/// What fails here may be a secret in the wrong place, so the message does not repeat it.
fn variable(name: &Text) -> Result<String, Mistake> {
    let text = name.get_ref();
    let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !text.starts_with(crate::webhook::SECRET_PREFIX);
    match is_name {
        true => Ok(text.clone()),
        false => {
            Err(at(name, "this takes the name of an environment variable, like MY_SECRET, not its value"))
        }
    }
}

fn method(text: &Text) -> Result<Method, Mistake> {
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE]
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(text.get_ref()))
        .ok_or_else(|| at(text, "`method` is GET, POST, PUT, PATCH or DELETE"))
}

fn delivery(text: &Text) -> Result<&'static str, Mistake> {
    DELIVERY_POLICIES
        .into_iter()
        .find(|policy| policy.eq_ignore_ascii_case(text.get_ref()))
        .ok_or_else(|| at(text, "`delivery` is full, recent, change or no"))
}

fn duration(text: &Text) -> Result<Duration, Mistake> {
    let millis = parse_duration(text.get_ref()).map_err(|error| at(text, error.to_string()))?;
    Ok(Duration::from_millis(millis.unsigned_abs()))
}

fn timeout(text: Option<Text>) -> Result<Duration, Mistake> {
    let Some(text) = text else { return Ok(DEFAULT_TIMEOUT) };
    Some(duration(&text)?)
        .filter(|timeout| !timeout.is_zero() && *timeout <= MAX_TIMEOUT)
        .ok_or_else(|| at(&text, "`timeout` is between 1ms and 1h"))
}

fn number(key: &str, written: Option<Spanned<i64>>, least: u32, most: u32) -> Result<Option<u32>, Mistake> {
    let checked = |written: Spanned<i64>| {
        u32::try_from(*written.get_ref())
            .ok()
            .filter(|number| (least..=most).contains(number))
            .ok_or_else(|| at(&written, format!("`{key}` is between {least} and {most}")))
    };
    written.map(checked).transpose()
}
