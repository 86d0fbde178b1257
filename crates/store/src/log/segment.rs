//! One file of the log, read through a buffer.

use crate::disk::{Access, Disk, File};
use crate::{Error, Position, Result};

/// The directory of segments.
pub(crate) const LOG: &str = "log";

/// Reading ahead starts small, since a reader may want only one frame, and doubles.
const MIN_READ_BYTES: u64 = 4 << 10;
const MAX_READ_BYTES: u64 = 256 << 10;

pub(super) fn name(first: Position) -> String {
    format!("{LOG}/{first:020}.log")
}

pub(super) fn parse_name(file: &str) -> Option<Position> {
    file.strip_suffix(".log").filter(|digits| digits.len() == 20)?.parse().ok()
}

pub(super) struct Segment {
    file: File,
    pub first: Position,
    /// Nothing is read from here on: it may be unsynced, or half written.
    pub limit: Position,
    buffer: Vec<u8>,
    buffer_start: Position,
    read_bytes: u64,
}

impl Segment {
    pub fn open(disk: &dyn Disk, first: Position, limit: Position) -> Result<Self> {
        let file = disk.open(&name(first), Access::Read)?;
        Ok(Self { file, first, limit, buffer: Vec::new(), buffer_start: first, read_bytes: MIN_READ_BYTES })
    }

    /// `length` bytes from `position`, or fewer if the segment ends first.
    pub fn bytes(&mut self, position: Position, length: u64) -> Result<&[u8]> {
        let available = self.limit.saturating_sub(position);
        let length = length.min(available);
        if position < self.buffer_start || position + length > self.buffer_start + self.buffer.len() as u64 {
            let wanted = length.max(self.read_bytes).min(available) as usize;
            self.read_bytes = MAX_READ_BYTES.min(self.read_bytes * 2);
            self.buffer.resize(wanted, 0);
            // One large frame must not cost a long-lived reader its size for good.
            self.buffer.shrink_to(4 * wanted.max(MAX_READ_BYTES as usize));
            self.buffer_start = position;
            let read = self.file.read_at(&mut self.buffer, position - self.first);
            self.buffer.truncate(*read.as_ref().unwrap_or(&0));
            read?;
        }
        let buffered = &self.buffer[(position - self.buffer_start) as usize..];
        Ok(&buffered[..buffered.len().min(length as usize)])
    }

    pub fn damage(&self, position: Position, detail: &str) -> Error {
        let offset = position - self.first;
        Error::corrupt(&self.file.path, format_args!("the frame at offset {offset} is damaged{detail}"))
    }
}
