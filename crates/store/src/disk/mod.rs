//! The files of one locked folder, real or simulated.
//!
//! Names are relative to the folder, as in `log/x`. The folder itself is [`ROOT`].

mod real;

use std::io;
use std::sync::Arc;

pub(crate) use real::RealDisk;

use crate::stores::{Ingest, Stores};
use crate::{Error, Result};

pub(crate) const ROOT: &str = "";

/// Ends the name of a file that is not complete yet.
pub(crate) const UNFINISHED: &str = ".tmp";

pub(crate) trait Disk: Send + Sync {
    /// The full path, for messages.
    fn locate(&self, name: &str) -> String;

    /// Names within `directory` with their sizes, in order. An absent directory is empty.
    fn list(&self, directory: &str) -> Result<Vec<(String, u64)>>;

    fn create_directory(&self, name: &str) -> Result<()>;

    /// Makes the creations, renames and removals in a directory durable.
    fn sync_directory(&self, name: &str) -> Result<()>;

    fn open_handle(&self, name: &str, access: Access) -> io::Result<Box<dyn Handle>>;

    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Removes a file or a whole directory, if it is there.
    fn remove(&self, name: &str) -> Result<()>;

    fn random(&self) -> u64;

    fn create_stores(&self) -> Result<()>;

    fn open_stores(&self, cache_bytes: u64) -> Result<Stores>;

    /// An empty store that is deleted on drop.
    fn scratch_store(&self) -> Result<Arc<dyn Ingest>>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Append,
    /// Appends to a new, empty file, in place of any of that name.
    Create,
}

pub(crate) trait Handle: Send {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn append(&mut self, parts: &[&[u8]]) -> io::Result<()>;
    fn truncate(&mut self, length: u64) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

impl dyn Disk + '_ {
    pub fn open(&self, name: &str, access: Access) -> Result<File> {
        let path = self.locate(name);
        match self.open_handle(name, access) {
            Ok(handle) => Ok(File { handle, path, read_offset: 0 }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::corrupt(path, "it is missing"))
            }
            Err(cause) => Err(Error::io("open", path, &cause)),
        }
    }

    /// Writes a file that is whole or absent after a crash. Its directory is left to be synced.
    pub fn write_whole<T>(&self, name: &str, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let unfinished = format!("{name}{UNFINISHED}");
        let written = self.open(&unfinished, Access::Create).and_then(|mut file| {
            let result = write(&mut file)?;
            file.sync()?;
            Ok(result)
        });
        if written.is_err() {
            // On a full disk the space matters. Otherwise the next start clears it away.
            self.remove(&unfinished).ok();
        }
        let result = written?;
        self.rename(&unfinished, name)?;
        Ok(result)
    }
}

/// An open file, whose errors name it.
pub(crate) struct File {
    handle: Box<dyn Handle>,
    pub path: String,
    read_offset: u64,
}

impl File {
    /// Fills `buffer`, unless the file ends first, and returns the bytes read.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.handle.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::io("read", &self.path, &cause)),
            }
        }
        Ok(filled)
    }

    pub fn append(&mut self, parts: &[&[u8]]) -> Result<()> {
        self.handle.append(parts).map_err(|cause| Error::io("write", &self.path, &cause))
    }

    pub fn truncate(&mut self, length: u64) -> Result<()> {
        self.handle.truncate(length).map_err(|cause| Error::io("truncate", &self.path, &cause))
    }

    pub fn sync(&mut self) -> Result<()> {
        self.handle.sync().map_err(|cause| Error::io("sync", &self.path, &cause))
    }
}

impl io::Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.handle.read_at(buffer, self.read_offset)?;
        self.read_offset += count as u64;
        Ok(count)
    }
}

impl io::Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.handle.append(&[bytes]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
