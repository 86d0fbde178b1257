//! The life of an instance: created, active, paused, expired, removed, barred.

use eventlets_model::{Diagnostic, Event, Millis};

use super::extras::Kept;
use super::{Population, Status, World};
use crate::context::Wish;
use crate::{Expiry, Hook, Instantiation, MAX_CYCLE_STEPS, Removal, Report, Route, Slot};

impl Population {
    /// Takes an event from the monitor.
    #[inline]
    pub fn accept(&mut self, event: Event<'_>, route: &Route, world: &mut World) {
        self.stats.matched += u64::from(route.passes);
        self.deliver(event, route, world.now, world);
    }

    #[inline]
    pub(super) fn deliver(&mut self, event: Event<'_>, route: &Route, arrival: Millis, world: &mut World) {
        let Some(slot) = self.find(route).or_else(|| self.create_for(event, route, world)) else { return };
        match self.instances[slot].status {
            Some(Status::Active) => {}
            Some(Status::Paused) => return self.keep(slot, event, route, arrival, world),
            Some(Status::Barred) => return self.stats.barred += u64::from(route.passes),
            None => return,
        }
        if route.passes {
            self.extend_validity(slot, true, world);
            self.run(slot, Hook::Event(event), Some(event), world);
        }
        if self.ends_on(slot, event, route) && self.is_active(slot) {
            self.expire(slot, Expiry::Until, Some(event), world);
        }
    }

    #[inline]
    fn ends_on(&self, slot: Slot, event: Event<'_>, route: &Route) -> bool {
        let own = self.extras.get(slot).and_then(|extras| extras.validity.as_ref());
        own.map_or(route.ends, |own| own.ends_on(event))
    }

    #[inline(never)]
    fn create_for(&mut self, event: Event<'_>, route: &Route, world: &mut World) -> Option<Slot> {
        if !route.passes {
            return None;
        }
        let Some(key) = &route.key else {
            self.stats.keyless += 1;
            self.stats.first_keyless.get_or_insert(event.origin());
            return None;
        };
        if self.prototype.instantiation == Instantiation::Explicit {
            self.stats.unclaimed += 1;
            return None;
        }
        let slot = self.instances.insert(route.hash, key);
        self.instantiate(slot, Some(event), world).then_some(slot)
    }

    /// Runs `onInstantiation` in a new slot, and says whether it succeeded.
    #[inline]
    pub(super) fn instantiate(&mut self, slot: Slot, event: Option<Event<'_>>, world: &mut World) -> bool {
        self.start_validity(slot, world);
        let Some(wish) = self.call(slot, Hook::Instantiation, event, world) else {
            self.release(slot);
            self.instances.remove(slot);
            return false;
        };
        self.stats.created += 1;
        self.grant(slot, wish, event, world);
        true
    }

    #[inline]
    fn run(&mut self, slot: Slot, hook: Hook<'_>, event: Option<Event<'_>>, world: &mut World) {
        if let Some(wish @ (Wish::Pause | Wish::Complete)) = self.call(slot, hook, event, world) {
            self.grant(slot, wish, event, world);
        }
    }

    fn grant(&mut self, slot: Slot, wish: Wish, event: Option<Event<'_>>, world: &mut World) {
        match wish {
            Wish::None => {}
            Wish::Renew => self.start_validity(slot, world),
            Wish::Pause => self.pause(slot),
            Wish::Complete => self.remove(slot, Removal::Completed, event, world),
        }
    }

    /// Fires all that is due for an instance: its timers first, so that expiry loses none.
    pub fn fire(&mut self, slot: Slot, world: &mut World) {
        let pending = self.extras.get(slot).map_or(0, |extras| extras.timers.len() as u64);
        for _ in 0..=pending + MAX_CYCLE_STEPS {
            if !self.is_active(slot) {
                return;
            }
            if self.fire_timer(slot, world.now, world) {
                continue;
            }
            let Some(reason) = self.expiry_due(slot, world.now) else { return };
            self.expire(slot, reason, None, world);
        }
        self.stop_spinning(slot, world);
    }

    /// Fires the next timer if it is due by `time`.
    #[inline]
    pub(super) fn fire_timer(&mut self, slot: Slot, time: Millis, world: &mut World) -> bool {
        let Some(name) = self.extras.get_mut(slot).and_then(|extras| extras.take_timer_due_by(time)) else {
            return false;
        };
        self.reschedule(slot, world);
        self.run(slot, Hook::Timer(&name), None, world);
        true
    }

    #[cold]
    fn stop_spinning(&mut self, slot: Slot, world: &mut World) {
        if !self.is_active(slot) {
            return;
        }
        self.pause(slot);
        let key = self.instances[slot].key();
        let message = format!(
            "a cycle never ends: the instance {key} of {} made something due at once {MAX_CYCLE_STEPS} times in a row",
            self.prototype.name
        );
        world.report(key, Report::Fault(Diagnostic::at(self.prototype.place.clone(), message)));
    }

    #[inline]
    fn expire(&mut self, slot: Slot, reason: Expiry, event: Option<Event<'_>>, world: &mut World) {
        if reason == Expiry::At {
            self.extras.ensure(slot).has_passed_at = true;
        }
        match self.call(slot, Hook::Expiration(reason), event, world) {
            None | Some(Wish::None) => self.remove(slot, Removal::Expired, event, world),
            Some(wish) => self.grant(slot, wish, event, world),
        }
    }

    pub(super) fn pause(&mut self, slot: Slot) {
        self.instances[slot].status = Some(Status::Paused);
        self.unschedule(slot);
    }

    #[cold]
    fn keep(&mut self, slot: Slot, event: Event<'_>, route: &Route, arrival: Millis, world: &mut World) {
        if !route.passes && !self.ends_on(slot, event, route) {
            return;
        }
        self.stats.held += 1;
        let Some(limit) = world.config.mailbox_events else { return };
        let mailbox = &mut self.extras.ensure(slot).mailbox;
        if mailbox.len() < limit {
            return mailbox.push(Kept { event: event.into(), arrival, passes: route.passes });
        }
        let error = Diagnostic::new(format!(
            "the instance is paused, and already has the limit of {limit} events kept"
        ));
        self.dead_letter(slot, Hook::Event(event), Some(event), error, world);
    }

    pub(super) fn remove(
        &mut self,
        slot: Slot,
        reason: Removal,
        event: Option<Event<'_>>,
        world: &mut World,
    ) {
        self.call(slot, Hook::Remove(reason), event, world);
        self.logic.discard(slot);
        self.stats.removed += 1;
        self.stats.expired += u64::from(reason == Removal::Expired);
        self.release(slot);
        if self.prototype.recreate {
            self.instances.remove(slot);
        } else {
            self.instances[slot].status = Some(Status::Barred);
        }
    }

    #[inline]
    fn release(&mut self, slot: Slot) {
        self.unschedule(slot);
        if let Some(extras) = self.extras.take(slot) {
            self.own_untils -= usize::from(extras.has_own_until());
        }
    }

    /// Begins this eventlet's turn at the end of input. Returns its instances for popping in key order.
    pub fn begin_end(&mut self) -> Vec<Slot> {
        let mut slots = self.instances.mark_ending();
        self.instances.sort_for_popping(&mut slots);
        slots
    }

    /// Removes the instance, unless it went and the slot was reused since the turn began.
    #[inline]
    pub fn end(&mut self, slot: Slot, world: &mut World) {
        if self.instances[slot].is_ending && self.instances[slot].is_live() {
            self.remove(slot, Removal::End, None, world);
        }
    }
}
