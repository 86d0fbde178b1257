//! The chores. Any node fences those whose lease is over, and the oldest does the rest.

mod balance;
mod retention;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::directory::Directory;
use crate::entry::{Closing, Entry};
use crate::session::{End, Session, fence};
use crate::{Config, Result};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A node that joins reads the log since the last checkpoints, and the others keep that in memory.
const MAX_CHECKPOINT_BYTES: u64 = 96 << 20;
/// Whoever takes a partition over has to go through the messages since, however small they are.
const MAX_CHECKPOINT_MESSAGES: u64 = 4000;
/// Heartbeats alone make the log grow too.
const IDLE_CHECKPOINT_MS: i64 = 600_000;

pub(crate) async fn keep(session: Arc<Session>) -> End {
    let failure = tokio::select! {
        result = watch_members(&session) => result,
        result = call_for_checkpoints(&session) => result,
        result = retention::retain(&session) => result,
    };
    failure.map_or_else(End::from, |()| End::Left)
}

async fn watch_members(session: &Session) -> Result<()> {
    let chores = |directory: &Directory| {
        let expired: Vec<_> = directory
            .expired()
            .filter(|(id, _)| *id != session.id)
            .map(|(id, member)| (id, member.profile.name.clone()))
            .collect();
        let moves =
            if directory.keeper() == Some(session.id) { balance::moves(directory) } else { Vec::new() };
        Some((expired, moves)).filter(|(expired, moves)| !expired.is_empty() || !moves.is_empty())
    };
    loop {
        session.common.nats.check_version()?;
        let Ok((expired, moves)) = timeout(4 * LOOK_EVERY, session.until(chores)).await else { continue };
        for (id, name) in &expired {
            tracing::warn!(node = name, "a node's lease has run out, so it is fenced");
            fence(session, *id).await;
        }
        if expired.is_empty() {
            session
                .write(
                    &moves
                        .into_iter()
                        .map(|(partition, to)| Entry::Assign { partition, to })
                        .collect::<Vec<_>>(),
                )
                .await?;
        }
    }
}

/// Says whether they are to be an anchor.
fn due_checkpoints(directory: &Directory, config: &Config) -> Option<bool> {
    let (last, head, settings) = (directory.marker.0.mark, directory.head, &config.settings);
    // A new owner does not store what the last one had begun to.
    let is_over = directory.seats.iter().all(|seat| {
        seat.checkpoint.epoch >= last.position || seat.settled >= last.position && seat.since > last.position
    });
    let longest = if directory.last_epoch > last.position {
        settings.checkpoint_ms
    } else {
        IDLE_CHECKPOINT_MS.min(config.retention.age_ms)
    };
    let is_due = head.bytes - last.bytes >= settings.checkpoint_bytes.min(MAX_CHECKPOINT_BYTES)
        || head.position - last.position >= MAX_CHECKPOINT_MESSAGES
        || head.time - last.time >= longest;
    let is_leaving = directory.members.values().all(|member| member.is_draining);
    (is_over && is_due && !is_leaving && directory.proposal.is_none())
        .then(|| retention::wants_anchor(directory, config.retention))
}

async fn call_for_checkpoints(session: &Session) -> Result<()> {
    let due = |directory: &Directory| {
        due_checkpoints(directory, &session.common.config).filter(|_| directory.keeper() == Some(session.id))
    };
    loop {
        let is_anchor = session.until(due).await;
        // A node that may yet be refused must leave the cluster as it found it.
        if session.outbox.takes_input() {
            session.write(&[Entry::Close(Closing::Checkpoint { is_anchor })]).await?;
        }
        sleep(LOOK_EVERY).await;
    }
}
