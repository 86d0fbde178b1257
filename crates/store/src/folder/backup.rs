//! The archive of a folder: its base, deltas, state and log, in one stream.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use super::delta::{DELTAS, Delta};
use super::identity::{self, Identity, RESTORING};
use super::mark::Mark;
use super::{Folder, Options};
use crate::blocks::{BlockReader, BlockWriter, Magic};
use crate::disk::{Disk, RealDisk};
use crate::entries::{self, Source};
use crate::log::Survey;
use crate::stores::Stores;
use crate::{Error, ErrorKind, FIRST_POSITION, Frames, LogWriter, Position, Result};

const MAGIC: &Magic = b"EVLARCHV";
const NAME: &str = "the backup";

/// A restore commits the log in groups of this size.
const GROUP_BYTES: usize = 4 << 20;

impl Folder {
    /// Writes an archive of all that is durable now, while the folder stays in use.
    pub fn backup(&self, out: &mut dyn Write) -> Result<()> {
        // In this order, so that each reaches at least as far as the one before.
        let (base, base_mark, _pin) = self.pin_base()?;
        let state = self.state();
        let latest = Mark::of(&state)?;
        let deltas: Vec<_> = self.history.lock().between(base_mark, latest).collect();
        let end = self.log.end();

        let mut out = BlockWriter::new(out, NAME.into(), MAGIC)?;
        let Identity { id, salt } = self.identity;
        for number in
            [id, salt, base_mark.sequence, base_mark.position, latest.sequence, latest.position, end]
        {
            out.number(number)?;
        }
        entries::write(&mut out, &mut |sink| base.feed(sink))?;
        entries::write(&mut out, &mut |sink| state.feed(sink))?;
        // Views keep merged tables on the disk, and the rest may take long.
        drop((base, state));
        for delta in deltas {
            delta.write_heading(&mut out)?;
            entries::write(&mut out, &mut |sink| delta.feed(&*self.disk, sink))?;
        }
        let mut reader = self.log.read(base_mark.position)?;
        while reader.position() < end
            && let Some((_, payload)) = reader.next()?
        {
            out.number(payload.len() as u64)?;
            out.bytes(payload)?;
        }
        out.finish().map(drop)
    }

    /// Makes a folder from an archive. `path` is absent or empty, and is so again after a failure.
    pub fn restore(input: &mut dyn Read, path: &Path) -> Result<()> {
        let archive = Archive::open(input)?;
        let absent: Vec<_> = path.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
        let disk: Arc<dyn Disk> = Arc::new(RealDisk::lock(path)?);
        if !identity::contents(&*disk)?.is_empty() {
            let message = format!("{} is not empty; restore into a new or empty folder", path.display());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        archive.restore(&disk).inspect_err(|_| {
            identity::abandon(&*disk, RESTORING).ok();
            for directory in absent {
                std::fs::remove_dir(directory).ok();
            }
        })
    }

    /// Reads an archive to its end, and checks all that a restore would.
    pub fn verify_backup(input: &mut dyn Read) -> Result<()> {
        Archive::open(input)?.unpack(None)
    }
}

struct Archive<'a> {
    input: BlockReader<&'a mut dyn Read>,
    identity: Identity,
    base: Mark,
    latest: Mark,
    end: Position,
}

/// The folder that a restore fills.
struct Target<'a> {
    disk: &'a dyn Disk,
    stores: Stores,
    writer: LogWriter,
}

impl<'a> Archive<'a> {
    fn open(input: &'a mut dyn Read) -> Result<Self> {
        let mut input = BlockReader::new(input, NAME.into(), MAGIC)?;
        let identity = Identity { id: input.number()?, salt: input.number()? };
        let base = Mark { sequence: input.number()?, position: input.number()? };
        let latest = Mark { sequence: input.number()?, position: input.number()? };
        let end = input.number()?;
        if ![FIRST_POSITION, base.position, latest.position, end, u64::MAX / 2].is_sorted()
            || ![base.sequence, latest.sequence, u64::MAX / 2].is_sorted()
        {
            return Err(input.damage("its checkpoints are out of order"));
        }
        Ok(Self { input, identity, base, latest, end })
    }

    fn restore(self, disk: &Arc<dyn Disk>) -> Result<()> {
        let (options, start) = (Options::default(), self.base.position);
        self.identity.begin(&**disk, RESTORING, self.base)?;
        let survey = Survey::take(&**disk, self.identity.salt, start, start)?;
        let writer = survey.repair(disk.clone(), options.segment_bytes, &mut Vec::new())?;
        self.unpack(Some(Target { disk: &**disk, stores: disk.open_stores(options.cache_bytes)?, writer }))?;
        disk.sync_directory(DELTAS)?;
        identity::finish(&**disk, RESTORING)
    }

    fn unpack(mut self, target: Option<Target>) -> Result<()> {
        let (base, latest) = (self.base, self.latest);
        self.entries(target.as_ref(), |target, source| base.commit(&*target.stores.base, source))?;
        self.entries(target.as_ref(), |target, source| latest.commit(&*target.stores.state, source))?;
        let mut previous = base;
        while previous != latest {
            let (mark, wall_ms) = Delta::read_heading(&mut self.input)?;
            if mark.sequence != previous.sequence + 1 || mark.position < previous.position {
                return Err(self.input.damage("its checkpoints are out of order"));
            }
            self.entries(target.as_ref(), |target, source| {
                Delta::write(target.disk, mark, wall_ms, source).map(drop)
            })?;
            previous = mark;
        }
        self.log(target.map(|target| target.writer))?;
        self.input.finish()
    }

    /// Reads a run of entries, and saves it if there is a target.
    fn entries(
        &mut self,
        target: Option<&Target>,
        save: impl FnOnce(&Target, Source) -> Result<()>,
    ) -> Result<()> {
        match target {
            Some(target) => save(target, &mut |sink| entries::read(&mut self.input, sink)),
            None => entries::read(&mut self.input, &mut |_, _| Ok(())),
        }
    }

    fn log(&mut self, mut writer: Option<LogWriter>) -> Result<()> {
        let mut frames = Frames::at(self.base.position);
        while frames.end() < self.end {
            let length = self.input.number()?;
            let mut read = Ok(());
            frames.push(|payload| read = self.input.append_to(payload, length));
            read?;
            if frames.len_bytes() >= GROUP_BYTES || frames.end() == self.end {
                if let Some(writer) = &mut writer {
                    writer.commit(std::slice::from_mut(&mut frames))?;
                }
                frames.reset(frames.end());
            }
        }
        if frames.end() == self.end { Ok(()) } else { Err(self.input.damage("its log runs past its end")) }
    }
}
