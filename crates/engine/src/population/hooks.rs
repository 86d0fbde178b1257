//! Runs one hook atomically.

use std::ops::Range;

use eventlets_model::{Diagnostic, Event, Key, KeyBuf, Origin};

use super::{Population, World};
use crate::context::{Situation, Wish};
use crate::converting::failure_in;
use crate::{
    Audience, CONVERSION, DeadLetter, Effect, Failure, Hook, HookContext, Logic, Report, Route, Slot, Source,
    Step, Trigger, message,
};

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// With what the hook wished for its instance.
    Done(Wish),
    Failed,
    Waits,
}

impl Population {
    #[inline]
    pub(super) fn call(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) -> Outcome {
        if world.rerun.is_some() {
            return self.call_again(slot, hook, event, world);
        }
        world.calls += 1;
        let result = self.with_context(slot, hook, event, world, |logic, ctx| logic.call(slot, hook, ctx));
        self.conclude(slot, hook, event, result, world)
    }

    #[inline(always)]
    pub(super) fn with_context<T>(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
        work: impl FnOnce(&mut dyn Logic, &mut HookContext<'_>) -> T,
    ) -> T {
        let extras = self.extras.get(slot);
        let situation = &Situation {
            prototype: &self.prototype,
            app: &world.app,
            exchanges: &world.exchanges,
            key: self.instances[slot].key(),
            params: extras.and_then(|extras| Some(extras.params.as_ref()?.event().fields())),
            timers: extras.map_or(&[], |extras| &extras.timers),
            now: world.now,
            event,
            random: extras.and_then(|extras| extras.random),
            is_expiring: matches!(hook, Hook::Expiration(_)),
        };
        let mut ctx = HookContext { situation, staged: &mut world.staged, lines: &mut world.effects.lines };
        work(&mut *self.logic, &mut ctx)
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        result: Result<(), Failure>,
        world: &mut World,
    ) -> Outcome {
        match result {
            Ok(()) if !world.staged.is_dirty => Outcome::Done(Wish::None),
            Ok(()) => Outcome::Done(self.commit(slot, hook, event, world)),
            Err(failure) => self.abort(slot, hook, event, *failure, world),
        }
    }

    /// Failures are taken from the log, since budgets depend on the machine.
    #[inline(never)]
    fn call_again(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) -> Outcome {
        let key = self.instances[slot].key().text;
        let focus = world
            .rerun
            .as_mut()
            .and_then(|rerun| rerun.focus.take_if(|(name, of)| *of == key && *name == self.prototype.name));
        if focus.is_some() {
            let outcome = self.call_in_focus(slot, hook, event, world);
            world.rerun.get_or_insert_default().focus = focus;
            return outcome;
        }
        world.calls += 1;
        let logged =
            world.rerun.as_mut().and_then(|rerun| rerun.failures.pop_if(|(call, _)| *call == world.calls));
        let result = match logged {
            Some((_, failure)) => Err(failure.into()),
            None => self.with_context(slot, hook, event, world, |logic, ctx| logic.call(slot, hook, ctx)),
        };
        self.conclude(slot, hook, event, result, world)
    }

    fn call_in_focus(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) -> Outcome {
        let before = if matches!(hook, Hook::Instantiation) { None } else { self.show(slot, world) };
        let (first_effect, first_id) = (world.effects.len(), world.next_id);
        let outcome = self.call_again(slot, hook, event, world);
        let after = match (outcome, hook) {
            (Outcome::Done(_) | Outcome::Failed, Hook::Remove(_)) => None,
            (Outcome::Done(_), _) => self.show(slot, world),
            _ => before.clone(),
        };
        let wait = self.extras.get(slot).and_then(|extras| extras.wait.as_ref());
        let waits_for =
            wait.iter().flat_map(|wait| wait.awaited()).map(|each| each.ask.name.clone()).collect();
        let (mut published, mut error) = (Vec::new(), None);
        for index in first_effect..world.effects.len() {
            let id = Origin { source: first_id.source + published.len() as u32, ..first_id };
            match world.effects.get(index) {
                Effect::Published(line) => published.push((id, line.to_vec())),
                Effect::Report(Report::DeadLetter(letter)) => error = Some(letter.error.clone()),
                _ => {}
            }
        }
        let (time, hook, event) = (world.now, hook.label(), event.map(Into::into));
        world.effects.steps.push(Step { time, hook, event, before, after, published, error, waits_for });
        outcome
    }

    fn commit(&mut self, slot: Slot, hook: Hook<'_>, event: Option<Event<'_>>, world: &mut World) -> Wish {
        self.flush_reports(slot, world);
        self.stats.published += (world.staged.published.len() - world.staged.messages) as u64;
        for index in 0..world.staged.published.len() {
            let line = world.staged.published[index].clone();
            self.emit(self.instances[slot].key(), line, event, || Trigger::Hook(hook.label()), world);
        }
        world.staged.unadvertised.iter().for_each(|event_type| self.stats.note_unadvertised(event_type));
        if !matches!(hook, Hook::Remove(_)) {
            self.commit_extras(slot, world);
        }
        let wish = world.staged.wish;
        std::mem::swap(&mut world.rows, &mut world.staged.rows);
        world.staged.reset();
        world.exchanges.clear();
        wish
    }

    /// Publishes one of the effects' lines. `trigger` gives its cause, unless the event is that.
    #[inline(always)]
    pub(super) fn emit(
        &self,
        key: Key<'_>,
        line: Range<usize>,
        event: Option<Event<'_>>,
        trigger: impl FnOnce() -> Trigger,
        world: &mut World,
    ) {
        let (text, audience) = (&world.effects.lines[line.clone()], &self.prototype.audience);
        let is_message = message::is_line(text);
        if let Some(bus) = world.bus.as_mut().filter(|_| !matches!(audience, Audience::Output)) {
            // What is not in the history has no id, and passes on that of its cause.
            let is_hidden = is_message || matches!(audience, Audience::Only(_));
            bus.post(self.id, event.filter(|_| is_hidden).map_or(world.next_id, Event::origin), text);
        }
        let is_output = !is_message && matches!(audience, Audience::Everyone | Audience::Output);
        world.effects.publish(world.stamp(key), line, is_output);
        if (is_output || world.partition.is_some()) && world.shelf.is_some() {
            let trigger = event.map_or_else(trigger, |event| Trigger::Event(event.origin()));
            world.effects.sources.push(Source {
                eventlet: self.id,
                key: key.into(),
                time: world.now,
                trigger,
            });
            world.next_id.source += 1;
        }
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
    ) -> Outcome {
        let asks = std::mem::take(&mut world.staged.unanswered);
        if !asks.is_empty() {
            // It will log the same again.
            world.staged.log.clear();
        }
        self.discard_staged(slot, world);
        if asks.is_empty() {
            world.exchanges.clear();
            self.dead_letter(self.instances[slot].key().into(), hook, event, error, Some(world.calls), world);
            Outcome::Failed
        } else if world.ask(asks) {
            self.call(slot, hook, event, world)
        } else {
            self.begin_wait(slot, hook, event, world);
            Outcome::Waits
        }
    }

    pub(super) fn discard_staged(&self, slot: Slot, world: &mut World) {
        if let Some(first) = world.staged.published.first() {
            world.effects.lines.truncate(first.start);
        }
        self.flush_reports(slot, world);
        world.staged.reset();
    }

    pub(super) fn dead_letter(
        &mut self,
        key: KeyBuf,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        error: Diagnostic,
        call: Option<u64>,
        world: &mut World,
    ) {
        self.stats.dead_letters += 1;
        let letter =
            DeadLetter { call, ..DeadLetter::new(&self.prototype.name, key.as_key(), hook, event, error) };
        world.report(key.as_key(), Report::DeadLetter(letter));
    }

    /// Takes an event that cannot be converted to the eventlet's context.
    #[cold]
    pub fn refuse(&mut self, event: Event<'_>, route: &Route, publisher: Option<u32>, world: &mut World) {
        let (key, error) = (
            route.key.clone().unwrap_or_default(),
            failure_in(route.view.map_or(event, |view| event.view(view))),
        );
        let publisher = publisher.map(|id| format!(":{}", world.app.prototypes()[id as usize].name));
        let letter =
            DeadLetter::new(&self.prototype.name, key.as_key(), Hook::Event(event), Some(event), error);
        self.stats.matched += 1;
        self.stats.dead_letters += 1;
        let hook = [CONVERSION, &publisher.unwrap_or_default()].concat();
        world.report(key.as_key(), Report::DeadLetter(DeadLetter { hook, ..letter }));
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
