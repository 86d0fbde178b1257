//! Raw records, cut apart but not yet decoded.

use eventlets_model::Origin;

/// Sized so that a chunk and the events made of it stay in one core's cache.
pub(crate) const CHUNK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub start: u32,
    pub end: u32,
    pub line: u64,
    pub source: u32,
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    None,
    /// Its own input showed its date to be stray.
    Stray,
    /// It is no record. Its bytes are the reason, a NUL, and what was read.
    Broken,
}

impl Frame {
    #[inline]
    pub fn origin(self) -> Origin {
        Origin { source: self.source, line: self.line }
    }
}

#[derive(Default)]
pub struct Chunk {
    /// Longer than what is in use, so that it need not be zeroed for each read.
    pub(crate) bytes: Vec<u8>,
    pub(crate) used: usize,
    pub(crate) frames: Vec<Frame>,
}

/// A chunk, checked for UTF-8 as a whole, which is much quicker than record by record.
pub(crate) struct Text<'a> {
    pub chunk: &'a Chunk,
    /// Up to the first byte that is not.
    pub valid: &'a str,
}

impl Chunk {
    pub(crate) fn text(&self) -> Text<'_> {
        let bytes = &self.bytes[..self.frames.last().map_or(0, |last| last.end as usize)];
        let valid = simdutf8::compat::from_utf8(bytes)
            .or_else(|error| simdutf8::compat::from_utf8(&bytes[..error.valid_up_to()]));
        Text { chunk: self, valid: valid.unwrap_or_default() }
    }

    #[inline]
    pub(crate) fn bytes_of(&self, frame: Frame) -> &[u8] {
        &self.bytes[frame.start as usize..frame.end as usize]
    }

    pub(crate) fn clear(&mut self) {
        self.used = 0;
        self.frames.clear();
    }

    /// At least `len` bytes after those in use.
    #[inline]
    pub(crate) fn spare(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() < self.used + len {
            self.bytes.resize(self.used + len, 0);
        }
        &mut self.bytes[self.used..self.used + len]
    }

    #[inline]
    pub(crate) fn append(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.used += bytes.len();
    }

    /// Adds a record with bytes of its own.
    #[inline]
    pub(crate) fn push(&mut self, frame: Frame, bytes: &[u8]) {
        self.frames.push(Frame { start: self.used as u32, end: (self.used + bytes.len()) as u32, ..frame });
        self.append(bytes);
    }
}
