//! A server's data folder: its log, its checkpoints and their history.

mod backup;
mod delta;
mod history;
mod identity;
mod mark;
mod open;
mod past;
mod retention;

use std::sync::Arc;

use delta::{DELTAS, Delta};
use history::History;
use identity::Identity;
use mark::Mark;
pub use open::{Opened, Options};
use parking_lot::Mutex;
pub use past::Past;
pub use retention::Retention;

use crate::disk::Disk;
use crate::entries::check_key;
use crate::stores::Stores;
use crate::{Changes, Error, ErrorKind, Log, Position, Result, View};

/// The folder stays locked while this, its log, its writer or a reader is alive.
pub struct Folder {
    identity: Identity,
    stores: Stores,
    history: Arc<Mutex<History>>,
    /// Held during a checkpoint. A failed one may yet count at the next start, so none can follow it.
    checkpoint_failure: Mutex<Option<Error>>,
    /// Held while the base moves, and to pin it.
    folding: Mutex<()>,
    log: Arc<Log>,
    disk: Arc<dyn Disk>,
}

impl Folder {
    pub fn exists(path: &std::path::Path) -> bool {
        path.join(identity::FORMAT).exists()
    }

    /// Random, made with the folder, and kept by a restore.
    pub fn id(&self) -> u64 {
        self.identity.id
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// The state at the latest checkpoint.
    pub fn state(&self) -> View {
        self.stores.state.view()
    }

    /// Records that the log before `position` leads to the state after `changes`.
    ///
    /// `position` is that of a durable frame or the end, and not before the previous checkpoint. After
    /// a failure to write, later checkpoints are refused, and the next start may or may not find this one.
    pub fn checkpoint(&self, position: Position, wall_ms: i64, changes: &Changes) -> Result<()> {
        let mut failure = self.checkpoint_failure.lock();
        failure.clone().map_or(Ok(()), Err)?;
        let latest = self.history.lock().latest;
        if position < latest.position {
            let message = format!("a checkpoint at {position} cannot follow one at {}", latest.position);
            return Err(Error::new(ErrorKind::BadPosition, message));
        }
        // The next start reads from here, and would take the middle of a frame for damage.
        self.log.read(position)?;
        changes.iter().try_for_each(|(key, _)| check_key(key))?;

        let mark = Mark { sequence: latest.sequence + 1, position };
        self.write_checkpoint(mark, wall_ms, &changes.sorted())
            .inspect_err(|error| *failure = Some(error.clone()))
    }

    fn write_checkpoint(&self, mark: Mark, wall_ms: i64, changes: &Changes) -> Result<()> {
        let delta = Delta::write(&*self.disk, mark, wall_ms, &mut |sink| changes.feed(sink))?;
        self.disk.sync_directory(DELTAS)?;
        // Listed first, so that a backup finds the delta of any state that it sees.
        self.history.lock().push(delta);
        mark.commit(&*self.stores.state, &mut |sink| changes.feed(sink))?;
        self.history.lock().latest = mark;
        Ok(())
    }

    /// The bytes of the log with the deltas, and those of the stores' current tables.
    pub fn disk_bytes(&self) -> (u64, u64) {
        let history = self.log.disk_bytes() + self.history.lock().delta_bytes;
        (history, self.stores.state.size_bytes() + self.stores.base.size_bytes())
    }
}
