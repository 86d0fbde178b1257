//! Runs one hook atomically.

use eventlets_model::{Diagnostic, Event};

use super::{Population, World};
use crate::context::{Situation, Wish};
use crate::{DeadLetter, Hook, HookContext, Report, Slot};

impl Population {
    /// Returns what the hook wished for its instance, or `None` if it failed.
    #[inline]
    pub(super) fn call(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) -> Option<Wish> {
        let extras = self.extras.get(slot);
        let situation = Situation {
            prototype: &self.prototype,
            tables: world.app.tables(),
            key: self.instances[slot].key(),
            params: extras.and_then(|extras| Some(extras.params.as_ref()?.event().fields())),
            timers: extras.map_or(&[], |extras| &extras.timers),
            now: world.now,
            event,
            random: extras.and_then(|extras| extras.random),
            is_expiring: matches!(hook, Hook::Expiration(_)),
        };
        let mut ctx = HookContext { situation, staged: &mut world.staged, lines: &mut world.effects.lines };
        match self.logic.call(slot, hook, &mut ctx) {
            Ok(()) if !world.staged.is_dirty => Some(Wish::None),
            Ok(()) => Some(self.commit(slot, hook, world)),
            Err(failure) => {
                self.abort(slot, hook, event, *failure, world);
                None
            }
        }
    }

    fn commit(&mut self, slot: Slot, hook: Hook<'_>, world: &mut World) -> Wish {
        self.flush_reports(slot, world);
        for index in 0..world.staged.published.len() {
            let line = world.staged.published[index].clone();
            if let Some(bus) = &mut world.bus {
                bus.post(self.id, &world.effects.lines[line.clone()]);
            }
            world.effects.publish(world.stamp(self.instances[slot].key()), line);
        }
        world.staged.unadvertised.iter().for_each(|event_type| self.stats.note_unadvertised(event_type));
        if !matches!(hook, Hook::Remove(_)) {
            self.commit_extras(slot, world);
        }
        let wish = world.staged.wish;
        world.staged.reset();
        wish
    }

    #[inline]
    fn commit_extras(&mut self, slot: Slot, world: &mut World) {
        if let Some(random) = world.staged.random {
            self.extras.ensure(slot).random = Some(random);
        }
        if let Some(validity) = world.staged.validity.take() {
            self.set_validity(slot, validity, world);
        }
        if !world.staged.timers.is_empty() {
            let extras = self.extras.ensure(slot);
            world.staged.timers.drain().for_each(|(name, due)| extras.set_timer(name, due));
            self.reschedule(slot, world);
        }
    }

    #[cold]
    fn abort(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        error: Diagnostic,
        world: &mut World,
    ) {
        if let Some(first) = world.staged.published.first() {
            world.effects.lines.truncate(first.start);
        }
        self.flush_reports(slot, world);
        world.staged.reset();
        self.dead_letter(slot, hook, event, error, world);
    }

    pub(super) fn dead_letter(
        &self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        error: Diagnostic,
        world: &mut World,
    ) {
        let key = self.instances[slot].key();
        let letter = DeadLetter::new(&self.prototype.name, key, hook, event, error);
        world.report(key, Report::DeadLetter(letter));
    }

    #[inline]
    fn flush_reports(&self, slot: Slot, world: &mut World) {
        if !world.staged.disowned.is_empty() {
            for letter in std::mem::take(&mut world.staged.disowned) {
                world.report(self.instances[slot].key(), Report::DeadLetter(letter));
            }
        }
        if world.staged.log.pop().is_some() {
            let log = std::mem::take(&mut world.staged.log);
            world.report(self.instances[slot].key(), Report::Log(log));
        }
    }
}
