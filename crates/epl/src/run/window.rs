//! Windows: which rows a stream has, and which enter and leave.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use eventlets_model::Millis;
use eventlets_model::time::next_boundary;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::datum::{Key, Row, Shared};
use crate::plan::Window;

/// The rows that enter and leave at once.
#[derive(Default)]
pub(super) struct Change {
    pub new: SmallVec<[Shared; 1]>,
    pub old: SmallVec<[Shared; 1]>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.old.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        self.new.extend(other.new);
        self.old.extend(other.old);
    }
}

#[derive(Serialize, Deserialize)]
struct Entry {
    number: u64,
    time: Millis,
    /// `None` once a row with the same unique key has replaced it.
    row: Option<Shared>,
    unique: Option<Box<Key>>,
}

/// The window of one group.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pane {
    /// Oldest first. The first and the last are never holes.
    entries: VecDeque<Entry>,
    #[serde(deserialize_with = "super::stored_count")]
    holes: usize,
    by_unique: HashMap<Key, u64>,
    /// Of batches: the one before, the time of the first row ever, and when the one in hand ends.
    released: Vec<Shared>,
    anchor: Option<Millis>,
    batch_end: Option<Millis>,
}

impl Pane {
    fn len(&self) -> usize {
        self.entries.len() - self.holes
    }

    pub fn visible_len(&self, window: &Window) -> usize {
        if window.is_batch { self.released.len() } else { self.len() }
    }

    fn rows(&self) -> impl DoubleEndedIterator<Item = &Shared> {
        self.entries.iter().filter_map(|entry| entry.row.as_ref())
    }

    fn due(&self, window: &Window) -> Option<Millis> {
        if window.is_batch { self.batch_end } else { Some(self.entries.front()?.time + window.time?) }
    }

    /// Counted back from the newest row, or in a batch from `row`; or else on from the oldest.
    pub fn previous(&self, window: &Window, row: &Row, back: usize, is_from_tail: bool) -> Option<&Shared> {
        if window.is_batch {
            let index = self.released.binary_search_by_key(&row.number, |other| other.number).ok()?;
            return self.released.get(if is_from_tail { back } else { index.checked_sub(back)? });
        }
        // A row that has left has none.
        self.entries.binary_search_by_key(&row.number, |entry| entry.number).ok()?;
        match (self.holes, is_from_tail) {
            (0, true) => self.entries.get(back)?.row.as_ref(),
            (0, false) => self.entries.get(self.entries.len().checked_sub(back + 1)?)?.row.as_ref(),
            (_, true) => self.rows().nth(back),
            (_, false) => self.rows().nth_back(back),
        }
    }

    fn insert(
        &mut self,
        window: &Window,
        row: Shared,
        unique: Option<Key>,
        now: Millis,
        change: &mut Change,
    ) {
        let twin = unique.as_ref().and_then(|key| self.by_unique.get(key)).copied();
        let is_full = window.length.is_some_and(|length| self.len() >= length);
        if window.keeps_first && (is_full || twin.is_some()) {
            return;
        }
        if is_full {
            self.remove(0, change);
        }
        if let Some(index) =
            twin.and_then(|twin| self.entries.binary_search_by_key(&twin, |entry| entry.number).ok())
        {
            self.remove(index, change);
        }
        self.by_unique.extend(unique.clone().map(|key| (key, row.number)));
        self.entries.push_back(Entry {
            number: row.number,
            time: now,
            row: Some(row.clone()),
            unique: unique.map(Box::new),
        });
        match (window.is_batch, window.time) {
            (false, _) => change.new.push(row),
            (true, Some(period)) => {
                _ = self.batch_end.get_or_insert(next_boundary(*self.anchor.get_or_insert(now), period, now))
            }
            (true, None) if window.length == Some(self.len()) => self.release(change),
            (true, None) => {}
        }
    }

    fn remove(&mut self, index: usize, change: &mut Change) {
        let entry = &mut self.entries[index];
        entry.unique.take().inspect(|key| _ = self.by_unique.remove(&**key));
        change.old.extend(entry.row.take());
        self.holes += 1;
        let is_hole = |entry: &mut Entry| entry.row.is_none();
        while self.entries.pop_front_if(is_hole).or_else(|| self.entries.pop_back_if(is_hole)).is_some() {
            self.holes -= 1;
        }
        if self.holes > 16 + self.len() {
            self.entries.retain(|entry| entry.row.is_some());
            self.holes = 0;
        }
    }

    fn release(&mut self, change: &mut Change) {
        let batch: Vec<Shared> = self.entries.drain(..).filter_map(|entry| entry.row).collect();
        change.new.extend(batch.iter().cloned());
        change.old.extend(std::mem::replace(&mut self.released, batch));
    }

    fn expire(&mut self, window: &Window, now: Millis, change: &mut Change) {
        if !window.is_batch {
            while self.due(window).is_some_and(|due| due <= now) {
                self.remove(0, change);
            }
            return;
        }
        self.release(change);
        let next = self.anchor.zip(window.time).map(|(anchor, period)| next_boundary(anchor, period, now));
        self.batch_end = next.filter(|_| !self.released.is_empty());
    }

    fn is_blank(&self) -> bool {
        self.entries.is_empty() && self.released.is_empty() && self.anchor.is_none()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Panes {
    /// Without `groupwin` there is only this.
    only: Pane,
    grouped: BTreeMap<Key, Pane>,
    dues: BTreeSet<(Millis, Key)>,
    /// The rows in all of them.
    #[serde(deserialize_with = "super::stored_count")]
    pub len: usize,
}

impl Panes {
    pub fn pane(&self, group: &Key) -> Option<&Pane> {
        if *group == Key::default() { Some(&self.only) } else { self.grouped.get(group) }
    }

    pub fn insert(
        &mut self,
        window: &Window,
        row: Shared,
        [group, unique]: [Option<Key>; 2],
        now: Millis,
    ) -> Change {
        self.change(window, group, |pane, change| pane.insert(window, row, unique, now, change))
    }

    pub fn next_due(&self, window: &Window) -> Option<Millis> {
        self.dues.first().map(|(due, _)| *due).or(self.only.due(window))
    }

    /// Of the one pane that is due first.
    pub fn expire(&mut self, window: &Window, now: Millis) -> Change {
        let group = self.dues.first().map(|(_, group)| group.clone());
        self.change(window, group, |pane, change| pane.expire(window, now, change))
    }

    #[inline]
    fn change(
        &mut self,
        window: &Window,
        group: Option<Key>,
        work: impl FnOnce(&mut Pane, &mut Change),
    ) -> Change {
        let mut change = Change::default();
        let pane = match &group {
            Some(group) => self.grouped.entry(group.clone()).or_default(),
            None => &mut self.only,
        };
        let size = |pane: &Pane| pane.len() + pane.released.len() + usize::from(pane.anchor.is_some());
        let (before, due) = (size(pane), pane.due(window));
        work(pane, &mut change);
        self.len = self.len + size(pane) - before;
        if let Some(group) = group {
            if pane.due(window) != due {
                due.inspect(|&due| _ = self.dues.remove(&(due, group.clone())));
                self.dues.extend(pane.due(window).map(|due| (due, group.clone())));
            }
            if pane.is_blank() {
                self.grouped.remove(&group);
            }
        }
        change
    }

    fn all(&self) -> impl Iterator<Item = &Pane> {
        [&self.only].into_iter().chain(self.grouped.values())
    }

    /// The rows that have entered and not left, oldest first.
    pub fn visible(&self, window: &Window) -> Vec<&Shared> {
        if window.is_batch { sorted(self.all().flat_map(|pane| &pane.released)) } else { self.contents() }
    }

    /// The same, but of batches the one that is still filling.
    pub fn contents(&self) -> Vec<&Shared> {
        sorted(self.all().flat_map(Pane::rows))
    }

    /// Without groups, those that leave next.
    pub fn oldest(&self) -> impl Iterator<Item = &Shared> {
        self.only.rows()
    }

    pub fn sample(&self) -> Option<&Shared> {
        self.all().take(2).flat_map(|pane| pane.rows().chain(&pane.released)).next()
    }
}

fn sorted<'a>(rows: impl Iterator<Item = &'a Shared>) -> Vec<&'a Shared> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| row.number);
    rows
}
