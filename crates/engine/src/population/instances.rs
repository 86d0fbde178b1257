//! The instances of one eventlet, by key.

use compact_str::CompactString;
use eventlets_model::key::KeyShape;
use eventlets_model::{Key, KeyBuf, Millis, prefetch};

use super::buckets::Buckets;
use crate::Slot;

pub(super) const NO_SLOT: Slot = Slot::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Active,
    Paused,
    /// Removed, and not to be created again by an event.
    Barred,
}

/// What every instance needs, kept to 48 bytes. The rest is in its `Extras`.
pub(super) struct Instance {
    text: CompactString,
    shape: KeyShape,
    hash: u32,
    /// `None` for a free slot.
    pub status: Option<Status>,
    /// Whether the end of input is about to remove it.
    pub is_ending: bool,
    /// When the declared timeout runs out, while it is in the timeout queue.
    pub deadline: Millis,
    pub earlier: Slot,
    /// For a free slot, the next free one.
    pub later: Slot,
}

impl Instance {
    pub const NOT_QUEUED: Millis = Millis::MAX;

    #[inline]
    pub fn key(&self) -> Key<'_> {
        Key { text: &self.text, shape: self.shape }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.status, Some(Status::Active | Status::Paused))
    }
}

pub(super) struct Instances {
    slots: Vec<Instance>,
    by_key: Buckets,
    free: Slot,
}

impl Default for Instances {
    fn default() -> Self {
        Self { slots: Vec::new(), by_key: Buckets::new(), free: NO_SLOT }
    }
}

impl Instances {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    #[inline]
    pub fn find(&self, hash: u32, key: &KeyBuf) -> Option<Slot> {
        self.by_key.find(hash, |slot| self[slot].hash == hash && self[slot].text == key.text)
    }

    /// The slot that this hash most likely belongs to, found without touching the slot.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<Slot> {
        self.by_key.find(hash, |_| true)
    }

    #[inline]
    pub fn warm_bucket(&self, hash: u32) {
        self.by_key.warm(hash);
    }

    /// Prepares for the instance's removal.
    #[inline]
    pub fn warm_bucket_of(&self, slot: Slot) {
        self.by_key.warm(self[slot].hash);
    }

    #[inline]
    pub fn warm(&self, slot: Slot) {
        prefetch(self.slots.get(slot as usize));
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, key: &KeyBuf) -> Slot {
        if self.by_key.is_full() {
            let taken = (0..).zip(&self.slots).filter(|(_, instance)| instance.status.is_some());
            self.by_key.grow(taken.map(|(slot, instance)| (instance.hash, slot)));
        }
        let instance = Instance {
            text: key.text.clone(),
            shape: key.shape,
            hash,
            status: Some(Status::Active),
            is_ending: false,
            deadline: Instance::NOT_QUEUED,
            earlier: NO_SLOT,
            later: NO_SLOT,
        };
        let slot = if self.free == NO_SLOT { self.slots.len() as Slot } else { self.free };
        match self.slots.get_mut(slot as usize) {
            Some(free) => self.free = std::mem::replace(free, instance).later,
            None => self.slots.push(instance),
        }
        self.by_key.insert(hash, slot);
        slot
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let instance = &mut self.slots[slot as usize];
        self.by_key.remove(instance.hash, slot);
        instance.text = CompactString::default();
        instance.status = None;
        instance.later = std::mem::replace(&mut self.free, slot);
    }

    /// Marks the live instances as ending, and returns them.
    pub fn mark_ending(&mut self) -> Vec<Slot> {
        let live = (0..).zip(&mut self.slots).filter(|(_, instance)| instance.is_live());
        live.map(|(slot, instance)| {
            instance.is_ending = true;
            slot
        })
        .collect()
    }

    /// Sorts slots for popping in key order, and drops repeats.
    pub fn sort_for_popping(&self, slots: &mut Vec<Slot>) {
        let [first, _, ..] = slots[..] else { return };
        let text = |slot: Slot| self[slot].text.as_bytes();
        let common = |slot: &Slot| text(first).iter().zip(text(*slot)).take_while(|(a, b)| a == b).count();
        let skipped = slots.iter().map(common).min().unwrap_or(0);
        // Sorting by eight telling bytes kept beside each slot seldom has to visit the instances.
        let with_head = |slot: Slot| {
            let (rest, mut head) = (&text(slot)[skipped..], [0; 8]);
            head.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
            (head, slot)
        };
        let mut heads: Vec<([u8; 8], Slot)> = std::mem::take(slots).into_iter().map(with_head).collect();
        heads.sort_unstable_by_key(|(head, _)| !u64::from_be_bytes(*head));
        for alike in heads.chunk_by_mut(|a, b| a.0 == b.0) {
            alike.sort_unstable_by(|a, b| text(b.1).cmp(text(a.1)));
        }
        *slots = heads.into_iter().map(|(_, slot)| slot).collect();
        slots.dedup();
    }
}

impl std::ops::Index<Slot> for Instances {
    type Output = Instance;

    #[inline]
    fn index(&self, slot: Slot) -> &Instance {
        &self.slots[slot as usize]
    }
}

impl std::ops::IndexMut<Slot> for Instances {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Instance {
        &mut self.slots[slot as usize]
    }
}
