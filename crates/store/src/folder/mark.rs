//! Which checkpoint a store is at.

use super::identity::{fields_text, read_fields};
use crate::disk::{Disk, ROOT};
use crate::entries::Source;
use crate::stores::Ingest;
use crate::{Error, FIRST_POSITION, Position, Result, View};

/// The file with the mark before which deltas and segments may have been deleted. It lets the log
/// be judged before the stores are opened, and shows up a store that has gone back in time.
pub(super) const START: &str = "START";

const KEY: &[u8] = b"\xffcheckpoint";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark {
    /// Counts checkpoints, several of which can have one position.
    pub sequence: u64,
    pub position: Position,
}

impl Mark {
    pub const ORIGIN: Self = Self { sequence: 0, position: FIRST_POSITION };

    pub fn of(view: &View) -> Result<Self> {
        let Some(value) = view.get_reserved(KEY)? else { return Ok(Self::ORIGIN) };
        match value.as_chunks() {
            (&[sequence, position], []) => {
                Ok(Self { sequence: u64::from_le_bytes(sequence), position: u64::from_le_bytes(position) })
            }
            _ => Err(Error::corrupt("the store", "its record of the checkpoint is damaged")),
        }
    }

    /// Commits entries and this mark as one.
    pub fn commit(self, store: &dyn Ingest, source: Source) -> Result<()> {
        store.ingest(&mut |sink| {
            source(sink)?;
            sink(KEY, Some([self.sequence, self.position].map(u64::to_le_bytes).as_flattened()))
        })
    }

    pub fn read_start(disk: &dyn Disk) -> Result<Self> {
        let [sequence, position] = read_fields(disk, START, ["sequence", "position"])?;
        Ok(Self { sequence, position })
    }

    pub fn save_as_start(self, disk: &dyn Disk) -> Result<()> {
        let text = fields_text([("sequence", self.sequence), ("position", self.position)]);
        disk.write_whole(START, |file| file.append(&[text.as_bytes()]))?;
        disk.sync_directory(ROOT)
    }
}
