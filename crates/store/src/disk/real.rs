//! A folder of the file system.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Access, Disk, Handle};
use crate::stores::{Ingest, SCRATCH, STORES, Stores, lsm};
use crate::{Error, Result};

pub(crate) struct RealDisk {
    root: PathBuf,
    /// The lock is on the directory itself: there is no lock file to create, or to delete by mistake.
    lock: File,
}

impl RealDisk {
    /// Creates the folder if it is absent.
    pub fn lock(root: &Path) -> Result<Self> {
        let failed = |action, cause| Error::io(action, root.display(), &cause);
        let root = std::path::absolute(root).map_err(|cause| failed("open", cause))?;
        create_durably(&root).map_err(|cause| failed("create", cause))?;
        let lock = File::open(&root).map_err(|cause| failed("open", cause))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root, lock }),
            Err(TryLockError::WouldBlock) => Err(Error::locked(root.display())),
            Err(TryLockError::Error(cause)) => Err(failed("lock", cause)),
        }
    }

    fn attempt<T>(&self, action: &str, name: &str, run: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        run(&self.root.join(name)).map_err(|cause| Error::io(action, self.locate(name), &cause))
    }
}

impl Drop for RealDisk {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, shares the descriptor.
        self.lock.unlock().ok();
    }
}

fn create_durably(directory: &Path) -> io::Result<()> {
    let Some(parent) = directory.parent().filter(|_| !directory.is_dir()) else { return Ok(()) };
    create_durably(parent)?;
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    File::open(parent)?.sync_all()
}

impl Disk for RealDisk {
    fn locate(&self, name: &str) -> String {
        self.root.join(name).components().as_path().display().to_string()
    }

    fn list(&self, directory: &str) -> Result<Vec<(String, u64)>> {
        self.attempt("list", directory, |path| {
            let mut files = Vec::new();
            if path.try_exists()? {
                for entry in fs::read_dir(path)? {
                    let entry = entry?;
                    // Follows links: a segment that was moved to another disk has its own size.
                    let size = fs::metadata(entry.path()).or_else(|_| entry.metadata())?.len();
                    files.push((entry.file_name().to_string_lossy().into_owned(), size));
                }
            }
            files.sort_unstable();
            Ok(files)
        })
    }

    fn create_directory(&self, name: &str) -> Result<()> {
        self.attempt("create", name, create_durably)
    }

    fn sync_directory(&self, name: &str) -> Result<()> {
        self.attempt("sync", name, |path| File::open(path)?.sync_all())
    }

    fn open_handle(&self, name: &str, access: Access) -> io::Result<Box<dyn Handle>> {
        let (appends, creates) = (access != Access::Read, access == Access::Create);
        let mut options = OpenOptions::new();
        let file =
            options.read(true).append(appends).create(creates).mode(0o600).open(self.root.join(name))?;
        if creates {
            file.set_len(0)?;
        }
        Ok(Box::new(file))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.attempt("rename", from, |path| fs::rename(path, self.root.join(to)))
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.attempt("remove", name, |path| {
            match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
                other => other,
            }
        })
    }

    fn random(&self) -> u64 {
        // Its keys come from the operating system.
        RandomState::new().hash_one(0)
    }

    fn create_stores(&self) -> Result<()> {
        self.create_directory(STORES)?;
        lsm::create(&self.root.join(STORES))
    }

    fn open_stores(&self, cache_bytes: u64) -> Result<Stores> {
        lsm::open(&self.root.join(STORES), cache_bytes)
    }

    fn scratch_store(&self) -> Result<Arc<dyn Ingest>> {
        self.create_directory(SCRATCH)?;
        lsm::scratch(self.attempt("write in", SCRATCH, |path| tempfile::tempdir_in(path))?)
    }
}

impl Handle for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let mut slices: Vec<_> =
            parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match self.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
