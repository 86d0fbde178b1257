//! `POST /v1/events`.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use eventlets_gate::{Grant, Role};
use eventlets_input::{Body, BodyReader, Decoded, Format};
use eventlets_model::{Event, Value, excerpt, family};
use eventlets_node::{Idempotency, LetterCause, Receipt};
use tokio::sync::OwnedSemaphorePermit;

use super::json::Object;
use super::{Call, Reply};
use crate::backend::Batch;
use crate::problem::Problem;
use crate::shared::{INTAKE_BYTES, Shared};

const MAX_BODY_BYTES: usize = 16 << 20;
/// A request counts as at least this large, which bounds their number too.
const MIN_SHARE_BYTES: usize = 4 << 10;
/// A larger body is not decoded on a thread that serves connections.
const MAX_INLINE_BYTES: usize = 256 << 10;
const MAX_BACKLOG: Duration = Duration::from_secs(2);
const MAX_LISTED_REJECTS: usize = 10_000;
const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

/// A request's share of the memory for intake.
#[derive(Default)]
struct Share(Option<OwnedSemaphorePermit>);

impl Share {
    fn grow_to(&mut self, bytes: usize, shared: &Shared) -> Result<(), Problem> {
        let more = bytes
            .clamp(MIN_SHARE_BYTES, INTAKE_BYTES)
            .saturating_sub(self.0.as_ref().map_or(0, |held| held.num_permits()));
        if more > 0 {
            let more = shared.limits.intake_bytes.clone().try_acquire_many_owned(more as u32);
            let mut more = more
                .map_err(|_| Problem::overloaded("too many events are waiting; none of these was taken"))?;
            self.0.take().into_iter().for_each(|held| more.merge(held));
            self.0 = Some(more);
        }
        Ok(())
    }
}

/// What the reply says beside the receipt.
struct Remarks {
    rejects: Vec<(u64, Option<usize>, String)>,
    reject_count: usize,
    warnings: Vec<String>,
    layout: Option<String>,
}

pub(super) async fn publish(mut call: Call) -> Reply {
    let shared = call.shared.clone();
    if shared.limits.backlog.age() > MAX_BACKLOG {
        return Err(Problem::overloaded("the engine is behind; none of these events was taken"));
    }
    let mut share = Share::default();
    let body = call.bytes(MAX_BODY_BYTES, |bytes| share.grow_to(bytes, &shared)).await?;
    let (body, format) = match call.headers.contains_key("ce-specversion") {
        true if call
            .header("content-encoding")
            .is_some_and(|name| !name.eq_ignore_ascii_case("identity")) =>
        {
            let cause = "the data of a CloudEvent in binary mode cannot have a Content-Encoding";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
        }
        true => (cloud_event(&call.headers, &body), Some(Format::Json)),
        false => (body, format_of(&call)?),
    };
    let (idempotency, grant) = (idempotency(&call, &body)?, call.grant.take());
    let reader = own_reader(&call)?;
    let body_hash = idempotency.as_ref().map_or(0, |idempotency| idempotency.body);
    let (batch, remarks, text_bytes) = if body.len() <= MAX_INLINE_BYTES && !body.starts_with(b"\x1f\x8b") {
        prepare(&shared, body, format, reader, grant, idempotency)?
    } else {
        let for_work = shared.clone();
        shared
            .blocking(&shared.limits.large_bodies, move || {
                prepare(&for_work, body, format, reader, grant, idempotency)
            })
            .await?
    };
    share.grow_to(text_bytes, &shared)?;
    let (receipt, is_repeat) = shared.publish(batch, share).await?;
    if receipt.body != body_hash {
        return Err(Problem::unprocessable(
            "this Idempotency-Key came with another body within the last 24 hours",
        ));
    }
    if !is_repeat {
        shared.metrics.count_batch(&receipt, remarks.reject_count);
    }
    Ok(describe(receipt, remarks).into_response())
}

/// For a request that has reading options of its own.
fn own_reader(call: &Call) -> Result<Option<Box<BodyReader>>, Problem> {
    let parameters = call.header("content-type").into_iter().flat_map(|value| value.split(';'));
    let is_news =
        |name: &&str| !name.eq_ignore_ascii_case("utf-8") || call.shared.config.input.encoding.is_some();
    let charset = (parameters.filter_map(|parameter| parameter.split_once('=')))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
        .map(|(_, name)| name.trim().trim_matches('"'))
        .filter(is_news);
    if charset.is_none() && call.query.is_empty() {
        return Ok(None);
    }
    let mut options = call.shared.deployed().reader.options().clone();
    let given = call.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in charset.map(|name| ("encoding", name)).into_iter().chain(given) {
        options.set(name, value).map_err(|cause| Problem::bad_request(format!("`{name}`: {cause}")))?;
    }
    Ok(Some(Box::new(BodyReader::new(options))))
}

fn format_of(call: &Call) -> Result<Option<Format>, Problem> {
    if let Some(encoding) = call
        .header("content-encoding")
        .filter(|name| !["gzip", "x-gzip", "identity"].iter().any(|known| known.eq_ignore_ascii_case(name)))
    {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("the body can be gzipped, but not `{}`", excerpt(encoding)),
        ));
    }
    let media_type =
        call.header("content-type").and_then(|value| value.split(';').next()).unwrap_or("").trim();
    let ends_with = |end: &str| {
        media_type
            .len()
            .checked_sub(end.len())
            .and_then(|at| media_type.get(at..))
            .is_some_and(|tail| tail.eq_ignore_ascii_case(end))
    };
    let endings = [
        ("ndjson", Format::JsonLines),
        ("json", Format::Json),
        ("jsonl", Format::JsonLines),
        ("csv", Format::Csv),
        ("tab-separated-values", Format::Tsv),
        ("xml", Format::Xml),
    ];
    Ok(endings.into_iter().find(|(end, _)| ends_with(end)).map(|(_, format)| format))
}

/// Turns a CloudEvent in binary mode into one in structured mode.
fn cloud_event(headers: &HeaderMap, data: &[u8]) -> Vec<u8> {
    let mut event = Object::new();
    for (name, value) in headers {
        let name =
            if name == "content-type" { Some("datacontenttype") } else { name.as_str().strip_prefix("ce-") };
        if let Some(name) = name {
            event = event.put(name, percent_encoding::percent_decode(value.as_bytes()).decode_utf8_lossy());
        }
    }
    match (serde_json::from_slice::<&serde_json::value::RawValue>(data), str::from_utf8(data)) {
        _ if data.is_empty() => event,
        (Ok(json), _) => event.raw("data", json.get()),
        (_, Ok(text)) => event.put("data", text),
        _ => {
            event.put("data_base64", base64::Engine::encode(&base64::engine::general_purpose::STANDARD, data))
        }
    }
    .end()
}

/// Each token has keys of its own.
fn idempotency(call: &Call, body: &[u8]) -> Result<Option<Idempotency>, Problem> {
    let Some(key) = call.headers.get("idempotency-key") else { return Ok(None) };
    if !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()) {
        return Err(Problem::bad_request(format!(
            "an Idempotency-Key has 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes"
        )));
    }
    let token = call.grant.as_ref().map_or("", |grant| grant.name());
    Ok(Some(Idempotency {
        key: [token.as_bytes(), b"\0", key.as_bytes()].concat(),
        body: xxhash_rust::xxh3::xxh3_64(body),
    }))
}

fn poses_as_registry(event: Event<'_>) -> bool {
    event
        .type_name()
        .is_some_and(|name| name.ends_with("Event") && family::is_a(name, family::REGISTRY_EVENT))
        && event.get("SeqNum").is_some()
}

fn prepare(
    shared: &Shared,
    body: Vec<u8>,
    format: Option<Format>,
    reader: Option<Box<BodyReader>>,
    grant: Option<Arc<Grant>>,
    idempotency: Option<Idempotency>,
) -> Result<(Batch, Remarks, usize), Problem> {
    let (deployed, block) = (shared.deployed(), shared.spare_blocks.lock().pop().unwrap_or_default());
    let read = reader.as_deref().unwrap_or(&deployed.reader).read(
        body,
        format,
        Decoded { block, ..Decoded::default() },
    );
    let Body { decoded: Decoded { block, rejects, doubts, .. }, mut notes, layout } =
        read.map_err(Problem::bad_request)?;
    if grant.as_ref().is_some_and(|grant| !grant.has(Role::Admin))
        && let Some(event) = block.events().find(|event| poses_as_registry(*event))
    {
        let line = event.origin().line;
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!(
                "the event on line {line} has a type of the registry and a `SeqNum`, as only the registry's own do; none was taken"
            ),
        ));
    }
    if let Some(grant) = grant.filter(|grant| grant.is_limited())
        && let Some(event) =
            block.events().find(|event| !grant.allows_type(event.get("type").and_then(Value::as_text)))
    {
        let line = event.origin().line;
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("the token may not publish the type of the event on line {line}; none was taken"),
        ));
    }
    notes.extend(doubts.into_iter().map(|doubt| format!("line {}: {}", doubt.origin.line, doubt.message)));
    let text_bytes = block.text_len() + 64 * (block.len() + rejects.len());
    let mut remarks = Remarks { rejects: Vec::new(), reject_count: rejects.len(), warnings: notes, layout };
    let (mut batch, mut unreadable) = (shared.prepare(block), Vec::new());
    for reject in rejects {
        let (line, column) =
            reject.position.map_or((reject.origin.line, None), |(line, column)| (line, Some(column)));
        remarks.rejects.extend(
            (remarks.rejects.len() < MAX_LISTED_REJECTS).then(|| (line, column, reject.reason.clone())),
        );
        unreadable.push(LetterCause::Unreadable { error: reject.reason, line, column, raw: reject.raw });
    }
    batch.set(unreadable, idempotency, None);
    Ok((batch, remarks, text_bytes))
}

fn describe(
    Receipt { first, first_letter, accepted, late, strays, .. }: Receipt,
    remarks: Remarks,
) -> Object {
    let unlisted = Some(remarks.reject_count - remarks.rejects.len()).filter(|&count| count > 0);
    let reject = |(index, (line, column, error))| {
        Object::new()
            .put("id", first_letter.plus(index).to_string())
            .put("line", line)
            .put_some("column", column)
            .put("error", error)
            .end()
    };
    Object::new()
        .put("accepted", accepted)
        .put("firstId", (accepted > 0).then(|| first.to_string()))
        .put("late", late)
        .put("strays", strays)
        .list("rejected", (0..).zip(remarks.rejects).map(reject))
        .put_some("moreRejected", unlisted)
        .put("warnings", remarks.warnings)
        .put_some("layout", remarks.layout)
}
