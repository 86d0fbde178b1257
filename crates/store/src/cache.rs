//! Stores whose truth is elsewhere. They are filled from streams, and deleted when they are dropped.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use crate::blocks::{BlockReader, BlockWriter, Magic};
use crate::disk::{Access, Disk, RealDisk};
use crate::entries::{self, Source};
use crate::stores::{Ingest, SCRATCH};
use crate::{Changes, Result, Store, View};

const MAGIC: &Magic = b"EVLSTATE";
const NAME: &str = "a checkpoint of the cluster";
const NOTE: &str = "NODE";

/// A folder for such stores. It stays locked while this is alive.
pub struct Cache(Arc<dyn Disk>);

impl Cache {
    /// Deletes the stores that an earlier process left.
    pub fn open(path: &Path) -> Result<Self> {
        let disk: Arc<dyn Disk> = Arc::new(RealDisk::lock(path)?);
        disk.remove(SCRATCH)?;
        Ok(Self(disk))
    }

    pub fn store(&self) -> Result<CachedStore> {
        self.0.scratch_store().map(CachedStore)
    }

    /// A folder for temporary files, which the next start empties.
    pub fn scratch_path(&self) -> Result<String> {
        self.0.create_directory(SCRATCH).map(|()| self.0.locate(SCRATCH))
    }

    /// Keeps one number for the next process, and returns that of the last.
    pub fn swap_note(&self, number: u64) -> Result<Option<u64>> {
        let mut bytes = [0; 8];
        let had_one =
            self.0.open(NOTE, Access::Read).is_ok_and(|mut file| file.read_exact(&mut bytes).is_ok());
        self.0.write_whole(NOTE, |file| file.append(&[&number.to_le_bytes()]))?;
        Ok(had_one.then(|| u64::from_le_bytes(bytes)))
    }
}

#[derive(Clone)]
pub struct CachedStore(Arc<dyn Ingest>);

impl CachedStore {
    /// Applies what [`Changes::export`] or [`View::export`] wrote.
    pub fn import(&self, input: &mut dyn Read) -> Result<()> {
        let mut input = BlockReader::new(input, NAME.into(), MAGIC)?;
        self.0.ingest(&mut |sink| entries::read(&mut input, sink))?;
        input.finish()
    }
}

impl Store for CachedStore {
    fn view(&self) -> View {
        self.0.view()
    }

    fn commit(&self, changes: &Changes) -> Result<()> {
        self.0.commit(changes)
    }
}

fn export(out: &mut dyn Write, source: Source) -> Result<()> {
    let mut out = BlockWriter::new(out, NAME.into(), MAGIC)?;
    entries::write(&mut out, source)?;
    out.finish().map(drop)
}

impl Changes {
    pub fn export(&self, out: &mut dyn Write) -> Result<()> {
        export(out, &mut |sink| self.feed(sink))
    }
}

impl View {
    pub fn export(&self, out: &mut dyn Write) -> Result<()> {
        export(out, &mut |sink| self.feed(sink))
    }
}
