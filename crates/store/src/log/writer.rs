//! Appending to the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::frame::{Header, MAX_GROUP_BYTES};
use super::segment::{self, LOG};
use super::{Frames, Log};
use crate::disk::{Access, Disk, File};
use crate::{Error, ErrorKind, Position, Result};

pub struct LogWriter {
    log: Arc<Log>,
    segment_bytes: u64,
}

impl LogWriter {
    /// Makes the first segment of a log that begins at `start`.
    pub(crate) fn create_log(disk: &dyn Disk, start: Position) -> Result<()> {
        disk.create_directory(LOG)?;
        create_segment(disk, start).map(drop)
    }

    pub(super) fn new(
        disk: Arc<dyn Disk>,
        salt: u64,
        segments: Vec<Position>,
        tail: Tail,
        retained: std::ops::Range<Position>,
        segment_bytes: u64,
    ) -> Self {
        let (start, end) = (AtomicU64::new(retained.start), AtomicU64::new(retained.end));
        let log =
            Log { salt, start, end, segments: Mutex::new(segments.into()), tail: Mutex::new(tail), disk };
        Self { log: Arc::new(log), segment_bytes }
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// Makes consecutive frames durable with one sync, then moves [`Log::end`].
    ///
    /// A crash before it returns may keep any number of whole frames from the front. After a failure
    /// to write, all later commits are refused: what a failed sync left on the disk is unknown.
    pub fn commit(&mut self, frames: &mut [Frames]) -> Result<()> {
        let log = &*self.log;
        log.tail.lock().unless_failed(|_| Ok(()))?;
        let start = log.end();
        let end = group_end(start, frames)?;
        if end == start {
            return Ok(());
        }
        for frames in frames.iter_mut() {
            frames.complete_headers(start, log.salt);
        }
        let parts: Vec<&[u8]> = frames.iter().map(|frames| &frames.bytes[..]).collect();
        log.tail.lock().unless_failed(|tail| {
            if start - tail.first >= self.segment_bytes {
                tail.roll(log)?;
            }
            tail.append(start, &parts)?;
            log.end.store(end, Ordering::Release);
            Ok(())
        })
    }
}

fn group_end(start: Position, frames: &[Frames]) -> Result<Position> {
    let mut end = start;
    for frames in frames.iter().filter(|frames| !frames.is_empty()) {
        if frames.start != end {
            let message = format!("frames for position {} cannot be written at {end}", frames.start);
            return Err(Error::new(ErrorKind::BadPosition, message));
        }
        end = frames.end();
    }
    if end - start > MAX_GROUP_BYTES {
        return Err(Error::new(ErrorKind::Unsupported, "cannot commit 4 GiB or more at once"));
    }
    Ok(end)
}

fn create_segment(disk: &dyn Disk, first: Position) -> Result<File> {
    let file = disk.open(&segment::name(first), Access::Create)?;
    disk.sync_directory(LOG)?;
    Ok(file)
}

/// The last segment.
pub(super) struct Tail {
    file: File,
    first: Position,
    failure: Option<Error>,
}

impl Tail {
    pub fn new(file: File, first: Position) -> Self {
        Self { file, first, failure: None }
    }

    pub fn unless_failed(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = write(self).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Starts a new segment, unless this one is empty.
    pub fn roll(&mut self, log: &Log) -> Result<()> {
        let end = log.end();
        if end == self.first {
            return Ok(());
        }
        let mut previous = std::mem::replace(self, Self::new(create_segment(&*log.disk, end)?, end));
        log.segments.lock().push_back(end);
        // Only the seal shows that the last segment is missing. Losing it harms nothing else.
        previous.file.append(&[&Header::SEAL.encode(end, log.salt)])
    }

    fn append(&mut self, start: Position, parts: &[&[u8]]) -> Result<()> {
        let written = self.file.append(parts).and_then(|()| self.file.sync());
        if written.is_err() {
            // These frames are reported as failed, so a restart should not find them.
            self.file.truncate(start - self.first).and_then(|()| self.file.sync()).ok();
        }
        written
    }
}
