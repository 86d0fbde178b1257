//! Keeps track of when each instance has something due.

use std::collections::BTreeSet;

use eventlets_model::{Diagnostic, Millis};

use super::{Population, World};
use crate::{Expiry, Report, Slot, Validity};

/// The next due time of each active instance that has one in its extras.
pub(super) struct Schedule {
    entries: BTreeSet<(Millis, Slot)>,
    next_due: Millis,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { entries: BTreeSet::new(), next_due: Millis::MAX }
    }
}

impl Schedule {
    fn change(&mut self, slot: Slot, from: Option<Millis>, to: Option<Millis>) {
        if let Some(due) = from {
            self.entries.remove(&(due, slot));
        }
        self.entries.extend(to.map(|due| (due, slot)));
        self.next_due = self.entries.first().map_or(Millis::MAX, |(due, _)| *due);
    }
}

impl Population {
    /// `Millis::MAX` if nothing is pending.
    #[inline]
    pub fn next_due(&self) -> Millis {
        self.timeouts.next_deadline(&self.instances).min(self.schedule.next_due).min(self.shelving.next_due)
    }

    /// Sets `due` to the instances that have something due, for popping in key order.
    #[inline]
    pub fn collect_due(&self, now: Millis, due: &mut Vec<Slot>) {
        if let Some(next) = self.timeouts.collect_due(&self.instances, now, due) {
            self.instances.warm_bucket_of(next);
            self.warm(self.instances[next].later);
        }
        if self.schedule.next_due <= now {
            due.extend(self.schedule.entries.range(..=(now, Slot::MAX)).map(|(_, slot)| slot));
        }
        self.instances.sort_for_popping(due);
    }

    #[inline]
    pub(super) fn expiry_due(&self, slot: Slot, now: Millis) -> Option<Expiry> {
        if self.instances[slot].deadline <= now {
            return Some(Expiry::Timeout);
        }
        let mut expiries = self.extras.get(slot)?.expiries(&self.prototype.validity);
        expiries.find(|(due, _)| *due <= now).map(|(_, reason)| reason)
    }

    pub(super) fn set_validity(&mut self, slot: Slot, validity: Box<Validity>, world: &mut World) {
        let extras = self.extras.ensure(slot);
        self.own_untils -= u64::from(extras.has_own_until());
        extras.has_passed_at &=
            extras.validity.as_deref().unwrap_or(&self.prototype.validity).at == validity.at;
        extras.validity = Some(validity);
        self.own_untils += u64::from(extras.has_own_until());
        self.timeouts.remove(&mut self.instances, slot);
        self.start_validity(slot, world);
    }

    /// Starts `timeout` and `rate` afresh.
    #[inline]
    pub(super) fn start_validity(&mut self, slot: Slot, world: &mut World) {
        let declared = &self.prototype.validity;
        if declared.rate.is_some() || declared.at.is_some() || self.extras.get(slot).is_some() {
            let extras = self.extras.ensure(slot);
            extras.since = world.now;
            extras.recent.clear();
        }
        self.extend_validity(slot, false, world);
    }

    /// Moves the timeout on, and counts an event towards the rate.
    #[inline]
    pub(super) fn extend_validity(&mut self, slot: Slot, is_event: bool, world: &mut World) {
        let (declared, now) = (&self.prototype.validity, world.now);
        let extras = self.extras.get_mut(slot);
        if let Some(timeout) = declared.timeout
            && extras.as_ref().is_none_or(|extras| extras.validity.is_none())
        {
            self.timeouts.set(&mut self.instances, slot, now + timeout);
        }
        let Some(extras) = extras else { return };
        extras.timeout_at = extras.validity.as_ref().and_then(|own| Some(now + own.timeout?));
        if let Some(rate) = extras.validity.as_deref().unwrap_or(declared).rate.filter(|_| is_event) {
            if extras.recent.len() == rate.events {
                extras.recent.pop_front();
            }
            extras.recent.push_back(now);
        }
        self.reschedule(slot, world);
    }

    /// Brings the instance's entry in the schedule in line with its extras and status.
    pub(super) fn reschedule(&mut self, slot: Slot, world: &mut World) {
        let is_active = self.is_active(slot);
        let Some(extras) = self.extras.get_mut(slot) else { return };
        let next = extras.next_due(&self.prototype.validity).filter(|_| is_active);
        let previous = std::mem::replace(&mut extras.scheduled, next);
        if previous == next {
            return;
        }
        self.schedule.change(slot, previous, next);
        if next.is_some() && !world.config.has_clock {
            let message = format!(
                "{} sets a timer or a validity in time, but the events have no time; name their time field with --time",
                self.prototype.name
            );
            world.report(
                self.instances[slot].key(),
                Report::Fault(Diagnostic::at(self.prototype.place.clone(), message)),
            );
        }
    }

    /// Takes an instance that is no longer active off the schedule.
    #[inline]
    pub(super) fn unschedule(&mut self, slot: Slot) {
        self.timeouts.remove(&mut self.instances, slot);
        if let Some(due) = self.extras.get_mut(slot).and_then(|extras| extras.scheduled.take()) {
            self.schedule.change(slot, Some(due), None);
        }
    }
}
