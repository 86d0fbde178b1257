//! The hash indexes of joins and subqueries.

use std::collections::VecDeque;

use eventlets_model::prefetch;
use smallvec::SmallVec;

use super::datum::{Key, Shared};
use super::table::Table;

/// Most keys have a row or two, which then cost no allocation.
enum Rows {
    Few(SmallVec<[Shared; 2]>),
    Many(VecDeque<Shared>),
}

impl Rows {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = &Shared> {
        let (front, back) = match self {
            Self::Few(rows) => (&rows[..], &[][..]),
            Self::Many(rows) => rows.as_slices(),
        };
        front.iter().chain(back)
    }

    fn add(&mut self, row: Shared) {
        // Panes release their batches at different times.
        let is_older = |other: &Shared| other.number < row.number;
        match self {
            Self::Few(rows) if rows.len() < rows.inline_size() => {
                rows.insert(rows.partition_point(is_older), row)
            }
            Self::Few(rows) => {
                *self = Self::Many(rows.drain(..).collect());
                self.add(row);
            }
            Self::Many(rows) if rows.back().is_none_or(is_older) => rows.push_back(row),
            Self::Many(rows) => rows.insert(rows.partition_point(is_older), row),
        }
    }

    fn remove(&mut self, row: &Shared) {
        match self {
            Self::Few(rows) => rows.retain(|other| other.number != row.number),
            Self::Many(rows) => {
                if rows.pop_front_if(|first| first.number == row.number).is_none()
                    && let Ok(index) = rows.binary_search_by_key(&row.number, |other| other.number)
                {
                    rows.remove(index);
                }
            }
        }
    }
}

/// Rows by key, oldest first.
#[derive(Default)]
pub(crate) struct Index(Table<Rows>);

impl Index {
    pub fn add(&mut self, key: Key, row: Shared) {
        match self.0.find(&key) {
            Some(index) => self.0[index].add(row),
            None => _ = self.0.push(key, Rows::Few(smallvec::smallvec![row])),
        }
    }

    pub(super) fn remove(&mut self, key: &Key, row: &Shared) {
        let Some(index) = self.0.find(key) else { return };
        self.0[index].remove(row);
        if self.0[index].iter().next().is_none() {
            self.0.remove(index);
        }
    }

    pub fn get(&self, key: Option<&Key>) -> impl Iterator<Item = &Shared> + use<'_> {
        key.and_then(|key| self.0.find(key)).into_iter().flat_map(|index| self.0[index].iter())
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    pub(super) fn key_count(&self) -> usize {
        self.0.len()
    }

    /// Fetches the first rows of these keys into the cache: each step of the way for all keys side by side.
    pub(super) fn warm(&self, keys: &[Key]) {
        let hashes: SmallVec<[u32; 64]> = keys.iter().map(|key| self.0.warm_bucket(key)).collect();
        let entries: SmallVec<[_; 64]> = hashes
            .into_iter()
            .filter_map(|hash| self.0.guess(hash))
            .inspect(|it| prefetch(Some(*it)))
            .collect();
        for (_, rows) in &entries {
            if let Rows::Many(rows) = rows {
                prefetch(rows.front());
            }
        }
        warm_rows(|| entries.iter().flat_map(|(_, rows)| rows.iter().take(3)));
    }
}

pub(super) fn warm_rows<'a, I: Iterator<Item = &'a Shared>>(rows: impl Fn() -> I) {
    rows().for_each(|row| prefetch(Some(&**row)));
    rows().for_each(|row| prefetch(row.values.first()));
}
