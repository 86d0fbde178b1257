//! Hands an event, received or published, to the eventlets that it is for.

use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, Event, Key, Typing, excerpt, json};

use super::Engine;
use crate::bus::{Bus, Posted};
use crate::{Audience, Report, Route};

impl Engine {
    #[inline(always)]
    pub(super) fn dispatch(&mut self, event: Event<'_>, routes: &[Route], skipped: Option<u32>) {
        match routes {
            _ if self.wants_every_event() => {
                self.dispatch_each(event, &self.with_routes_to_own_untils(event, routes), skipped)
            }
            [only] if skipped.is_none() => self.accept(event, only),
            _ => self.dispatch_each(event, routes, skipped),
        }
    }

    #[inline(never)]
    fn dispatch_each(&mut self, event: Event<'_>, routes: &[Route], skipped: Option<u32>) {
        routes
            .iter()
            .filter(|route| Some(route.eventlet) != skipped)
            .for_each(|route| self.accept(event, route));
    }

    #[inline(always)]
    fn accept(&mut self, event: Event<'_>, route: &Route) {
        self.with_population(route.eventlet as usize, |population, world| {
            population.accept(event, route, world)
        });
    }

    fn with_routes_to_own_untils(&self, event: Event<'_>, routes: &[Route]) -> Vec<Route> {
        let app = &self.world.app;
        let route_to = |&id: &u32| {
            app.monitors.route_to(id, app.prototypes()[id as usize].key.key_of(event), false, false)
        };
        let in_stage = self.with_own_untils.iter().filter(|&&id| self.is_in_stage(id));
        let mut all: Vec<Route> = routes.iter().cloned().chain(in_stage.map(route_to)).collect();
        all.sort_by_key(|route| route.eventlet);
        all.dedup_by_key(|route| route.eventlet);
        all
    }

    pub(super) fn dispatch_published(&mut self, id: u32, event: Event<'_>, routes: &[Route]) {
        let publisher = &self.world.app.prototypes()[id as usize];
        match publisher.audience {
            Audience::Output => {}
            Audience::Monitor { .. } => routes.iter().for_each(|route| {
                self.with_population(route.eventlet as usize, |population, world| {
                    population.open_barrier(event, route, world)
                })
            }),
            _ => self.dispatch(event, routes, (!publisher.feedback).then_some(id)),
        }
    }

    /// A published event is its JSON text, so it reaches a neighbour just as it would another machine.
    pub(super) fn deliver_posted(&mut self, posted: &Posted) {
        let (mut block, mut candidates, mut routes) = std::mem::take(&mut self.scratch);
        match json::decode(&posted.line, &Typing::default(), &mut block) {
            Ok(()) => {
                block.stamp_last(Some(self.world.now), posted.origin);
                self.world.app.route_published(posted.publisher, block.event(0), &mut candidates, |route| {
                    routes.push(route)
                });
                self.dispatch_published(posted.publisher, block.event(0), &routes);
            }
            Err(error) => {
                let publisher = &self.world.app.prototypes()[posted.publisher as usize];
                let message =
                    format!("{} published an event that cannot be delivered: {error}", publisher.name);
                self.world
                    .report(Key::default(), Report::Fault(Diagnostic::at(publisher.place.clone(), message)));
            }
        }
        block.clear();
        routes.clear();
        self.scratch = (block, candidates, routes);
    }

    #[cold]
    pub(super) fn break_cycle(&mut self) {
        let Some((cycling, next)) = self.world.bus.as_mut().map(Bus::break_cycle) else { return };
        let prototypes: Vec<_> =
            cycling.iter().map(|&id| &self.world.app.prototypes()[id as usize]).collect();
        let names: Vec<&str> = prototypes.iter().map(|prototype| prototype.name.as_str()).collect();
        let next =
            next.map(|posted| format!("; the next event was {}", excerpt(&posted.line))).unwrap_or_default();
        let message = format!(
            "a publishing cycle never ends: at {}, events of {} kept causing more of them{next}",
            format_instant(self.world.now),
            names.join(" and "),
        );
        let place = prototypes.first().and_then(|prototype| prototype.place.clone());
        self.world.report(Key::default(), Report::Fault(Diagnostic::at(place, message)));
    }
}
