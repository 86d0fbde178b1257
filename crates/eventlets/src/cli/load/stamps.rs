//! Tells whether files have changed since they were looked at.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// `None` for a file that is not there. A folder's changes with the names in it.
type Stamp = Option<(Option<SystemTime>, u64)>;

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Stamps(BTreeMap<PathBuf, Stamp>);

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| (file.modified().ok(), file.len()))
}

impl Stamps {
    pub fn of(path: &Path) -> Self {
        Self([(path.to_owned(), stamp(path))].into())
    }

    /// To be called before the file is read, so that no change is missed.
    pub fn add(&mut self, path: &Path) {
        self.0.entry(path.to_owned()).or_insert_with(|| stamp(path));
    }

    /// Those of the same files now.
    #[cfg(feature = "server")]
    pub fn renewed(&self) -> Self {
        Self(self.0.keys().map(|path| (path.clone(), stamp(path))).collect())
    }
}
