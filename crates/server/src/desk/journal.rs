//! Writes the desk's notes, and the events that go with them, many at a time.

use std::time::Duration;

use axum::http::StatusCode;
use eventlets_model::{Block, Typing, json};
use eventlets_node::Notes;
use eventlets_notify::{CURSOR, PROGRESS};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::backend::Duty;
use crate::problem::Problem;
use crate::shared::Shared;

/// Notes that nobody waits for gather so long.
const LINGER: Duration = Duration::from_millis(100);
const MAX_RECORD_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Pending {
    notes: Notes,
    events: Vec<String>,
    waiting: Vec<oneshot::Sender<()>>,
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Journal {
    pending: Mutex<Pending>,
    has_news: Notify,
    is_urgent: Notify,
}

impl Journal {
    pub fn add(&self, notes: Vec<(String, Option<Vec<u8>>)>, events: Vec<String>) {
        if !(notes.is_empty() && events.is_empty()) {
            let mut pending = self.pending.lock();
            pending.notes.extend(notes.into_iter().map(|(name, value)| (name, value.map(Into::into))));
            pending.events.extend(events);
            self.has_news.notify_one();
        }
    }

    pub async fn stored(&self) -> Result<(), Problem> {
        let (done, when_done) = oneshot::channel();
        {
            let mut pending = self.pending.lock();
            let waiter = (!pending.is_closed).then_some(done);
            pending.waiting.extend(waiter);
        }
        self.hurry();
        let unsure = "the registry has closed on this node; what it was asked may or may not have been done";
        when_done.await.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, unsure))
    }

    pub fn close(&self) {
        self.pending.lock().is_closed = true;
        self.hurry();
    }

    fn hurry(&self) {
        self.has_news.notify_one();
        self.is_urgent.notify_one();
    }

    /// Until it is closed. After a failure, memory is ahead of the log.
    pub async fn write_all(&self, shared: &Shared, duty: &Duty) -> Result<(), Problem> {
        loop {
            self.has_news.notified().await;
            let _ = tokio::time::timeout(LINGER, self.is_urgent.notified()).await;
            let Pending { notes, events, waiting, is_closed } = {
                let mut pending = self.pending.lock();
                let next = Pending { is_closed: pending.is_closed, ..Pending::default() };
                std::mem::replace(&mut *pending, next)
            };
            let mut block = Block::default();
            for event in &events {
                // They have no time of their own, and so never move an event clock.
                let _ = json::decode(event, &Typing::default(), &mut block)
                    .inspect_err(|error| tracing::error!(%error, "an event of the registry is lost"));
            }
            for notes in in_records(notes).into_iter().filter(|notes| !notes.is_empty()) {
                let written = shared.note(duty, notes, std::mem::take(&mut block)).await;
                written.inspect_err(|_| {
                    *self.pending.lock() = Pending { is_closed: true, ..Pending::default() }
                })?;
            }
            waiting.into_iter().for_each(|waiter| _ = waiter.send(()));
            if is_closed {
                return Ok(());
            }
        }
    }
}

/// A checkpoint of many subscriptions is cut up. Their progress may be ahead of the dispatcher's, but never behind.
fn in_records(all: Notes) -> Vec<Notes> {
    let (progress, mut first): (Notes, Notes) =
        all.into_iter().partition(|(name, _)| name.starts_with(PROGRESS));
    let (cursor, mut records, mut bytes) = (first.remove_entry(CURSOR), Vec::new(), 0);
    for (name, value) in progress.into_iter().chain(cursor) {
        if bytes > MAX_RECORD_BYTES {
            records.push(std::mem::take(&mut first));
            bytes = 0;
        }
        bytes += value.as_ref().map_or(0, |value| value.len());
        first.insert(name, value);
    }
    records.push(first);
    records
}
