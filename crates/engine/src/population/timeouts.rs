//! Instances in the order in which their declared timeout runs out.
//!
//! The timeout is the same for all and the clock never runs backwards, so the instance with the
//! latest event always goes last: a linked list does in constant time what would need a heap.
//! The exceptions, which come from the shelf or catch up after a wait, are kept in a tree.

use std::collections::BTreeSet;

use eventlets_model::Millis;

use super::instances::{Instance, Instances, NO_SLOT};
use crate::Slot;

/// As `earlier`, it marks an instance that is in the tree.
const STRAGGLER: Slot = NO_SLOT - 1;

pub(super) struct Timeouts {
    first: Slot,
    last: Slot,
    /// No deadline in the list is later.
    latest: Millis,
    stragglers: BTreeSet<(Millis, Slot)>,
    first_straggler: Millis,
}

impl Default for Timeouts {
    fn default() -> Self {
        let (latest, first_straggler) = (Millis::MIN, Instance::NOT_QUEUED);
        Self { first: NO_SLOT, last: NO_SLOT, latest, stragglers: BTreeSet::new(), first_straggler }
    }
}

impl Timeouts {
    #[inline]
    pub fn next_deadline(&self, instances: &Instances) -> Millis {
        let listed =
            if self.first == NO_SLOT { Instance::NOT_QUEUED } else { instances[self.first].deadline };
        listed.min(self.first_straggler)
    }

    /// Appends the slots whose deadline is `now` or earlier, and returns the one after them.
    #[inline]
    pub fn collect_due(&self, instances: &Instances, now: Millis, due: &mut Vec<Slot>) -> Option<Slot> {
        if self.first_straggler <= now {
            due.extend(self.stragglers.range(..=(now, Slot::MAX)).map(|(_, slot)| slot));
        }
        let mut slot = self.first;
        while slot != NO_SLOT && instances[slot].deadline <= now {
            due.push(slot);
            slot = instances[slot].later;
        }
        (slot != NO_SLOT).then_some(slot)
    }

    #[inline]
    pub fn set(&mut self, instances: &mut Instances, slot: Slot, deadline: Millis) {
        if instances[slot].deadline == deadline {
            return;
        }
        self.remove(instances, slot);
        if deadline < self.latest && self.last != NO_SLOT {
            return self.add_straggler(instances, slot, deadline);
        }
        self.latest = deadline;
        let instance = &mut instances[slot];
        (instance.deadline, instance.earlier, instance.later) = (deadline, self.last, NO_SLOT);
        match std::mem::replace(&mut self.last, slot) {
            NO_SLOT => self.first = slot,
            last => instances[last].later = slot,
        }
    }

    #[inline]
    pub fn remove(&mut self, instances: &mut Instances, slot: Slot) {
        let deadline = std::mem::replace(&mut instances[slot].deadline, Instance::NOT_QUEUED);
        if deadline == Instance::NOT_QUEUED {
            return;
        }
        let Instance { earlier, later, .. } = instances[slot];
        match earlier {
            STRAGGLER => return self.remove_straggler(slot, deadline),
            NO_SLOT => self.first = later,
            _ => instances[earlier].later = later,
        }
        match later {
            NO_SLOT => self.last = earlier,
            _ => instances[later].earlier = earlier,
        }
    }

    pub fn held_bytes(&self) -> usize {
        32 * self.stragglers.len()
    }

    #[cold]
    fn add_straggler(&mut self, instances: &mut Instances, slot: Slot, deadline: Millis) {
        (instances[slot].deadline, instances[slot].earlier) = (deadline, STRAGGLER);
        self.stragglers.insert((deadline, slot));
        self.first_straggler = self.first_straggler.min(deadline);
    }

    #[cold]
    fn remove_straggler(&mut self, slot: Slot, deadline: Millis) {
        self.stragglers.remove(&(deadline, slot));
        self.first_straggler =
            self.stragglers.first().map_or(Instance::NOT_QUEUED, |(deadline, _)| *deadline);
    }
}
