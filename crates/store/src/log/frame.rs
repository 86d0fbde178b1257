//! The framing of records.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Position;

pub(super) const HEADER_BYTES: usize = 24;

/// The length in the header that closes a segment, once its successor exists.
const SEAL: u32 = u32::MAX;

/// The most bytes of one commit, so that a header can count back to its start.
pub(super) const MAX_GROUP_BYTES: u64 = SEAL as u64 - 1;

/// Records on their way to the log, in one flat buffer.
#[derive(Default)]
pub struct Frames {
    pub(super) start: Position,
    pub(super) bytes: Vec<u8>,
}

impl Frames {
    /// For frames that will follow the log's end at `position`.
    pub fn at(position: Position) -> Self {
        Self { start: position, bytes: Vec::new() }
    }

    /// Like [`Frames::at`], but keeps the buffer.
    pub fn reset(&mut self, position: Position) {
        self.start = position;
        self.bytes.clear();
    }

    /// Adds a frame and returns its position. `write` appends the payload, and leaves alone what is
    /// in the buffer already.
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Position {
        let (position, offset) = (self.end(), self.bytes.len());
        self.bytes.extend_from_slice(&[0; HEADER_BYTES]);
        write(&mut self.bytes);
        // A length that does not fit makes the group too large to commit.
        let length = (self.bytes.len() - offset - HEADER_BYTES) as u32;
        self.bytes[offset..offset + 4].copy_from_slice(&length.to_le_bytes());
        position
    }

    pub fn start(&self) -> Position {
        self.start
    }

    /// The position of the next frame.
    pub fn end(&self) -> Position {
        self.start + self.bytes.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn payloads(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (header, after) = rest.split_first_chunk::<HEADER_BYTES>()?;
            let payload;
            (payload, rest) = after.split_at(u32::from_le_bytes(field(header, 0)) as usize);
            Some(payload)
        })
    }

    /// Where a frame with this payload at `position` ends.
    pub fn after(position: Position, payload: &[u8]) -> Position {
        position + (HEADER_BYTES + payload.len()) as u64
    }

    pub(super) fn complete_headers(&mut self, group_start: Position, salt: u64) {
        let (mut position, mut rest) = (self.start, &mut self.bytes[..]);
        while let Some((header, after)) = rest.split_first_chunk_mut::<HEADER_BYTES>() {
            let length = u32::from_le_bytes(field(header, 0));
            let (payload, after) = after.split_at_mut(length as usize);
            let group_offset = (position - group_start) as u32;
            let filled = Header { length, group_offset, checksum: payload_checksum(payload) };
            *header = filled.encode(position, salt);
            position += filled.frame_bytes();
            rest = after;
        }
    }
}

pub(super) struct Header {
    length: u32,
    /// How far before this frame its commit began. All before that was synced by then.
    pub group_offset: u32,
    checksum: u64,
}

impl Header {
    pub const SEAL: Self = Self { length: SEAL, group_offset: 0, checksum: 0 };

    pub fn encode(&self, position: Position, salt: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..4].copy_from_slice(&self.length.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.group_offset.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.checksum.to_le_bytes());
        let checksum = header_checksum(&bytes, position, salt);
        bytes[16..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// `None` unless `bytes` start with a header that was written for this position of this log.
    pub fn decode(bytes: &[u8], position: Position, salt: u64) -> Option<Self> {
        let bytes = bytes.first_chunk()?;
        (u64::from_le_bytes(field(bytes, 16)) == header_checksum(bytes, position, salt)).then(|| Self {
            length: u32::from_le_bytes(field(bytes, 0)),
            group_offset: u32::from_le_bytes(field(bytes, 4)),
            checksum: u64::from_le_bytes(field(bytes, 8)),
        })
    }

    pub fn is_seal(&self) -> bool {
        self.length == SEAL
    }

    pub fn frame_bytes(&self) -> u64 {
        HEADER_BYTES as u64 + u64::from(self.length)
    }

    pub fn matches(&self, frame: &[u8]) -> bool {
        frame.len() as u64 == self.frame_bytes() && payload_checksum(&frame[HEADER_BYTES..]) == self.checksum
    }
}

fn field<const N: usize>(header: &[u8; HEADER_BYTES], offset: usize) -> [u8; N] {
    let mut field = [0; N];
    field.copy_from_slice(&header[offset..offset + N]);
    field
}

fn payload_checksum(payload: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(payload)
}

/// The salt is never shown to publishers, so a payload cannot pose as a frame.
fn header_checksum(header: &[u8; HEADER_BYTES], position: Position, salt: u64) -> u64 {
    let mut covered = *header;
    covered[16..].copy_from_slice(&position.to_le_bytes());
    xxh3_64_with_seed(&covered, salt)
}
