//! Commands to one instance.

use eventlets_model::{KeyBuf, Millis, OwnedEvent};

use super::instances::Instance;
use super::mailbox::{CatchUp, Mailbox};
use super::{Population, Status, World};
use crate::shelf::MAX_KEY_BYTES;
use crate::{Command, CommandError, Monitor, Removal, Route, Slot, Validity};

impl Population {
    pub fn obey(&mut self, route: &Route, command: &Command, world: &mut World) -> Result<(), CommandError> {
        let key = route.key.as_ref().ok_or(CommandError::NoInstance)?;
        match command {
            Command::Instantiate { params, validity } => {
                return self.create(route, key, params, validity, world);
            }
            Command::Upgrade { from, migrates } => return self.upgrade(route, key, from, *migrates, world),
            Command::RetryEvent(event) => {
                let passes = self.prototype.takes(event.event());
                let dropped = self.stats.barred + self.stats.unclaimed;
                self.redeliver(event.event(), route, passes, world.now, world);
                let is_taken = self.stats.barred + self.stats.unclaimed == dropped;
                return if is_taken { Ok(()) } else { Err(CommandError::NoInstance) };
            }
            _ => {}
        }
        let slot = self.find(route, world).ok_or(CommandError::NoInstance)?;
        let status = self.instances[slot].status().ok_or(CommandError::NoInstance)?;
        match (command, status) {
            (Command::Postpone(by), _) => self.postpone(slot, *by, world),
            (Command::Forget, Status::Barred | Status::Pending) => self.forget(slot),
            (Command::Resume | Command::Admit, Status::Pending) if self.monitor == Monitor::Open => {
                let mailbox = self.take_mailbox(slot);
                self.forget(slot);
                self.catch_up(route, mailbox, CatchUp::Now, world);
            }
            (_, Status::Barred | Status::Pending) => return Err(CommandError::NoInstance),
            (Command::Update { params, validity }, _) => {
                // Earlier hooks must not be run again with other parameters.
                self.save_state(slot, &mut Vec::new(), world);
                self.configure(slot, params, validity, world);
            }
            (Command::Complete, _) => self.end_by_command(slot, Removal::Completed, world),
            (Command::Remove, _) => self.end_by_command(slot, Removal::Removed, world),
            (Command::Pause, _) => self.pause(slot, world),
            (Command::Resume, Status::Paused) => self.resume(slot, route, world),
            (Command::Resume, _) => {
                let wait = self.extras.get_mut(slot).and_then(|extras| extras.wait.as_mut());
                wait.into_iter().for_each(|wait| wait.pauses = false);
            }
            (Command::Reply { id, answer }, _) => {
                self.take_reply(slot, route, (*id, answer.clone()), world)?
            }
            (Command::RetryTimer(name), _) => {
                let extras = self.extras.ensure(slot);
                if extras.timers.iter().any(|(_, pending)| pending == name) {
                    return Err(CommandError::TimerIsSet);
                }
                extras.set_timer(name.clone(), Some(world.now));
                self.reschedule(slot, world);
            }
            _ => return Err(CommandError::Exists),
        }
        Ok(())
    }

    fn create(
        &mut self,
        route: &Route,
        key: &KeyBuf,
        params: &Option<OwnedEvent>,
        validity: &Option<Box<Validity>>,
        world: &mut World,
    ) -> Result<(), CommandError> {
        if self.monitor == Monitor::Closed {
            return Err(CommandError::Closed);
        }
        if key.text.len() > MAX_KEY_BYTES && world.shelf.is_some() {
            return Err(CommandError::KeyTooLong);
        }
        let (mut mailbox, mut was_barred) = (Mailbox::default(), false);
        if let Some(found) = self.find(route, world) {
            if self.instances[found].is_live() {
                return Err(CommandError::Exists);
            }
            was_barred = self.instances[found].status() == Some(Status::Barred);
            mailbox = self.take_mailbox(found);
            self.forget(found);
        }
        let slot = self.instances.insert(route.hash, key);
        self.configure(slot, params, validity, world);
        let is_created = self.instantiate(slot, None, world);
        if !is_created && was_barred {
            let slot = self.instances.insert(route.hash, key);
            self.instances.set_status(slot, Status::Barred);
        }
        self.catch_up(route, mailbox, CatchUp::Now, world);
        if is_created { Ok(()) } else { Err(CommandError::HookFailed) }
    }

    fn configure(
        &mut self,
        slot: Slot,
        params: &Option<OwnedEvent>,
        validity: &Option<Box<Validity>>,
        world: &mut World,
    ) {
        if params.is_some() {
            self.extras.ensure(slot).params = params.clone();
        }
        if let Some(validity) = validity {
            self.set_validity(slot, validity.clone(), world);
            self.extras.ensure(slot).wait.iter_mut().for_each(|wait| wait.deadline = None);
        }
    }

    /// An instance that waits first finishes its hook, and the events that came before the command.
    fn end_by_command(&mut self, slot: Slot, reason: Removal, world: &mut World) {
        if let Some(wait) = self.extras.get_mut(slot).and_then(|extras| extras.wait.as_mut()) {
            wait.pauses = false;
            return self.keep_end(slot, reason, world);
        }
        self.take_mailbox(slot);
        self.remove(slot, reason, None, world);
    }

    /// The engine's next advance fires the overdue timers that no kept event came after.
    fn resume(&mut self, slot: Slot, route: &Route, world: &mut World) {
        self.tell(slot, "Resumed", None, None, world);
        self.instances.set_status(slot, Status::Active);
        self.start_validity(slot, world);
        let mailbox = self.take_mailbox(slot);
        self.catch_up(route, mailbox, CatchUp::Now, world);
    }

    fn postpone(&mut self, slot: Slot, by: Millis, world: &mut World) {
        let deadline = self.instances[slot].deadline;
        if deadline != Instance::NOT_QUEUED {
            self.timeouts.set(&mut self.instances, slot, deadline + by);
        }
        self.extras.get_mut(slot).into_iter().for_each(|extras| extras.postpone(by));
        self.reschedule(slot, world);
    }
}
