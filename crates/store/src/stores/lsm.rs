//! Stores on disk, as keyspaces of fjall.
//!
//! Every commit is one ingestion: it writes and syncs tables, then swaps the tree's manifest.
//! fjall's journal, which it would cut short in silence if damaged, stays empty.

use std::fs::{self, File};
use std::io;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::compaction::Leveled;
use fjall::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry, PartitioningPolicy,
    PinningPolicy, RestartIntervalPolicy,
};
use fjall::{Keyspace, KeyspaceCreateOptions, LsmError, Readable};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use super::compactor::Compactor;
use super::{Ingest, Store, Stores};
use crate::entries::Source;
use crate::view::{Scan, Snapshot};
use crate::{Bytes, Changes, Error, MAX_KEY_BYTES, Result, View};

const STATE: &str = "state";
const BASE: &str = "base";
const SCRATCH_CACHE_BYTES: u64 = 16 << 20;

/// fjall's own keyspace, then ours.
const KEYSPACE_DIRECTORIES: [&str; 3] = ["keyspaces/0", "keyspaces/1", "keyspaces/2"];

/// The first level holds four tables, and most merges rewrite all of it.
pub(super) const TABLE_BYTES: u64 = 32 << 20;

pub(crate) fn create(path: &Path) -> Result<()> {
    let database = Database::open(path, SCRATCH_CACHE_BYTES, None)?;
    [STATE, BASE].into_iter().try_for_each(|name| database.keyspace(name).map(drop))
}

pub(crate) fn open(path: &Path, cache_bytes: u64) -> Result<Stores> {
    // fjall would make empty ones in place of those that are missing.
    let missing = || Error::corrupt(path.display(), "the stores are missing");
    if !path.join("version").exists() {
        return Err(missing());
    }
    KEYSPACE_DIRECTORIES.iter().try_for_each(|name| check_manifest(&path.join(name)))?;
    let database = Database::open(path, cache_bytes, None)?;
    if !(database.fjall.keyspace_exists(STATE) && database.fjall.keyspace_exists(BASE)) {
        return Err(missing());
    }
    Ok(Stores { state: LsmStore::open(&database, STATE)?, base: LsmStore::open(&database, BASE)? })
}

/// fjall writes a checksum of each manifest but does not check it, and it deletes a keyspace whose
/// manifest is missing.
fn check_manifest(keyspace: &Path) -> Result<()> {
    let read = |file: &Path| fs::read(file).map_err(|cause| explain("read", file, cause.into()));
    let pointer = keyspace.join("current");
    let bytes = read(&pointer)?;
    let (version, checksum) =
        bytes.split_first_chunk().ok_or_else(|| Error::corrupt(pointer.display(), "it is cut short"))?;
    let manifest = keyspace.join(format!("v{}", u64::from_le_bytes(*version)));
    if !checksum.starts_with(&xxh3_128(&read(&manifest)?).to_le_bytes()) {
        return Err(Error::corrupt(manifest.display(), "its checksum does not match"));
    }
    Ok(())
}

pub(crate) fn scratch(directory: TempDir) -> Result<Arc<dyn Ingest>> {
    let path = directory.path().to_owned();
    Ok(LsmStore::open(&Database::open(&path, SCRATCH_CACHE_BYTES, Some(directory))?, STATE)?)
}

pub(super) struct Database {
    pub fjall: fjall::Database,
    pub path: PathBuf,
    /// Deleted after the database is closed.
    _scratch: Option<TempDir>,
}

impl Database {
    fn open(path: &Path, cache_bytes: u64, scratch: Option<TempDir>) -> Result<Arc<Self>> {
        // With no journal to flush, its workers would only compact, which `Compactor` does.
        let open =
            || fjall::Database::builder(path).cache_size(cache_bytes).worker_threads_unchecked(0).open();
        // It asserts on some of what it reads.
        let opened = catch_unwind(open).map_err(|_| Error::corrupt(path.display(), "it cannot be read"))?;
        let fjall = opened.map_err(|cause| explain("open", path, cause))?;
        // fjall takes a snapshot at 0 for "none so far" when it looks for the oldest one, and may then
        // drop tables that others still read.
        fjall.supervisor.seqno.fetch_max(1);
        fjall.supervisor.snapshot_tracker.set(1);
        Ok(Arc::new(Self { fjall, path: path.to_owned(), _scratch: scratch }))
    }

    fn keyspace(&self, name: &str) -> Result<Keyspace> {
        self.fjall.keyspace(name, tuning).map_err(|cause| explain("open", &self.path, cause))
    }
}

/// For random reads of small entries. Filters and indexes are cut into blocks that live in the
/// cache, so that memory does not grow with the number of keys.
fn tuning() -> KeyspaceCreateOptions {
    let filter = FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(10.0));
    KeyspaceCreateOptions::default()
        .filter_policy(FilterPolicy::all(filter))
        .filter_block_partitioning_policy(PartitioningPolicy::all(true))
        .index_block_partitioning_policy(PartitioningPolicy::all(true))
        .filter_block_pinning_policy(PinningPolicy::all(false))
        .index_block_pinning_policy(PinningPolicy::all(false))
        .data_block_restart_interval_policy(RestartIntervalPolicy::all(10))
        .data_block_compression_policy(CompressionPolicy::disabled())
        .compaction_strategy(Arc::new(Leveled::default().with_table_target_size(TABLE_BYTES)))
}

pub(super) fn explain(action: &str, path: &Path, cause: fjall::Error) -> Error {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    match cause {
        fjall::Error::Io(cause) | fjall::Error::Storage(LsmError::Io(cause)) => match cause.kind() {
            InvalidData | NotFound | UnexpectedEof => Error::corrupt(path.display(), cause),
            _ => Error::io(action, path.display(), &cause),
        },
        fjall::Error::Locked => Error::locked(path.display()),
        other => Error::corrupt(path.display(), format_args!("the store is damaged ({other:?})")),
    }
}

struct LsmStore {
    compactor: Compactor,
    keyspace: Keyspace,
    database: Arc<Database>,
}

impl LsmStore {
    fn open(database: &Arc<Database>, name: &str) -> Result<Arc<Self>> {
        let keyspace = database.keyspace(name)?;
        // A killed process may have swapped the manifest without syncing its name.
        let synced = File::open(keyspace.path()).and_then(|directory| directory.sync_all());
        synced.map_err(|cause| Error::io("sync", keyspace.path().display(), &cause))?;
        let compactor = Compactor::start(database.clone(), keyspace.clone())?;
        Ok(Arc::new(Self { compactor, keyspace, database: database.clone() }))
    }
}

impl Store for LsmStore {
    fn view(&self) -> View {
        let (keyspace, database) = (self.keyspace.clone(), self.database.clone());
        View::new(Arc::new(LsmSnapshot { snapshot: database.fjall.snapshot(), keyspace, database }))
    }

    fn commit(&self, changes: &Changes) -> Result<()> {
        super::commit(self, changes)
    }
}

impl Ingest for LsmStore {
    fn ingest(&self, source: Source) -> Result<()> {
        self.compactor.wait_for_room()?;
        let failed = |cause| explain("write in", &self.database.path, cause);
        let mut ingestion = self.keyspace.start_ingestion().map_err(failed)?;
        let mut deletes = 0;
        source(&mut |key, value| {
            deletes += u64::from(value.is_none());
            match value {
                Some(value) => ingestion.write(key, value).map_err(failed),
                None => ingestion.write_tombstone(key).map_err(failed),
            }
        })?;
        ingestion.finish().map_err(failed)?;
        self.compactor.wake(deletes);
        Ok(())
    }

    fn size_bytes(&self) -> u64 {
        self.keyspace.disk_space()
    }
}

struct LsmSnapshot {
    snapshot: fjall::Snapshot,
    keyspace: Keyspace,
    database: Arc<Database>,
}

impl Snapshot for LsmSnapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.snapshot.get(&self.keyspace, key).map_err(|cause| explain("read", &self.database.path, cause))
    }

    fn scan(&self, from: &[u8], to: &[u8]) -> Scan<'_> {
        use std::ops::Bound::{Excluded, Included};
        // fjall panics on a longer bound. No stored key lies between one and its first bytes.
        let from = if from.len() > MAX_KEY_BYTES { Excluded(&from[..MAX_KEY_BYTES]) } else { Included(from) };
        let to = if to.len() > MAX_KEY_BYTES { Included(&to[..MAX_KEY_BYTES]) } else { Excluded(to) };
        let range = self.snapshot.range::<&[u8], _>(&self.keyspace, (from, to));
        Box::new(
            range
                .map(|entry| entry.into_inner().map_err(|cause| explain("read", &self.database.path, cause))),
        )
    }
}
