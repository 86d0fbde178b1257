//! Writes replies. Events, keys and states go in as the JSON that they are, so no digit is lost.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use eventlets_model::time::format_instant;
use eventlets_model::{Event, Key, Millis, json};
use eventlets_node::{Entry, Found};
use serde::Serialize;

use crate::problem::Problem;

#[must_use]
pub(super) struct Object(Vec<u8>);

impl Object {
    pub fn new() -> Self {
        Self(vec![b'{'])
    }

    pub fn put(self, name: &str, value: impl Serialize) -> Self {
        self.with(name, |out| _ = serde_json::to_writer(out, &value))
    }

    pub fn put_some(self, name: &str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |object, value| object.put(name, value))
    }

    pub fn raw(self, name: &str, json: impl AsRef<[u8]>) -> Self {
        self.with(name, |out| out.extend_from_slice(json.as_ref()))
    }

    pub fn time(self, name: &str, time: impl Into<Option<Millis>>) -> Self {
        self.put(name, time.into().map(format_instant))
    }

    pub fn key(self, key: Key<'_>) -> Self {
        self.raw("key", key.to_string())
    }

    /// The event has its id as its origin.
    pub fn event(self, event: Option<Event<'_>>) -> Self {
        event
            .into_iter()
            .fold(self, |object, event| object.with("event", |out| Entry::write_event(event, None, out)))
    }

    pub fn list(self, name: &str, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.with(name, |out| {
            out.push(b'[');
            for item in items {
                out.extend_from_slice(item.as_ref());
                out.push(b',');
            }
            json::close(out, b']');
        })
    }

    pub fn with(mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        json::write_text(&mut self.0, name);
        self.0.push(b':');
        write(&mut self.0);
        self.0.push(b',');
        self
    }

    pub fn end(mut self) -> Vec<u8> {
        json::close(&mut self.0, b'}');
        self.0
    }
}

impl IntoResponse for Object {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))], self.end())
            .into_response()
    }
}

/// Gathers one page of a list. It ends at its limit, or early if it gets large or slow.
pub(super) struct Page {
    items: Vec<Vec<u8>>,
    bytes: usize,
    limit: usize,
    pub deadline: std::time::Instant,
    pub next: Option<String>,
}

impl Page {
    const MAX_BYTES: usize = 16 << 20;
    const MAX_TIME: std::time::Duration = std::time::Duration::from_secs(5);

    pub fn new(limit: usize) -> Self {
        Self {
            items: Vec::new(),
            bytes: 0,
            limit,
            deadline: std::time::Instant::now() + Self::MAX_TIME,
            next: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.items.len() >= self.limit || self.bytes > Self::MAX_BYTES
    }

    /// How many more it takes, at most.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.items.len())
    }

    pub fn is_overdue(&self) -> bool {
        std::time::Instant::now() > self.deadline
    }

    pub fn push(&mut self, item: Vec<u8>) {
        self.bytes += item.len();
        self.items.push(item);
    }

    /// Fills it from stretches in key order. `search` is told the last key so far and how many rows are wanted, `cursor` writes
    /// such a key, and `describe` a row.
    pub async fn fill<K: Clone, V, F: Future<Output = Result<Found<K, V>, Problem>>>(
        &mut self,
        mut after: Option<K>,
        search: impl Fn(Option<K>, usize) -> F,
        cursor: impl Fn(&K) -> String,
        describe: impl Fn(&K, &V) -> Result<Vec<u8>, Problem>,
    ) -> Result<(), Problem> {
        loop {
            // One more shows whether there is a next page.
            let Found { rows, reached } = search(after.clone(), self.room() + 1).await?;
            for (key, value) in rows {
                if self.is_full() {
                    self.next = after.as_ref().map(cursor);
                    return Ok(());
                }
                self.push(describe(&key, &value)?);
                after = Some(key);
            }
            if reached.is_none() || self.is_overdue() {
                self.next = reached.as_ref().map(cursor);
                return Ok(());
            }
            after = reached;
        }
    }

    pub fn reply(self, name: &str) -> Response {
        Object::new().list(name, self.items).put("next", self.next).into_response()
    }
}
