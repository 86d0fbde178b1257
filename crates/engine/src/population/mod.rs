//! The instances of one eventlet in one engine, and everything that happens to them.

mod buckets;
mod commands;
mod extras;
mod hooks;
mod instances;
mod lifecycle;
mod schedule;
mod timeouts;

use eventlets_model::{Key, Millis};

pub use instances::Status;

use crate::bus::Bus;
use crate::context::Staged;
use crate::effects::Cause;
use crate::{App, Config, Effects, Logic, Prototype, Report, Route, Slot, Stamp, Stats};
use extras::ExtrasBySlot;
use instances::Instances;
use schedule::Schedule;
use timeouts::Timeouts;

/// The parts of an engine that all its populations work with.
pub(crate) struct World {
    pub app: std::sync::Arc<App>,
    pub config: Config,
    pub now: Millis,
    pub cause: Cause,
    pub effects: Effects,
    /// `None` where no instance can receive what is published.
    pub bus: Option<Bus>,
    pub staged: Staged,
}

impl World {
    #[inline]
    pub fn stamp(&self, key: Key<'_>) -> Stamp {
        // One input can reach several keys, whose effects keep their order.
        let key = if matches!(self.cause, Cause::Input(_)) { "" } else { key.text };
        Stamp { at: self.now, cause: self.cause, key: key.into() }
    }

    pub fn report(&mut self, key: Key<'_>, report: Report) {
        self.effects.report(self.stamp(key), report);
    }
}

pub(crate) struct Population {
    id: u32,
    prototype: Prototype,
    logic: Box<dyn Logic>,
    instances: Instances,
    extras: ExtrasBySlot,
    timeouts: Timeouts,
    schedule: Schedule,
    own_untils: usize,
    pub stats: Stats,
    /// The time under which the engine's agenda lists this population.
    pub announced: Millis,
}

impl Population {
    pub fn new(id: u32, prototype: Prototype, logic: Box<dyn Logic>) -> Self {
        Self {
            id,
            prototype,
            logic,
            instances: Instances::default(),
            extras: ExtrasBySlot::default(),
            timeouts: Timeouts::default(),
            schedule: Schedule::default(),
            own_untils: 0,
            stats: Stats::default(),
            announced: Millis::MAX,
        }
    }

    /// Whether some instance has an `until` of its own, which the monitors do not know.
    #[inline]
    pub fn has_own_untils(&self) -> bool {
        self.own_untils > 0
    }

    pub fn len(&self) -> usize {
        self.instances.len()
    }

    #[inline]
    pub fn warm_bucket(&self, route: &Route) {
        self.instances.warm_bucket(route.hash);
    }

    #[inline]
    pub fn warm_instance(&self, route: &Route) {
        if let Some(slot) = self.instances.guess(route.hash) {
            self.warm(slot);
        }
    }

    /// Prepares for the instances that will be popped from `slots` soon.
    #[inline]
    pub fn warm_upcoming(&self, slots: &[Slot]) {
        slots.iter().nth_back(8).inspect(|&&slot| self.warm(slot));
        slots.iter().nth_back(4).inspect(|&&slot| self.instances.warm_bucket_of(slot));
    }

    #[inline]
    fn warm(&self, slot: Slot) {
        self.instances.warm(slot);
        self.logic.warm(slot);
    }

    pub fn status(&self, route: &Route) -> Option<Status> {
        self.instances[self.find(route)?].status
    }

    #[inline]
    fn find(&self, route: &Route) -> Option<Slot> {
        self.instances.find(route.hash, route.key.as_ref()?)
    }

    #[inline]
    fn is_active(&self, slot: Slot) -> bool {
        self.instances[slot].status == Some(Status::Active)
    }
}
