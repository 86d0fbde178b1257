//! Listing, showing and commanding single instances.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use eventlets_engine::{App, Command, CommandError, Portrait, Prototype, Status, Validity};
use eventlets_expr::Filter;
use eventlets_model::time::{format_duration, parse_duration};
use eventlets_model::{Block, KeyBuf, Number, OwnedEvent, Typing, Value, did_you_mean, excerpt, json};
use eventlets_node::{Action, Done, InstanceSearch};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::call::{instant, parse_filter, plain_text};
use super::json::{Object, Page};
use super::{Call, Reply};
use crate::problem::Problem;

pub(super) fn prototype<'a>(app: &'a App, name: &str) -> Result<&'a Prototype, Problem> {
    app.prototype(name).ok_or_else(|| {
        let hint = did_you_mean(name, app.prototypes().iter().map(|prototype| prototype.name.as_str()));
        Problem::not_found(format!("there is no eventlet `{}`{hint}", excerpt(name)))
    })
}

/// The instance that a path names.
#[derive(Clone)]
pub(super) struct Address {
    app: Arc<App>,
    pub eventlet: String,
    pub key: KeyBuf,
}

impl Address {
    pub fn of(call: &Call) -> Result<Self, Problem> {
        let app = call.shared.deployed().app.clone();
        let key = read_key(prototype(&app, &call.path[0])?, key_text(call)?)?;
        Ok(Self { app, eventlet: call.path[0].clone(), key })
    }

    fn portrait<'a>(&self, record: Option<&'a [u8]>) -> Result<Option<Portrait<'a>>, Problem> {
        let read = |record| {
            Portrait::read(prototype(&self.app, &self.eventlet)?, &self.key.text, record)
                .map_err(Problem::internal)
        };
        record.map(read).transpose()
    }

    fn absence(&self, portrait: Option<&Portrait<'_>>) -> Problem {
        let why = match portrait.map(|portrait| portrait.status) {
            Some(Status::Barred) => ": it was removed, and events do not create it again",
            Some(Status::Pending) => " yet: its events are kept until the eventlet is resumed",
            _ => "",
        };
        Problem::not_found(format!(
            "{} has no instance {}{why}",
            self.eventlet,
            excerpt(&self.key.as_key().to_string())
        ))
    }

    fn describe(&self, portrait: &Portrait<'_>) -> Result<Object, Problem> {
        Ok(describe(prototype(&self.app, &self.eventlet)?, portrait))
    }
}

/// Browsers and proxies take the segments `.` and `..` out of a path, and an empty one names no route.
pub(super) fn key_text(call: &Call) -> Result<&str, Problem> {
    match call.query.iter().rfind(|(name, _)| name == "keyText") {
        Some(_) if call.path[1] != "-" => {
            Err(Problem::bad_request("with `keyText`, write - for the key in the path"))
        }
        Some((_, text)) => Ok(text),
        None => Ok(&call.path[1]),
    }
}

/// It is a number only if that is spelt the same, and so names the same instance.
pub(super) fn single_key(text: &str) -> KeyBuf {
    let number = Number::infer(text).and_then(|number| KeyBuf::single(number.into()));
    number.filter(|key| key.text == text).unwrap_or_else(|| KeyBuf::of_text(text))
}

pub(super) fn read_key(prototype: &Prototype, segment: &str) -> Result<KeyBuf, Problem> {
    let (name, parts) = (&prototype.name, prototype.key.texts().collect::<Vec<_>>());
    if parts.is_empty() {
        let is_none = matches!(segment, "-" | "null");
        return is_none
            .then(KeyBuf::default)
            .ok_or_else(|| Problem::not_found(format!("{name} has no key; its one instance is `-`")));
    }
    if !prototype.key.is_compound() {
        return Ok(single_key(segment));
    }
    let (mut block, mut key) = (Block::default(), KeyBuf::compound());
    let is_read = serde_json::from_str::<&RawValue>(segment).is_ok()
        && json::decode(&format!("{{\"\":{segment}}}"), &Typing::default(), &mut block).is_ok()
        && matches!(block.event(0).get(""), Some(Value::Array(items)) if items.iter().len() == parts.len() && items.iter().all(|item| key.push(item).is_some()));
    is_read.then_some(key).ok_or_else(|| {
        Problem::bad_request(format!("the key of {name} is a JSON array of {}", parts.join(", ")))
    })
}

fn state_of(prototype: &Prototype, portrait: &Portrait<'_>) -> Vec<u8> {
    let mut json = Vec::new();
    prototype.program.show(portrait.state, &mut json).map_or_else(|| b"null".to_vec(), |()| json)
}

pub(super) fn describe_validity(validity: &Validity) -> Vec<u8> {
    Object::new()
        .put_some("timeout", validity.timeout.map(format_duration))
        .put_some(
            "rate",
            validity.rate.map(|rate| format!("{}/{}", rate.events, format_duration(rate.window))),
        )
        .put_some("at", validity.at.map(eventlets_model::time::format_instant))
        .put_some("until", validity.until.as_ref().map(Filter::text))
        .end()
}

fn describe(prototype: &Prototype, portrait: &Portrait<'_>) -> Object {
    let params = portrait
        .params
        .as_ref()
        .map_or("{}".to_owned(), |params| Value::Object(params.event().fields()).to_string());
    Object::new()
        .key(portrait.key.as_key())
        .put("status", portrait.status.as_str())
        .raw("state", state_of(prototype, portrait))
        .raw("params", params)
        .raw("validity", describe_validity(portrait.own_validity.as_deref().unwrap_or(&prototype.validity)))
        .time("expires", portrait.expires)
        .raw(
            "timers",
            portrait.timers.iter().fold(Object::new(), |timers, (due, name)| timers.time(name, *due)).end(),
        )
        .put("kept", portrait.kept_events)
        .put("waitingFor", &portrait.waits_for)
}

pub(super) fn cursor(key: &str) -> String {
    format!("k{}", URL_SAFE_NO_PAD.encode(key))
}

pub(super) fn read_cursor(text: &str) -> Result<String, String> {
    let key =
        text.strip_prefix('k').and_then(|key| String::from_utf8(URL_SAFE_NO_PAD.decode(key).ok()?).ok());
    key.filter(|key| key.len() <= eventlets_engine::shelf::MAX_KEY_BYTES)
        .ok_or_else(|| "it is not one that this server gave".to_owned())
}

pub(super) async fn list(call: Call) -> Reply {
    let (name, filter, limit) = (call.path[0].clone(), call.filter()?, call.limit()?);
    let status = call.choice("status", &Status::ALL.map(|status| (status.as_str(), status)))?;
    let after = call.param("cursor", read_cursor)?;
    let read_prefix = |text: &str| match text.len() <= eventlets_engine::shelf::MAX_KEY_BYTES {
        true => Ok(text.to_owned()),
        false => Err("it is longer than any key".to_owned()),
    };
    let prefix = call.param("prefix", read_prefix)?.unwrap_or_default();
    let (deployed, mut page) = (call.shared.deployed(), Page::new(limit));
    let prototype = prototype(&deployed.app, &name)?;
    let search = |after, limit| {
        call.shared.instances(InstanceSearch {
            eventlet: name.clone(),
            status,
            filter: filter.text().to_owned(),
            prefix: prefix.clone(),
            after,
            limit,
        })
    };
    let row = |key: &String, record: &serde_bytes::ByteBuf| {
        Ok(describe(prototype, &Portrait::read(prototype, key, record).map_err(Problem::internal)?).end())
    };
    page.fill(after, search, |key| cursor(key), row).await?;
    Ok(page.reply("instances"))
}

pub(super) async fn get(call: Call) -> Reply {
    let address = Address::of(&call)?;
    let Address { eventlet, key, .. } = address.clone();
    let record = call.shared.peek(eventlet, key).await?;
    match address.portrait(record.as_deref())? {
        Some(portrait) if portrait.status.is_live() => Ok(address.describe(&portrait)?.into_response()),
        other => Err(address.absence(other.as_ref())),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Instantiation {
    params: Option<Box<RawValue>>,
    validity: Option<GivenValidity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenValidity {
    timeout: Option<serde_json::Value>,
    rate: Option<String>,
    at: Option<serde_json::Value>,
    until: Option<String>,
}

/// Text like `"5m"`, or milliseconds.
pub(super) fn duration(value: &serde_json::Value) -> Result<i64, String> {
    parse_duration(&(plain_text(value) + if value.is_number() { "ms" } else { "" }))
        .map_err(|error| error.to_string())
}

impl GivenValidity {
    fn read(self) -> Result<Box<Validity>, String> {
        Ok(Box::new(Validity {
            timeout: self
                .timeout
                .map(|value| duration(&value).and_then(Validity::checked_timeout))
                .transpose()?,
            rate: self.rate.map(|text| text.parse()).transpose()?,
            at: self.at.map(|value| instant(&plain_text(&value))).transpose()?,
            until: self.until.map(|text| parse_filter(&text)).transpose()?,
        }))
    }
}

fn read_params(json: &RawValue) -> Result<OwnedEvent, Problem> {
    let mut block = Block::default();
    json::decode(json.get(), &Typing::default(), &mut block)
        .map_err(|_| Problem::bad_request("`params` must be an object, at most 128 levels deep"))?;
    Ok(block.event(0).into())
}

pub(super) async fn put(mut call: Call) -> Reply {
    let (address, given) = (Address::of(&call)?, call.json::<Instantiation>().await?);
    let params = given.params.as_deref().map(read_params).transpose()?;
    let validity = given
        .validity
        .map(GivenValidity::read)
        .transpose()
        .map_err(|cause| Problem::bad_request(format!("`validity`: {cause}")))?;
    let Address { eventlet, key, .. } = address.clone();
    let Done::Instance { obeyed, is_new, record, failure } =
        call.shared.act(Action::Put { eventlet, key, params, validity }).await?
    else {
        return Err(address.absence(None));
    };
    match (obeyed, failure) {
        (Ok(()), _) => {}
        (Err(error), Some(failure)) => return Err(Problem::unprocessable(format!("{error}: {failure}"))),
        (Err(error @ CommandError::KeyTooLong), _) => return Err(Problem::bad_request(error)),
        (Err(error), _) => return Err(Problem::conflict(error)),
    }
    let (status, record) =
        (if is_new { StatusCode::CREATED } else { StatusCode::OK }, record.map(|record| record.into_vec()));
    match address.portrait(record.as_deref())?.filter(|portrait| portrait.status.is_live()) {
        Some(portrait) => Ok((status, address.describe(&portrait)?).into_response()),
        None => {
            Ok((status, Object::new().key(address.key.as_key()).put("status", "removed")).into_response())
        }
    }
}

pub(super) async fn command(call: Call, command: Command) -> Reply {
    let address = Address::of(&call)?;
    let Address { eventlet, key, .. } = address.clone();
    let Done::Instance { obeyed, record, .. } =
        call.shared.act(Action::Command { eventlet, key, command }).await?
    else {
        return Err(address.absence(None));
    };
    let portrait = address.portrait(record.as_ref().map(|record| &record[..]))?;
    obeyed.map_err(|_| address.absence(portrait.as_ref()))?;
    let (key, status) = match portrait.as_ref().filter(|portrait| portrait.status.is_live()) {
        Some(portrait) => (&portrait.key, portrait.status.as_str()),
        None => (&address.key, "removed"),
    };
    Ok(Object::new().key(key.as_key()).put("status", status).into_response())
}
