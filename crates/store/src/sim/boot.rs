//! The simulated disk and stores, as one process sees them.

use std::io;
use std::sync::Arc;

use super::Machine;
use super::files::{Files, Inode, Naming, split};
use crate::disk::{Access, Disk, Handle};
use crate::entries::{Sink, Source};
use crate::stores::{self, Ingest, STORES, Stores};
use crate::{Changes, Error, MemoryStore, Result, Store, View};

pub(super) const FOLDER: &str = "simulated";

#[derive(Clone)]
struct Process {
    machine: Machine,
    life: u64,
}

impl Process {
    fn read<T>(&self, read: impl FnOnce(&Files) -> T) -> io::Result<T> {
        let hardware = self.machine.hardware.lock();
        hardware.check_alive(self.life).map(|()| read(&hardware.files))
    }

    fn write(&self, apply: impl FnOnce(&mut Files)) -> io::Result<()> {
        self.machine.hardware.lock().atomically(self.life, apply)
    }
}

/// Holds the folder's lock. Directories exist by the names of their files.
pub(super) struct Boot(Process);

impl Boot {
    pub fn new(machine: Machine, life: u64) -> Self {
        Self(Process { machine, life })
    }

    fn attempt(&self, action: &str, name: &str, apply: impl FnOnce(&mut Files)) -> Result<()> {
        self.0.write(apply).map_err(|cause| Error::io(action, self.locate(name), &cause))
    }
}

impl Drop for Boot {
    fn drop(&mut self) {
        let mut hardware = self.0.machine.hardware.lock();
        hardware.is_locked &= hardware.life != self.0.life;
    }
}

impl Disk for Boot {
    fn locate(&self, name: &str) -> String {
        format!("{FOLDER}/{name}")
    }

    fn list(&self, directory: &str) -> Result<Vec<(String, u64)>> {
        let listed = self.0.read(|files| {
            let within = files.names.iter().filter(|(name, _)| split(name).0 == directory);
            within
                .map(|(name, &inode)| (split(name).1.into(), files.contents[inode].bytes.len() as u64))
                .collect()
        });
        listed.map_err(|cause| Error::io("list", self.locate(directory), &cause))
    }

    fn create_directory(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn sync_directory(&self, name: &str) -> Result<()> {
        self.attempt("sync", name, |files| files.sync_directory(name))
    }

    fn open_handle(&self, name: &str, access: Access) -> io::Result<Box<dyn Handle>> {
        let mut inode = self.0.read(|files| files.names.get(name).copied())?;
        if access == Access::Create {
            self.0.write(|files| inode = Some(files.create(name)))?;
        }
        Ok(Box::new(SimulatedFile { process: self.0.clone(), inode: inode.ok_or(io::ErrorKind::NotFound)? }))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.attempt("rename", from, |files| {
            let added = files.names.get(from).map(|&inode| (to.into(), inode));
            files.change(Naming { removed: Some(from.into()), added });
        })
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.attempt("remove", name, |files| {
            let matching = files.names.keys().filter(|file| *file == name || split(file).0 == name);
            for file in matching.cloned().collect::<Vec<_>>() {
                files.change(Naming { removed: Some(file), added: None });
            }
        })
    }

    fn random(&self) -> u64 {
        self.0.machine.hardware.lock().rng.u64(..)
    }

    fn create_stores(&self) -> Result<()> {
        self.attempt("create", STORES, |_| {})
    }

    fn open_stores(&self, _: u64) -> Result<Stores> {
        let open = |store: &Arc<MemoryStore>| {
            Arc::new(SimulatedStore { process: self.0.clone(), store: store.clone() })
        };
        Ok(Stores { state: open(&self.0.machine.state), base: open(&self.0.machine.base) })
    }

    fn scratch_store(&self) -> Result<Arc<dyn Ingest>> {
        Ok(Arc::new(MemoryStore::default()))
    }
}

struct SimulatedFile {
    process: Process,
    inode: Inode,
}

impl Handle for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.process.read(|files| {
            let rest = files.contents[self.inode].bytes.get(offset as usize..).unwrap_or_default();
            let count = rest.len().min(buffer.len());
            buffer[..count].copy_from_slice(&rest[..count]);
            count
        })
    }

    fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let hardware = &mut *self.process.machine.hardware.lock();
        let is_torn = hardware.begin_write(self.process.life)?;
        let mut bytes = parts.concat();
        if is_torn || hardware.is_full {
            bytes.truncate(hardware.rng.usize(..=bytes.len()));
        }
        hardware.files.contents[self.inode].bytes.append(&mut bytes);
        if hardware.is_full {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            hardware.check_alive(self.process.life)
        }
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.process.write(|files| files.contents[self.inode].truncate(length as usize))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.process.write(|files| files.contents[self.inode].sync())
    }
}

struct SimulatedStore {
    process: Process,
    store: Arc<MemoryStore>,
}

impl Store for SimulatedStore {
    fn view(&self) -> View {
        self.store.view()
    }

    fn commit(&self, changes: &Changes) -> Result<()> {
        stores::commit(self, changes)
    }
}

impl Ingest for SimulatedStore {
    fn ingest(&self, source: Source) -> Result<()> {
        // The source may read the disk, so it runs before the hardware is locked.
        let mut staged = Changes::default();
        source(&mut |key, value| {
            staged.record(key, value);
            Ok(())
        })?;
        let failed = |cause| Error::io("write in", format_args!("{FOLDER}/{STORES}"), &cause);
        if self.process.machine.hardware.lock().is_full {
            return Err(failed(io::ErrorKind::StorageFull.into()));
        }
        let mut applied = Ok(());
        let mut feed = |sink: Sink| staged.iter().try_for_each(|(key, value)| sink(key, value));
        self.process.write(|_| applied = self.store.ingest(&mut feed)).map_err(failed)?;
        applied
    }

    fn size_bytes(&self) -> u64 {
        self.store.size_bytes()
    }
}
