//! What queries do to an eventlet: rows for its instances, a pattern as its `until`, and its barrier.

use eventlets_model::{Block, Diagnostic, Event, Origin, Typing, json};

use super::{Population, Status, World};
use crate::context::Wish;
use crate::{Barrier, Command, Expiry, Hook, Removal, Route, Slot};

impl Population {
    /// Runs the rows that a hook has just handed on, and then grants what that hook wished.
    #[inline(never)]
    pub(super) fn run_rows(&mut self, slot: Slot, wish: Wish, event: Option<Event<'_>>, world: &mut World) {
        let (lines, mut block) = (std::mem::take(&mut world.rows), Block::default());
        for line in String::from_utf8_lossy(&lines).lines() {
            block.clear();
            if let Err(error) = json::decode(line, &Typing::default(), &mut block) {
                let error = Diagnostic::new(format!("a row of its query cannot be read: {error}"));
                self.dead_letter(
                    self.instances[slot].key().into(),
                    Hook::Timer(crate::QUERY_TIMER),
                    None,
                    error,
                    None,
                    world,
                );
                continue;
            }
            block.stamp_last(Some(world.now), event.map_or(Origin::default(), Event::origin));
            self.take_row(slot, block.event(0), world);
        }
        match (self.instances[slot].status(), wish) {
            (Some(Status::Waiting), Wish::Complete) => self.keep_end(slot, Removal::Completed, world),
            (Some(Status::Waiting | Status::Paused), Wish::Expire) => self.keep_expiry(slot, world),
            (Some(status), _) if status.is_live() => self.grant(slot, wish, event, world),
            _ => {}
        }
    }

    pub(super) fn take_row(&mut self, slot: Slot, row: Event<'_>, world: &mut World) {
        match self.instances[slot].status() {
            Some(Status::Active) => self.run(slot, Hook::Row(row), Some(row), world),
            Some(Status::Waiting | Status::Paused) => self.keep_row(slot, row, world),
            _ => {}
        }
    }

    /// The event matches the instance's `until`.
    #[inline(never)]
    pub(super) fn end_on(&mut self, slot: Slot, event: Event<'_>, route: &Route, world: &mut World) {
        let extras = self.extras.get(slot);
        if extras.and_then(|extras| extras.wait.as_ref()).is_some_and(|wait| wait.is_row()) {
            let mut rest = route.clone();
            rest.passes = false;
            return self.keep(slot, event, &rest, world.now, world);
        }
        match self.prototype.has_until_pattern && extras.is_none_or(|extras| extras.validity.is_none()) {
            _ if !self.is_active(slot) => {}
            true => self.run(slot, Hook::Until(event), Some(event), world),
            false => self.expire(slot, Expiry::Until, Some(event), world),
        }
    }

    /// Whether the barrier lets an event create an instance now.
    #[inline]
    pub(super) fn pass_barrier(&mut self) -> bool {
        match self.prototype.barrier {
            None => true,
            Some(Barrier::Once) => self.is_admitting,
            Some(Barrier::Each) => std::mem::take(&mut self.is_admitting),
            Some(Barrier::Source) => false,
        }
    }

    /// Takes a row of the statement that watches for the barrier. `route` has the key that it holds.
    pub fn open_barrier(&mut self, row: Event<'_>, route: &Route, world: &mut World) {
        if self.prototype.barrier != Some(Barrier::Source) {
            return self.is_admitting = true;
        }
        if route.key.is_none() {
            self.stats.keyless += 1;
            self.stats.first_keyless.get_or_insert(Origin::default());
        } else if self
            .find(route, world)
            .is_none_or(|slot| self.instances[slot].status() != Some(Status::Barred))
        {
            let _ =
                self.obey(route, &Command::Instantiate { params: Some(row.into()), validity: None }, world);
        }
    }
}
