//! Takes over the instances of an earlier version.

use eventlets_model::{KeyBuf, Millis};

use super::instances::Instance;
use super::record::Record;
use super::{Population, World};
use crate::{CommandError, Hook, Lineage, Route, Slot, Step};

impl Population {
    /// Tries the upgrade on one record, in a population that holds nothing else and is then discarded.
    pub fn vet(
        &mut self,
        key: &str,
        record: &[u8],
        from: (&Lineage, bool),
        world: &mut World,
    ) -> Result<(), String> {
        self.instances.absent += 1;
        let slot = self.unshelve(0, key, record, Some(from), world).map_err(|cause| {
            let key = KeyBuf {
                text: key.into(),
                shape: Record::read(record).map(|read| read.shape).unwrap_or_default(),
            };
            let which =
                self.prototype.key.texts().next().map(|_| format!("the instance {} of ", key.as_key()));
            format!("{}{}: {cause}", which.unwrap_or_default(), self.prototype.name)
        })?;
        self.drop_from_memory(slot);
        Ok(())
    }

    pub(super) fn upgrade(
        &mut self,
        route: &Route,
        key: &KeyBuf,
        from: &Lineage,
        migrates: bool,
        world: &mut World,
    ) -> Result<(), CommandError> {
        if self.instances.are_all_here() || self.instances.find(route.hash, key).is_some() {
            return Err(CommandError::NoInstance);
        }
        let slot = self
            .fetch(route.hash, &key.text, Some((from, migrates)), world)
            .ok_or(CommandError::NoInstance)?;
        self.instances[slot].touch();
        Ok(())
    }

    pub(super) fn take_over(
        &mut self,
        slot: Slot,
        state: &[u8],
        from: &Lineage,
        migrates: bool,
        world: &mut World,
    ) -> Result<(), String> {
        if let Some((_, timer)) = self
            .extras
            .get(slot)
            .and_then(|extras| extras.timers.iter().find(|(_, name)| name != crate::QUERY_TIMER))
            && from.has_timers
            && !self.prototype.has_timers
            && !self.prototype.is_statement
            && !from.is_generated
            && self.logic.timer_after_upgrade().is_none()
        {
            return Err(format!("its timer `{timer}` would be dropped, as the new version has no onTimer"));
        }
        let upgraded = self.with_context(slot, Hook::Instantiation, None, world, |logic, ctx| {
            let upgraded =
                logic.upgrade(state, &from.outline, migrates, ctx).map_err(|failure| failure.to_string());
            if ctx.is_waiting() {
                Err("a migration cannot call a service or read a database".to_owned())
            } else {
                upgraded
            }
        });
        world.staged.log.clear();
        self.discard_staged(slot, world);
        let upgraded = upgraded?;
        self.logic.restore(slot, &upgraded).map_err(|failure| failure.to_string())?;
        self.trace_upgrade(slot, [state, &upgraded], world);
        self.adapt_validity(slot, from, world);
        if let Some(timer) = self.logic.timer_after_upgrade() {
            self.extras.ensure(slot).set_timer(timer.into(), Some(world.now));
        }
        Ok(())
    }

    fn trace_upgrade(&self, slot: Slot, states: [&[u8]; 2], world: &mut World) {
        let focus = world.rerun.as_ref().and_then(|rerun| rerun.focus.as_ref());
        if focus.is_some_and(|(name, key)| {
            *name == self.prototype.name && *key == self.instances[slot].key().text
        }) {
            let [before, after] = states.map(|state| {
                let mut json = Vec::new();
                self.prototype.program.show(state, &mut json).map(|()| json)
            });
            let (published, waits_for) = Default::default();
            let hook = "upgrade".to_owned();
            world.effects.steps.push(Step {
                time: world.now,
                hook,
                event: None,
                before,
                after,
                published,
                error: None,
                waits_for,
            });
        }
    }

    /// A changed timeout counts from the instance's last event, and a new one from now.
    fn adapt_validity(&mut self, slot: Slot, from: &Lineage, world: &World) {
        let declared = &self.prototype.validity;
        if self.extras.get(slot).is_some_and(|extras| extras.validity.is_some()) {
            return;
        }
        let adapt = |deadline: Option<Millis>| {
            let last_event =
                deadline.zip(from.timeout).map_or(world.now, |(deadline, timeout)| deadline - timeout);
            declared.timeout.map(|timeout| last_event + timeout)
        };
        if self.is_active(slot) {
            match adapt(Some(self.instances[slot].deadline).filter(|&due| due != Instance::NOT_QUEUED)) {
                Some(deadline) => self.timeouts.set(&mut self.instances, slot, deadline),
                None => self.timeouts.remove(&mut self.instances, slot),
            }
        }
        if declared.rate.is_some() || declared.at.is_some() || self.extras.get(slot).is_some() {
            let extras = self.extras.ensure(slot);
            extras.wait.iter_mut().for_each(|wait| wait.deadline = adapt(wait.deadline));
            extras.has_passed_at &= declared.at == from.at;
            if declared.rate != from.rate {
                extras.since = world.now;
                extras.recent.clear();
            }
        }
    }
}
