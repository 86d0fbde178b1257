//! Reads an app again when a file that it needs, or lacks, has changed.

use std::path::PathBuf;

use super::stamps::Stamps;
use super::{Contents, open, read_for_server};
use crate::cli::args::Budgets;
use crate::native::Compiled;

pub(in crate::cli) struct Watcher {
    compiled: Vec<Compiled>,
    path: PathBuf,
    budgets: Budgets,
    /// As they were when the app was last read, and at the last look.
    read: Option<Stamps>,
    seen: Stamps,
}

impl Watcher {
    pub fn new(compiled: &[Compiled], path: PathBuf, budgets: Budgets) -> Self {
        Self { compiled: compiled.to_vec(), path, budgets, read: None, seen: Stamps::default() }
    }

    /// The first look reads the app. Later ones wait until two agree, as a save can take several steps.
    pub fn look(&mut self) -> Option<Result<Contents, String>> {
        if let Some(read) = &self.read {
            let before = std::mem::replace(&mut self.seen, read.renewed());
            if self.seen == *read || self.seen != before {
                return None;
            }
        }
        self.read = Some(Stamps::of(&self.path));
        Some(open(&self.path, true).and_then(|tree| {
            // Code that is only being tried must not take the server down.
            let checked = read_for_server(&self.compiled, &self.path, &tree, (self.budgets, |_| {}));
            self.read = Some(tree.stamps.take());
            checked.map(|()| tree.into_contents()).map_err(|stop| stop.to_string())
        }))
    }
}
