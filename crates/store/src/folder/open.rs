//! Opening a folder, after a crash or a clean stop alike.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Folder;
use super::delta::{self, DELTAS, Delta};
use super::history::History;
use super::identity::Identity;
use super::mark::Mark;
use crate::disk::{Disk, ROOT, RealDisk, UNFINISHED};
use crate::log::Survey;
use crate::stores::{SCRATCH, STORES};
use crate::{Error, LogWriter, Position, Result};

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// A segment takes no more commits once it has this size.
    pub segment_bytes: u64,
    /// Memory for the stores' blocks, filters and indexes.
    pub cache_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { segment_bytes: 64 << 20, cache_bytes: 96 << 20 }
    }
}

pub struct Opened {
    pub folder: Arc<Folder>,
    pub writer: LogWriter,
    /// The position of [`Folder::state`], from which the log is to be run again.
    pub checkpoint: Position,
    /// What was mended, for the operator.
    pub repairs: Vec<String>,
}

impl Folder {
    /// Opens and locks a folder. One that is absent or empty is created.
    pub fn open(path: &Path, options: Options) -> Result<Opened> {
        Self::open_on(Arc::new(RealDisk::lock(path)?), options)
    }

    pub(crate) fn open_on(disk: Arc<dyn Disk>, options: Options) -> Result<Opened> {
        // First all that can find damage, then all that writes.
        let identity = Identity::read_or_create(&*disk)?;
        let start = Mark::read_start(&*disk)?;
        let files = disk.list(DELTAS)?;
        let mut deltas: Vec<_> =
            files.iter().filter_map(|(name, size)| Delta::parse_name(name, *size)).collect();
        deltas.sort_by_key(|delta| delta.mark.sequence);
        let retained = &deltas[deltas.partition_point(|delta| delta.mark.sequence <= start.sequence)..];
        let latest = check_sequence(&*disk, start, retained)?;
        let survey = Survey::take(&*disk, identity.salt, start.position, latest.position)?;

        let stores = disk.open_stores(options.cache_bytes)?;
        let (base, state) = (Mark::of(&stores.base.view())?, Mark::of(&stores.state.view())?);
        deltas_after(&*disk, base, start, retained)?;
        let unapplied = deltas_after(&*disk, state, start, retained)?;

        // A killed process may have left names unsynced, on which nothing durable may rest.
        disk.sync_directory(ROOT)?;
        disk.create_directory(DELTAS)?;
        disk.sync_directory(DELTAS)?;
        disk.remove(SCRATCH)?;
        for (name, _) in files.iter().filter(|(name, _)| name.ends_with(UNFINISHED)) {
            disk.remove(&format!("{DELTAS}/{name}"))?;
        }
        let mut repairs = Vec::new();
        delta::apply(&*disk, unapplied, &*stores.state)?;
        // One is what a crash in the middle of a checkpoint leaves.
        if unapplied.len() > 1 {
            let (stores, count) = (disk.locate(STORES), unapplied.len());
            repairs.push(format!("{stores}: it was {count} checkpoints behind, and has caught up"));
        }
        let writer = survey.repair(disk.clone(), options.segment_bytes, &mut repairs)?;
        writer.log().move_start(base.position);

        let folder = Arc::new(Self {
            identity,
            stores,
            history: Arc::new(Mutex::new(History::new(start, latest, deltas))),
            checkpoint_failure: Mutex::default(),
            folding: Mutex::default(),
            log: writer.log().clone(),
            disk,
        });
        Ok(Opened { folder, writer, checkpoint: latest.position, repairs })
    }
}

/// Checks that no delta is missing, and returns the last checkpoint.
fn check_sequence(disk: &dyn Disk, start: Mark, retained: &[Delta]) -> Result<Mark> {
    retained.iter().try_fold(start, |previous, delta| {
        if delta.mark.sequence - previous.sequence == 1 && delta.mark.position >= previous.position {
            Ok(delta.mark)
        } else {
            Err(missing_delta(disk, previous.sequence + 1))
        }
    })
}

/// The deltas that a store at `mark` lacks.
fn deltas_after<'a>(disk: &dyn Disk, mark: Mark, start: Mark, retained: &'a [Delta]) -> Result<&'a [Delta]> {
    if mark == start {
        return Ok(retained);
    }
    if let Some(index) = retained.iter().position(|delta| delta.mark == mark) {
        return Ok(&retained[index + 1..]);
    }
    if mark.sequence > start.sequence + retained.len() as u64 {
        return Err(missing_delta(disk, mark.sequence));
    }
    let cause = format!(
        "a store is at checkpoint {} (position {}), which is not in the history that starts at {} (position {})",
        mark.sequence, mark.position, start.sequence, start.position
    );
    Err(Error::corrupt(disk.locate(STORES), cause))
}

fn missing_delta(disk: &dyn Disk, sequence: u64) -> Error {
    Error::corrupt(disk.locate(DELTAS), format_args!("the delta of checkpoint {sequence} is missing"))
}
