//! The thread that merges the tables of one keyspace.
//!
//! Left to itself, fjall takes one step of compaction for each ingestion, however large, holds no
//! ingestion back, and ignores tombstones until their level is full. So this drives its tree,
//! through items that fjall exports but hides from its documentation.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use fjall::{AbstractTree, Keyspace, LsmError};
use parking_lot::{Condvar, Mutex};

use super::lsm::{Database, TABLE_BYTES, explain};
use crate::{Error, Result};

/// Each commit adds a run of tables that every read must consult. Commits wait at this many.
const MAX_UNMERGED_RUNS: usize = 12;

/// Fewer tombstones than this are not worth a merge of everything.
const MIN_PURGED_TOMBSTONES: u64 = 10_000;

pub(super) struct Compactor {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    keyspace: Keyspace,
    database: Arc<Database>,
    status: Mutex<Status>,
    changed: Condvar,
}

#[derive(Default)]
struct Status {
    has_work: bool,
    is_stopping: bool,
    deletes_since_purge: u64,
    /// Final: a failed merge leaves files that only a restart clears, so retries would fill the disk.
    failure: Option<Error>,
}

impl Compactor {
    pub fn start(database: Arc<Database>, keyspace: Keyspace) -> Result<Self> {
        let status = Status { deletes_since_purge: keyspace.tree.tombstone_count(), ..Status::default() };
        let shared =
            Arc::new(Shared { keyspace, database, status: Mutex::new(status), changed: Condvar::new() });
        let worker = shared.clone();
        match thread::Builder::new().name("compactor".into()).spawn(move || worker.run()) {
            Ok(thread) => Ok(Self { shared, thread: Some(thread) }),
            Err(cause) => Err(Error::io("start a thread for", shared.database.path.display(), &cause)),
        }
    }

    pub fn wake(&self, deletes: u64) {
        let mut status = self.shared.status.lock();
        status.has_work = true;
        status.deletes_since_purge += deletes;
        self.shared.changed.notify_all();
    }

    pub fn wait_for_room(&self) -> Result<()> {
        let mut status = self.shared.status.lock();
        while status.failure.is_none() && self.shared.keyspace.tree.l0_run_count() >= MAX_UNMERGED_RUNS {
            status.has_work = true;
            self.shared.changed.notify_all();
            self.shared.changed.wait(&mut status);
        }
        status.failure.clone().map_or(Ok(()), Err)
    }
}

impl Drop for Compactor {
    fn drop(&mut self) {
        self.shared.status.lock().is_stopping = true;
        self.shared.changed.notify_all();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

impl Shared {
    fn run(&self) {
        let path = &self.database.path;
        loop {
            let mut status = self.status.lock();
            self.changed.wait_while(&mut status, |status| !status.has_work && !status.is_stopping);
            if status.is_stopping || status.failure.is_some() {
                return;
            }
            status.has_work = false;
            let purges = self.is_worth_purging(status.deletes_since_purge);
            if purges {
                status.deletes_since_purge = 0;
            }
            drop(status);

            let outcome = catch_unwind(AssertUnwindSafe(|| self.step(purges)));
            let mut status = self.status.lock();
            match outcome {
                Ok(Ok(has_changed)) => status.has_work |= has_changed,
                Ok(Err(cause)) => status.failure = Some(explain("merge tables in", path, cause.into())),
                Err(_) => {
                    status.failure = Some(Error::corrupt(path.display(), "its tables cannot be merged"))
                }
            }
            self.changed.notify_all();
        }
    }

    /// Counting only new deletes makes each pay a constant share, even while an old view keeps
    /// tombstones from being dropped.
    fn is_worth_purging(&self, new_deletes: u64) -> bool {
        let tombstones = self.keyspace.tree.tombstone_count().min(new_deletes);
        tombstones >= MIN_PURGED_TOMBSTONES.max(self.keyspace.approximate_len() as u64 / 3)
    }

    /// Returns whether the tree changed.
    fn step(&self, purges: bool) -> std::result::Result<bool, LsmError> {
        let tree = &self.keyspace.tree;
        let before = tree.current_version().id();
        let oldest_view = self.database.fjall.supervisor.snapshot_tracker.get_seqno_safe_to_gc();
        if purges {
            tree.major_compact(TABLE_BYTES, oldest_view)?;
        } else {
            tree.compact(self.keyspace.config.compaction_strategy.clone(), oldest_view)?;
        }
        // Deletes the files of earlier merges, which would otherwise wait for the next.
        tree.get_version_history_lock().maintenance(self.keyspace.path(), oldest_view)?;
        Ok(tree.current_version().id() != before)
    }
}
