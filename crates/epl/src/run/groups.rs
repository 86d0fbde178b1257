//! The groups of a statement. One without `group by` has a single group, with an empty key.

use eventlets_model::prefetch;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::aggregate::Accumulator;
use super::datum::Key;
use super::env::Tuple;
use super::table::Table;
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

/// Most instances have just one, which then needs no table.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Groups {
    one: Option<(Key, Group)>,
    others: Option<Box<Table<Group>>>,
    last_rank: u64,
    /// The values that their accumulators keep.
    #[serde(deserialize_with = "super::stored_count")]
    pub accumulated: usize,
}

impl Groups {
    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.one.is_some()) + self.others.as_ref().map_or(0, |table| table.len())
    }

    #[inline]
    pub fn get(&mut self, key: &Key) -> Option<&mut Group> {
        match (&mut self.one, &mut self.others) {
            (Some((one, group)), _) if one == key => Some(group),
            (_, Some(table)) => table.find(key).map(|index| &mut table[index]),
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
        &mut table[index]
    }

    pub fn remove(&mut self, key: &Key) {
        self.one.take_if(|(one, _)| one == key);
        if let Some(table) = &mut self.others
            && let Some(index) = table.find(key)
        {
            table.remove(index);
        }
    }

    /// Fetches these groups into the cache side by side.
    pub fn warm(&self, keys: impl Iterator<Item = Key>) {
        let Some(table) = &self.others else { return };
        let hashes: SmallVec<[u32; WARMED_GROUPS]> = keys.map(|key| table.warm_bucket(&key)).collect();
        for entry in hashes.into_iter().filter_map(|hash| table.guess(hash)) {
            prefetch(Some(entry));
            prefetch(Some(&entry.1.accumulators));
        }
    }

    /// What their keys and values hold beside themselves, going by the newest group.
    pub fn held_bytes(&self) -> usize {
        let newest = self.one.as_ref().or(self.others.as_ref().and_then(|table| table.entries().last()));
        let Some((key, Group { accumulators, paced, .. })) = newest else { return 0 };
        let rows = paced.iter().flat_map(|paced| paced.sample.iter().flatten()).map(|row| row.held_bytes());
        self.len()
            * (key.held_bytes() + accumulators.iter().map(Accumulator::held_bytes).chain(rows).sum::<usize>())
    }

    pub fn in_order(&self) -> Vec<&(Key, Group)> {
        let mut all: Vec<_> =
            self.one.iter().chain(self.others.iter().flat_map(|table| table.entries())).collect();
        all.sort_by_key(|(_, group)| group.rank);
        all
    }
}
