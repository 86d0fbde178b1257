//! The state of a partition, had from a checkpoint and the log after it.

use std::sync::Arc;

use eventlets_engine::Lane;
use eventlets_node::{Belongings, Clock, Host, Node, Share, Turn, rehouse};
use eventlets_store::CachedStore;

use super::agenda::Agenda;
use crate::blobs::download;
use crate::entry::{Checkpoint, Entry, Message, Progress, Work};
use crate::session::Session;
use crate::{Result, fault};

/// Brings a checkpoint to this node's disk.
pub(crate) fn fetch(session: &Session, checkpoint: &Checkpoint, kind: Clock) -> Result<CachedStore> {
    let store = session.common.cache.store()?;
    if checkpoint.chain.is_empty() {
        rehouse(
            &[],
            Belongings { clock: Some(kind), now: checkpoint.clock, ..Belongings::default() },
            None,
            &store,
        )?;
    }
    checkpoint
        .chain
        .iter()
        .try_for_each(|blob| download(&session.common.state, session, blob, |input| store.import(input)))?;
    Ok(store)
}

pub(crate) struct Replica<H> {
    pub partition: u16,
    pub node: Node<H>,
    pub agenda: Agenda,
    pub progress: Progress,
    has_diverged: bool,
}

impl<H: Host> Replica<H> {
    /// `node` has taken up `checkpoint`.
    pub fn new(partition: u16, node: Node<H>, kind: Clock, checkpoint: &Checkpoint) -> Self {
        let (stages, partitions) =
            node.layout().map_or((1, 1), |layout| (layout.stage_count(), layout.partitions()));
        let progress =
            Progress { done: vec![checkpoint.epoch; stages.into()], settled: checkpoint.epoch, open: None };
        Self {
            partition,
            node,
            agenda: Agenda::new(kind, partitions, checkpoint),
            progress,
            has_diverged: false,
        }
    }

    /// Reads the next message, and does again what the partition's owner logged in it.
    pub fn follow(&mut self, message: &Arc<Message>) -> Result<()> {
        self.agenda.read(message);
        for (first, entry) in message.numbered() {
            match entry {
                // Work from before the checkpoint can come after the message that called for it.
                Entry::Work(work)
                    if work.partition == self.partition
                        && work.start >= self.node.position()
                        && work.progress.settled >= self.progress.settled =>
                {
                    self.repeat(work, first)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn repeat(&mut self, work: &Work, mut first: eventlets_node::Id) -> Result<()> {
        let (partition, agenda) = (self.partition, &self.agenda);
        if work.start != self.node.position() {
            return Err(fault(format!(
                "the cluster's log lacks records of partition {partition} before message {}",
                first.position
            )));
        }
        for record in &work.records {
            let share = |turn: Turn| {
                agenda.after(turn.epoch - 1).map_or_else(Share::default, |epoch| {
                    agenda.share(Lane { stage: turn.stage, partition }, epoch)
                })
            };
            let (count, is_same) = self.node.follow(record, first, share)?;
            if !is_same && !std::mem::replace(&mut self.has_diverged, true) {
                tracing::warn!(
                    partition,
                    position = first.position,
                    "a record came out otherwise than the first time: a hook depends on more than its state and input"
                );
            }
            first = first.plus(count);
        }
        self.progress.clone_from(&work.progress);
        self.agenda.forget(work.progress.settled);
        Ok(())
    }
}
