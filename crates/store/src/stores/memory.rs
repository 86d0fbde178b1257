//! A store in memory.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Ingest, Store};
use crate::entries::Source;
use crate::view::{Scan, Snapshot};
use crate::{Bytes, Changes, Result, View};

type Map = BTreeMap<Bytes, Bytes>;

/// A store for small state: a commit copies the index if a view of it is alive.
#[derive(Default)]
pub struct MemoryStore {
    map: Mutex<Arc<Map>>,
}

impl Store for MemoryStore {
    fn view(&self) -> View {
        View::new(self.map.lock().clone())
    }

    fn commit(&self, changes: &Changes) -> Result<()> {
        super::commit(self, changes)
    }
}

impl Ingest for MemoryStore {
    fn ingest(&self, source: Source) -> Result<()> {
        let mut staged = Vec::new();
        source(&mut |key, value| {
            staged.push((Bytes::from(key), value.map(Bytes::from)));
            Ok(())
        })?;
        let mut map = self.map.lock();
        let map = Arc::make_mut(&mut map);
        for (key, value) in staged {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        Ok(())
    }

    fn size_bytes(&self) -> u64 {
        self.map.lock().iter().map(|(key, value)| (key.len() + value.len()) as u64).sum()
    }
}

impl Snapshot for Map {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(Map::get(self, key).cloned())
    }

    fn scan(&self, from: &[u8], to: &[u8]) -> Scan<'_> {
        let range = self.range::<[u8], _>((Included(from), Excluded(to)));
        Box::new(range.map(|(key, value)| Ok((key.clone(), value.clone()))))
    }
}
