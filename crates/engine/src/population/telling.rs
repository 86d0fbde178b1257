//! The events by which an eventlet that has opted in tells of the lives of its instances.

use eventlets_model::time::InstantWriter;
use eventlets_model::{Event, json};

use super::{Population, World};
use crate::{Attributes, Slot, Trigger};

impl Population {
    /// `step` is such as `Created`.
    #[inline(always)]
    pub(super) fn tell(
        &mut self,
        slot: Slot,
        step: &str,
        reason: Option<&str>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) {
        if self.prototype.tells_lifecycle {
            self.publish_step(slot, step, reason, event, world);
        }
    }

    #[cold]
    fn publish_step(
        &mut self,
        slot: Slot,
        step: &str,
        reason: Option<&str>,
        event: Option<Event<'_>>,
        world: &mut World,
    ) {
        let (key, mut members, start) =
            (self.instances[slot].key(), b",\"Eventlet\":".to_vec(), world.effects.lines.len());
        json::write_text(&mut members, &self.prototype.name);
        members.extend(format!(",\"Key\":{key}").bytes());
        members.extend(reason.iter().flat_map(|reason| format!(",\"Reason\":\"{reason}\"").into_bytes()));
        let (attributes, event_type) =
            (Attributes { members, has_time: false }, format!("Instance{step}Event"));
        attributes.write_event(
            &event_type,
            world.now,
            &mut InstantWriter::default(),
            &mut world.effects.lines,
        );
        self.emit(
            key,
            start..world.effects.lines.len(),
            event,
            || Trigger::Hook("lifecycle".to_owned()),
            world,
        );
        self.stats.published += 1;
    }
}
