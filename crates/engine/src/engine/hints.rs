//! Fetches state into the cache before it is needed. No result depends on it.

use eventlets_model::{Event, prefetch_whole};

use super::Engine;
use crate::Route;
use crate::population::Population;
use crate::route::MANY_EVENTLETS;

/// Below this many, instances and eventlets stay in the processor's cache unaided.
const FEW_INSTANCES: usize = 4096;
const FEW_EVENTLETS: usize = 32;

impl Engine {
    /// Whether there is so much state that [`warm`](Self::warm) and [`foresee`](Self::foresee) pay.
    pub fn is_crowded(&self) -> bool {
        self.populations.len() > FEW_EVENTLETS
            || self.populations.iter().map(Population::len).sum::<usize>() > FEW_INSTANCES
            || self.populations.iter().any(|population| population.logic.wants_foresight())
    }

    /// Hints at the events that are delivered next.
    #[inline]
    pub fn foresee<'e>(&self, events: impl Iterator<Item = Event<'e>> + Clone) {
        let all = self.populations.iter().take(FEW_EVENTLETS).map(|population| &population.logic);
        all.filter(|logic| logic.wants_foresight()).for_each(|logic| logic.foresee(&mut events.clone()));
    }

    /// Hints at the routes that are delivered next, and at those after them. Their instances are then
    /// fetched into the cache side by side, which takes a fraction of the time of one by one.
    #[inline]
    pub fn warm(&self, next: &[Route], after: &[Route]) {
        if self.populations.len() > MANY_EVENTLETS {
            self.warm_eventlets(next, after);
        }
        after.iter().for_each(|route| self.populations[route.eventlet as usize].warm_bucket(route));
        next.iter().for_each(|route| self.populations[route.eventlet as usize].warm_instance(route));
    }

    #[inline(never)]
    fn warm_eventlets(&self, next: &[Route], after: &[Route]) {
        let population = |route: &Route| &self.populations[route.eventlet as usize];
        after.iter().for_each(|route| prefetch_whole(population(route)));
        next.iter().for_each(|route| population(route).warm_declaration());
        (0..3).for_each(|depth| next.iter().for_each(|route| population(route).logic.warm_code(depth)));
    }
}
