//! A hash table whose entries can be fetched ahead. Only the entries are stored.

use std::hash::BuildHasher;

use eventlets_engine::Buckets;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::datum::Key;

pub(super) struct Table<T> {
    entries: Vec<(Key, T)>,
    by_key: Buckets,
    hasher: foldhash::fast::RandomState,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_key: Buckets::default(), hasher: Default::default() }
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn entries(&self) -> &[(Key, T)] {
        &self.entries
    }

    #[inline]
    fn hash(&self, key: &Key) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    #[inline]
    pub fn find(&self, key: &Key) -> Option<usize> {
        self.by_key
            .find(self.hash(key), |index| self.entries[index as usize].0 == *key)
            .map(|index| index as usize)
    }

    /// The key must be new.
    pub fn push(&mut self, key: Key, value: T) -> usize {
        if self.by_key.is_full() {
            let hashes: Vec<u32> = self.entries.iter().map(|(key, _)| self.hash(key)).collect();
            self.by_key.grow(hashes.iter().copied().zip(0..));
        }
        self.by_key.insert(self.hash(&key), self.entries.len() as u32);
        self.entries.push((key, value));
        self.entries.len() - 1
    }

    /// The last entry takes its place.
    pub fn remove(&mut self, index: usize) {
        let (key, _) = self.entries.swap_remove(index);
        self.by_key.remove(self.hash(&key), index as u32);
        if let Some(hash) = self.entries.get(index).map(|(moved, _)| self.hash(moved)) {
            self.by_key.remove(hash, self.entries.len() as u32);
            self.by_key.insert(hash, index as u32);
        }
    }

    /// Returns the hash for [`guess`](Self::guess), which is best called a little later.
    #[inline]
    pub fn warm_bucket(&self, key: &Key) -> u32 {
        let hash = self.hash(key);
        self.by_key.warm(hash);
        hash
    }

    /// The entry that most likely has this hash, found without touching it.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<&(Key, T)> {
        self.entries.get(self.by_key.find(hash, |_| true)? as usize)
    }
}

impl<T> std::ops::Index<usize> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.entries[index].1
    }
}

impl<T> std::ops::IndexMut<usize> for Table<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.entries[index].1
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|(key, value)| _ = table.push(key, value));
        Ok(table)
    }
}
