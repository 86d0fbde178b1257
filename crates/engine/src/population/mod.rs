//! The instances of one eventlet in one engine, and everything that happens to them.

mod commands;
mod extras;
mod hooks;
mod instances;
mod lifecycle;
mod mailbox;
mod queries;
mod record;
mod schedule;
mod shelving;
mod standing;
mod supervised;
mod telling;
mod timeouts;
mod upgrade;
mod waiting;

use compact_str::CompactString;
use eventlets_model::{Diagnostic, Key, Millis, Origin, prefetch, prefetch_whole};

pub use instances::{Census, Status};
pub use record::Portrait;
pub use standing::Standing;

use crate::bus::Bus;
use crate::context::Staged;
use crate::effects::Cause;
use crate::outside::Exchange;
use crate::shelf::Shelf;
use crate::{App, Config, Effects, Logic, Monitor, Outside, Prototype, Report, Route, Slot, Stamp, Stats};
use extras::ExtrasBySlot;
use instances::Instances;
use schedule::Schedule;
use shelving::Shelving;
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
    /// What the hook in hand has asked so far.
    pub exchanges: Vec<Exchange>,
    /// Those that the last hook handed to its instance.
    pub rows: Vec<u8>,
    pub outside: Option<Box<dyn Outside>>,
    pub last_question: u64,
    pub shelf: Option<Box<dyn Shelf>>,
    /// The id of the next published event, in an engine with a shelf.
    pub next_id: Origin,
    pub calls: u64,
    pub rerun: Option<Box<Rerun>>,
    /// In a cluster.
    pub partition: Option<u16>,
}

/// What only an engine that goes over a log again has.
#[derive(Default)]
pub(crate) struct Rerun {
    /// The calls that failed the first time, last first. They are not made again.
    pub failures: Vec<(u64, Diagnostic)>,
    pub focus: Option<(String, CompactString)>,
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

    /// See [`Shelf::fail`].
    #[cold]
    pub fn fail(&self, eventlet: &str, key: Key<'_>, cause: impl std::fmt::Display) {
        self.shelf.iter().for_each(|shelf| shelf.fail(format!("the instance {key} of {eventlet}: {cause}")));
    }
}

pub(crate) struct Population {
    id: u32,
    prototype: Prototype,
    pub logic: Box<dyn Logic>,
    instances: Instances,
    extras: ExtrasBySlot,
    timeouts: Timeouts,
    schedule: Schedule,
    shelving: Shelving,
    own_untils: u64,
    /// The events in all mailboxes.
    pub kept_events: u64,
    pub monitor: Monitor,
    /// Whether its barrier lets an event create an instance.
    is_admitting: bool,
    pub stats: Stats,
    /// The time under which the engine's agenda lists this population.
    pub announced: Millis,
}

impl Population {
    pub fn new(id: u32, prototype: Prototype, logic: Box<dyn Logic>) -> Self {
        Self {
            id,
            logic,
            instances: Instances::default(),
            extras: ExtrasBySlot::default(),
            timeouts: Timeouts::default(),
            schedule: Schedule::default(),
            shelving: Shelving::new(&prototype.name),
            own_untils: 0,
            kept_events: 0,
            monitor: Monitor::Open,
            is_admitting: false,
            stats: Stats::default(),
            announced: Millis::MAX,
            prototype,
        }
    }

    /// Whether some instance has an `until` of its own, which the monitors do not know.
    #[inline]
    pub fn has_own_untils(&self) -> bool {
        self.own_untils > 0
    }

    pub fn census(&self) -> Census {
        self.instances.census
    }

    /// How many are in memory.
    pub fn len(&self) -> usize {
        self.instances.len()
    }

    pub fn warm_declaration(&self) {
        prefetch_whole(&*self.logic);
        prefetch(self.prototype.publishes.as_ref().and_then(|types| types.first()));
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

    /// Of an instance in memory.
    pub fn status(&self, route: &Route) -> Option<Status> {
        self.instances[self.instances.find(route.hash, route.key.as_ref()?)?].status()
    }

    /// Fetches the instance from the shelf if need be, and takes it as changed.
    #[inline]
    fn find(&mut self, route: &Route, world: &mut World) -> Option<Slot> {
        let key = route.key.as_ref()?;
        let slot = match self.instances.find(route.hash, key) {
            None if self.instances.are_all_here() => return None,
            None => self.fetch(route.hash, &key.text, None, world)?,
            Some(slot) => slot,
        };
        self.instances[slot].touch();
        Some(slot)
    }

    #[inline]
    fn is_active(&self, slot: Slot) -> bool {
        self.instances[slot].status() == Some(Status::Active)
    }
}
