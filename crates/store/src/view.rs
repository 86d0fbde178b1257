//! Reading state: a snapshot of a store, under the changes that are not yet in it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use crate::entries::{RESERVED, Sink};
use crate::{Bytes, Changes, MAX_KEY_BYTES, Result};

pub(crate) type Scan<'a> = Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + 'a>;

pub(crate) trait Snapshot: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// `from` is less than `to`.
    fn scan(&self, from: &[u8], to: &[u8]) -> Scan<'_>;
}

/// An immutable snapshot of a store, with layers of changes on top.
///
/// While one is alive, the store keeps the files that it reads.
#[derive(Clone)]
pub struct View {
    snapshot: Arc<dyn Snapshot>,
    /// The oldest first.
    layers: Vec<Arc<Changes>>,
}

impl View {
    pub(crate) fn new(snapshot: Arc<dyn Snapshot>) -> Self {
        Self { snapshot, layers: Vec::new() }
    }

    /// This view as it would be after `changes`, which should be sorted.
    pub fn with(&self, changes: Arc<Changes>) -> View {
        let mut view = self.clone();
        view.layers.push(match changes.sorted() {
            Cow::Borrowed(_) => changes.clone(),
            Cow::Owned(sorted) => Arc::new(sorted),
        });
        view
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        if key >= RESERVED || key.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        match self.layers.iter().rev().find_map(|layer| layer.find(key)) {
            Some(value) => Ok(value.map(Bytes::from)),
            None => self.snapshot.get(key),
        }
    }

    /// The entries from `from` up to but without `to`, in order, read as they are asked for.
    pub fn scan(&self, from: &[u8], to: &[u8]) -> Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + '_> {
        let to = to.min(RESERVED);
        if from >= to {
            return Box::new(std::iter::empty());
        }
        let stored = self.snapshot.scan(from, to);
        self.layers.iter().fold(stored, |below, layer| overlay(below, layer.range(from, to)))
    }

    pub(crate) fn get_reserved(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.snapshot.get(key)
    }

    pub(crate) fn feed(&self, sink: Sink) -> Result<()> {
        self.scan(&[], RESERVED).try_for_each(|entry| entry.and_then(|(key, value)| sink(&key, Some(&value))))
    }
}

fn overlay<'a>(below: Scan<'a>, above: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + 'a) -> Scan<'a> {
    let (mut below, mut above) = (below.peekable(), above.peekable());
    Box::new(std::iter::from_fn(move || {
        loop {
            let Some(&(key, value)) = above.peek() else { return below.next() };
            match below.peek() {
                Some(Err(_)) => return below.next(),
                Some(Ok((lower, _))) => match lower[..].cmp(key) {
                    Ordering::Less => return below.next(),
                    Ordering::Equal => drop(below.next()),
                    Ordering::Greater => {}
                },
                None => {}
            }
            above.next();
            if let Some(value) = value {
                return Some(Ok((key.into(), value.into())));
            }
        }
    }))
}
