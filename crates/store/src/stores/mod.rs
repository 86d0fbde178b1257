//! Sorted maps of bytes that change atomically.

mod compactor;
pub(crate) mod lsm;
mod memory;

use std::sync::Arc;

pub use memory::MemoryStore;

use crate::entries::{Source, check_key};
use crate::{Changes, Result, View};

/// The directory of a folder's [`Stores`].
pub(crate) const STORES: &str = "stores";

/// The directory of copies of past state.
pub(crate) const SCRATCH: &str = "scratch";

pub trait Store: Send + Sync {
    fn view(&self) -> View;

    /// Applies sorted changes, atomically and durably.
    fn commit(&self, changes: &Changes) -> Result<()>;
}

/// A store that takes its changes as a stream, which need not fit in memory.
pub(crate) trait Ingest: Store {
    /// Applies all that `source` feeds, or nothing if it fails.
    fn ingest(&self, source: Source) -> Result<()>;

    fn size_bytes(&self) -> u64;
}

/// [`Store::commit`] for any store.
pub(crate) fn commit(store: &dyn Ingest, changes: &Changes) -> Result<()> {
    changes.iter().try_for_each(|(key, _)| check_key(key))?;
    if changes.is_empty() { Ok(()) } else { store.ingest(&mut |sink| changes.feed(sink)) }
}

#[derive(Clone)]
pub(crate) struct Stores {
    /// The state at the latest checkpoint.
    pub state: Arc<dyn Ingest>,
    /// The state at the start of retained history.
    pub base: Arc<dyn Ingest>,
}
