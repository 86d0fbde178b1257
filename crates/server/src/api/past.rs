//! What is had from the stored past: traces, replays, replies and backups.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use eventlets_connect::{Question, Recorded};
use eventlets_engine::{Step, Watch};
use eventlets_model::{Block, OwnedEvent, json};
use eventlets_node::{Entry, Past, Settings};
use eventlets_replay::Watchdog;
use tokio::sync::mpsc;

use super::instances::Address;
use super::json::Object;
use super::{Call, Reply, app};
use crate::backend::Backend;
use crate::deployed::target_of;
use crate::desk::Errand;
use crate::problem::Problem;
use crate::shared::Shared;

/// Runs `work` on a thread of its own, until it is done or the caller has gone.
async fn rerun<T: Send + 'static>(
    call: &Call,
    work: impl FnOnce(&Backend, &Past<'_>) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let (shared, from, caller) = (call.shared.clone(), call.time("from")?, Arc::new(()));
    let to = call.time("to")?;
    shared.settle().await?;
    let waiting = Arc::downgrade(&caller);
    let run = move || {
        let (watch, hook_time) =
            (Arc::<Watch>::default(), Duration::from_millis(shared.config.hook_time as u64));
        // Code under trial must not take the server down.
        let _watchdog = Watchdog::start(vec![watch.clone()], hook_time, |_| {}).map_err(Problem::internal)?;
        let settings = Settings { memory_bytes: shared.settings.memory_bytes / 2, ..shared.settings.clone() };
        let is_cancelled = &|| waiting.strong_count() == 0 || shared.ending.is_stopping();
        work(&shared.backend, &Past { settings, watch, from, to, is_cancelled })
    };
    call.shared.blocking(&call.shared.limits.reruns, run).await
}

pub(super) async fn trace(call: Call) -> Reply {
    let (address, limit) = (Address::of(&call)?, call.limit()?);
    rerun(&call, move |backend, past| {
        let timeline = backend.trace(past, &address.eventlet, &address.key.text, limit)?;
        let steps = Object::new().list("steps", timeline.steps.iter().map(describe_step));
        Ok(steps.put("omitted", timeline.omitted).time("since", timeline.since).into_response())
    })
    .await
}

fn describe_step(step: &Step) -> Vec<u8> {
    let with_id = |(origin, line): &(_, Vec<u8>)| {
        let (mut block, mut json) = (decode(line)?, Vec::new());
        block.number_from(*origin);
        Entry::write_event(block.event(0), None, &mut json);
        Some(json)
    };
    Object::new()
        .time("time", step.time)
        .put("hook", &step.hook)
        .event(step.event.as_ref().map(OwnedEvent::event))
        .raw("changes", changes(step.before.as_deref(), step.after.as_deref()))
        .list("published", step.published.iter().filter_map(with_id))
        .put_some("error", step.error.as_ref().map(ToString::to_string))
        .put_some("waitsFor", Some(&step.waits_for).filter(|names| !names.is_empty()))
        .end()
}

fn decode(json: &[u8]) -> Option<Block> {
    json::decode_one(&String::from_utf8_lossy(json)).ok()
}

/// The fields that differ, in the order of the state.
fn changes(before: Option<&[u8]>, after: Option<&[u8]>) -> Vec<u8> {
    let [before, after] = [before, after].map(|state| match state.map(|state| (state, decode(state))) {
        Some((_, Some(block))) => block
            .event(0)
            .fields()
            .iter()
            .map(|field| (field.name().to_owned(), field.value().to_string()))
            .collect(),
        // A Rust state need not be an object.
        Some((state, None)) => vec![("state".to_owned(), String::from_utf8_lossy(state).into_owned())],
        None => Vec::new(),
    });
    let [old, new] = [&before, &after].map(|fields| {
        fields.iter().map(|(name, value)| (name, value)).collect::<std::collections::HashMap<_, _>>()
    });
    let names =
        after.iter().chain(before.iter().filter(|(name, _)| !new.contains_key(name))).map(|(name, _)| name);
    let add = |all: Object, name: &String| {
        let sides = [("from", old.get(name)), ("to", new.get(name))].into_iter();
        all.raw(
            name,
            sides
                .filter_map(|(side, value)| Some((side, value?)))
                .fold(Object::new(), |change, (side, value)| change.raw(side, value))
                .end(),
        )
    };
    names.filter(|name| old.get(name) != new.get(name)).fold(Object::new(), add).end()
}

pub(super) async fn replay(mut call: Call) -> Reply {
    let (files, limit) = (app::read_files(&mut call).await?, call.limit()?);
    let (_, loaded) = app::load(&call.shared, files).await?;
    let comparison = rerun(&call, move |backend, past| backend.replay(past, loaded.app, limit)).await?;
    let difference = |(is_added, event): &(bool, Vec<u8>)| {
        Object::new().put("change", if *is_added { "added" } else { "removed" }).raw("event", event).end()
    };
    Ok(Object::new()
        .put("same", comparison.same)
        .put("removed", comparison.removed)
        .put("added", comparison.added)
        .list("differences", comparison.differences.iter().map(difference))
        .put("deadLetters", comparison.dead_letters)
        .put("errors", comparison.errors)
        .time("since", comparison.since)
        .into_response())
}

struct Pipe(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(bytes.to_vec()))
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A failure breaks the response off, so that it cannot pass for a whole one.
fn download(
    call: &Call,
    media_type: &'static str,
    write: impl FnOnce(&Shared, &mut dyn Write) -> Result<(), String> + Send + 'static,
) -> Reply {
    let permit = call
        .shared
        .limits
        .downloads
        .clone()
        .try_acquire_owned()
        .map_err(|_| Problem::overloaded("too many downloads are under way"))?;
    let (shared, (pieces, mut to_send)) = (call.shared.clone(), mpsc::channel(4));
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(256 << 10, Pipe(pieces.clone()));
        if let Err(error) =
            write(&shared, &mut out).and_then(|()| out.flush().map_err(|error| error.to_string()))
        {
            tracing::warn!(error, "a download was broken off");
            let _ = pieces.blocking_send(Err(io::Error::other(error)));
        }
        drop(permit);
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |context| to_send.poll_recv(context)));
    Ok(([(header::CONTENT_TYPE, media_type)], body).into_response())
}

pub(super) async fn backup(call: Call) -> Reply {
    if call.shared.cluster().is_some() {
        Errand::SaveSubscriptions.run(&call.shared).await?;
    }
    download(&call, "application/octet-stream", |shared, out| {
        shared.backend.backup(out).map_err(|problem| problem.detail)
    })
}

pub(super) async fn replies(call: Call) -> Reply {
    download(&call, "application/x-ndjson", |shared, out| {
        shared
            .backend
            .replies(&mut |ask, answer| {
                let question = Question {
                    target: target_of(ask.target),
                    name: &ask.name,
                    request: &ask.request,
                    idempotency_key: "",
                };
                out.write_all(Recorded::line(&question, &answer).as_bytes()).is_ok()
            })
            .map_err(|problem| problem.detail)
    })
}
