//! A step of a sequence that pairs each right row only with its oldest partner, as no other could be in the match that is taken.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::join::Pairing;
use super::{Changes, Key, Overflow, key};
use crate::plan::Join;
use crate::term::{Row, Term};

/// Ordered as matches are: by the numbers of its events, after which a later one will come.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Aged(Vec<u64>, Row);

struct Follower {
    weight: i64,
    first: u64,
    partner: Option<Arc<Aged>>,
    is_new: bool,
}

#[derive(Default)]
struct Bucket {
    left: BTreeMap<Arc<Aged>, i64>,
    right: HashMap<Row, Follower>,
}

#[derive(Default)]
pub(super) struct Chains {
    buckets: HashMap<Key, Bucket>,
    pub rows: usize,
}

fn numbers(row: &[Term]) -> impl Iterator<Item = u64> {
    row.iter().flat_map(Term::stamps).map(|stamp| stamp.number)
}

impl Bucket {
    fn len(&self) -> usize {
        self.left.len() + self.right.len()
    }

    fn change(&mut self, [left, right]: [Changes; 2], pairing: &mut Pairing<'_>) -> Result<(), Overflow> {
        // Only a right row after this can gain an older partner.
        let (mut earliest, mut has_lost) = (u64::MAX, false);
        for (row, weight) in left {
            let mut events = Vec::from_iter(numbers(&row).chain([u64::MAX]));
            events.sort_unstable();
            events.dedup();
            (earliest, has_lost) = (
                earliest.min(numbers(&row).max().filter(|_| weight > 0).unwrap_or(u64::MAX)),
                has_lost || weight < 0,
            );
            let aged = Arc::new(Aged(events, row));
            let count = self.left.remove(&aged).unwrap_or(0) + weight;
            self.left.extend((count != 0).then_some((aged, count)));
        }
        for (row, weight) in right {
            let old = self.right.remove(&row);
            if let Some(partner) = old.as_ref().and_then(|old| old.partner.as_ref()) {
                pairing.pair(&partner.1, &row, -1)?;
            }
            let (weight, first) =
                (old.map_or(0, |old| old.weight) + weight, numbers(&row).min().unwrap_or(u64::MAX));
            self.right.extend(
                (weight != 0).then_some((row, Follower { weight, first, partner: None, is_new: true })),
            );
        }
        for (row, follower) in &mut self.right {
            let is_orphaned =
                || follower.partner.as_ref().is_some_and(|partner| !self.left.contains_key(partner));
            if !(follower.is_new || earliest < follower.first || has_lost && is_orphaned()) {
                continue;
            }
            let (before, first) = (follower.partner.take(), follower.first);
            for candidate in self.left.keys().take_while(|it| it.0[0] < first || it.0[0] == u64::MAX) {
                let is_same = before.as_ref() == Some(candidate);
                if is_same || pairing.pair(&candidate.1, row, 1)? {
                    follower.partner = Some(candidate.clone());
                    break;
                }
            }
            follower.is_new = false;
            if let Some(before) = before.filter(|before| Some(before) != follower.partner.as_ref()) {
                pairing.pair(&before.1, row, -1)?;
            }
        }
        Ok(())
    }
}

impl Chains {
    pub fn apply(&mut self, join: &Join, changes: [Changes; 2], out: &mut Changes) -> Result<(), Overflow> {
        let (mut pairing, mut by_key) = (Pairing::new(join, out), HashMap::<Key, [Changes; 2]>::new());
        for (side, changes) in changes.into_iter().enumerate() {
            changes.into_iter().for_each(|change| {
                by_key.entry(key(&change.0, &join.keys[side])).or_default()[side].push(change)
            });
        }
        for (key, changes) in by_key {
            let mut bucket = self.buckets.remove(&key).unwrap_or_default();
            self.rows -= bucket.len();
            bucket.change(changes, &mut pairing)?;
            self.rows += bucket.len();
            self.buckets.extend((bucket.len() > 0).then_some((key, bucket)));
        }
        Ok(())
    }
}
