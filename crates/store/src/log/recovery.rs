//! Finding the end of the log, and telling a torn tail from damage.

use std::sync::Arc;

use super::LogWriter;
use super::frame::{HEADER_BYTES, Header};
use super::segment::{self, LOG, Segment};
use super::writer::Tail;
use crate::disk::{Access, Disk, ROOT};
use crate::{Error, Position, Result};

/// The directory of the bytes that were cut from the log.
const TORN: &str = "torn";

const COPY_BYTES: u64 = 1 << 20;

/// What a look at the log found. Taking it changes no file.
pub(crate) struct Survey {
    salt: u64,
    start: Position,
    /// The first positions of all segments, also of those that retention had yet to delete.
    segments: Vec<Position>,
    last: Segment,
    /// Where the intact frames end. The rest of the last segment is torn.
    end: Position,
}

impl Survey {
    /// Checks that the log is there from `start`, and verifies its frames from `checkpoint` on.
    pub fn take(disk: &dyn Disk, salt: u64, start: Position, checkpoint: Position) -> Result<Self> {
        let files = disk.list(LOG)?;
        let (segments, sizes): (Vec<Position>, Vec<u64>) =
            files.iter().filter_map(|(name, size)| Some((segment::parse_name(name)?, *size))).unzip();
        let missing = |position| {
            Error::corrupt(disk.locate(LOG), format_args!("the log from position {position} is missing"))
        };
        let oldest = segments.iter().rposition(|&first| first <= start).ok_or_else(|| missing(start))?;
        for (pair, size) in segments.windows(2).zip(&sizes).skip(oldest) {
            let (first, next) = (pair[0], pair[1]);
            if *size < next - first {
                let sealed_end = first + size.saturating_sub(HEADER_BYTES as u64);
                let mut segment = Segment::open(disk, first, first + size)?;
                let is_whole = header_at(&mut segment, sealed_end, salt)?.is_some_and(|last| last.is_seal());
                return Err(missing(if is_whole { sealed_end } else { first + size }));
            }
            if next > checkpoint {
                let mut segment = Segment::open(disk, first, next)?;
                let end = intact_end(&mut segment, checkpoint.max(first), salt)?;
                if end < next {
                    return Err(segment.damage(end, ", and later segments follow it"));
                }
            }
        }

        let (first, size) = (segments[segments.len() - 1], sizes[sizes.len() - 1]);
        let mut last = Segment::open(disk, first, first.saturating_add(size))?;
        if last.limit < checkpoint {
            let cause = format!("the log ends at {}, before the checkpoint at {checkpoint}", last.limit);
            return Err(Error::corrupt(disk.locate(&segment::name(first)), cause));
        }
        let end = intact_end(&mut last, checkpoint.max(first), salt)?;
        if header_at(&mut last, end, salt)?.is_some_and(|header| header.is_seal()) {
            return Err(missing(end));
        }
        if has_later_group(&mut last, end, salt)? {
            return Err(last.damage(end, ", and later commits follow it"));
        }
        Ok(Self { salt, start, segments, last, end })
    }

    /// Cuts off a torn tail, and makes the rest durable: a killed process may not have synced it.
    pub fn repair(
        mut self,
        disk: Arc<dyn Disk>,
        segment_bytes: u64,
        repairs: &mut Vec<String>,
    ) -> Result<LogWriter> {
        let first = self.last.first;
        let mut file = disk.open(&segment::name(first), Access::Append)?;
        if self.end < self.last.limit {
            let copy = self.save_torn_bytes(&*disk)?;
            let (offset, count) = (self.end - first, self.last.limit - self.end);
            file.truncate(offset)?;
            repairs.push(format!(
                "{}: cut off {count} bytes of an unfinished write at offset {offset}; they are kept in {copy}",
                file.path
            ));
        }
        file.sync()?;
        disk.sync_directory(LOG)?;
        let tail = Tail::new(file, first);
        Ok(LogWriter::new(disk, self.salt, self.segments, tail, self.start..self.end, segment_bytes))
    }

    fn save_torn_bytes(&mut self, disk: &dyn Disk) -> Result<String> {
        // The log can tear at the same position again.
        let name = format!("{TORN}/{:020}-{:08x}", self.end, disk.random() as u32);
        disk.create_directory(TORN)?;
        let mut copy = disk.open(&name, Access::Create)?;
        let saved = (self.end..self.last.limit)
            .step_by(COPY_BYTES as usize)
            .try_for_each(|position| copy.append(&[self.last.bytes(position, COPY_BYTES)?]))
            .and_then(|()| copy.sync());
        if saved.is_err() {
            disk.remove(&name).ok();
        }
        saved?;
        disk.sync_directory(TORN)?;
        disk.sync_directory(ROOT)?;
        Ok(copy.path)
    }
}

fn header_at(segment: &mut Segment, position: Position, salt: u64) -> Result<Option<Header>> {
    Ok(Header::decode(segment.bytes(position, HEADER_BYTES as u64)?, position, salt))
}

fn intact_end(segment: &mut Segment, mut position: Position, salt: u64) -> Result<Position> {
    while let Some(header) = header_at(segment, position, salt)?
        && header.matches(segment.bytes(position, header.frame_bytes())?)
    {
        position += header.frame_bytes();
    }
    Ok(position)
}

/// Whether a commit began after `damaged`, which proves that the bytes there had been synced.
fn has_later_group(segment: &mut Segment, damaged: Position, salt: u64) -> Result<bool> {
    let mut position = damaged;
    while position < segment.limit {
        position += match header_at(segment, position, salt)? {
            Some(header) if u64::from(header.group_offset) < position - damaged => return Ok(true),
            Some(header) => header.frame_bytes(),
            None => 1,
        };
    }
    Ok(false)
}
