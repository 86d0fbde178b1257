//! A request that has been let in, and reading its parts.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request};
use axum::http::{HeaderMap, StatusCode, header};
use eventlets_expr::Filter;
use eventlets_gate::Grant;
use eventlets_model::time::{INSTANTS, parse_instant};
use eventlets_model::{Millis, Place, did_you_mean, excerpt};
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::operations::{Operation, Permit};
use crate::problem::Problem;
use crate::shared::Shared;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
const MAX_JSON_BYTES: usize = 4 << 20;

pub(super) struct Call {
    pub shared: Arc<Shared>,
    /// `None` where no token is needed.
    pub grant: Option<Arc<Grant>>,
    /// The values of the path's parameters, in order.
    pub path: Vec<String>,
    pub headers: HeaderMap,
    pub query: Vec<(String, String)>,
    pub operation: &'static str,
    /// Whether another node of the cluster has passed it on.
    pub is_errand: bool,
    /// Never locked: the mutex only lets a call be borrowed across an await.
    pub body: Mutex<Body>,
}

impl Call {
    pub fn new(shared: &Arc<Shared>, operation: &Operation, request: Request) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let grant = match (operation.permit, operation.permit.role()) {
            (Permit::Anyone, _) => None,
            (_, None) => Some(shared.access.identify(&parts.headers)?),
            (_, Some(role)) => Some(shared.access.grant(&parts.headers, role)?),
        };
        if matches!(operation.permit, Permit::ReadState | Permit::Act)
            && grant.as_ref().is_some_and(|grant| grant.is_limited())
        {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "a token that is limited to event types can read or publish only events",
            ));
        }
        let mut path = Vec::new();
        if operation.path.contains('{') {
            for (_, segment) in operation
                .path
                .split('/')
                .zip(parts.uri.path().split('/'))
                .filter(|(pattern, _)| pattern.starts_with('{'))
            {
                let decoded = percent_encoding::percent_decode_str(segment).decode_utf8();
                path.push(
                    decoded
                        .map_err(|_| Problem::bad_request("the path is not percent-encoded UTF-8"))?
                        .into_owned(),
                );
            }
        }
        let query: Vec<(String, String)> = match parts.uri.query() {
            Some(_) => Query::try_from_uri(&parts.uri).map_err(Problem::bad_request)?.0,
            None => Vec::new(),
        };
        // A misspelt `filter` or `dryRun` must not be taken for none.
        if let Some((name, _)) = query
            .iter()
            .find(|(name, _)| operation.permit != Permit::Anyone && !operation.query.contains(&name.as_str()))
        {
            let hint = did_you_mean(name, operation.query.iter().copied());
            return Err(Problem::bad_request(format!(
                "this route has no parameter `{}`{hint}",
                excerpt(name)
            )));
        }
        Ok(Self {
            shared: shared.clone(),
            grant,
            path,
            headers: parts.headers,
            query,
            operation: operation.id,
            is_errand: false,
            body: body.into(),
        })
    }

    /// An empty one is absent.
    pub fn param<T>(
        &self,
        name: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        let value = self.query.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str());
        value
            .filter(|value| !value.is_empty())
            .map(read)
            .transpose()
            .map_err(|cause| Problem::bad_request(format!("`{name}`: {cause}")))
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Problem> {
        let names = || {
            format!("write one of {}", choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
        };
        self.param(name, |text| {
            choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value).ok_or_else(names)
        })
    }

    /// Giving it without a value sets it.
    pub fn flag(&self, name: &str) -> Result<bool, Problem> {
        Ok(self
            .choice(name, &[("true", true), ("false", false)])?
            .unwrap_or(self.query.iter().any(|(given, _)| given == name)))
    }

    pub fn limit(&self) -> Result<usize, Problem> {
        let read = |text: &str| {
            text.parse().ok().filter(|&limit| limit > 0).ok_or_else(|| "write a number from 1 up".to_owned())
        };
        Ok(self.param("limit", read)?.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT))
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Problem> {
        self.param(name, |text| text.parse().map_err(|_| "write a whole number".to_owned()))
    }

    pub fn time(&self, name: &str) -> Result<Option<Millis>, Problem> {
        self.param(name, instant)
    }

    pub fn filter(&self) -> Result<Filter, Problem> {
        Ok(self.param("filter", parse_filter)?.unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.param(name, |text| Ok(text.to_owned())).ok().flatten()
    }

    /// Empty on a server without tokens.
    pub fn token(&self) -> &str {
        self.grant.as_ref().map_or("", |grant| grant.name())
    }

    pub fn is_admin(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.has(eventlets_gate::Role::Admin))
    }

    /// The URL of a path on this server, as the caller has reached it.
    pub fn url_of(&self, path: &str) -> String {
        let is_secure = self.shared.config.tls.is_some() || self.header("x-forwarded-proto") == Some("https");
        format!(
            "http{}://{}{path}",
            if is_secure { "s" } else { "" },
            self.header("host").unwrap_or("localhost")
        )
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok())
    }

    /// `make_room` is told each length before the body is let grow to it.
    pub async fn bytes(
        &mut self,
        limit: usize,
        mut make_room: impl FnMut(usize) -> Result<(), Problem>,
    ) -> Result<Vec<u8>, Problem> {
        let mut admit = |len: usize| match len > limit {
            true => Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is larger than the limit of {} MiB", limit >> 20),
            )),
            false => make_room(len),
        };
        let stated =
            self.header(header::CONTENT_LENGTH.as_str()).and_then(|text| text.parse().ok()).unwrap_or(0);
        admit(stated)?;
        let (mut bytes, mut pieces) =
            (Vec::with_capacity(stated), std::mem::take(self.body.get_mut()).into_data_stream());
        while let Some(piece) = pieces.next().await {
            let piece = piece
                .map_err(|error| Problem::bad_request(format!("the body did not arrive whole: {error}")))?;
            if bytes.len() + piece.len() > stated {
                admit(bytes.len() + piece.len())?;
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    pub async fn json<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        from_json(&self.bytes(MAX_JSON_BYTES, |_| Ok(())).await?)
    }
}

/// An empty body is an empty object.
pub(super) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Problem::bad_request(format!("cannot read the body: {error}")))
}

pub(super) fn parse_filter(text: &str) -> Result<Filter, String> {
    Filter::parse(text)
        .map_err(|error| format!("{}{}", error.message, Place::in_source("", text, error.offset).snippet()))
}

/// RFC 3339 or a relative, or epoch milliseconds.
pub(super) fn instant(text: &str) -> Result<Millis, String> {
    let time = text.parse().or_else(|_| parse_instant(text, None));
    let time = time
        .map_err(|error| format!("{:?} is not a time like 2026-01-31T12:00:00Z: {error}", excerpt(text)))?;
    if INSTANTS.contains(&time) { Ok(time) } else { Err("it is not within the years 1 to 9999".to_owned()) }
}

/// A duration or an instant in a body may be text or a number.
pub(super) fn plain_text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
