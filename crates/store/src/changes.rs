//! Writes to a store, gathered without an allocation for each.

use std::borrow::Cow;

use crate::Result;
use crate::entries::Sink;

/// Puts and deletes, in one flat buffer.
#[derive(Default, Clone)]
pub struct Changes {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    is_unsorted: bool,
}

/// A key and the value that follows it in the buffer. Later writes have greater offsets.
#[derive(Clone, Copy)]
struct Entry {
    offset: usize,
    key_bytes: u32,
    value_bytes: u32,
}

const DELETED: u32 = u32::MAX;

/// The bytes of a key that one pass of the sort orders by.
const STEP_BYTES: usize = 7;

impl Changes {
    /// # Panics
    /// If the key or the value has 4 GiB or more.
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        self.push(key, length(value));
        self.bytes.extend_from_slice(value);
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.push(key, DELETED);
    }

    fn push(&mut self, key: &[u8], value_bytes: u32) {
        self.entries.push(Entry { offset: self.bytes.len(), key_bytes: length(key), value_bytes });
        self.bytes.extend_from_slice(key);
        self.is_unsorted = true;
    }

    /// Orders by key, and keeps only the last write of each.
    ///
    /// Keys share long prefixes, so comparing them would cost two cache misses each time. Instead
    /// each pass sorts a run of ties by an integer made of their next few bytes.
    pub fn sort(&mut self) {
        if !std::mem::take(&mut self.is_unsorted) {
            return;
        }
        let mut items: Vec<(u64, Entry)> = self.entries.drain(..).map(|entry| (0, entry)).collect();
        let mut runs = vec![(0..items.len(), 0)];
        while let Some((run, depth)) = runs.pop() {
            let mut start = run.start;
            let run = &mut items[run];
            for (word, entry) in run.iter_mut() {
                *word = sort_word(&self.key(entry)[depth..]);
            }
            run.sort_unstable_by_key(|&(word, _)| word);
            for ties in run.chunk_by_mut(|a, b| a.0 == b.0) {
                if ties.len() > 1 && usize::from(ties[0].0 as u8) > STEP_BYTES {
                    runs.push((start..start + ties.len(), depth + STEP_BYTES));
                } else if let Some(&last) = ties.iter().max_by_key(|(_, entry)| entry.offset) {
                    ties.fill(last);
                }
                start += ties.len();
            }
        }
        items.dedup_by_key(|(_, entry)| (entry.offset, entry.key_bytes));
        self.entries.extend(items.iter().map(|&(_, entry)| entry));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The memory in use, with that of writes which later ones replaced.
    pub fn len_bytes(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<Entry>()
    }

    /// Each key with its value, or `None` for a delete.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.entries.iter().map(|entry| (self.key(entry), self.value(entry)))
    }

    /// A caller that forgot to sort pays for a copy, and still gets the right result.
    pub(crate) fn sorted(&self) -> Cow<'_, Self> {
        let mut sorted = Cow::Borrowed(self);
        if self.is_unsorted {
            sorted.to_mut().sort();
        }
        sorted
    }

    pub fn record(&mut self, key: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.put(key, value),
            None => self.delete(key),
        }
    }

    pub(crate) fn feed(&self, sink: Sink) -> Result<()> {
        self.sorted().iter().try_for_each(|(key, value)| sink(key, value))
    }

    pub(crate) fn find(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        let index = self.entries.binary_search_by(|entry| self.key(entry).cmp(key)).ok()?;
        Some(self.value(&self.entries[index]))
    }

    pub(crate) fn range<'a>(
        &'a self,
        from: &[u8],
        to: &[u8],
    ) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let rest = &self.entries[self.entries.partition_point(|entry| self.key(entry) < from)..];
        let within = &rest[..rest.partition_point(|entry| self.key(entry) < to)];
        within.iter().map(|entry| (self.key(entry), self.value(entry)))
    }

    fn key(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.offset..][..entry.key_bytes as usize]
    }

    fn value(&self, entry: &Entry) -> Option<&[u8]> {
        let start = entry.offset + entry.key_bytes as usize;
        (entry.value_bytes != DELETED).then(|| &self.bytes[start..][..entry.value_bytes as usize])
    }
}

fn length(bytes: &[u8]) -> u32 {
    assert!(bytes.len() < DELETED as usize, "keys and values are under 4 GiB");
    bytes.len() as u32
}

/// The next bytes of a key, then how many are left, so that a key sorts before its extensions.
fn sort_word(rest: &[u8]) -> u64 {
    if let Some(word) = rest.first_chunk() {
        return u64::from_be_bytes(*word) | 0xff;
    }
    let mut word = [0; STEP_BYTES + 1];
    word[..rest.len()].copy_from_slice(rest);
    word[STEP_BYTES] = rest.len() as u8;
    u64::from_be_bytes(word)
}
