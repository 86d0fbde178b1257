//! State as it was at an earlier checkpoint.

use std::sync::Arc;

use super::history::Pin;
use super::{Folder, delta};
use crate::stores::Ingest;
use crate::{Changes, MemoryStore, Position, Result, Store, View};

/// Past state is copied to memory if its files are no larger than this.
const MAX_MEMORY_BYTES: u64 = 4 << 20;

pub struct Past {
    pub position: Position,
    /// A writable copy of the state at `position`, deleted on drop. While it is alive, the log from
    /// `position` on is retained.
    pub store: Arc<dyn Store>,
}

impl Folder {
    /// The latest retained checkpoint at or before `not_after`, or else the start of history.
    pub fn past(self: &Arc<Self>, not_after: Position) -> Result<Past> {
        let (base, base_mark, _base_pin) = self.pin_base()?;
        let history = self.history.lock();
        let later = history.between(base_mark, history.latest);
        let deltas: Vec<_> = later.take_while(|delta| delta.mark.position <= not_after).collect();
        drop(history);

        let bytes = self.stores.base.size_bytes() + deltas.iter().map(|delta| delta.file_bytes).sum::<u64>();
        let store: Arc<dyn Ingest> = if bytes <= MAX_MEMORY_BYTES {
            Arc::new(MemoryStore::default())
        } else {
            self.disk.scratch_store()?
        };
        base_mark.commit(&*store, &mut |sink| base.feed(sink))?;
        delta::apply(&*self.disk, &deltas, &*store)?;
        let mark = deltas.last().map_or(base_mark, |delta| delta.mark);
        Ok(Past { position: mark.position, store: Arc::new(PinnedStore { store, _pin: self.pin(mark) }) })
    }
}

struct PinnedStore {
    store: Arc<dyn Ingest>,
    _pin: Pin,
}

impl Store for PinnedStore {
    fn view(&self) -> View {
        self.store.view()
    }

    fn commit(&self, changes: &Changes) -> Result<()> {
        self.store.commit(changes)
    }
}
