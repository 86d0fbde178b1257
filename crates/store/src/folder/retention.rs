//! Dropping the oldest history.

use super::Folder;
use super::delta::{self, Delta};
use super::mark::Mark;
use crate::{Position, Result};

/// History goes when it is older than `age_ms`, or the log and the deltas exceed `bytes`.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub age_ms: i64,
    pub bytes: u64,
}

impl Folder {
    /// Moves the start of history forward, from checkpoint to checkpoint, but never past `hold`.
    pub fn retain(&self, wall_ms: i64, retention: Retention, hold: Position) -> Result<()> {
        let _folding = self.folding.lock();
        let base = &*self.stores.base;
        let expired = self.expired(Mark::of(&base.view())?, wall_ms, retention, hold);
        let folded = delta::apply(&*self.disk, &expired, base);
        // Also what an earlier call left undone, or this one got done before it failed.
        let deleted = Mark::of(&base.view()).and_then(|base| self.delete_before(base));
        folded.and(deleted)
    }

    fn expired(&self, base: Mark, wall_ms: i64, retention: Retention, hold: Position) -> Vec<Delta> {
        let history = self.history.lock();
        let pinned = history.pins.iter().copied().min().unwrap_or(u64::MAX);
        let delta_bytes: u64 = history.between(base, history.latest).map(|delta| delta.file_bytes).sum();
        let mut bytes = self.log.end() - base.position + delta_bytes;
        let mut start = base.position;
        let mut expired = Vec::new();
        for delta in history.between(base, history.latest) {
            let is_due = wall_ms.saturating_sub(delta.wall_ms) > retention.age_ms || bytes > retention.bytes;
            if !is_due || delta.mark.position > hold || delta.mark.sequence > pinned {
                break;
            }
            bytes -= delta.mark.position - start + delta.file_bytes;
            start = delta.mark.position;
            expired.push(delta);
        }
        expired
    }

    fn delete_before(&self, base: Mark) -> Result<()> {
        self.log.move_start(base.position);
        if self.history.lock().start != base {
            base.save_as_start(&*self.disk)?;
            self.history.lock().start = base;
        }
        loop {
            let oldest = self.history.lock().deltas.front().copied();
            let Some(folded) = oldest.filter(|delta| delta.mark.sequence <= base.sequence) else { break };
            self.disk.remove(&folded.name())?;
            self.history.lock().forget_oldest();
        }
        self.log.delete_expired()
    }
}
