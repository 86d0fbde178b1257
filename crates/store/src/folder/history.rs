//! The list of retained checkpoints, and the pins that keep retention from them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Folder;
use super::delta::Delta;
use super::mark::Mark;
use crate::{Result, View};

pub(super) struct History {
    /// What the file `START` says. The base is here or later.
    pub start: Mark,
    /// The last checkpoint that is surely in the state store.
    pub latest: Mark,
    /// Every delta on disk, the oldest first.
    pub deltas: VecDeque<Delta>,
    pub delta_bytes: u64,
    /// The base may not move past any of these sequences.
    pub pins: Vec<u64>,
}

impl History {
    pub fn new(start: Mark, latest: Mark, deltas: Vec<Delta>) -> Self {
        let delta_bytes = deltas.iter().map(|delta| delta.file_bytes).sum();
        Self { start, latest, deltas: deltas.into(), delta_bytes, pins: Vec::new() }
    }

    pub fn push(&mut self, delta: Delta) {
        self.delta_bytes += delta.file_bytes;
        self.deltas.push_back(delta);
    }

    pub fn forget_oldest(&mut self) {
        self.delta_bytes -= self.deltas.pop_front().map_or(0, |delta| delta.file_bytes);
    }

    /// The deltas that lead from one checkpoint to another.
    pub fn between(&self, from: Mark, to: Mark) -> impl Iterator<Item = Delta> {
        let later = self.deltas.iter().skip_while(move |delta| delta.mark.sequence <= from.sequence);
        later.take_while(move |delta| delta.mark.sequence <= to.sequence).copied()
    }
}

/// Keeps the deltas and the log after a checkpoint.
pub(super) struct Pin {
    history: Arc<Mutex<History>>,
    sequence: u64,
}

impl Drop for Pin {
    fn drop(&mut self) {
        let pins = &mut self.history.lock().pins;
        if let Some(index) = pins.iter().position(|&sequence| sequence == self.sequence) {
            pins.swap_remove(index);
        }
    }
}

impl Folder {
    /// The state at the start of history, all of which stays while the pin is alive.
    pub(super) fn pin_base(&self) -> Result<(View, Mark, Pin)> {
        let _folding = self.folding.lock();
        let view = self.stores.base.view();
        let mark = Mark::of(&view)?;
        Ok((view, mark, self.pin(mark)))
    }

    pub(super) fn pin(&self, mark: Mark) -> Pin {
        self.history.lock().pins.push(mark.sequence);
        Pin { history: self.history.clone(), sequence: mark.sequence }
    }
}
