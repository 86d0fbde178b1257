//! Takes inputs in turn, and works off their consequences in the order of the contract.

mod dispatch;
mod durable;
mod hints;
mod stages;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use eventlets_model::{Block, Diagnostic, Event, KeyBuf, Millis, Origin};

use crate::bus::Bus;
use crate::effects::Cause;
use crate::population::{Population, World};
use crate::{App, Command, CommandError, Effects, Network, Outside, Route, Slot, Stats, Status, Watch};

/// How many instances one call serves at most, so that a driver stays responsive.
const STEPS_PER_CALL: usize = 4096;

#[derive(Clone, Debug)]
pub struct Config {
    /// How many events a paused instance is kept. `None` where nothing can resume it: they are only counted.
    pub mailbox_events: Option<usize>,
    /// Without a clock, anything that would fall due is a fault.
    pub has_clock: bool,
    /// The fields that hold an event's time, beside those with a usual name.
    pub time_fields: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { mailbox_events: Some(100_000), has_clock: true, time_fields: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    Done,
    /// Take the effects, and call again.
    More,
}

/// Instances of one eventlet whose turn has come, last first.
#[derive(Default)]
struct Turn {
    eventlet: usize,
    slots: Vec<Slot>,
}

/// Before each input, [`advance`](Self::advance) to its time until that is done.
pub struct Engine {
    world: World,
    populations: Vec<Population>,
    /// For each population with something pending, a time no later than that. Older entries linger.
    agenda: BinaryHeap<Reverse<(Millis, usize)>>,
    /// The eventlets whose instances are yet to fire at this instant, last first.
    due_eventlets: Vec<usize>,
    due: Turn,
    /// Whether `due` is under way. Instances on the shelf take part without being in its list.
    is_turn_open: bool,
    /// Whether these turns are not the first of this instant, and who was last counted for that.
    repeat: Option<Option<usize>>,
    /// How many instances were fired and events delivered. What is in memory has no say in it.
    steps: u64,
    step_limit: u64,
    /// Whether an advance is under way.
    is_working: bool,
    /// The eventlets that the end of input is yet to remove, last first.
    ending_eventlets: Option<Vec<usize>>,
    ending: Turn,
    with_own_untils: BTreeSet<u32>,
    stages: Option<stages::Stages>,
    scratch: (Block, Vec<u32>, Vec<Route>),
}

impl Engine {
    /// The clock starts at the first time that the engine is advanced to.
    pub fn new(app: Arc<App>, config: Config, watch: &Arc<Watch>) -> Result<Self, Diagnostic> {
        let populations = ((0..).zip(app.prototypes()))
            .map(|(id, prototype)| {
                Ok(Population::new(id, prototype.clone(), prototype.program.start(watch)?))
            })
            .collect::<Result<Vec<_>, Diagnostic>>()?;
        let world = World {
            bus: app.is_network().then(|| Bus::new(populations.len())),
            app,
            config,
            now: *eventlets_model::time::INSTANTS.start(),
            cause: Cause::Clock,
            effects: Effects::default(),
            staged: Default::default(),
            exchanges: Vec::new(),
            rows: Vec::new(),
            outside: None,
            last_question: 0,
            shelf: None,
            next_id: Origin::default(),
            calls: 0,
            rerun: None,
            partition: None,
        };
        Ok(Self {
            world,
            populations,
            agenda: BinaryHeap::new(),
            due_eventlets: Vec::new(),
            due: Turn::default(),
            is_turn_open: false,
            repeat: None,
            steps: 0,
            step_limit: u64::MAX,
            is_working: false,
            ending_eventlets: None,
            ending: Turn::default(),
            with_own_untils: BTreeSet::new(),
            stages: None,
            scratch: Default::default(),
        })
    }

    pub fn connect(&mut self, outside: Box<dyn Outside>) {
        self.world.outside = Some(outside);
    }

    /// Whether it may be sent to another thread. Its shelf, its outside and its logics are the only parts that need not be `Send`.
    pub fn is_portable(&self) -> bool {
        self.world.shelf.is_none()
            && self.world.outside.is_none()
            && self.populations.iter().all(|each| each.logic.as_send().is_some())
    }

    #[inline]
    pub fn effects(&mut self) -> &mut Effects {
        &mut self.world.effects
    }

    /// In the order of [`App::prototypes`].
    pub fn stats(&self) -> impl Iterator<Item = &Stats> {
        self.populations.iter().map(|population| &population.stats)
    }

    pub fn status(&self, eventlet: &str, key: KeyBuf) -> Option<Status> {
        let route = self.route_to(eventlet, key)?;
        self.populations[route.eventlet as usize].status(&route)
    }

    /// Works off what the last input left, then all that is due up to and at `time`.
    #[inline]
    pub fn advance(&mut self, time: Millis) -> Progress {
        if !self.skip_to(time) {
            if self.work_until(time.max(self.world.now)) == Progress::More {
                return Progress::More;
            }
            self.world.now = self.world.now.max(time);
        }
        Progress::Done
    }

    /// Advances to `time` only if nothing happens on the way, and says whether it did.
    #[inline(always)]
    pub fn skip_to(&mut self, time: Millis) -> bool {
        let time = time.max(self.world.now);
        let is_idle = self.agenda.peek().is_none_or(|Reverse((due, _))| *due > time)
            && !self.is_working
            && self.world.bus.as_ref().is_none_or(Bus::is_empty);
        self.world.now = if is_idle { time } else { self.world.now };
        is_idle
    }

    fn work_until(&mut self, time: Millis) -> Progress {
        self.is_working = true;
        for _ in 0..STEPS_PER_CALL {
            if self.world.effects.is_full() || self.steps >= self.step_limit {
                break;
            }
            if self.is_turn_open {
                self.fire_next();
            } else if let Some(eventlet) = self.due_eventlets.pop() {
                (self.due.eventlet, self.is_turn_open) = (eventlet, true);
                self.populations[eventlet].collect_due(self.world.now, &mut self.due.slots);
            } else if !self.take_from_bus() && !self.open_next_instant(time) {
                self.is_working = false;
                return Progress::Done;
            }
        }
        Progress::More
    }

    #[inline]
    fn fire_next(&mut self) {
        let (id, calls) = (self.due.eventlet, self.world.calls);
        match self.populations[id].next_in_turn(&mut self.due.slots, &mut self.world) {
            Some(Some(slot)) => self.with_population(id, |population, world| population.fire(slot, world)),
            Some(None) => {}
            None => {
                self.is_turn_open = false;
                self.announce(id);
            }
        }
        if self.world.calls != calls {
            self.steps += 1;
            if let (Some(counted), Some(bus)) = (&mut self.repeat, &mut self.world.bus)
                && counted.replace(id) != Some(id)
            {
                bus.step(id as u32);
            }
        }
    }

    /// `false` if the bus is empty.
    #[inline]
    fn take_from_bus(&mut self) -> bool {
        if self.world.bus.as_ref().is_some_and(Bus::is_endless) {
            self.break_cycle();
        } else if let Some(posted) = self.world.bus.as_mut().and_then(Bus::take) {
            self.deliver_posted(&posted);
        } else {
            return false;
        }
        self.steps += 1;
        true
    }

    /// Moves the clock to the next time up to `limit` at which something may be due.
    #[inline]
    fn open_next_instant(&mut self, limit: Millis) -> bool {
        let Some(&Reverse((due, _))) = self.agenda.peek().filter(|Reverse((due, _))| *due <= limit) else {
            return false;
        };
        let is_later = due > self.world.now;
        self.repeat = (!is_later).then_some(None);
        if is_later {
            self.world.now = due;
            self.begin(Cause::Clock);
        }
        while let Some(&Reverse((due, id))) =
            self.agenda.peek().filter(|Reverse((due, _))| *due <= self.world.now)
        {
            self.agenda.pop();
            if self.populations[id].announced != due {
                continue;
            }
            self.populations[id].announced = Millis::MAX;
            if self.populations[id].next_due() > self.world.now {
                self.announce(id);
                continue;
            }
            self.due_eventlets.push(id);
        }
        self.due_eventlets.sort_unstable_by_key(|&id| Reverse(id));
        true
    }

    /// Whether events without a route for this engine must be delivered too.
    #[inline]
    pub fn wants_every_event(&self) -> bool {
        !self.with_own_untils.is_empty()
    }

    /// Takes the input at `position`: an event, with this engine's share of its routes.
    #[inline]
    pub fn deliver(&mut self, position: u64, event: Event<'_>, routes: &[Route]) {
        self.begin(Cause::Input(position));
        self.steps += 1;
        self.dispatch(event, routes, None);
    }

    /// Takes the input at `position`: a command to one instance.
    pub fn command(
        &mut self,
        position: u64,
        eventlet: &str,
        key: KeyBuf,
        command: &Command,
    ) -> Result<(), CommandError> {
        let route = self.route_to(eventlet, key).ok_or(CommandError::NoEventlet)?;
        self.begin(Cause::Input(position));
        self.with_population(route.eventlet as usize, |population, world| {
            population.obey(&route, command, world)
        })
    }

    /// Creates the instances that start with the clock, unless they exist.
    pub fn start_all(&mut self, position: u64) {
        for prototype in
            self.world.app.clone().prototypes().iter().filter(|prototype| prototype.starts_at_once)
        {
            if !self.has_keyless_instance_of(&prototype.name) {
                continue;
            }
            let _ = self.command(
                position,
                &prototype.name,
                KeyBuf::default(),
                &Command::Instantiate { params: None, validity: None },
            );
        }
    }

    /// Ends the input: the clock stops, and each eventlet in turn has its instances removed.
    pub fn finish(&mut self) -> Progress {
        for _ in 0..STEPS_PER_CALL {
            if self.advance(self.world.now) == Progress::More || self.world.effects.is_full() {
                break;
            }
            if let Some(slot) = self.ending.slots.pop() {
                self.populations[self.ending.eventlet].warm_upcoming(&self.ending.slots);
                self.begin(Cause::End);
                self.with_population(self.ending.eventlet, |population, world| population.end(slot, world));
                continue;
            }
            let order = || Network::of(&self.world.app).removal_order().into_iter().rev().collect();
            let Some(eventlet) = self.ending_eventlets.get_or_insert_with(order).pop() else {
                return Progress::Done;
            };
            self.ending = Turn { eventlet, slots: self.populations[eventlet].begin_end() };
        }
        Progress::More
    }

    #[inline]
    fn begin(&mut self, cause: Cause) {
        self.world.cause = cause;
        if let Some(bus) = &mut self.world.bus {
            bus.begin();
        }
    }

    /// Everything that changes a population goes through here, to keep the agenda true.
    #[inline(always)]
    fn with_population<T>(&mut self, id: usize, work: impl FnOnce(&mut Population, &mut World) -> T) -> T {
        let population = &mut self.populations[id];
        let had_own_untils = population.has_own_untils();
        let result = work(population, &mut self.world);
        if population.has_own_untils() != had_own_untils && !self.with_own_untils.remove(&(id as u32)) {
            self.with_own_untils.insert(id as u32);
        }
        self.announce(id);
        result
    }

    #[inline(always)]
    fn announce(&mut self, id: usize) {
        let population = &mut self.populations[id];
        let due = population.next_due();
        if due < population.announced {
            population.announced = due;
            self.agenda_of(id).push(Reverse((due, id)));
        }
    }

    fn route_to(&self, eventlet: &str, key: KeyBuf) -> Option<Route> {
        let app = &self.world.app;
        Some(app.monitors.route_to(app.id_of(eventlet)? as u32, Some(key), false, false))
    }
}
