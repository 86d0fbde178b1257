//! What the threads of a run share. Steps are taken from it under a lock, and done outside it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use eventlets_engine::Effects;
use eventlets_input::{Chunk, InputError, Reader};

use crate::Halt;
use crate::batch::Batch;
use crate::sequencer::Sequencer;
use crate::shard::{Roaming, Shard};
use crate::writer::Parcel;

/// It bounds a run's memory, however much a batch publishes.
const PARCELS_PER_SHARD: usize = 8;

pub(crate) struct Board {
    /// `None` while it is in use, after the end of input, and where a thread of its own has it.
    pub reader: Option<Reader>,
    /// What that thread has read.
    pub arrived: Option<Chunk>,
    pub is_input_over: bool,
    /// Chunks are numbered as they are read, and sequenced in that order.
    pub chunks_read: u64,
    chunks_sequenced: u64,
    pub decoded: BTreeMap<u64, Batch>,
    pub sequencer: Sequencer,
    /// The batches not yet written, and how many came before them.
    pub ready: VecDeque<Arc<Batch>>,
    pub written: u64,
    /// Whether `ready` has had its last batch.
    is_sealed: bool,
    /// The shards that any thread can run, and none is running.
    pub roaming: Vec<Roaming>,
    pub parcels: Vec<Parcel>,
    pub unwritten_parcels: Vec<usize>,
    pub is_writing: bool,
    pub spare_batches: Spares<Batch>,
    pub spare_effects: Spares<Effects>,
    pub outcome: Option<Result<(), Halt>>,
}

impl Board {
    pub fn new(sequencer: Sequencer, shards: usize) -> Self {
        Self {
            reader: None,
            arrived: None,
            is_input_over: false,
            chunks_read: 0,
            chunks_sequenced: 0,
            decoded: BTreeMap::new(),
            sequencer,
            ready: VecDeque::new(),
            written: 0,
            is_sealed: false,
            roaming: Vec::new(),
            parcels: Vec::new(),
            unwritten_parcels: vec![0; shards],
            is_writing: false,
            spare_batches: Spares::default(),
            spare_effects: Spares::default(),
            outcome: None,
        }
    }

    pub fn in_flight(&self) -> usize {
        (self.chunks_read - self.chunks_sequenced) as usize + self.ready.len()
    }

    pub fn sequence(&mut self) {
        let mut push = |batch| self.ready.push_back(Arc::new(batch));
        while let Some(batch) = self.decoded.remove(&self.chunks_sequenced) {
            self.chunks_sequenced += 1;
            self.sequencer.push(batch, &mut push);
        }
        if self.is_input_over && self.chunks_sequenced == self.chunks_read {
            self.sequencer.finish(&mut push);
            self.is_sealed = true;
        }
    }

    pub fn end_input(&mut self, error: Option<InputError>) {
        self.is_input_over = true;
        self.sequence();
        error.into_iter().for_each(|error| self.halt(error.into()));
    }

    /// The batch that a shard can go on with now, or `Some(None)` for the end of input.
    pub fn next_for(&self, shard: &Shard) -> Option<Option<&Arc<Batch>>> {
        let next = (shard.batches_run - self.written) as usize;
        let is_there = next < self.ready.len() || self.is_sealed && next == self.ready.len();
        (is_there && self.unwritten_parcels[shard.lane] < PARCELS_PER_SHARD).then(|| self.ready.get(next))
    }

    pub fn halt(&mut self, halt: Halt) {
        self.outcome.get_or_insert(Err(halt));
    }
}

/// Buffers to use again, each with the thread that has it in its cache.
#[derive(Default)]
pub(crate) struct Spares<T>(Vec<(usize, T)>);

impl<T: Default> Spares<T> {
    pub fn put(&mut self, thread: usize, spare: T) {
        self.0.push((thread, spare));
    }

    pub fn take(&mut self, thread: usize) -> T {
        let own = self.0.iter().rposition(|(last, _)| *last == thread);
        own.map(|at| self.0.remove(at)).or_else(|| self.0.pop()).map(|(_, spare)| spare).unwrap_or_default()
    }
}
