//! What only some instances have: timers, further validity, parameters and kept events.

use std::collections::VecDeque;

use compact_str::CompactString;
use eventlets_model::{Millis, OwnedEvent};
use serde::{Deserialize, Serialize};

use super::mailbox::Mailbox;
use super::waiting::Wait;
use crate::{Expiry, Slot, Validity};

/// Stored as it is declared here.
#[derive(Default, Serialize, Deserialize)]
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
    #[serde(skip)]
    pub scheduled: Option<Millis>,
    pub params: Option<OwnedEvent>,
    pub random: Option<u64>,
    pub mailbox: Mailbox,
    pub wait: Option<Box<Wait>>,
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

    pub fn postpone(&mut self, by: Millis) {
        let timers = self.timers.iter_mut().map(|(due, _)| due);
        let waits =
            self.wait.iter_mut().flat_map(|wait| [&mut wait.now].into_iter().chain(&mut wait.deadline));
        let validity = self.timeout_at.iter_mut().chain([&mut self.since]).chain(&mut self.recent);
        let all = timers.chain(waits).chain(validity).chain(self.mailbox.arrivals());
        all.for_each(|time| *time = time.saturating_add(by));
    }

    /// About how much memory it takes, with its entry in the schedule. Its mailbox is counted apart.
    pub fn held_bytes(&self) -> usize {
        let own = usize::from(self.validity.is_some()) + usize::from(self.wait.is_some());
        let params = self.params.as_ref().map_or(0, |params| 512 + 4 * params.event().raw().len());
        size_of::<Self>() + 48 + 32 * self.timers.capacity() + 8 * self.recent.capacity() + 512 * own + params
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
        self.place(slot).get_or_insert_default()
    }

    pub fn put(&mut self, slot: Slot, extras: Box<Extras>) {
        *self.place(slot) = Some(extras);
    }

    #[inline]
    fn place(&mut self, slot: Slot) -> &mut Option<Box<Extras>> {
        if self.0.len() <= slot as usize {
            self.0.resize_with(slot as usize + 1, || None);
        }
        &mut self.0[slot as usize]
    }

    #[inline]
    pub fn take(&mut self, slot: Slot) -> Option<Box<Extras>> {
        self.0.get_mut(slot as usize)?.take()
    }
}
