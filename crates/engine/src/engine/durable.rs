//! What a driver that logs its inputs and checkpoints the state needs beyond running hooks.

use std::cmp::Reverse;
use std::sync::Arc;

use compact_str::CompactString;
use eventlets_model::{Diagnostic, KeyBuf, Millis, Origin};

use super::{Engine, Progress};
use crate::bus::Bus;
use crate::effects::Cause;
use crate::population::Population;
use crate::shelf::{Shelf, Write};
use crate::{App, Census, Lineage, Monitor, Standing};

impl Engine {
    /// Makes a new engine go on where another stopped, with all instances on the shelf.
    pub fn take_up(
        &mut self,
        shelf: Box<dyn Shelf>,
        now: Millis,
        last_question: u64,
        standing_of: impl Fn(&str) -> Option<Standing>,
    ) {
        (self.world.shelf, self.world.now, self.world.last_question) = (Some(shelf), now, last_question);
        for (id, prototype) in self.world.app.clone().prototypes().iter().enumerate() {
            if let Some(standing) = standing_of(&prototype.name) {
                self.with_population(id, |population, _| population.take_up(&standing));
            }
        }
        self.reopen_shelf();
    }

    pub fn app(&self) -> &Arc<App> {
        &self.world.app
    }

    pub fn now(&self) -> Millis {
        self.world.now
    }

    pub fn last_question(&self) -> u64 {
        self.world.last_question
    }

    /// Nothing is due before this time.
    pub fn next_due(&self) -> Millis {
        self.agenda.peek().map_or(Millis::MAX, |Reverse((due, _))| *due)
    }

    /// Starts counting steps and calls afresh, and numbers published events from `first_id`. With
    /// `failures`, those calls fail without being made.
    pub fn begin_record(&mut self, first_id: Origin, failures: Option<Vec<(u64, Diagnostic)>>) {
        (self.world.next_id, self.world.calls, self.steps) = (first_id, 0, 0);
        match failures {
            Some(mut failures) => {
                failures.reverse();
                self.world.rerun.get_or_insert_default().failures = failures;
            }
            None => self.world.rerun = None,
        }
    }

    /// Reports a [`Step`](crate::Step) for each hook of one instance, while records have `failures`.
    pub fn focus(&mut self, eventlet: String, key: CompactString) {
        self.world.rerun.get_or_insert_default().focus = Some((eventlet, key));
    }

    #[inline]
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Makes [`advance`](Self::advance) stop at this many steps.
    pub fn limit_steps(&mut self, limit: u64) {
        self.step_limit = limit;
    }

    /// Whether the instances and the clock are all there is to the engine's state.
    pub fn is_at_rest(&self) -> bool {
        !self.is_turn_open
            && self.due_eventlets.is_empty()
            && self.world.bus.as_ref().is_none_or(Bus::is_empty)
    }

    /// Breaks off the firing of what is due, which the next advance takes up afresh, and sets the
    /// clock. Nothing may be due before `now`. After [`drain`](Self::drain), the engine is at rest.
    pub fn break_off(&mut self, now: Millis) {
        let open = std::mem::take(&mut self.is_turn_open).then_some(self.due.eventlet);
        self.due.slots.clear();
        std::mem::take(&mut self.due_eventlets).into_iter().chain(open).for_each(|id| self.announce(id));
        self.begin(Cause::Clock);
        self.world.now = now;
    }

    /// Brings what the shelf has due before the present into memory, after `break_off` moved the clock.
    pub fn fetch_overdue(&mut self) {
        if self.next_due() < self.world.now {
            for id in 0..self.populations.len() {
                if self.is_in_stage(id as u32) {
                    self.with_population(id, Population::fetch_overdue);
                }
            }
        }
    }

    /// Delivers what was published, and fires nothing.
    pub fn drain(&mut self) -> Progress {
        while !self.world.effects.is_full() {
            if !self.take_from_bus() {
                return Progress::Done;
            }
        }
        Progress::More
    }

    pub fn set_monitor(&mut self, eventlet: &str, monitor: Monitor) {
        self.world.app.id_of(eventlet).inspect(|&id| self.populations[id].monitor = monitor);
    }

    /// In the order of [`App::prototypes`].
    pub fn standings(&self) -> impl Iterator<Item = Standing> {
        self.populations.iter().map(Population::standing)
    }

    pub fn census(&self, eventlet: &str) -> Census {
        self.world.app.id_of(eventlet).map(|id| self.populations[id].census()).unwrap_or_default()
    }

    /// The record of an instance, for a [`Portrait`](crate::Portrait).
    pub fn peek(&mut self, eventlet: &str, key: KeyBuf) -> Option<Vec<u8>> {
        let route = self.route_to(eventlet, key)?;
        self.populations[route.eventlet as usize].peek(route.hash, route.key.as_ref()?, &mut self.world)
    }

    /// How many records the shelf lacks.
    pub fn changed_count(&self) -> usize {
        self.populations.iter().map(Population::changed_count).sum()
    }

    /// Writes those records, for a reader. They stay changed.
    pub fn peek_changes(&mut self, write: Write<'_>) {
        self.populations.iter_mut().for_each(|population| population.peek_changes(write, &mut self.world));
    }

    /// Writes all that the shelf lacks. The engine must be at rest, and be told when the shelf has it.
    pub fn shelve(&mut self, write: Write<'_>) {
        self.populations.iter_mut().for_each(|population| population.shelve(write, &mut self.world));
    }

    pub fn reopen_shelf(&mut self) {
        for id in 0..self.populations.len() {
            self.with_population(id, |population, world| population.reopen_shelf(world));
        }
    }

    /// About how much memory the instances and the bus take.
    pub fn held_bytes(&self) -> usize {
        let bus = self.world.bus.as_ref().map_or(0, Bus::queued_bytes);
        2 * bus + self.populations.iter().map(Population::held_bytes).sum::<usize>()
    }

    /// Drops shelved instances from memory, idle ones first, to get below `bytes`.
    pub fn evict(&mut self, bytes: usize) {
        for spares_used in [true, false] {
            if self.held_bytes() > bytes {
                self.populations.iter_mut().for_each(|population| population.evict(spares_used));
            }
        }
    }

    /// Tries an upgrade on the record of one instance. The engine is good for nothing else afterwards.
    pub fn vet(&mut self, from: &Lineage, migrates: bool, key: &str, record: &[u8]) -> Result<(), String> {
        let Some(id) = self.world.app.id_of(&from.name) else { return Ok(()) };
        let result = self.populations[id].vet(key, record, (from, migrates), &mut self.world);
        self.world.effects.clear();
        result
    }
}
