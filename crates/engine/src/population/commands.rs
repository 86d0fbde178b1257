//! Commands to one instance.

use super::{Population, Status, World};
use crate::{Command, CommandError, Removal, Route, Slot};

impl Population {
    pub fn obey(&mut self, route: &Route, command: Command, world: &mut World) -> Result<(), CommandError> {
        let key = route.key.as_ref().ok_or(CommandError::NoInstance)?;
        let found = self.find(route);
        let live = found.filter(|&slot| self.instances[slot].is_live());
        match (command, live) {
            (Command::Instantiate { .. }, Some(_)) => return Err(CommandError::Exists),
            (Command::Instantiate { params, validity }, None) => {
                found.inspect(|&barred| self.instances.remove(barred));
                let slot = self.instances.insert(route.hash, key);
                if params.is_some() {
                    self.extras.ensure(slot).params = params;
                }
                if let Some(validity) = validity {
                    self.set_validity(slot, validity, world);
                }
                if !self.instantiate(slot, None, world) {
                    if found.is_some() {
                        let slot = self.instances.insert(route.hash, key);
                        self.instances[slot].status = Some(Status::Barred);
                    }
                    return Err(CommandError::HookFailed);
                }
            }
            (_, None) => return Err(CommandError::NoInstance),
            (Command::Complete, Some(slot)) => self.remove(slot, Removal::Completed, None, world),
            (Command::Remove, Some(slot)) => self.remove(slot, Removal::Removed, None, world),
            (Command::Pause, Some(slot)) => self.pause(slot),
            (Command::Resume, Some(slot)) if self.is_active(slot) => {}
            (Command::Resume, Some(slot)) => self.resume(slot, route, world),
        }
        Ok(())
    }

    /// Runs the kept events, each after the timers that were due before it came. The engine's next
    /// advance fires the remaining overdue timers.
    fn resume(&mut self, slot: Slot, route: &Route, world: &mut World) {
        self.instances[slot].status = Some(Status::Active);
        self.start_validity(slot, world);
        let mailbox = self.extras.get_mut(slot).map(|extras| std::mem::take(&mut extras.mailbox));
        for kept in mailbox.into_iter().flatten() {
            // A hook may end the instance, and a kept event may then create the next one.
            if let Some(slot) = self.find(route) {
                let pending = self.extras.get(slot).map_or(0, |extras| extras.timers.len());
                for _ in 0..pending {
                    if !self.is_active(slot) || !self.fire_timer(slot, kept.arrival, world) {
                        break;
                    }
                }
            }
            let event = kept.event.event();
            let mut route = route.clone();
            route.key = self.prototype.key.key_of(event);
            (route.passes, route.ends) = (kept.passes, self.prototype.validity.ends_on(event));
            self.deliver(event, &route, kept.arrival, world);
        }
    }
}
