//! Follows the log. JetStream passes each message on as it stores it, and those that get lost on the way are fetched.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, sleep_until};

use super::{End, Session};
use crate::entry::{Entry, Message};
use crate::nats::Stored;
use crate::{Result, fault, wall_time};

pub(super) const ECHO: &str = "live";
/// A message that is known to exist is given so long to come by itself.
const GRACE: Duration = Duration::from_millis(50);
/// Longer than the time between two heartbeats.
const SILENCE: Duration = Duration::from_millis(1500);

pub(super) async fn read_all(session: Arc<Session>) -> End {
    follow(&session).await.unwrap_or_else(End::from)
}

async fn follow(session: &Arc<Session>) -> Result<End> {
    let (nats, log) = (&session.common.nats, &session.log);
    let mut echoes = nats.client.subscribe(nats.subject(&format!("{ECHO}.>"))).await.map_err(fault)?;
    let (mut wanted, mut heard, mut missed) = (session.wanted.subscribe(), Instant::now(), None);
    loop {
        let known = *wanted.borrow_and_update();
        missed = missed.or(Some(Instant::now() + GRACE)).filter(|_| known >= log.end());
        let (end, echo) = tokio::select! {
            biased;
            echo = echoes.next() => match Stored::of(echo.ok_or_else(|| fault("the connection to NATS has been closed"))?) {
                Some(stored) => (stored.sequence, Some(stored)),
                None => continue,
            },
            _ = wanted.changed() => continue,
            () = sleep_until(missed.unwrap_or(heard + SILENCE)) => match missed.take() {
                Some(_) => (known + 1, None),
                None => (*log.stream.sequences().await.end() + 1, None),
            },
        };
        let (mut size, is_current) = (1 << 20, end == log.end());
        while log.end() < end {
            for message in log.fetch(log.end(), end, size).await? {
                size = message.bytes;
                session.apply(message);
            }
        }
        if let Some(stored) = echo.filter(|stored| stored.sequence == log.end()) {
            if is_current {
                session.skew_ms.store(stored.time - wall_time(), Ordering::Relaxed);
            }
            session.apply(log.assemble(stored).await?);
        }
        heard = Instant::now();
    }
}

impl Session {
    fn apply(self: &Arc<Self>, message: Arc<Message>) {
        let mut directory = self.directory.write();
        let (arrival, proposal) = (message.arrival(directory.kind, directory.clock), directory.proposal);
        let (was_member, partitions) = (directory.members.contains_key(&self.id), directory.partitions());
        directory.apply(&message);
        let needed_from = directory.seats.iter().map(|seat| seat.checkpoint.epoch).min().unwrap_or(0);
        let (is_out, must_hold_or_go_on) =
            (was_member && !directory.members.contains_key(&self.id), proposal != directory.proposal);
        // Whoever sees a change in the directory finds its message in the log, and its results.
        self.log.push(message.clone(), needed_from);
        let (mut has_events, mut has_progress, mut moves_seats) = (false, false, false);
        for entry in &message.entries {
            match entry {
                Entry::Events(_) => has_events = true,
                Entry::Work(work) => {
                    has_events |= !work.published.is_empty();
                    has_progress |= work.progress.done.len() > 1;
                    for ((_, request), done) in work.results.iter().filter(|((node, _), _)| *node == self.id)
                    {
                        self.results
                            .lock()
                            .get_mut(request)
                            .into_iter()
                            .for_each(|results| results.push(done.clone()));
                    }
                }
                Entry::Leave | Entry::Assign { .. } | Entry::Ready(_) | Entry::Release(_) => {
                    moves_seats = true
                }
                _ => {}
            }
        }
        drop(directory);
        if message.author == self.id {
            *self.receipts.lock() =
                message.receipts(arrival, partitions, |_| true).map(|(_, receipt)| receipt).collect();
        }
        self.applied.send_replace(message.position);
        if is_out && !self.outbox.has_left() {
            return self.finish(End::fenced());
        }
        if must_hold_or_go_on {
            self.outbox.wake();
        }
        if moves_seats {
            self.workers.start_new(self);
        }
        if moves_seats || has_progress || message.is_epoch() {
            self.workers.wake_all();
        }
        if has_events {
            self.common.grown.send_replace(());
        }
    }
}
