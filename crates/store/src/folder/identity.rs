//! The small files that say what a folder is, and how a folder comes to be.

use std::io::Read;

use xxhash_rust::xxh3::xxh3_64;

use super::delta::DELTAS;
use super::mark::{Mark, START};
use crate::disk::{Access, Disk, ROOT};
use crate::log::LOG;
use crate::stores::STORES;
use crate::{Error, ErrorKind, LogWriter, Result};

pub(super) const FORMAT: &str = "FORMAT";
const VERSION: u64 = 1;

/// The first file of a new folder. Renaming it to [`FORMAT`] is the last step.
const CREATING: &str = "FORMAT.creating";

/// Like [`CREATING`], but an interrupted restore must not be taken for an empty folder.
pub(super) const RESTORING: &str = "FORMAT.restoring";

const MAX_FIELDS_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub id: u64,
    /// Seeds the checksums of frames. Unlike the id, it is never shown.
    pub salt: u64,
}

impl Identity {
    pub fn read_or_create(disk: &dyn Disk) -> Result<Self> {
        let names = contents(disk)?;
        let has = |name| names.iter().any(|present| present == name);
        let folder = disk.locate(ROOT);
        if has(FORMAT) {
            Self::read(disk)
        } else if has(RESTORING) {
            Err(Error::corrupt(folder, "a restore into it did not finish, so it must be emptied"))
        } else if names.is_empty() || has(CREATING) {
            let identity = Self { id: disk.random(), salt: disk.random() };
            identity.begin(disk, CREATING, Mark::ORIGIN)?;
            finish(disk, CREATING)?;
            Ok(identity)
        } else if has(LOG) && has(STORES) {
            Err(Error::corrupt(disk.locate(FORMAT), "it is missing"))
        } else {
            let message = format!(
                "{folder} is not a data folder of Eventlets, and holds {:?}; choose a new or empty folder",
                names[0]
            );
            Err(Error::new(ErrorKind::Unsupported, message))
        }
    }

    /// Lays out an empty folder whose history begins at `start`. It counts only after [`finish`].
    pub fn begin(&self, disk: &dyn Disk, marker: &str, start: Mark) -> Result<()> {
        let mut file = disk.open(marker, Access::Create)?;
        file.append(&[
            fields_text([("eventlets", VERSION), ("id", self.id), ("salt", self.salt)]).as_bytes()
        ])?;
        file.sync()?;
        disk.sync_directory(ROOT)?;
        remove_parts(disk)?;
        LogWriter::create_log(disk, start.position)?;
        disk.create_directory(DELTAS)?;
        disk.create_stores()?;
        start.save_as_start(disk)
    }

    fn read(disk: &dyn Disk) -> Result<Self> {
        let text = read_text(disk, FORMAT)?;
        // A later version may change all but the first line.
        if let Some(version) = text.lines().next().and_then(|line| field(line, "eventlets"))
            && version > VERSION
        {
            let message = format!("{} has format {version}; use a newer Eventlets", disk.locate(ROOT));
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let [_, id, salt] = read_fields(disk, FORMAT, ["eventlets", "id", "salt"])?;
        Ok(Self { id, salt })
    }
}

pub(super) fn finish(disk: &dyn Disk, marker: &str) -> Result<()> {
    disk.rename(marker, FORMAT)?;
    disk.sync_directory(ROOT)
}

/// Undoes [`Identity::begin`], and [`finish`] too.
pub(super) fn abandon(disk: &dyn Disk, marker: &str) -> Result<()> {
    disk.remove(FORMAT)?;
    remove_parts(disk)?;
    disk.remove(marker)
}

fn remove_parts(disk: &dyn Disk) -> Result<()> {
    [LOG, DELTAS, STORES, START].into_iter().try_for_each(|name| disk.remove(name))
}

/// What is in the folder, but for what a fresh volume has.
pub(super) fn contents(disk: &dyn Disk) -> Result<Vec<String>> {
    Ok(disk.list(ROOT)?.into_iter().map(|(name, _)| name).filter(|name| name != "lost+found").collect())
}

/// Lines of a name and a number, then one with their checksum.
pub(super) fn fields_text<const N: usize>(fields: [(&str, u64); N]) -> String {
    let lines: String = fields.iter().map(|(name, value)| format!("{name} {value}\n")).collect();
    format!("{lines}checksum {}\n", xxh3_64(lines.as_bytes()))
}

pub(super) fn read_fields<const N: usize>(disk: &dyn Disk, file: &str, names: [&str; N]) -> Result<[u64; N]> {
    let text = read_text(disk, file)?;
    let mut lines = text.lines();
    let fields = names.map(|name| (name, lines.next().and_then(|line| field(line, name)).unwrap_or(0)));
    if fields_text(fields) != text {
        return Err(Error::corrupt(disk.locate(file), "it is damaged"));
    }
    Ok(fields.map(|(_, value)| value))
}

fn field(line: &str, name: &str) -> Option<u64> {
    line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()
}

fn read_text(disk: &dyn Disk, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let read = disk.open(name, Access::Read)?.take(MAX_FIELDS_BYTES).read_to_end(&mut bytes);
    read.map_err(|cause| Error::io("read", disk.locate(name), &cause))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
