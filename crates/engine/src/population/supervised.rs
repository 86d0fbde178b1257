//! An eventlet whose instances another starts and stops by [messages](crate::message), and hears the end of.

use eventlets_model::{Event, Key, OwnedEvent, Value, json};

use super::{Population, World};
use crate::{Attributes, Command, CommandError, Route, Trigger, message};

impl Population {
    pub fn is_supervised(&self) -> bool {
        self.prototype.supervisor.is_some()
    }

    pub fn take_order(&mut self, order: Event<'_>, route: &Route, world: &mut World) {
        let read = |params: Value<'_>| {
            let block = json::decode_one(&params.to_string()).ok()?;
            Some(OwnedEvent::from(block.event(0)))
        };
        let (command, failure) = match order.get("type").and_then(Value::as_text) {
            Some(message::START) => (
                Command::Instantiate { params: order.get("params").and_then(read), validity: None },
                message::FAILED,
            ),
            Some(message::STOP) => (Command::Complete, message::ABSENT),
            _ => return,
        };
        // A failed hook has reported it.
        if self
            .obey(route, &command, world)
            .is_err_and(|error| ![CommandError::Exists, CommandError::HookFailed].contains(&error))
        {
            route.key.iter().for_each(|key| self.report_end(key.as_key(), failure, Some(order), world));
        }
    }

    #[cold]
    pub(super) fn report_end(&self, key: Key<'_>, reason: &str, event: Option<Event<'_>>, world: &mut World) {
        let Some(supervisor) = &self.prototype.supervisor else { return };
        let (mut attributes, start) = (Attributes::default(), world.effects.lines.len());
        attributes.begin("reason").into_iter().flatten().for_each(|out| json::write_text(out, reason));
        message::write((supervisor, key), message::ENDED, &attributes, world.now, &mut world.effects.lines);
        self.emit(
            key,
            start..world.effects.lines.len(),
            event,
            || Trigger::Hook("onRemove".to_owned()),
            world,
        );
    }
}
