//! Reading the durable part of the log.

use std::sync::Arc;

use super::Log;
use super::frame::{HEADER_BYTES, Header};
use super::segment::Segment;
use crate::{Error, ErrorKind, FIRST_POSITION, Position, Result};

pub struct Reader {
    log: Arc<Log>,
    position: Position,
    segment: Option<Segment>,
}

impl Reader {
    pub(super) fn new(log: Arc<Log>, from: Position) -> Result<Self> {
        let (salt, start, end) = (log.salt, log.start(), log.end());
        let no_frame = || {
            let message = format!("no record starts at position {from}; the log runs from {start} to {end}");
            Error::new(ErrorKind::BadPosition, message)
        };
        if !(FIRST_POSITION..=end).contains(&from) {
            return Err(no_frame());
        }
        let mut reader = Self { log, position: from, segment: None };
        if let Some(segment) = reader.segment()?
            && Header::decode(segment.bytes(from, HEADER_BYTES as u64)?, from, salt).is_none()
        {
            let is_boundary = from == start || from == segment.first;
            return Err(if is_boundary { segment.damage(from, "") } else { no_frame() });
        }
        Ok(reader)
    }

    /// The next frame's position and payload. `None` at the durable end, until that has moved.
    #[expect(clippy::should_implement_trait, reason = "the payload borrows from the reader")]
    pub fn next(&mut self) -> Result<Option<(Position, &[u8])>> {
        self.segment()?;
        let Some(segment) = &mut self.segment else { return Ok(None) };
        let position = self.position;
        let header = Header::decode(segment.bytes(position, HEADER_BYTES as u64)?, position, self.log.salt);
        match header {
            Some(header) if header.matches(segment.bytes(position, header.frame_bytes())?) => {
                self.position += header.frame_bytes();
                Ok(Some((position, &segment.bytes(position, header.frame_bytes())?[HEADER_BYTES..])))
            }
            _ => Err(segment.damage(position, "")),
        }
    }

    /// The position of the frame that comes next.
    pub fn position(&self) -> Position {
        self.position
    }

    /// The segment with the next frame, if there is one.
    fn segment(&mut self) -> Result<Option<&mut Segment>> {
        self.check_retained()?;
        if self.segment.as_ref().is_none_or(|segment| self.position >= segment.limit) {
            // An idle reader holds no file, which would keep a deleted segment on the disk.
            let previous = self.segment.take();
            let located = self.locate(previous);
            // Retention may have deleted the segment in the meantime.
            self.check_retained()?;
            self.segment = located?;
        }
        Ok(self.segment.as_mut())
    }

    fn locate(&self, previous: Option<Segment>) -> Result<Option<Segment>> {
        // Read first: a segment is listed before the end moves into it.
        let end = self.log.end();
        let segments = self.log.segments.lock();
        let next = segments.partition_point(|&first| first <= self.position);
        if self.position >= end || next == 0 {
            return Ok(None);
        }
        let (first, limit) = (segments[next - 1], segments.get(next).map_or(end, |&next| next.min(end)));
        drop(segments);
        match previous {
            Some(mut segment) if segment.first == first => {
                segment.limit = limit;
                Ok(Some(segment))
            }
            _ => Segment::open(&*self.log.disk, first, limit).map(Some),
        }
    }

    fn check_retained(&self) -> Result<()> {
        let (position, start) = (self.position, self.log.start());
        if position < start {
            let message = format!("position {position} is no longer retained; the log starts at {start}");
            return Err(Error::new(ErrorKind::Gone, message));
        }
        Ok(())
    }
}
