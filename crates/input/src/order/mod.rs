//! Puts records in time order: merges inputs, and sorts or delays on request.
//!
//! Records are decoded here only for their time, and pass on raw. That decodes them twice, but the
//! second time is in parallel, and a sort can spill them without a format of its own.

mod merge;
mod sort;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use eventlets_model::Millis;

use crate::chunk::{CHUNK_BYTES, Frame};
use crate::source::Source;
use crate::{Chunk, Decoder, InputError, Options, Order, StrayRule};
use merge::{Merge, Next};
use sort::Sorter;

/// Beyond this, `--max-delay` lets the earliest events go early.
const MAX_DELAYED_BYTES: usize = 1 << 30;

/// A record on its own, ordered by `time`, then input, then position.
struct Held {
    /// For a record with no time or a stray one, that of its input's clock.
    time: Millis,
    position: u64,
    frame: Frame,
    bytes: Vec<u8>,
}

impl Held {
    fn rank(&self) -> (Millis, u32, u64) {
        (self.time, self.frame.source, self.position)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + 16
    }
}

impl Ord for Held {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Held {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Held {}

struct Delay {
    max_delay: Millis,
    latest: Millis,
    waiting: BinaryHeap<Reverse<Held>>,
    bytes: usize,
}

impl Delay {
    fn next(&mut self, merge: &mut Merge) -> Next {
        loop {
            let is_ripe =
                |Reverse(held): &Reverse<Held>| held.time <= self.latest.saturating_sub(self.max_delay);
            if self.bytes > MAX_DELAYED_BYTES || self.waiting.peek().is_some_and(is_ripe) {
                return self.release();
            }
            match merge.next() {
                Next::Record(held) => {
                    self.latest = self.latest.max(held.time);
                    self.bytes += held.size();
                    self.waiting.push(Reverse(held));
                }
                Next::Wait => return Next::Wait,
                Next::End => return self.release(),
            }
        }
    }

    fn release(&mut self) -> Next {
        let Some(Reverse(held)) = self.waiting.pop() else { return Next::End };
        self.bytes -= held.size();
        Next::Record(held)
    }
}

enum Stage {
    None,
    Delay(Delay),
    Sort(Sorter),
}

pub(crate) struct Ordered {
    merge: Merge,
    stage: Stage,
}

impl Ordered {
    pub fn new(sources: Vec<Source>, decoder: Arc<Decoder>, options: &Options) -> Self {
        // In shuffled input nothing can be told from an event's successor.
        let rule = (options.order != Order::Sorted).then_some(StrayRule { max_jump: options.max_jump });
        let stage = match options.order {
            Order::AsGiven => Stage::None,
            Order::Sorted => Stage::Sort(Sorter::new(options.sort_bytes)),
            Order::MaxDelay(max_delay) => {
                Stage::Delay(Delay { max_delay, latest: Millis::MIN, waiting: BinaryHeap::new(), bytes: 0 })
            }
        };
        Self { merge: Merge::new(sources, decoder, rule), stage }
    }

    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool, InputError> {
        chunk.clear();
        while chunk.used < CHUNK_BYTES {
            let next = match &mut self.stage {
                Stage::None => self.merge.next(),
                Stage::Delay(delay) => delay.next(&mut self.merge),
                Stage::Sort(sorter) => sorter.next(&mut self.merge).map_err(|error| {
                    InputError(format!("cannot sort, for want of a temporary file in {}: {error}; TMPDIR names another folder", std::env::temp_dir().display()))
                })?,
            };
            match next {
                Next::Record(held) => chunk.push(held.frame, &held.bytes),
                Next::Wait if chunk.frames.is_empty() => {}
                Next::Wait | Next::End => break,
            }
        }
        Ok(!chunk.frames.is_empty())
    }
}
