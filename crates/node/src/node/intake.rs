//! Events and the passing of time: work that may take several records.

use std::sync::Arc;

use eventlets_engine::{App, Command, Progress};
use eventlets_model::time::DAY;
use eventlets_model::{Block, Event, KeyBuf, Millis};
use eventlets_store::Position;
use serde::{Deserialize, Serialize};

use super::routed::Routed;
use super::{Budget, Clock, Node};
use crate::record::{Batch, Input, Timing};
use crate::{Host, Id, Letter, LetterCause, Notes, Offsets, Result, keys, stride};

/// The driver is asked for the time after two steps, as they may be slow, and then ever less often up to this.
const STEPS_PER_LOOK: u64 = stride(32, 2);
const MAX_OUTPUT_BYTES: usize = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Idempotency {
    #[serde(with = "serde_bytes")]
    pub key: Vec<u8>,
    /// A hash of the body, to tell a repeat from another request under the same key.
    pub body: u64,
}

/// What became of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The ids of its first event and of its first dead letter, if it has those.
    pub first: Id,
    pub first_letter: Id,
    pub accepted: u32,
    pub late: u32,
    pub strays: u32,
    pub body: u64,
    pub expiry: Millis,
}

/// The work on a batch that needs no state, and so is done on any thread.
pub struct Prepared {
    routed: Routed,
    stored: Vec<u8>,
    /// The records that could not be read.
    pub unreadable: Vec<LetterCause>,
    pub idempotency: Option<Idempotency>,
    /// The source that it came from, and where that goes on.
    pub offsets: Option<(String, Offsets)>,
    pub notes: Notes,
}

impl Prepared {
    pub fn new(app: &Arc<App>, block: Block) -> Self {
        let mut stored = Vec::with_capacity(block.text_len() + 12 * block.len());
        block.events().for_each(|event| event.store(&mut stored));
        Self {
            routed: Routed::new(app, block),
            stored,
            unreadable: Vec::new(),
            idempotency: None,
            offsets: None,
            notes: Notes::new(),
        }
    }
}

pub(super) struct Intake {
    routed: Routed,
    timing: Timing,
    position: Position,
    next: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedIntake {
    batch: Batch,
    position: Position,
    next: usize,
}

impl Intake {
    pub fn save(&self) -> SavedIntake {
        let (block, mut events) = (&self.routed.block, Vec::new());
        block.events().for_each(|event| event.store(&mut events));
        let batch = Batch {
            timing: self.timing,
            idempotency: None,
            offsets: None,
            notes: Notes::new(),
            count: block.len() as u32,
            events,
        };
        SavedIntake { batch, position: self.position, next: self.next }
    }
}

impl<H: Host> Node<H> {
    /// The receipt of the batch that had this key in the last 24 hours.
    pub fn receipt_for(&self, prepared: &Prepared) -> Result<Option<Receipt>> {
        prepared.idempotency.as_ref().map_or(Ok(None), |idempotency| self.receipt_of(&idempotency.key))
    }

    pub(super) fn receipt_of(&self, key: &[u8]) -> Result<Option<Receipt>> {
        Ok(self.ledger.get::<Receipt>(&keys::receipt(key))?.filter(|receipt| receipt.expiry > self.wall))
    }

    /// Where a source goes on after the batches so far.
    pub fn offsets(&self, source: &str) -> Offsets {
        self.meta.offsets.get(source).cloned().unwrap_or_default()
    }

    /// Logs the batch as one, and starts on it. The node must not be busy.
    pub fn take_events(
        &mut self,
        prepared: Prepared,
        is_time_up: &mut dyn FnMut() -> bool,
    ) -> Result<Receipt> {
        let Prepared { mut routed, stored, unreadable, idempotency, offsets, notes } = prepared;
        if !Arc::ptr_eq(&routed.app, self.engine.app()) {
            routed = Routed::new(self.engine.app(), routed.block);
        }
        let (timing, time) = match self.meta.clock {
            Some(Clock::Event) => {
                (Timing::Own { horizon: self.wall + self.settings.max_jump }, self.engine.now())
            }
            _ => (Timing::Arrival(self.arrival()), self.arrival()),
        };
        let (position, count) = (self.position(), routed.block.len() as u32);
        routed.block.number_from(Id::first_at(position).into());
        self.intake = Some(Intake { routed, timing, position, next: 0 });
        self.outcome.letters.extend(unreadable.into_iter().map(|cause| Letter { time, cause }));
        self.log_within(
            Input::Events(Batch { timing, idempotency, offsets, notes, count, events: stored }),
            is_time_up,
        )?;
        Ok(self.receipt)
    }

    /// Starts to move the clock. The node must not be busy.
    pub fn advance(&mut self, time: Millis, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        self.log_within(Input::Advance(time), is_time_up)
    }

    /// Brings an arrival clock up to the time of day. That takes a record only if something is due.
    pub fn tick(&mut self, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        if self.meta.clock != Some(Clock::Arrival) || self.is_busy() || self.engine.skip_to(self.wall) {
            return Ok(());
        }
        self.advance(self.arrival(), is_time_up)
    }

    /// The buffers of batches that are done, to decode others into.
    pub fn take_spare_blocks(&mut self) -> impl Iterator<Item = Block> {
        self.spare_blocks.drain(..)
    }

    fn arrival(&self) -> Millis {
        self.wall.max(self.engine.now())
    }

    pub(super) fn restore_intake(&mut self) -> Result<()> {
        let Some(SavedIntake { batch, position, next }) = self.meta.intake.take() else { return Ok(()) };
        self.open_batch(&batch, position, next)
    }

    fn open_batch(&mut self, batch: &Batch, position: Position, next: usize) -> Result<()> {
        let mut block = self.spare_blocks.pop().unwrap_or_default();
        batch.decode(position, &mut block)?;
        self.intake = Some(Intake {
            routed: Routed::new(self.engine.app(), block),
            timing: batch.timing,
            position,
            next,
        });
        Ok(())
    }

    pub(super) fn begin_intake(&mut self, batch: &Batch) -> Result<()> {
        let position = self.position();
        if self.is_rerun {
            self.open_batch(batch, position, 0)?;
        }
        let body = batch.idempotency.as_ref().map_or(0, |idempotency| idempotency.body);
        let first = Id::first_at(position);
        self.receipt = Receipt {
            first,
            first_letter: first,
            accepted: batch.count,
            late: 0,
            strays: 0,
            body,
            expiry: self.wall + DAY,
        };
        if let (Timing::Own { .. }, Some(intake)) = (batch.timing, &self.intake) {
            let times = || intake.routed.block.events().filter_map(Event::time);
            let mut clock = self.now().unwrap_or(Millis::MIN);
            for time in times().map(|time| batch.timing.clock_for(Some(time))) {
                self.receipt.strays += u32::from(time.is_none());
                self.receipt.late += u32::from(time.is_some_and(|time| time < clock));
                clock = clock.max(time.unwrap_or(clock));
            }
            let first = times().find_map(|time| batch.timing.clock_for(Some(time)));
            first.map_or(Ok(()), |first| self.start_clock(first))?;
        }
        self.keep_notes(&batch.notes);
        if let Some((source, offsets)) = &batch.offsets {
            self.meta.offsets.entry(source.clone()).or_default().extend(offsets.clone());
        }
        if let Some(Idempotency { key, .. }) = &batch.idempotency {
            self.ledger.put(keys::receipt(key), &self.receipt);
            self.ledger.put(keys::receipt_expiry(self.receipt.expiry, key), &());
        }
        Ok(())
    }

    /// What commands set in motion before an event clock had a time counts from its first.
    pub(super) fn start_clock(&mut self, time: Millis) -> Result<()> {
        if std::mem::replace(&mut self.meta.is_started, true) {
            return Ok(());
        }
        let view = self.peek_instances();
        self.engine.break_off(time);
        self.engine.align_stages(time);
        for prototype in self.engine.app().clone().prototypes() {
            keys::instances(&view, &prototype.name, None, |key, _| {
                let _ =
                    self.engine.command(0, &prototype.name, KeyBuf::of_text(key), &Command::Postpone(time));
                true
            })?;
        }
        self.engine.start_all(self.frames.end());
        Ok(())
    }

    pub(super) fn work(&mut self, mut budget: Budget<'_>) -> Result<()> {
        let mut unwatched = 1;
        let is_done = loop {
            unwatched = STEPS_PER_LOOK.min(2 * unwatched);
            let steps = self.engine.steps();
            let limit = match budget {
                Budget::Live(_) => steps + unwatched,
                Budget::Logged { is_done: true, .. } => u64::MAX,
                Budget::Logged { steps, .. } => steps,
            };
            self.engine.limit_steps(limit);
            let progress =
                if self.share.is_some() { self.work_on_share(limit)? } else { self.work_up_to(limit) };
            self.collect();
            let is_spent = match &mut budget {
                _ if progress == Progress::Done => break true,
                Budget::Live(is_time_up) => {
                    is_time_up()
                        || self.outcome.outputs.len()
                            + self.seat.as_ref().map_or(0, |seat| seat.unsent_bytes())
                            > MAX_OUTPUT_BYTES
                }
                Budget::Logged { .. } => self.engine.steps() >= limit,
            };
            if is_spent {
                break false;
            }
        };
        (self.outcome.steps, self.outcome.is_done) = (self.engine.steps(), is_done);
        if is_done {
            self.put_share_away();
        }
        Ok(())
    }

    fn work_up_to(&mut self, limit: u64) -> Progress {
        let engine = &mut self.engine;
        if let Some(Intake { routed, timing, position, next }) = &mut self.intake {
            let is_crowded = routed.block.len() > 8 && engine.is_crowded();
            while *next < routed.block.len() {
                routed.warm(engine, *next, is_crowded);
                let (event, routes) = routed.get(*next);
                let clock = timing.clock_for(event.time()).unwrap_or(Millis::MIN);
                if engine.steps() >= limit
                    || engine.advance(clock) == Progress::More
                    || engine.steps() >= limit
                    || engine.effects().is_full()
                {
                    return Progress::More;
                }
                engine.deliver(*position, event, routes);
                *next += 1;
            }
        }
        // Work that was logged as unfinished must stay so, even where no step is left in it.
        if engine.steps() >= limit || engine.advance(self.meta.until.unwrap_or(Millis::MIN)) == Progress::More
        {
            return Progress::More;
        }
        self.intake.take().into_iter().for_each(|intake| self.keep_spare(intake.routed.block));
        self.meta.until = None;
        Progress::Done
    }
}
