//! The groups of a statement. One without `group by` has a single group, with an empty key.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::aggregate::Accumulator;
use super::datum::Key;
use super::env::Tuple;
use super::results::Produced;
use crate::plan::Plan;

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
    others: HashMap<Key, Group>,
    last_rank: u64,
    /// The values that their accumulators keep.
    pub accumulated: usize,
}

impl Groups {
    pub fn len(&self) -> usize {
        usize::from(self.one.is_some()) + self.others.len()
    }

    #[inline]
    pub fn get(&mut self, key: &Key) -> Option<&mut Group> {
        match &mut self.one {
            Some((one, group)) if one == key => Some(group),
            _ => self.others.get_mut(key),
        }
    }

    #[inline]
    pub fn ensure(&mut self, key: &Key, plan: &Plan) -> &mut Group {
        let last_rank = &mut self.last_rank;
        let mut new = || {
            *last_rank += 1;
            Group {
                accumulators: plan.aggregates.iter().map(Accumulator::new).collect(),
                rows: 0,
                rank: *last_rank,
                is_listed: false,
                paced: None,
            }
        };
        if self.one.as_ref().map_or(self.others.is_empty(), |(one, _)| one == key) {
            return &mut self.one.get_or_insert_with(|| (key.clone(), new())).1;
        }
        self.others.entry(key.clone()).or_insert_with(new)
    }

    pub fn remove(&mut self, key: &Key) {
        if self.one.take_if(|(one, _)| one == key).is_none() {
            self.others.remove(key);
        }
    }

    pub fn in_order(&self) -> Vec<&Group> {
        let mut all: Vec<&Group> =
            self.one.iter().map(|(_, group)| group).chain(self.others.values()).collect();
        all.sort_by_cached_key(|group| group.rank);
        all
    }
}
