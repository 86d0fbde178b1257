//! The changes of one checkpoint, as a file.

use std::io::{Read, Write};

use super::mark::Mark;
use crate::blocks::{BlockReader, BlockWriter, Magic};
use crate::disk::{Access, Disk};
use crate::entries::{self, Sink, Source};
use crate::stores::Ingest;
use crate::{Changes, Result};

/// The directory of deltas.
pub(super) const DELTAS: &str = "deltas";

const MAGIC: &Magic = b"EVLDELTA";

/// Small deltas are merged in memory up to this size, since each commit of a store costs several syncs.
const MERGE_BYTES: usize = 16 << 20;

/// The most that counts as small. Keys are shortened in the file, so it takes more in memory.
const SMALL_DELTA_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Delta {
    pub mark: Mark,
    pub wall_ms: i64,
    pub file_bytes: u64,
}

impl Delta {
    /// The name holds all that a start or retention needs, so they open no file.
    pub fn name(&self) -> String {
        format!("{DELTAS}/{:020}_{:020}_{}.delta", self.mark.position, self.mark.sequence, self.wall_ms)
    }

    pub fn parse_name(file: &str, file_bytes: u64) -> Option<Self> {
        let mut parts = file.strip_suffix(".delta")?.splitn(3, '_');
        let mark = Mark { position: parts.next()?.parse().ok()?, sequence: parts.next()?.parse().ok()? };
        Some(Self { mark, wall_ms: parts.next()?.parse().ok()?, file_bytes })
    }

    /// The directory is left to be synced.
    pub fn write(disk: &dyn Disk, mark: Mark, wall_ms: i64, source: Source) -> Result<Self> {
        let delta = Self { mark, wall_ms, file_bytes: 0 };
        let file_bytes = disk.write_whole(&delta.name(), |file| {
            let path = file.path.clone();
            let mut out = BlockWriter::new(file, path, MAGIC)?;
            delta.write_heading(&mut out)?;
            entries::write(&mut out, source)?;
            out.finish()
        })?;
        Ok(Self { file_bytes, ..delta })
    }

    pub fn feed(&self, disk: &dyn Disk, sink: Sink) -> Result<()> {
        let file = disk.open(&self.name(), Access::Read)?;
        let path = file.path.clone();
        let mut input = BlockReader::new(file, path, MAGIC)?;
        if Self::read_heading(&mut input)? != (self.mark, self.wall_ms) {
            return Err(input.damage("it holds another checkpoint than its name says"));
        }
        entries::read(&mut input, sink)?;
        input.finish()
    }

    pub fn write_heading(&self, out: &mut BlockWriter<impl Write>) -> Result<()> {
        [self.mark.sequence, self.mark.position, self.wall_ms as u64]
            .into_iter()
            .try_for_each(|n| out.number(n))
    }

    pub fn read_heading(input: &mut BlockReader<impl Read>) -> Result<(Mark, i64)> {
        Ok((Mark { sequence: input.number()?, position: input.number()? }, input.number()? as i64))
    }
}

/// Applies consecutive deltas in bounded memory. After a failure the store is at one of them, or
/// where it was.
pub(super) fn apply(disk: &dyn Disk, deltas: &[Delta], store: &dyn Ingest) -> Result<()> {
    let is_small = |delta: &Delta| delta.file_bytes <= SMALL_DELTA_BYTES;
    let mut merged = Changes::default();
    for (index, delta) in deltas.iter().enumerate() {
        if !is_small(delta) {
            delta.mark.commit(store, &mut |sink| delta.feed(disk, sink))?;
            continue;
        }
        delta.feed(disk, &mut |key, value| {
            merged.record(key, value);
            Ok(())
        })?;
        if merged.len_bytes() >= MERGE_BYTES || !deltas.get(index + 1).is_some_and(is_small) {
            merged.sort();
            delta.mark.commit(store, &mut |sink| merged.feed(sink))?;
            merged = Changes::default();
        }
    }
    Ok(())
}
