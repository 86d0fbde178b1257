//! The life of an instance: created, active, paused, expired, removed, barred.

use eventlets_model::{Diagnostic, Event, Millis};

use super::hooks::Outcome;
use super::instances::flag;
use super::{Population, Status, World};
use crate::context::Wish;
use crate::shelf::MAX_KEY_BYTES;
use crate::{
    Barrier, CommandError, Delivery, Expiry, Hook, Instantiation, MAX_CYCLE_STEPS, Monitor, Removal, Report,
    Route, Slot, message,
};

impl Population {
    /// Takes an event from the monitor.
    #[inline]
    pub fn accept(&mut self, event: Event<'_>, route: &Route, world: &mut World) {
        self.stats.matched += u64::from(route.passes);
        self.deliver(event, route, world.now, world);
    }

    #[inline]
    pub(super) fn deliver(&mut self, event: Event<'_>, route: &Route, arrival: Millis, world: &mut World) {
        if let Some(slot) = self.find(route, world).or_else(|| self.create_for(event, route, world)) {
            self.deliver_to(slot, event, route, arrival, world);
        }
    }

    #[inline(always)]
    pub(super) fn deliver_to(
        &mut self,
        slot: Slot,
        event: Event<'_>,
        route: &Route,
        arrival: Millis,
        world: &mut World,
    ) {
        match self.instances[slot].status() {
            Some(Status::Active) => {}
            Some(Status::Barred) => return self.stats.barred += u64::from(route.passes),
            Some(_) => return self.keep(slot, event, route, arrival, world),
            None => return,
        }
        if route.passes {
            self.extend_validity(slot, true, world);
        }
        self.handle(slot, event, route, world);
    }

    #[inline(always)]
    pub(super) fn handle(&mut self, slot: Slot, event: Event<'_>, route: &Route, world: &mut World) {
        if route.passes {
            self.run(slot, Hook::Event(event), Some(event), world);
        }
        if self.ends_on(slot, event, route) {
            self.end_on(slot, event, route, world);
        }
    }

    #[inline]
    pub(super) fn ends_on(&self, slot: Slot, event: Event<'_>, route: &Route) -> bool {
        let own = self.extras.get(slot).and_then(|extras| extras.validity.as_ref());
        own.map_or(route.ends, |own| own.ends_on(event))
    }

    #[inline(never)]
    fn create_for(&mut self, event: Event<'_>, route: &Route, world: &mut World) -> Option<Slot> {
        if !route.passes {
            return None;
        }
        if route.key.is_some()
            && self.prototype.openers.as_ref().is_some_and(|openers| !openers.matches(event))
        {
            self.stats.unclaimed += u64::from(!message::is_message(event));
            return None;
        }
        let Some(key) = &route.key else {
            self.stats.keyless += 1;
            self.stats.first_keyless.get_or_insert(event.origin());
            return None;
        };
        let keeps_nothing = self.monitor == Monitor::Paused && self.prototype.delivery == Delivery::No;
        if self.prototype.instantiation == Instantiation::Explicit
            || self.monitor == Monitor::Closed
            || keeps_nothing
        {
            self.stats.unclaimed += 1;
            return None;
        }
        if key.text.len() > MAX_KEY_BYTES && world.shelf.is_some() {
            let error = Diagnostic::new(CommandError::KeyTooLong.to_string());
            self.dead_letter(key.clone(), Hook::Instantiation, Some(event), error, None, world);
            return None;
        }
        if (self.monitor == Monitor::Open || self.prototype.barrier == Some(Barrier::Source))
            && !self.pass_barrier()
        {
            self.stats.unclaimed += 1;
            return None;
        }
        let slot = self.instances.insert(route.hash, key);
        if self.monitor == Monitor::Paused {
            self.instances.set_status(slot, Status::Pending);
            return Some(slot);
        }
        // A hook that waits has the event with it.
        let is_ready = self.instantiate(slot, Some(event), world);
        (is_ready && self.instances[slot].status() != Some(Status::Waiting)).then_some(slot)
    }

    /// Runs `onInstantiation` in a new slot. `false` if it failed.
    #[inline]
    pub(super) fn instantiate(&mut self, slot: Slot, event: Option<Event<'_>>, world: &mut World) -> bool {
        self.start_validity(slot, world);
        match self.call(slot, Hook::Instantiation, event, world) {
            Outcome::Done(wish) => {
                self.stats.created += 1;
                self.tell(slot, "Created", None, event, world);
                self.grant(slot, wish, event, world);
            }
            Outcome::Waits => {}
            Outcome::Failed => {
                if self.is_supervised() && event.is_none() {
                    self.report_end(self.instances[slot].key(), message::FAILED, None, world);
                }
                self.forget(slot);
                return false;
            }
        }
        true
    }

    #[inline]
    pub(super) fn run(&mut self, slot: Slot, hook: Hook<'_>, event: Option<Event<'_>>, world: &mut World) {
        match self.call(slot, hook, event, world) {
            Outcome::Done(wish) if !world.rows.is_empty() => self.run_rows(slot, wish, event, world),
            Outcome::Done(wish) if wish != Wish::None => self.grant(slot, wish, event, world),
            _ => {}
        }
    }

    pub(super) fn grant(&mut self, slot: Slot, wish: Wish, event: Option<Event<'_>>, world: &mut World) {
        match wish {
            Wish::None => {}
            Wish::Renew => self.start_validity(slot, world),
            Wish::Expire if self.extras.get(slot).is_some_and(|extras| extras.validity.is_some()) => {}
            Wish::Expire => self.expire(slot, Expiry::Until, event, world),
            Wish::Pause => self.pause(slot, world),
            Wish::Complete => self.remove(slot, Removal::Completed, event, world),
        }
    }

    /// Fires all that is due for an instance: its timers first, so that expiry loses none.
    pub fn fire(&mut self, slot: Slot, world: &mut World) {
        self.instances[slot].flags |= flag::CHANGED;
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
        self.pause(slot, world);
        let key = self.instances[slot].key();
        let message = format!(
            "a cycle never ends: the instance {key} of {} made something due at once {MAX_CYCLE_STEPS} times in a row",
            self.prototype.name
        );
        world.report(key, Report::Fault(Diagnostic::at(self.prototype.place.clone(), message)));
    }

    #[inline]
    pub(super) fn expire(&mut self, slot: Slot, reason: Expiry, event: Option<Event<'_>>, world: &mut World) {
        if reason == Expiry::At {
            self.extras.ensure(slot).has_passed_at = true;
        }
        let outcome = self.call(slot, Hook::Expiration(reason), event, world);
        if !matches!(outcome, Outcome::Waits | Outcome::Done(Wish::Renew)) {
            self.tell(slot, "Expired", Some(reason.as_str()), event, world);
        }
        match outcome {
            Outcome::Failed | Outcome::Done(Wish::None) => self.remove(slot, Removal::Expired, event, world),
            Outcome::Done(wish) => self.grant(slot, wish, event, world),
            Outcome::Waits => {}
        }
    }

    /// A hook that waits finishes first.
    pub(super) fn pause(&mut self, slot: Slot, world: &mut World) {
        if let Some(wait) = self.extras.get_mut(slot).and_then(|extras| extras.wait.as_mut()) {
            return wait.pauses = true;
        }
        if self.instances[slot].status() != Some(Status::Paused) {
            self.tell(slot, "Paused", None, None, world);
        }
        self.instances.set_status(slot, Status::Paused);
        self.unschedule(slot);
    }

    pub(super) fn remove(
        &mut self,
        slot: Slot,
        reason: Removal,
        event: Option<Event<'_>>,
        world: &mut World,
    ) {
        if let Outcome::Waits = self.call(slot, Hook::Remove(reason), event, world) {
            return;
        }
        if self.is_supervised() && reason != Removal::End {
            self.report_end(self.instances[slot].key(), reason.as_str(), event, world);
        }
        self.tell(slot, "Removed", Some(reason.as_str()), event, world);
        self.logic.discard(slot);
        self.stats.removed += 1;
        self.stats.expired += u64::from(reason == Removal::Expired);
        if self.prototype.recreate {
            self.forget(slot);
        } else {
            self.release(slot);
            self.instances.set_status(slot, Status::Barred);
        }
    }

    /// Frees a slot that has no state.
    #[inline]
    pub(super) fn forget(&mut self, slot: Slot) {
        self.release(slot);
        if self.instances[slot].has(flag::SHELVED) {
            self.shelving.bury(slot, self.instances[slot].key().text);
        }
        self.instances.remove(slot);
    }

    #[inline]
    fn release(&mut self, slot: Slot) {
        self.unschedule(slot);
        if let Some(extras) = self.extras.take(slot) {
            self.own_untils -= u64::from(extras.has_own_until());
            self.kept_events -= extras.mailbox.len() as u64;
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
        if self.instances[slot].has(flag::ENDING) && self.instances[slot].is_live() {
            self.remove(slot, Removal::End, None, world);
        }
    }
}
