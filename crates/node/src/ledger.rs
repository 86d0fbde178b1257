//! The stored state as a node sees it: the last checkpoint, and its own entries since.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::shelf::{self, Shelf};
use eventlets_store::{Changes, View};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::record::{decode, encoded};
use crate::{Error, Result};

struct Stored {
    view: RefCell<View>,
    failure: RefCell<Option<Error>>,
}

struct EngineShelf(Rc<Stored>);

impl EngineShelf {
    fn note(&self, error: impl Into<Error>) {
        self.0.failure.borrow_mut().get_or_insert(error.into());
    }
}

impl Shelf for EngineShelf {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) {
        match self.0.view.borrow().get(key) {
            Ok(value) => value.iter().for_each(|value| found(value)),
            Err(error) => self.note(error),
        }
    }

    fn keys(&self, from: &[u8], to: &[u8], limit: usize, each: &mut dyn FnMut(&[u8])) {
        let view = self.0.view.borrow();
        if let Err(error) =
            view.scan(from, to).take(limit).try_for_each(|entry| entry.map(|(key, _)| each(&key)))
        {
            self.note(error);
        }
    }

    fn fail(&self, cause: String) {
        self.note(Error::Other(cause));
    }
}

pub(crate) struct Ledger {
    stored: Rc<Stored>,
    /// `None` for a deleted one.
    recent: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    pub recent_bytes: usize,
    /// Deletions that the shelf shows at once, and the next checkpoint stores.
    dropped: Option<Arc<Changes>>,
}

impl Ledger {
    pub fn new(view: View) -> Self {
        let stored = Rc::new(Stored { view: RefCell::new(view), failure: RefCell::new(None) });
        Self { stored, recent: BTreeMap::new(), recent_bytes: 0, dropped: None }
    }

    pub fn shelf(&self) -> Box<dyn Shelf> {
        Box::new(EngineShelf(self.stored.clone()))
    }

    /// Fails if the shelf ever did.
    pub fn check(&self) -> Result<()> {
        self.stored.failure.borrow().clone().map_or(Ok(()), Err)
    }

    pub fn checkpoint(&self) -> View {
        self.stored.view.borrow().clone()
    }

    pub fn set_checkpoint(&self, view: View) {
        self.stored.view.replace(self.dropped.iter().fold(view, |view, dropped| view.with(dropped.clone())));
    }

    /// Call it right after a checkpoint.
    pub fn drop_from_shelf(&mut self, prefixes: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let (view, mut dropped) = (self.checkpoint(), Changes::default());
        for prefix in prefixes {
            for entry in view.scan(&prefix, &shelf::end_of(&prefix)) {
                dropped.delete(&entry?.0);
            }
        }
        dropped.sort();
        self.recent_bytes += dropped.len_bytes();
        self.dropped = Some(Arc::new(dropped));
        self.set_checkpoint(view);
        Ok(())
    }

    /// What a checkpoint starts with, so that an instance which was made anew since is kept.
    pub fn take_dropped(&mut self) -> Changes {
        self.dropped.take().map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        let read = |bytes: &[u8]| decode(bytes, || format!("the checkpoint's entry {}", key.escape_ascii()));
        match self.recent.get(key) {
            Some(recent) => recent.as_deref().map(read).transpose(),
            None => self.stored.view.borrow().get(key)?.as_deref().map(read).transpose(),
        }
    }

    pub fn put(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.set(key, Some(encoded(value)));
    }

    pub fn delete(&mut self, key: Vec<u8>) {
        self.set(key, None);
    }

    fn set(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) {
        self.recent_bytes += 96 + key.len() + value.as_ref().map_or(0, Vec::capacity);
        self.recent.insert(key, value);
    }

    pub fn recent_len(&self) -> usize {
        self.recent.len()
    }

    /// The first entries from `from` on and before `to`.
    pub fn first(&self, from: &[u8], to: &[u8], limit: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let view = self.stored.view.borrow();
        let stored = view
            .scan(from, to)
            .filter(|entry| !entry.as_ref().is_ok_and(|(key, _)| self.recent.contains_key(&key[..])));
        let mut entries = stored
            .take(limit)
            .map(|entry| entry.map(|(key, value)| (key.to_vec(), value.to_vec())))
            .collect::<eventlets_store::Result<Vec<_>>>()?;
        let recent = self.recent.range(from.to_vec()..).take_while(|(key, _)| key.as_slice() < to);
        entries.extend(recent.filter_map(|(key, value)| Some((key.clone(), value.clone()?))).take(limit));
        entries.sort();
        entries.truncate(limit);
        Ok(entries)
    }

    /// A snapshot in which the keys of these kinds are up to date.
    pub fn view_of(&self, kinds: &[u8]) -> View {
        let mut changes = Changes::default();
        for &kind in kinds {
            self.recent
                .range(vec![kind]..vec![kind + 1])
                .for_each(|(key, value)| changes.record(key, value.as_deref()));
        }
        changes.sort();
        self.checkpoint().with(Arc::new(changes))
    }

    pub fn move_recent_to(&mut self, changes: &mut Changes) {
        std::mem::take(&mut self.recent)
            .iter()
            .for_each(|(key, value)| changes.record(key, value.as_deref()));
        self.recent_bytes = 0;
    }
}
