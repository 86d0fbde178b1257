//! What comes for an instance while it is paused, waiting or pending.

use std::collections::VecDeque;

use eventlets_model::{Diagnostic, Event, Millis, StoredEvent};
use serde::{Deserialize, Serialize};

use super::{Population, Status, World};
use crate::{Delivery, Hook, MAX_MAILBOX_BYTES, Removal, Route, Slot, is_unchanged};

#[derive(Serialize, Deserialize)]
enum Item {
    Event {
        event: StoredEvent,
        passes: bool,
        ends: bool,
    },
    /// A command that came during a wait.
    End(Removal),
    /// What the instance's own queries brought about while it waited or paused for an earlier row.
    Row(StoredEvent),
    Expiry,
}

impl Item {
    fn len_bytes(&self) -> usize {
        if let Self::Event { event, .. } | Self::Row(event) = self { event.len_bytes() } else { 0 }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Mailbox {
    /// Each with the time at which it came.
    items: VecDeque<(Millis, Item)>,
    bytes: usize,
}

impl Mailbox {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn arrivals(&mut self) -> impl Iterator<Item = &mut Millis> {
        self.items.iter_mut().map(|(arrival, _)| arrival)
    }

    fn push(&mut self, arrival: Millis, item: Item) {
        self.bytes += item.len_bytes();
        self.items.push_back((arrival, item));
    }

    fn pop(&mut self) -> Option<(Millis, Item)> {
        self.items.pop_front().inspect(|(_, item)| self.bytes -= item.len_bytes())
    }

    /// The latest event, unless it ends the instance and so must stay.
    fn last_ordinary(&self) -> Option<&StoredEvent> {
        if let (_, Item::Event { event, ends: false, .. }) = self.items.back()? { Some(event) } else { None }
    }
}

/// How an instance that is active again works off its mailbox.
#[derive(Clone, Copy)]
pub(super) enum CatchUp {
    /// After a pause: all at the present time, and with the validity started afresh.
    Now,
    /// After a wait: each thing at its own time, up to this one, as if the reply had come at once.
    Until(Millis),
}

impl Population {
    #[cold]
    pub(super) fn keep(
        &mut self,
        slot: Slot,
        event: Event<'_>,
        route: &Route,
        arrival: Millis,
        world: &mut World,
    ) {
        let ends = self.ends_on(slot, event, route);
        if !route.passes && !ends {
            return;
        }
        self.stats.held += 1;
        let Some(limit) = world.config.mailbox_events else { return };
        let is_waiting = self.instances[slot].status() == Some(Status::Waiting);
        let mailbox = &mut self.extras.ensure(slot).mailbox;
        let last = mailbox.last_ordinary().filter(|_| !ends);
        match if is_waiting { Delivery::Full } else { self.prototype.delivery } {
            Delivery::No => return,
            Delivery::Recent if last.is_some() => {
                mailbox.bytes -= mailbox.items.pop_back().map_or(0, |(_, item)| item.len_bytes());
                self.kept_events -= 1;
            }
            Delivery::Change => {
                let last = last.and_then(|last| last.open().ok());
                if last.is_some_and(|last| is_unchanged(last.event(), event, &world.config.time_fields)) {
                    return;
                }
            }
            _ => {}
        }
        if mailbox.len() < limit && mailbox.bytes < MAX_MAILBOX_BYTES {
            mailbox.push(arrival, Item::Event { event: event.into(), passes: route.passes, ends });
            self.shelving.bulk_bytes += event.raw().len() + 96;
            return self.kept_events += 1;
        }
        let error = Diagnostic::new(format!(
            "the instance is {}, and already has the limit of {limit} events or {} MiB kept",
            if is_waiting { "waiting for a reply" } else { "paused" },
            MAX_MAILBOX_BYTES >> 20
        ));
        self.dead_letter(
            self.instances[slot].key().into(),
            Hook::Event(event),
            Some(event),
            error,
            None,
            world,
        );
    }

    pub(super) fn keep_end(&mut self, slot: Slot, reason: Removal, world: &World) {
        self.keep_item(slot, Item::End(reason), world);
    }

    pub(super) fn keep_row(&mut self, slot: Slot, row: Event<'_>, world: &World) {
        self.keep_item(slot, Item::Row(row.into()), world);
    }

    pub(super) fn keep_expiry(&mut self, slot: Slot, world: &World) {
        self.keep_item(slot, Item::Expiry, world);
    }

    fn keep_item(&mut self, slot: Slot, item: Item, world: &World) {
        self.extras.ensure(slot).mailbox.push(world.now, item);
        self.kept_events += 1;
    }

    pub(super) fn take_mailbox(&mut self, slot: Slot) -> Mailbox {
        let mailbox = self.extras.get_mut(slot).map(|extras| std::mem::take(&mut extras.mailbox));
        mailbox.inspect(|mailbox| self.kept_events -= mailbox.len() as u64).unwrap_or_default()
    }

    /// Runs each kept event after what was due before it came. A hook may end the instance, and a
    /// kept event may then create the next one.
    pub(super) fn catch_up(&mut self, route: &Route, mut mailbox: Mailbox, mode: CatchUp, world: &mut World) {
        loop {
            let next = mailbox.items.front().map(|(arrival, _)| *arrival);
            if let Some(slot) = self.find(route, world) {
                match (mode, next) {
                    (CatchUp::Now, None) => {}
                    (CatchUp::Now, Some(arrival)) => self.fire_overdue_timers(slot, arrival, world),
                    (CatchUp::Until(clock), _) => {
                        self.fire_each_in_its_time(slot, next.unwrap_or(clock), world)
                    }
                }
            }
            let slot = self.find(route, world);
            if let Some(slot) = slot.filter(|&slot| self.instances[slot].status() == Some(Status::Waiting)) {
                return self.put_back(slot, mailbox);
            }
            let Some((arrival, item)) = mailbox.pop() else { return };
            world.now = world.now.max(arrival);
            match item {
                Item::End(reason) => {
                    if let Some(slot) = slot.filter(|&slot| self.instances[slot].is_live()) {
                        self.remove(slot, reason, None, world);
                    }
                }
                Item::Row(row) => slot
                    .zip(row.open().ok())
                    .into_iter()
                    .for_each(|(slot, row)| self.take_row(slot, row.event(), world)),
                Item::Expiry => match slot.filter(|&slot| self.instances[slot].is_live()) {
                    Some(slot) if self.is_active(slot) => {
                        self.grant(slot, crate::context::Wish::Expire, None, world)
                    }
                    Some(slot) => self.keep_expiry(slot, world),
                    None => {}
                },
                Item::Event { event, passes, .. } => match event.open() {
                    Ok(event) => self.redeliver(event.event(), route, passes, arrival, world),
                    Err(error) => world.fail(&self.prototype.name, Default::default(), error),
                },
            }
        }
    }

    pub(super) fn redeliver(
        &mut self,
        event: Event<'_>,
        to: &Route,
        passes: bool,
        arrival: Millis,
        world: &mut World,
    ) {
        let mut route = to.clone();
        // An instance that this creates gets its key as this event spells it.
        let spelt = self
            .prototype
            .key
            .key_of(event)
            .filter(|key| to.key.as_ref().is_some_and(|to| to.text == key.text));
        route.key = spelt.or(route.key);
        (route.passes, route.ends) = (passes, self.prototype.validity.ends_on(event));
        self.deliver(event, &route, arrival, world);
    }

    fn put_back(&mut self, slot: Slot, mut rest: Mailbox) {
        if rest.items.is_empty() {
            return;
        }
        self.kept_events += rest.len() as u64;
        let mailbox = &mut self.extras.ensure(slot).mailbox;
        rest.bytes += mailbox.bytes;
        mailbox.items.drain(..).rev().for_each(|item| rest.items.push_front(item));
        *mailbox = rest;
    }

    fn fire_overdue_timers(&mut self, slot: Slot, time: Millis, world: &mut World) {
        let pending = self.extras.get(slot).map_or(0, |extras| extras.timers.len());
        for _ in 0..pending {
            if !self.is_active(slot) || !self.fire_timer(slot, time, world) {
                break;
            }
        }
    }
}
