//! A symmetric hash join. Each left row counts its partners, so that it knows when it gains the first or loses the last.

use hashbrown::HashMap;

use super::{Changes, Key, Overflow, check, key};
use crate::MAX_STEP_ROWS;
use crate::plan::{Join, JoinKind, Side};
use crate::term::{Row, Term};

#[derive(Default)]
struct Held {
    weight: i64,
    partners: i64,
}

#[derive(Default)]
pub(super) struct Sides {
    buckets: HashMap<Key, [HashMap<Row, Held>; 2]>,
    pub rows: usize,
}

pub(super) struct Pairing<'a> {
    join: &'a Join,
    merged: Vec<Term>,
    tries_left: usize,
    out: &'a mut Changes,
}

impl<'a> Pairing<'a> {
    pub fn new(join: &'a Join, out: &'a mut Changes) -> Self {
        Self { join, merged: Vec::new(), tries_left: 10 * MAX_STEP_ROWS, out }
    }

    /// Says whether they are partners, and if so gives their row, for the kinds that do.
    pub fn pair(&mut self, left: &[Term], right: &[Term], weight: i64) -> Result<bool, Overflow> {
        let (join, mut overlaps) = (self.join, !self.join.keys[0].is_empty());
        self.tries_left = self.tries_left.checked_sub(1).ok_or(Overflow)?;
        for &[own, other] in
            join.loose.iter().filter(|&&[own, other]| left[own].is_bound() && right[other].is_bound())
        {
            if left[own] != right[other] {
                return Ok(false);
            }
            overlaps = true;
        }
        if join.kind == JoinKind::Minus {
            return Ok(overlaps);
        }
        self.merged.clear();
        self.merged.extend(left.iter().chain(join.added.iter().map(|&column| &right[column])).cloned());
        for &[own, other] in join.loose.iter().filter(|[own, _]| !left[*own].is_bound()) {
            self.merged[own] = right[other].clone();
        }
        let holds = join.conditions.iter().all(|condition| condition.holds(&self.merged));
        if holds && join.kind != JoinKind::Exists {
            self.out.push((self.merged.drain(..).collect(), weight));
        }
        check(self.out).map(|()| holds)
    }

    /// What a left row gives by having partners, or none.
    fn alone(&mut self, left: &Row, has_partners: bool, weight: i64) {
        let with =
            |term: Term, count: usize| left.iter().cloned().chain(std::iter::repeat_n(term, count)).collect();
        let row = match self.join.kind {
            JoinKind::Exists => with(Term::Bool(has_partners), 1),
            JoinKind::Optional if !has_partners => with(Term::Unbound, self.join.added.len()),
            JoinKind::Minus if !has_partners => left.clone(),
            _ => return,
        };
        self.out.push((row, weight));
    }
}

impl Sides {
    pub fn apply(&mut self, join: &Join, changes: [Changes; 2], out: &mut Changes) -> Result<(), Overflow> {
        let mut pairing = Pairing::new(join, out);
        for (side, changes) in changes.into_iter().enumerate() {
            for (row, weight) in changes {
                let key = key(&row, &join.keys[side]);
                let Side::Fixed(index) = &join.right else {
                    self.change(side, key, row, weight, &mut pairing)?;
                    continue;
                };
                let mut has_partners = false;
                for right in index.get(&key[..]).into_iter().flatten() {
                    has_partners |= pairing.pair(&row, right, weight)?;
                }
                pairing.alone(&row, has_partners, weight);
            }
        }
        Ok(())
    }

    fn change(
        &mut self,
        side: usize,
        key: Key,
        row: Row,
        weight: i64,
        pairing: &mut Pairing<'_>,
    ) -> Result<(), Overflow> {
        let mut bucket = match self.buckets.entry(key) {
            hashbrown::hash_map::Entry::Occupied(bucket) => bucket,
            vacant => vacant.insert(Default::default()),
        };
        let (sides, mut partners) = (bucket.get_mut(), 0);
        for (other, held) in &mut sides[1 - side] {
            let both = weight.checked_mul(held.weight).ok_or(Overflow)?;
            if side == 0 {
                partners += if pairing.pair(&row, other, both)? { held.weight } else { 0 };
            } else if pairing.pair(other, &row, both)? {
                held.partners += weight;
                if held.partners == 0 || held.partners == weight {
                    pairing.alone(other, held.partners == 0, -held.weight);
                    pairing.alone(other, held.partners != 0, held.weight);
                }
            }
        }
        if side == 0 {
            pairing.alone(&row, partners != 0, weight);
        }
        let before = sides[side].len();
        match sides[side].entry(row) {
            hashbrown::hash_map::Entry::Occupied(held) if held.get().weight == -weight => _ = held.remove(),
            entry => entry.or_insert(Held { weight: 0, partners }).weight += weight,
        }
        self.rows = self.rows + sides[side].len() - before;
        if sides.iter().all(HashMap::is_empty) {
            bucket.remove();
        }
        Ok(())
    }
}
