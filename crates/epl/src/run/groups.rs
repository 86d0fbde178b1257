//! The groups of a statement. One without `group by` has a single group, with an empty key.

use std::hash::BuildHasher;

use eventlets_engine::Buckets;
use eventlets_model::prefetch;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::aggregate::Accumulator;
use super::datum::Key;
use super::env::Tuple;
use super::writer::Produced;
use crate::plan::Plan;

/// How many are fetched into the cache at a time.
pub(super) const WARMED_GROUPS: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    pub accumulators: SmallVec<[Accumulator; 1]>,
    /// How many rows are in it.
    pub rows: u64,
    /// Orders groups as they first came.
    pub rank: u64,
    /// Whether it is in the list of those that changed since the last output.
    pub is_listed: bool,
    /// Only an `output` clause needs more.
    pub paced: Option<Box<Paced>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Paced {
    /// A row of the group, to compute its columns on.
    pub sample: Tuple,
    /// For `output last`.
    pub last: Option<Box<Produced>>,
    /// For `output first`: when it last gave a row, and the rows in and out since.
    pub gave: Option<Box<(i64, [u64; 2])>>,
}

/// Groups by key, in a table whose entries can be fetched ahead. Only the entries are stored.
#[derive(Default)]
struct Table {
    entries: Vec<(Key, Group)>,
    by_key: Buckets,
    hasher: foldhash::fast::RandomState,
}

impl Table {
    #[inline]
    fn hash(&self, key: &Key) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    #[inline]
    fn find(&self, key: &Key) -> Option<usize> {
        self.by_key
            .find(self.hash(key), |index| self.entries[index as usize].0 == *key)
            .map(|index| index as usize)
    }

    fn push(&mut self, key: Key, group: Group) -> usize {
        if self.by_key.is_full() {
            let hashes: Vec<u32> = self.entries.iter().map(|(key, _)| self.hash(key)).collect();
            self.by_key.grow(hashes.iter().copied().zip(0..));
        }
        self.by_key.insert(self.hash(&key), self.entries.len() as u32);
        self.entries.push((key, group));
        self.entries.len() - 1
    }

    fn remove(&mut self, key: &Key) {
        let Some(index) = self.find(key) else { return };
        self.by_key.remove(self.hash(key), index as u32);
        self.entries.swap_remove(index);
        if let Some(hash) = self.entries.get(index).map(|(moved, _)| self.hash(moved)) {
            self.by_key.remove(hash, self.entries.len() as u32);
            self.by_key.insert(hash, index as u32);
        }
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|(key, group)| _ = table.push(key, group));
        Ok(table)
    }
}

/// Most instances have just one, which then needs no table.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Groups {
    one: Option<(Key, Group)>,
    others: Option<Box<Table>>,
    last_rank: u64,
    /// The values that their accumulators keep.
    pub accumulated: usize,
}

impl Groups {
    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.one.is_some()) + self.others.as_ref().map_or(0, |table| table.entries.len())
    }

    #[inline]
    pub fn get(&mut self, key: &Key) -> Option<&mut Group> {
        match (&mut self.one, &mut self.others) {
            (Some((one, group)), _) if one == key => Some(group),
            (_, Some(table)) => table.find(key).map(|index| &mut table.entries[index].1),
            _ => None,
        }
    }

    #[inline]
    pub fn ensure(&mut self, key: &Key, plan: &Plan) -> &mut Group {
        let last_rank = &mut self.last_rank;
        let mut new = || {
            *last_rank += 1;
            let accumulators = plan.aggregates.iter().map(Accumulator::new).collect();
            Group { accumulators, rows: 0, rank: *last_rank, is_listed: false, paced: None }
        };
        if self.others.is_none() && self.one.as_ref().is_none_or(|(one, _)| one == key) {
            return &mut self.one.get_or_insert_with(|| (key.clone(), new())).1;
        }
        let table = self.others.get_or_insert_default();
        self.one.take().into_iter().for_each(|(key, group)| _ = table.push(key, group));
        let index = table.find(key).unwrap_or_else(|| table.push(key.clone(), new()));
        &mut table.entries[index].1
    }

    pub fn remove(&mut self, key: &Key) {
        self.one.take_if(|(one, _)| one == key);
        self.others.iter_mut().for_each(|table| table.remove(key));
    }

    /// Fetches these groups into the cache side by side.
    pub fn warm(&self, keys: impl Iterator<Item = Key>) {
        let Some(table) = &self.others else { return };
        let hashes: SmallVec<[u32; WARMED_GROUPS]> =
            keys.map(|key| table.hash(&key)).inspect(|&hash| table.by_key.warm(hash)).collect();
        for index in hashes.into_iter().filter_map(|hash| table.by_key.find(hash, |_| true)) {
            prefetch(table.entries.get(index as usize));
            prefetch(table.entries.get(index as usize).map(|(_, group)| &group.accumulators));
        }
    }

    pub fn in_order(&self) -> Vec<&(Key, Group)> {
        let mut all: Vec<_> =
            self.one.iter().chain(self.others.iter().flat_map(|table| &table.entries)).collect();
        all.sort_by_key(|(_, group)| group.rank);
        all
    }
}
