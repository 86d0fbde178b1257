//! What a partition has read of the log, and has not settled yet.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use eventlets_engine::Lane;
use eventlets_model::Millis;
use eventlets_node::{Clock, Content, Id, Piece, Published, Share, partition_of_receipt};

use crate::entry::{Checkpoint, Entry, Message};

#[derive(Clone)]
pub(crate) struct Epoch {
    pub message: Arc<Message>,
    /// The position of the epoch before, and whether that has to be closed first.
    pub before: (u64, bool),
    /// The clock before it, at the start of its entries, and after them.
    from: Option<Millis>,
    arrival: Option<Millis>,
    pub to: Option<Millis>,
}

pub(crate) struct Agenda {
    kind: Clock,
    /// The last message that has been read.
    pub position: u64,
    pub clock: Option<Millis>,
    last_epoch: (u64, bool),
    epochs: VecDeque<Epoch>,
    /// What stages have published, by the epoch that it goes with, each with its partition.
    published: BTreeMap<u64, Vec<(u16, Id, Arc<Published>)>>,
    /// By partition and stage, the last epoch that the log shows as done.
    done: Vec<Vec<u64>>,
}

impl Agenda {
    pub fn new(kind: Clock, partitions: u16, checkpoint: &Checkpoint) -> Self {
        let (position, epochs, published) = (checkpoint.epoch, VecDeque::new(), BTreeMap::new());
        Self {
            kind,
            position,
            clock: checkpoint.clock,
            last_epoch: (position, false),
            epochs,
            published,
            done: vec![Vec::new(); partitions.into()],
        }
    }

    pub fn partitions(&self) -> u16 {
        self.done.len() as u16
    }

    pub fn read(&mut self, message: &Arc<Message>) {
        self.position = message.position;
        for entry in &message.entries {
            if let Entry::Work(work) = entry {
                self.done[usize::from(work.partition)].clone_from(&work.progress.done);
            }
        }
        if !message.is_epoch() {
            return;
        }
        for (first, partition, published) in message.published().filter(|(.., published)| published.is_on_bus)
        {
            self.published.entry(published.epoch).or_default().push((partition, first, published.clone()));
        }
        let (from, before) = (
            self.clock,
            std::mem::replace(&mut self.last_epoch, (message.position, message.closing().is_some())),
        );
        let (arrival, to) = (message.arrival(self.kind, from), message.departure(self.kind, from));
        self.epochs.push_back(Epoch { message: message.clone(), before, from, arrival, to });
        self.clock = message.clock_after(self.kind, from);
    }

    /// The first epoch after a position.
    pub fn after(&self, position: u64) -> Option<&Epoch> {
        self.epochs.get(self.epochs.partition_point(|epoch| epoch.message.position <= position))
    }

    pub fn forget(&mut self, settled: u64) {
        while self.epochs.pop_front_if(|epoch| epoch.message.position <= settled).is_some() {}
        while self.published.first_key_value().is_some_and(|(&epoch, _)| epoch <= settled) {
            self.published.pop_first();
        }
    }

    /// Whether the stage before has finished the epoch in every partition, so that all it published for it has been read.
    /// A partition that has gone on to another version may have fewer stages.
    pub fn is_fed(&self, stage: u16, epoch: u64) -> bool {
        stage == 0
            || self.done.iter().all(|done| {
                done.get(usize::from(stage) - 1).or(done.last()).is_some_and(|&done| done >= epoch)
            })
    }

    pub fn share(&self, lane: Lane, Epoch { message, before, from, arrival, to }: &Epoch) -> Share {
        let mut share = Share { from: *from, to: *to, ..Share::default() };
        for (first, _, published) in
            message.published().filter(|(.., published)| published.is_on_bus && published.stage >= lane.stage)
        {
            share.pieces.push(Piece { first, content: Content::Back(published.clone(), *arrival) });
        }
        let received = message.batches(*arrival);
        share.pieces.extend(received.map(|(first, received, clock)| Piece {
            first,
            content: Content::Received(received.clone(), clock),
        }));
        let all = self.published.range(before.0 + 1..=message.position).flat_map(|(_, all)| all);
        let mut forward: Vec<_> = all.filter(|(.., published)| published.stage < lane.stage).collect();
        // How the log happens to mix the partitions must not show.
        forward.sort_by_key(|(partition, first, published)| (published.stage, *partition, *first));
        share.pieces.extend(forward.into_iter().map(|(_, first, published)| Piece {
            first: *first,
            content: Content::Forward(published.clone()),
        }));
        if lane.stage == 0 {
            let is_ours = |key: &[u8]| partition_of_receipt(key, self.partitions()) == lane.partition;
            let receipts = message.receipts(*arrival, self.partitions(), |received| {
                received.idempotency.as_ref().is_some_and(|it| is_ours(&it.key))
            });
            share.receipts.extend(receipts.filter_map(|(received, receipt)| {
                Some((received.idempotency.as_ref()?.key.clone(), receipt))
            }));
        }
        if lane == message.letter_lane(self.partitions()) {
            share.unreadable.extend(
                message.batches(None).flat_map(|(_, received, _)| received.unreadable.iter().cloned()),
            );
        }
        share
    }
}
