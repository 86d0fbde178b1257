//! The instances of one eventlet, by key.

use compact_str::CompactString;
use eventlets_model::key::KeyShape;
use eventlets_model::{Key, KeyBuf, Millis, prefetch};
use serde::{Deserialize, Serialize};

use crate::Buckets;
use crate::Slot;

pub(super) const NO_SLOT: Slot = Slot::MAX;

/// The flags of an instance.
pub(super) mod flag {
    /// The end of input is about to remove it.
    pub const ENDING: u8 = 1;
    /// The shelf does not have it as it is.
    pub const CHANGED: u8 = 2;
    /// It was needed since instances were last evicted.
    pub const USED: u8 = 4;
    /// The shelf has a record of it.
    pub const SHELVED: u8 = 8;
}

/// Stored, and so is a [`Census`] of all five: another takes a new version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Active,
    Paused,
    /// Removed, and not to be created again by an event.
    Barred,
    /// A hook waits for a reply.
    Waiting,
    /// Not yet created, as the monitor is paused. It has only the events kept for it.
    Pending,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Active, Self::Paused, Self::Barred, Self::Waiting, Self::Pending];

    pub fn as_str(self) -> &'static str {
        ["active", "paused", "barred", "waiting", "pending"][self as usize]
    }

    #[inline]
    pub fn is_live(self) -> bool {
        matches!(self, Self::Active | Self::Paused | Self::Waiting)
    }
}

/// How many instances have each status, in memory or on the shelf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census([u64; 5]);

impl Census {
    pub fn of(self, status: Status) -> u64 {
        self.0[status as usize]
    }

    pub fn live(self) -> u64 {
        self.of(Status::Active) + self.of(Status::Paused) + self.of(Status::Waiting)
    }

    pub(super) fn add(&mut self, status: Status, count: u64) {
        self.0[status as usize] += count;
    }

    pub fn total(self) -> u64 {
        self.0.iter().sum()
    }
}

/// What every instance needs, kept to 48 bytes. The rest is in its `Extras`.
pub(super) struct Instance {
    text: CompactString,
    shape: KeyShape,
    hash: u32,
    /// `None` for a free slot.
    status: Option<Status>,
    pub flags: u8,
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
        self.status.is_some_and(Status::is_live)
    }

    #[inline]
    pub fn status(&self) -> Option<Status> {
        self.status
    }

    #[inline]
    pub fn touch(&mut self) {
        self.flags |= flag::CHANGED | flag::USED;
    }

    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

pub(super) struct Instances {
    slots: Vec<Instance>,
    by_key: Buckets,
    free: Slot,
    pub census: Census,
    /// How many are only on the shelf.
    pub absent: u64,
}

impl Default for Instances {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            by_key: Buckets::default(),
            free: NO_SLOT,
            census: Census::default(),
            absent: 0,
        }
    }
}

impl Instances {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    #[inline]
    pub fn are_all_here(&self) -> bool {
        self.absent == 0
    }

    /// Taken and free.
    pub fn slots(&self) -> std::ops::Range<Slot> {
        0..self.slots.len() as Slot
    }

    /// The slot must be taken.
    #[inline]
    pub fn set_status(&mut self, slot: Slot, status: Status) {
        if let Some(before) = self[slot].status.replace(status) {
            self.census.0[before as usize] -= 1;
            self.census.0[status as usize] += 1;
        }
    }

    /// Takes in an instance from the shelf.
    pub fn adopt(&mut self, hash: u32, key: &KeyBuf, status: Status) -> Slot {
        let census = self.census;
        let slot = self.insert(hash, key);
        (self[slot].status, self[slot].flags) = (Some(status), flag::SHELVED);
        (self.census, self.absent) = (census, self.absent - 1);
        slot
    }

    /// Leaves an instance to the shelf.
    pub fn evict(&mut self, slot: Slot) {
        let census = self.census;
        self.remove(slot);
        (self.census, self.absent) = (census, self.absent + 1);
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
            flags: flag::CHANGED | flag::USED,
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
        self.census.0[Status::Active as usize] += 1;
        slot
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let instance = &mut self.slots[slot as usize];
        self.by_key.remove(instance.hash, slot);
        instance.text = CompactString::default();
        if let Some(status) = instance.status.take() {
            self.census.0[status as usize] = self.census.0[status as usize].saturating_sub(1);
        }
        instance.flags = 0;
        instance.later = std::mem::replace(&mut self.free, slot);
    }

    /// Marks the live instances as ending, and returns them.
    pub fn mark_ending(&mut self) -> Vec<Slot> {
        let live = (0..).zip(&mut self.slots).filter(|(_, instance)| instance.is_live());
        live.map(|(slot, instance)| {
            instance.flags |= flag::ENDING;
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
