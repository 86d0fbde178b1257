//! Checkpoints, and keeping memory within its budget.

use std::sync::Arc;

use eventlets_engine::Standing;
use eventlets_model::Millis;
use eventlets_store::{Changes, FIRST_POSITION, Position, View};

use super::intake::Intake;
use super::{Node, Receipt};
use crate::{Host, Id, Result, keys, stride};

/// For a reader, more changed instances than this are rather checkpointed than copied again each time.
const MAX_PEEKED: usize = stride(20_000, 25);
const MIN_PURGED: usize = 100_000;

pub(super) struct Last {
    position: Position,
    wall: Option<Millis>,
    /// The memory that eviction could not free.
    floor_bytes: usize,
    /// Retention has dropped the log before this.
    history_start: Position,
}

impl Last {
    pub fn at(position: Position) -> Self {
        Self { position, wall: None, floor_bytes: 0, history_start: 0 }
    }
}

impl<H: Host> Node<H> {
    /// Checkpoints and evicts, if either is due. Call it between records, every few milliseconds of work.
    pub fn maintain(&mut self) -> Result<()> {
        self.maintain_at(self.held_bytes())
    }

    /// The same, given what [`held_bytes`](Self::held_bytes) was lately.
    pub fn maintain_at(&mut self, held_bytes: usize) -> Result<()> {
        let budget = self.settings.memory_bytes;
        let is_crowded = held_bytes > budget.max(self.checkpointed.floor_bytes + budget / 4);
        let logged_bytes = self.position() - self.checkpointed.position;
        let age = self.wall - *self.checkpointed.wall.get_or_insert(self.wall);
        let is_due = logged_bytes >= self.settings.checkpoint_bytes
            || logged_bytes > 0 && age.abs() >= self.settings.checkpoint_ms;
        // Breaking off an instant changes the order within it, which only a lack of memory is worth.
        if self.engine.is_at_rest() && (is_crowded || is_due) || is_crowded && !self.is_rerun {
            self.checkpoint()?;
            if is_crowded {
                self.engine.evict(budget / 2);
                self.checkpointed.floor_bytes = self.held_bytes();
            }
        }
        Ok(())
    }

    pub fn set_memory_bytes(&mut self, bytes: usize) {
        self.settings.memory_bytes = bytes;
    }

    pub fn held_bytes(&self) -> usize {
        self.engine.held_bytes() + self.ledger.recent_bytes
    }

    /// Dead letters go with the log that they came from.
    pub fn set_history_start(&mut self, position: Position) {
        self.checkpointed.history_start = position;
    }

    /// Replaces the view that the host last returned with an equal one, which may hold less memory.
    pub fn refresh(&mut self, checkpoint: View) {
        self.ledger.set_checkpoint(checkpoint);
    }

    pub fn is_checkpointed(&self) -> bool {
        self.position() == self.checkpointed.position
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        if !self.engine.is_at_rest() {
            self.seal()?;
        }
        let mut changes = self.ledger.take_dropped();
        self.unbudgeted(|node| node.engine.shelve(&mut |key, value| changes.record(key, value)));
        self.ledger.check()?;
        self.purge()?;

        let (position, meta) = (self.frames.end(), &mut self.meta);
        for (prototype, standing) in self.engine.app().prototypes().iter().zip(self.engine.standings()) {
            match meta.standings.get_mut(&prototype.name) {
                Some(known) => *known = standing,
                None if standing == Standing::default() => {}
                None => _ = meta.standings.insert(prototype.name.clone(), standing),
            }
        }
        (meta.now, meta.last_question) = (self.engine.now(), self.engine.last_question());
        meta.intake = self.intake.as_ref().map(Intake::save);
        self.ledger.put(keys::META.to_vec(), meta);
        if self.seat.is_none() {
            self.ledger.put(keys::numbered(keys::MARKS, position), &meta.now);
        }
        meta.intake = None;
        self.ledger.move_recent_to(&mut changes);
        changes.sort();

        let frames = self.take_frames();
        self.ledger.set_checkpoint(self.host.checkpoint(frames, self.wall, changes)?);
        self.engine.reopen_shelf();
        (self.checkpointed.position, self.checkpointed.wall) = (position, Some(self.wall));
        self.ledger.check()
    }

    /// Deletes what has outlived its use, at twice the pace at which entries are added.
    fn purge(&mut self) -> Result<()> {
        let limit = MIN_PURGED + 2 * self.ledger.recent_len();
        let [from, to] =
            [self.meta.receipts_purged_to, self.wall].map(|time| keys::receipt_expiry(time, &[]));
        for (entry, _) in self.ledger.first(&from, &to, limit)? {
            self.meta.receipts_purged_to = keys::number_in(&entry) as Millis;
            let key = keys::receipt(&entry[from.len()..]);
            // The key may have been used again since.
            if self.ledger.get::<Receipt>(&key)?.is_some_and(|receipt| receipt.expiry <= self.wall) {
                self.ledger.delete(key);
            }
            self.ledger.delete(entry);
        }
        let start = self.checkpointed.history_start;
        if start <= FIRST_POSITION {
            // Letters from a cluster are before the first record, and go with it.
            return Ok(());
        }
        for to in [keys::letter(Id::first_at(start)), keys::numbered(keys::MARKS, start)] {
            self.ledger.first(&to[..1], &to, limit)?.into_iter().for_each(|(key, _)| self.ledger.delete(key));
        }
        Ok(())
    }

    /// A snapshot for [`instances`](crate::instances), to be read on any thread.
    pub fn instances(&mut self) -> Result<View> {
        if self.engine.is_at_rest() && self.engine.changed_count() > MAX_PEEKED {
            self.checkpoint()?;
        }
        let view = self.peek_instances();
        self.ledger.check().map(|()| view)
    }

    pub(super) fn peek_instances(&mut self) -> View {
        let mut changes = Changes::default();
        self.unbudgeted(|node| node.engine.peek_changes(&mut |key, value| changes.record(key, value)));
        changes.sort();
        self.ledger.checkpoint().with(Arc::new(changes))
    }
}
