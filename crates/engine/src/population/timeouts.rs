//! Instances in the order in which their declared timeout runs out.
//!
//! The timeout is the same for all and the clock never runs backwards, so the instance with the
//! latest event always goes last: a linked list does in constant time what would need a heap.

use eventlets_model::Millis;

use super::instances::{Instance, Instances, NO_SLOT};
use crate::Slot;

pub(super) struct Timeouts {
    first: Slot,
    last: Slot,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { first: NO_SLOT, last: NO_SLOT }
    }
}

impl Timeouts {
    #[inline]
    pub fn next_deadline(&self, instances: &Instances) -> Millis {
        if self.first == NO_SLOT { Instance::NOT_QUEUED } else { instances[self.first].deadline }
    }

    /// Appends the slots whose deadline is `now` or earlier, and returns the one after them.
    #[inline]
    pub fn collect_due(&self, instances: &Instances, now: Millis, due: &mut Vec<Slot>) -> Option<Slot> {
        let mut slot = self.first;
        while slot != NO_SLOT && instances[slot].deadline <= now {
            due.push(slot);
            slot = instances[slot].later;
        }
        (slot != NO_SLOT).then_some(slot)
    }

    #[inline]
    pub fn move_to_back(&mut self, instances: &mut Instances, slot: Slot, deadline: Millis) {
        if instances[slot].deadline == deadline {
            return;
        }
        self.remove(instances, slot);
        let instance = &mut instances[slot];
        (instance.deadline, instance.earlier, instance.later) = (deadline, self.last, NO_SLOT);
        match std::mem::replace(&mut self.last, slot) {
            NO_SLOT => self.first = slot,
            last => instances[last].later = slot,
        }
    }

    #[inline]
    pub fn remove(&mut self, instances: &mut Instances, slot: Slot) {
        if std::mem::replace(&mut instances[slot].deadline, Instance::NOT_QUEUED) == Instance::NOT_QUEUED {
            return;
        }
        let Instance { earlier, later, .. } = instances[slot];
        match earlier {
            NO_SLOT => self.first = later,
            _ => instances[earlier].later = later,
        }
        match later {
            NO_SLOT => self.last = earlier,
            _ => instances[later].earlier = earlier,
        }
    }
}
