//! Users, categories, services and their revisions; and calling those.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use eventlets_connect::Exchange;
use eventlets_model::excerpt;
use eventlets_registry::{Actor, Binding, NewRevision, NewService, Registry};
use serde_json::{Map, Value, json};

use super::call::from_json;
use super::desk::MAX_BODY_BYTES;
use super::json::Page;
use super::subscriptions::new_id;
use super::{Call, Reply};
use crate::desk::{Caller, Desk};
use crate::problem::Problem;

type Outcome<T = Value> = eventlets_registry::Result<T>;

const MAX_REQUEST_BYTES: usize = 4 << 20;

fn as_actor<T>(call: &Call, act: impl FnOnce(Actor<'_>) -> T) -> T {
    let deployed = call.shared.deployed();
    act(Actor {
        token: call.token(),
        is_admin: call.is_admin(),
        may_reach: &|address| deployed.outbound.allows(address),
    })
}

/// `null` is no content, and the result of a `POST` is new.
async fn respond(call: &Call, desk: &Desk, work: impl FnOnce(&mut Registry, Actor<'_>) -> Outcome) -> Reply {
    let result = desk.with_registry(|registry| as_actor(call, |actor| work(registry, actor))).await?;
    let status = if call.operation.starts_with("add") { StatusCode::CREATED } else { StatusCode::OK };
    Ok(match result {
        Value::Null => StatusCode::NO_CONTENT.into_response(),
        json => (status, [(header::CONTENT_TYPE, "application/json")], json.to_string()).into_response(),
    })
}

pub(super) type Lister = for<'a> fn(&'a Registry, u64) -> Box<dyn Iterator<Item = (u64, Value)> + 'a>;

pub(super) async fn list(call: Call, desk: Arc<Desk>, name: &str, all_after: Lister) -> Reply {
    let (after, mut page) = (call.number("cursor")?.unwrap_or(0), Page::new(call.limit()?));
    let fill = |registry: &mut Registry| {
        let mut last = after;
        for (id, item) in all_after(registry, after) {
            if page.is_full() {
                page.next = Some(last.to_string());
                break;
            }
            page.push(item.to_string().into());
            last = id;
        }
        Ok(())
    };
    desk.with_registry(fill).await?;
    Ok(page.reply(name))
}

pub(super) async fn get(call: Call, desk: Arc<Desk>, find: fn(&Registry, &str) -> Outcome) -> Reply {
    respond(&call, &desk, |registry, _| find(registry, &call.path[0])).await
}

pub(super) async fn delete(
    call: Call,
    desk: Arc<Desk>,
    delete: fn(&mut Registry, &str, Actor<'_>) -> Outcome<()>,
) -> Reply {
    respond(&call, &desk, |registry, actor| delete(registry, &call.path[0], actor).map(|()| Value::Null))
        .await
}

pub(super) async fn change(
    mut call: Call,
    desk: Arc<Desk>,
    change: fn(&mut Registry, &str, Value, Actor<'_>) -> Outcome,
) -> Reply {
    let patch = call.json().await?;
    respond(&call, &desk, |registry, actor| change(registry, &call.path[0], patch, actor)).await
}

pub(super) async fn put_user(mut call: Call, desk: Arc<Desk>) -> Reply {
    let (given, access) = (call.json().await?, &call.shared.access);
    let is_token = |name: &str| !name.is_empty() && access.has_tokens() && access.named(name).is_some();
    respond(&call, &desk, |registry, _| {
        registry.put_user(call.path.first().map(String::as_str), given, &is_token)
    })
    .await
}

pub(super) async fn put_category(mut call: Call, desk: Arc<Desk>) -> Reply {
    let given = call.json().await?;
    respond(&call, &desk, |registry, _| registry.put_category(call.path.first().map(String::as_str), given))
        .await
}

/// The body is JSON that `read` takes, or else just a document. Parsing a document and fetching one both block.
async fn read_new<T: Send + 'static>(
    call: &mut Call,
    read: fn(Value) -> Outcome<T>,
    around: fn(Value) -> Value,
    revision_of: fn(&mut T) -> Option<&mut NewRevision>,
) -> Result<T, Problem> {
    let (body, shared) = (call.bytes(MAX_BODY_BYTES, |_| Ok(())).await?, call.shared.clone());
    let (token, is_admin, deployed) = (call.token().to_owned(), call.is_admin(), shared.deployed());
    let endpoint = call.text("endpoint");
    let work = move || {
        let start = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii().first();
        let start =
            start.ok_or_else(|| Problem::bad_request("the body is empty; send JSON, OpenAPI or WSDL"))?;
        let given = matches!(start, b'{' | b'[' | b'/').then(|| from_json::<Value>(&body)).transpose()?;
        let given = given.filter(|it| it.get("openapi").is_none() && it.get("swagger").is_none());
        if given.is_some() && endpoint.is_some() {
            return Err(Problem::bad_request(
                "the parameter `endpoint` goes with a document alone; in JSON it is a member",
            ));
        }
        let (is_document, mut new) =
            (given.is_none(), read(given.unwrap_or_else(|| around(json!({ "endpoint": endpoint }))))?);
        let Some(revision) = revision_of(&mut new) else { return Ok(new) };
        if let Some(url) = revision.document_url() {
            Actor { token: &token, is_admin, may_reach: &|address| deployed.outbound.allows(address) }
                .check_reach("the `documentUrl`", url)?;
            let fetched = deployed.outbound.fetch(&Exchange::get(url));
            revision.describe(
                &fetched.map_err(|cause| {
                    Problem::unprocessable(format!("cannot fetch the `documentUrl`: {cause}"))
                })?,
                false,
            )?;
        } else if is_document {
            revision.describe(&body, false)?;
        }
        Ok(new)
    };
    shared.blocking(&shared.limits.downloads, work).await
}

pub(super) async fn add_service(mut call: Call, desk: Arc<Desk>) -> Reply {
    let new =
        read_new(&mut call, NewService::read, |it| json!({ "revision": it }), |new| new.revision.as_mut())
            .await?;
    respond(&call, &desk, |registry, actor| registry.add_service(new, actor)).await
}

pub(super) async fn add_revision(mut call: Call, desk: Arc<Desk>) -> Reply {
    let new = read_new(&mut call, NewRevision::read, |it| it, |new| Some(new)).await?;
    respond(&call, &desk, |registry, actor| registry.add_revision(&call.path[0], new, actor)).await
}

pub(super) async fn document(call: Call, desk: Arc<Desk>) -> Reply {
    let text = desk.with_registry(|registry| registry.document(&call.path[0]).map(str::to_owned)).await?;
    // It is somebody's text, which a browser must not take for a page.
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
}

pub(super) async fn tag(call: Call, desk: Arc<Desk>, is_wanted: bool) -> Reply {
    respond(&call, &desk, |registry, actor| registry.tag(&call.path[0], &call.path[1], is_wanted, actor))
        .await
}

fn binding(call: &Call) -> Result<Binding, Problem> {
    let names = ["service", "category", "tag", "where", "strategy", "operation"];
    let mut given: Map<_, _> =
        names.into_iter().filter_map(|name| Some((name.to_owned(), call.text(name)?.into()))).collect();
    given.extend(call.number("revision")?.map(|id| ("revision".to_owned(), id.into())));
    Ok(eventlets_registry::read(given.into())?)
}

pub(super) async fn query(call: Call, desk: Arc<Desk>) -> Reply {
    let (query, wants_inactive, page) =
        (binding(&call)?, call.flag("inactive")?, (call.number("cursor")?.unwrap_or(0), call.limit()?));
    respond(&call, &desk, |registry, actor| {
        let (found, has_more) = registry.query(&query, wants_inactive, page, actor.token)?;
        let next = found.last().filter(|_| has_more).map(|last| last["id"].to_string());
        Ok(json!({ "revisions": found, "next": next }))
    })
    .await
}

pub(super) async fn feed(mut call: Call, desk: Arc<Desk>) -> Reply {
    let events = match call.json().await? {
        Value::Array(all) => all,
        one => vec![one],
    };
    let is_barred =
        |event: &&Value| call.grant.as_ref().is_some_and(|grant| !grant.allows_type(event["type"].as_str()));
    if let Some(event) = events.iter().find(is_barred) {
        let detail = format!(
            "the token may not publish the type {}; none was taken",
            excerpt(&event["type"].to_string())
        );
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    let accepted = json!({ "accepted": events.len() });
    respond(&call, &desk, |registry, actor| registry.feed(events, actor.token).map(|()| accepted)).await
}

pub(super) async fn session(call: Call, desk: Arc<Desk>, begins: bool) -> Reply {
    respond(&call, &desk, |registry, actor| {
        registry.note_session(actor.token, begins);
        Ok(Value::Null)
    })
    .await
}

pub(super) async fn invoke(mut call: Call) -> Reply {
    let permit = call.shared.limits.invocations.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Problem::overloaded("too many calls are in flight"))?;
    let (binding, body) = (binding(&call)?.to_string(), call.bytes(MAX_REQUEST_BYTES, |_| Ok(())).await?);
    let request = from_json::<Box<serde_json::value::RawValue>>(&body)?.get().to_owned();
    let key = call.header("idempotency-key").map_or_else(new_id, |key| Ok(key.to_owned()))?;
    // A call that has gone out is counted, even if its caller does not wait.
    let invoke = crate::desk::invoke(
        call.shared.clone(),
        Caller::Token(call.token().to_owned()),
        binding,
        request,
        key,
    );
    let (revision, reply) =
        tokio::spawn(async move { (invoke.await, permit).0 }).await.map_err(Problem::internal)??;
    Ok(([("content-type", "application/json"), ("eventlets-revision", &revision.to_string())], reply)
        .into_response())
}
