//! The log: checksummed frames in segment files, committed in groups.

mod frame;
mod reader;
mod recovery;
mod segment;
mod writer;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use frame::Frames;
use frame::{HEADER_BYTES, Header};
use parking_lot::Mutex;
pub use reader::Reader;
pub(crate) use recovery::Survey;
pub(crate) use segment::LOG;
pub use writer::LogWriter;
use writer::Tail;

use crate::disk::Disk;
use crate::{Position, Result};

pub struct Log {
    salt: u64,
    start: AtomicU64,
    end: AtomicU64,
    /// The first position of each segment. Apart from `tail`, so that readers wait for no sync.
    segments: Mutex<VecDeque<Position>>,
    tail: Mutex<Tail>,
    disk: Arc<dyn Disk>,
}

impl Log {
    /// Where retained history begins.
    pub fn start(&self) -> Position {
        self.start.load(Ordering::Acquire)
    }

    /// All before this position is durable.
    pub fn end(&self) -> Position {
        self.end.load(Ordering::Acquire)
    }

    /// Reads from a frame, or from the end. Any other position is refused.
    pub fn read(self: &Arc<Self>, from: Position) -> Result<Reader> {
        Reader::new(self.clone(), from)
    }

    /// Where a frame starts that is at least `distance` bytes before `position`, or else the first of that segment.
    /// `None` if nothing before `position` is retained.
    pub fn frame_before(&self, position: Position, distance: u64) -> Result<Option<Position>> {
        const STEP: u64 = 16 << 10;
        let position = position.min(self.end());
        let first = self.segments.lock().iter().rfind(|&&first| first < position).copied();
        let Some(first) = first.filter(|_| position > self.start()) else { return Ok(None) };
        let floor = first.max(self.start());
        let mut segment = segment::Segment::open(&*self.disk, first, position)?;
        // A header's checksum covers its position, so none can be found where there is no frame.
        let mut upper = position.saturating_sub(distance.max(HEADER_BYTES as u64)) + 1;
        while upper > floor {
            let lower = upper.saturating_sub(STEP).max(floor);
            let bytes = segment.bytes(lower, upper - lower + HEADER_BYTES as u64)?;
            let is_frame = |&at: &Position| {
                let rest = bytes.get((at - lower) as usize..);
                rest.and_then(|rest| Header::decode(rest, at, self.salt)).is_some()
            };
            if let Some(found) = (lower..upper).rfind(is_frame) {
                return Ok(Some(found));
            }
            upper = lower;
        }
        Ok(Some(floor))
    }

    pub(crate) fn disk_bytes(&self) -> u64 {
        let first = self.segments.lock().front().copied();
        first.map_or(0, |first| self.end() - first)
    }

    pub(crate) fn move_start(&self, start: Position) {
        self.start.fetch_max(start, Ordering::AcqRel);
    }

    /// Deletes the segments that lie wholly before the start.
    pub(crate) fn delete_expired(&self) -> Result<()> {
        let start = self.start();
        // The last segment of a quiet server would never fill up, and so never go.
        if self.segments.lock().back().is_some_and(|&last| last < start) {
            self.tail.lock().unless_failed(|tail| tail.roll(self))?;
        }
        loop {
            let segments = self.segments.lock();
            if segments.get(1).is_none_or(|&second| second > start) {
                return Ok(());
            }
            let name = segment::name(segments[0]);
            drop(segments);
            self.disk.remove(&name)?;
            self.segments.lock().pop_front();
        }
    }
}
