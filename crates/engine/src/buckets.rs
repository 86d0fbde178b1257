//! A hash table from a key's hash to its slot.
//!
//! With many instances, a look-up's time is that of its cache misses. Here it touches one line, whose
//! address the hash alone tells, so it can be fetched ahead; general tables touch two, and hide both.
//! An entry that finds its bucket full goes to the next, and each bucket counts those that passed
//! it, so removal leaves no tombstones however many keys come and go.

use eventlets_model::prefetch;

use crate::Slot;

const WIDTH: usize = 12;
/// The table doubles when its buckets hold this many on average.
const MAX_LOAD: usize = 9;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    /// Zero for a free place.
    tags: [u8; WIDTH],
    passed: u32,
    slots: [Slot; WIDTH],
}

impl Bucket {
    /// The places that have this tag, by the high bit of their byte.
    #[inline(always)]
    fn matches(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        const LOW_BITS: u128 = u128::MAX / 255 * 0x7f;
        let mut bytes = [!tag; 16];
        bytes[..WIDTH].copy_from_slice(&self.tags);
        let differences = u128::from_le_bytes(bytes) ^ u128::from_le_bytes([tag; 16]);
        let mut marks = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        std::iter::from_fn(move || {
            let place = (marks != 0).then(|| marks.trailing_zeros() as usize / 8)?;
            marks &= marks - 1;
            Some(place)
        })
    }
}

pub struct Buckets {
    buckets: Vec<Bucket>,
    len: usize,
}

#[inline(always)]
fn tag(hash: u32) -> u8 {
    ((hash >> 24) as u8).max(1)
}

impl Default for Buckets {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default()], len: 0 }
    }
}

impl Buckets {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn index(&self, hash: u32, step: usize) -> usize {
        (hash as usize + step) & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn warm(&self, hash: u32) {
        prefetch(self.buckets.get(self.index(hash, 0)));
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, is_it: impl Fn(Slot) -> bool) -> Option<Slot> {
        for step in 0..self.buckets.len() {
            let bucket = &self.buckets[self.index(hash, step)];
            let found = bucket.matches(tag(hash)).map(|place| bucket.slots[place]).find(|&slot| is_it(slot));
            if found.is_some() || bucket.passed == 0 {
                return found;
            }
        }
        None
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len >= MAX_LOAD * self.buckets.len()
    }

    /// Doubles the table. The old one is freed first, as the entries come from the caller.
    pub fn grow(&mut self, entries: impl Iterator<Item = (u32, Slot)> + Clone) {
        let count = 2 * std::mem::take(&mut self.buckets).len();
        *self = Self { buckets: vec![Bucket::default(); count], len: 0 };
        let mut ahead = entries.clone().skip(16);
        for (hash, slot) in entries {
            ahead.next().inspect(|(hash, _)| self.warm(*hash));
            self.insert(hash, slot);
        }
    }

    /// The table must not be full.
    #[inline]
    pub fn insert(&mut self, hash: u32, slot: Slot) {
        self.len += 1;
        for step in 0.. {
            let index = self.index(hash, step);
            let bucket = &mut self.buckets[index];
            if let Some(place) = bucket.matches(0).next() {
                (bucket.tags[place], bucket.slots[place]) = (tag(hash), slot);
                return;
            }
            bucket.passed += 1;
        }
    }

    /// The entry must be there.
    #[inline]
    pub fn remove(&mut self, hash: u32, slot: Slot) {
        self.len -= 1;
        for step in 0..self.buckets.len() {
            let index = self.index(hash, step);
            let bucket = &mut self.buckets[index];
            if let Some(place) = bucket.matches(tag(hash)).find(|&place| bucket.slots[place] == slot) {
                bucket.tags[place] = 0;
                return;
            }
            bucket.passed -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_map_while_keys_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(11);
        // Few distinct hashes make buckets overflow, and tags collide.
        let hashes: Vec<u32> = (0..3000).map(|_| rng.u32(..) & 0x8100_00f3).collect();
        let (mut table, mut present) = (Buckets::default(), BTreeMap::new());
        for _ in 0..30_000 {
            let slot = rng.u32(..3000);
            let hash = hashes[slot as usize];
            assert_eq!(table.find(hash, |other| other == slot).is_some(), present.contains_key(&slot));
            if present.remove(&slot).is_some() {
                table.remove(hash, slot);
                continue;
            }
            if table.is_full() {
                table.grow(present.iter().map(|(slot, hash)| (*hash, *slot)));
            }
            table.insert(hash, slot);
            present.insert(slot, hash);
        }
        present.iter().for_each(|(slot, hash)| table.remove(*hash, *slot));
        assert!(table.buckets.iter().all(|bucket| bucket.passed == 0 && bucket.tags == [0; WIDTH]));
    }
}
