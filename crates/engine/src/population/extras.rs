//! What only some instances have: timers, further validity, parameters and kept events.

use std::collections::VecDeque;

use compact_str::CompactString;
use eventlets_model::{Millis, OwnedEvent};

use crate::{Expiry, Slot, Validity};

/// An event that waits for a paused instance.
pub(super) struct Kept {
    pub event: OwnedEvent,
    pub arrival: Millis,
    pub passes: bool,
}

#[derive(Default)]
pub(super) struct Extras {
    /// Latest first, then by name descending: the next to fire is at the end.
    pub timers: Vec<(Millis, CompactString)>,
    /// Replaces the declared one.
    pub validity: Option<Box<Validity>>,
    /// When the timeout of its own validity runs out.
    pub timeout_at: Option<Millis>,
    /// When the validity last started, and the latest events since: no more than its rate asks for.
    pub since: Millis,
    pub recent: VecDeque<Millis>,
    /// An instant expires an instance once; a renewed one outlives it.
    pub has_passed_at: bool,
    /// Its entry in the population's schedule.
    pub scheduled: Option<Millis>,
    pub params: Option<OwnedEvent>,
    pub random: Option<u64>,
    pub mailbox: Vec<Kept>,
}

impl Extras {
    pub fn set_timer(&mut self, name: CompactString, due: Option<Millis>) {
        self.timers.retain(|(_, other)| *other != name);
        if let Some(due) = due {
            let index = self.timers.partition_point(|(other_due, other)| (*other_due, other) > (due, &name));
            self.timers.insert(index, (due, name));
        }
    }

    pub fn take_timer_due_by(&mut self, time: Millis) -> Option<CompactString> {
        self.timers.pop_if(|(due, _)| *due <= time).map(|(_, name)| name)
    }

    /// When each part of the validity runs out, in order of precedence.
    pub fn expiries(&self, declared: &Validity) -> impl Iterator<Item = (Millis, Expiry)> {
        let validity = self.validity.as_deref().unwrap_or(declared);
        let rate = validity.rate.map(|rate| {
            let oldest_needed = self.recent.front().filter(|_| self.recent.len() >= rate.events);
            oldest_needed.unwrap_or(&self.since) + rate.window
        });
        let at = validity.at.filter(|_| !self.has_passed_at);
        let parts = [(self.timeout_at, Expiry::Timeout), (rate, Expiry::Rate), (at, Expiry::At)];
        parts.into_iter().filter_map(|(due, reason)| Some((due?, reason)))
    }

    pub fn next_due(&self, declared: &Validity) -> Option<Millis> {
        self.expiries(declared).map(|(due, _)| due).chain(self.timers.last().map(|(due, _)| *due)).min()
    }

    pub fn has_own_until(&self) -> bool {
        self.validity.as_ref().is_some_and(|validity| validity.until.is_some())
    }
}

/// Extras by slot. It takes no memory until an instance has some.
#[derive(Default)]
pub(super) struct ExtrasBySlot(Vec<Option<Box<Extras>>>);

impl ExtrasBySlot {
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&Extras> {
        self.0.get(slot as usize)?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut Extras> {
        self.0.get_mut(slot as usize)?.as_deref_mut()
    }

    pub fn ensure(&mut self, slot: Slot) -> &mut Extras {
        if self.0.len() <= slot as usize {
            self.0.resize_with(slot as usize + 1, || None);
        }
        self.0[slot as usize].get_or_insert_default()
    }

    #[inline]
    pub fn take(&mut self, slot: Slot) -> Option<Box<Extras>> {
        self.0.get_mut(slot as usize)?.take()
    }
}
