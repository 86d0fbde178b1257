//! A hook that waits is its input and its replies so far. Its instance has the state from before it.

use compact_str::CompactString;
use eventlets_model::{Event, Millis, OwnedEvent};
use serde::{Deserialize, Serialize};

use super::instances::Instance;
use super::mailbox::CatchUp;
use super::{Population, Status, World};
use crate::outside::{Exchange, admitted};
use crate::{Answer, CommandError, Expiry, Hook, MAX_CYCLE_STEPS, Question, Removal, Route, Slot};

#[derive(Serialize, Deserialize)]
enum Task {
    Instantiation,
    Event,
    Timer(CompactString),
    Expiration(Expiry),
    Remove(Removal),
    Row,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Wait {
    task: Task,
    event: Option<OwnedEvent>,
    pub now: Millis,
    /// When the declared timeout runs out.
    pub deadline: Option<Millis>,
    /// Whether a command paused the instance meanwhile.
    pub pauses: bool,
    exchanges: Vec<Exchange>,
}

impl Wait {
    pub fn is_instantiation(&self) -> bool {
        matches!(self.task, Task::Instantiation)
    }

    pub fn is_row(&self) -> bool {
        matches!(self.task, Task::Row)
    }

    pub fn awaited(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.answer.is_none())
    }
}

impl World {
    /// Puts the questions of a hook that was undone. Says whether all have been answered at once.
    pub(super) fn ask(&mut self, asks: Vec<crate::Ask>) -> bool {
        for ask in asks {
            let answer = self.outside.as_mut().and_then(|outside| outside.answer(&ask));
            let answer = answer.map(|answer| admitted(&self.exchanges, answer));
            // Those of different partitions never clash, so that their states can be joined.
            let fine = u64::from(crate::PARTITIONS);
            self.last_question = match (&answer, self.partition) {
                (Some(_), _) => self.last_question,
                (None, None) => self.last_question + 1,
                (None, Some(partition)) => (self.last_question / fine + 1) * fine + u64::from(partition),
            };
            self.exchanges.push(Exchange { id: self.last_question, ask, answer, decoded: None });
        }
        self.open_exchanges()
    }

    fn open_exchanges(&mut self) -> bool {
        let is_complete = self.exchanges.iter().all(|exchange| exchange.answer.is_some());
        if is_complete {
            self.exchanges.iter_mut().for_each(Exchange::decode);
            // The end of a hook that did nothing would otherwise not drop them.
            self.staged.is_dirty = true;
        }
        is_complete
    }
}

impl Population {
    pub(super) fn begin_wait(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) {
        let task = match hook {
            Hook::Instantiation => Task::Instantiation,
            Hook::Event(_) | Hook::Until(_) => Task::Event,
            Hook::Row(_) => Task::Row,
            Hook::Timer(name) => Task::Timer(name.into()),
            Hook::Expiration(reason) => Task::Expiration(reason),
            Hook::Remove(reason) => Task::Remove(reason),
        };
        let deadline = Some(self.instances[slot].deadline).filter(|&due| due != Instance::NOT_QUEUED);
        let (event, exchanges) = (event.map(OwnedEvent::from), std::mem::take(&mut world.exchanges));
        let wait = Wait { task, event, now: world.now, deadline, pauses: false, exchanges };
        world.effects.questions.extend(wait.awaited().map(|exchange| Question {
            id: exchange.id,
            eventlet: self.prototype.name.clone(),
            key: self.instances[slot].key().into(),
            ask: exchange.ask.clone(),
        }));
        self.instances.set_status(slot, Status::Waiting);
        self.unschedule(slot);
        self.extras.ensure(slot).wait = Some(Box::new(wait));
    }

    pub(super) fn take_reply(
        &mut self,
        slot: Slot,
        route: &Route,
        (id, answer): (u64, Answer),
        world: &mut World,
    ) -> Result<(), CommandError> {
        let wait = &mut self.extras.ensure(slot).wait;
        let exchanges = &mut wait.as_mut().ok_or(CommandError::NoInstance)?.exchanges;
        let answer = admitted(exchanges, answer);
        let awaited = exchanges.iter_mut().find(|exchange| exchange.id == id && exchange.answer.is_none());
        awaited.ok_or(CommandError::NoInstance)?.answer = Some(answer);
        if let Some(wait) = wait.take_if(|wait| wait.awaited().next().is_none()) {
            self.wake(slot, route, *wait, world);
        }
        Ok(())
    }

    fn wake(&mut self, slot: Slot, route: &Route, wait: Wait, world: &mut World) {
        let (mailbox, clock) = (self.take_mailbox(slot), std::mem::replace(&mut world.now, wait.now));
        self.instances.set_status(slot, Status::Active);
        wait.deadline.inspect(|&deadline| self.timeouts.set(&mut self.instances, slot, deadline));
        self.reschedule(slot, world);
        world.exchanges = wait.exchanges;
        world.open_exchanges();

        let event = wait.event.as_ref().map(OwnedEvent::event);
        let ends = event.is_some_and(|event| self.prototype.validity.ends_on(event));
        let mut event_route = route.clone();
        (event_route.passes, event_route.ends) = (true, ends);
        match (wait.task, event) {
            (Task::Instantiation, _) => {
                if let Some(event) = self.instantiate(slot, event, world).then_some(event).flatten()
                    && self.instances[slot].status() != Some(Status::Waiting)
                {
                    self.deliver_to(slot, event, &event_route, world.now, world);
                }
            }
            (Task::Event, Some(event)) => self.handle(slot, event, &event_route, world),
            (Task::Row, Some(row)) => self.run(slot, Hook::Row(row), event, world),
            (Task::Event | Task::Row, None) => world.exchanges.clear(),
            (Task::Timer(name), _) => self.run(slot, Hook::Timer(&name), None, world),
            (Task::Expiration(reason), _) => self.expire(slot, reason, event, world),
            (Task::Remove(reason), _) => self.remove(slot, reason, event, world),
        }
        if wait.pauses && self.instances[slot].is_live() {
            self.pause(slot, world);
        }
        self.catch_up(route, mailbox, CatchUp::Until(clock), world);
        world.now = clock;
    }

    /// Fires what became due by `time` during a wait, moving the clock along.
    pub(super) fn fire_each_in_its_time(&mut self, slot: Slot, time: Millis, world: &mut World) {
        // Whatever is left after so many, the engine fires at the present time.
        for _ in 0..MAX_CYCLE_STEPS {
            let scheduled = self.extras.get(slot).and_then(|extras| extras.scheduled);
            let due = self.instances[slot].deadline.min(scheduled.unwrap_or(Millis::MAX));
            if due > time || !self.is_active(slot) {
                return;
            }
            world.now = world.now.max(due);
            self.fire(slot, world);
        }
    }
}
