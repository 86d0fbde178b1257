//! Live events, as server-sent events. A subscriber is only a cursor in the log, so a slow one holds little memory.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use eventlets_node::{Id, Subscription};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::Instant;

use super::{Call, Reply, events};
use crate::problem::Problem;
use crate::shared::{STREAMS, Shared};

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// The open streams share this for what they have read and not yet sent.
const UNSENT_BYTES: usize = 64 << 20;

struct Stream {
    shared: Arc<Shared>,
    subscription: Subscription,
    synced: watch::Receiver<()>,
    _permit: OwnedSemaphorePermit,
}

pub(super) async fn subscribe(call: Call) -> Reply {
    let (shared, delivery) = (call.shared.clone(), call.param("delivery", str::parse)?.unwrap_or_default());
    let _permit = shared
        .limits
        .streams
        .clone()
        .try_acquire_owned()
        .map_err(|_| Problem::overloaded("too many streams are open"))?;
    shared.settle().await?;
    let (log, synced) = (&*shared.log, shared.synced.clone());
    let resumed = call.header("last-event-id").filter(|id| !id.is_empty()).map(cursor_after).transpose()?;
    let (cursor, delivery) =
        resumed.map_or((Id::first_at(log.end()), Default::default()), |cursor| (cursor, delivery));
    let (selects, time_fields) = (events::selection(&call)?, &shared.settings.config.time_fields);
    let subscription = Subscription::new(log, cursor, events::kinds(&call)?, selects, delivery, time_fields);

    let mut first = Vec::new();
    write_cursor(subscription.cursor(), &mut first);
    // A cursor that is wrong or gone still gets a status of its own.
    let (stream, events) = Stream { shared, subscription, synced, _permit }.poll().await?;
    first.extend(events);
    let rest = futures_util::stream::unfold(Some(stream), |stream| async {
        match stream?.next().await {
            Ok(next) => next.map(|(stream, text)| (text, Some(stream))),
            Err(problem) => {
                Some((format!("event: error\ndata: {}\n\n", problem.to_json()).into_bytes(), None))
            }
        }
    });
    let texts = futures_util::StreamExt::chain(futures_util::stream::iter([first]), rest);
    let body = Body::from_stream(futures_util::StreamExt::map(texts, Ok::<_, std::convert::Infallible>));
    Ok(([(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")], body)
        .into_response())
}

/// An id is that of an event, or a position before which the subscriber has had everything.
fn cursor_after(id: &str) -> Result<Id, Problem> {
    let cursor = id.parse().map(Id::first_at).or_else(|_| id.parse().map(Id::successor));
    cursor.map_err(|cause: String| Problem::bad_request(format!("Last-Event-ID: {cause}")))
}

fn write_cursor(cursor: Id, out: &mut Vec<u8>) {
    let _ = match cursor.index.checked_sub(1) {
        Some(index) => write!(out, "id: {}\n\n", Id { index, ..cursor }),
        None => write!(out, "id: {}\n\n", cursor.position),
    };
}

impl Stream {
    /// `None` when the server stops.
    async fn next(mut self) -> Result<Option<(Self, Vec<u8>)>, Problem> {
        let (deadline, mut text) = (Instant::now() + KEEP_ALIVE, Vec::new());
        while text.is_empty() {
            if self.subscription.is_at_end() {
                tokio::select! {
                    _ = self.synced.changed() => {}
                    () = tokio::time::sleep_until(deadline) => {}
                    () = self.shared.ending.stopping() => {}
                }
            }
            if self.shared.ending.is_stopping() {
                return Ok(None);
            }
            (self, text) = self.poll().await?;
            if text.is_empty() && Instant::now() >= deadline {
                write_cursor(self.subscription.cursor(), &mut text);
            }
        }
        Ok(Some((self, text)))
    }

    async fn poll(mut self) -> Result<(Self, Vec<u8>), Problem> {
        self.synced.mark_unchanged();
        let shared = self.shared.clone();
        let room = UNSENT_BYTES / (STREAMS - shared.limits.streams.available_permits()).max(1);
        let read = move || {
            let mut text = Vec::new();
            for (id, json) in self.subscription.poll_within(room)? {
                text.extend([format!("id: {id}\ndata: ").as_bytes(), &json, b"\n\n"].concat());
            }
            text.shrink_to_fit();
            Ok((self, text))
        };
        shared.blocking(&shared.limits.stream_reads, read).await
    }
}
