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
        let mut all: Vec<Route> =
            routes.iter().cloned().chain(self.with_own_untils.iter().map(route_to)).collect();
        all.sort_by_key(|route| route.eventlet);
        all.dedup_by_key(|route| route.eventlet);
        all
    }

    /// A published event is its JSON text, so it reaches a neighbour just as it would another machine.
    pub(super) fn deliver_posted(&mut self, posted: &Posted) {
        let (mut block, mut candidates, mut routes) = std::mem::take(&mut self.scratch);
        let publisher = &self.world.app.prototypes()[posted.publisher as usize];
        let skipped = (!publisher.feedback).then_some(posted.publisher);
        match json::decode(&posted.line, &Typing::default(), &mut block) {
            Ok(()) => {
                block.stamp_last(Some(self.world.now), posted.origin);
                let (app, event) = (&self.world.app, block.event(0));
                if let Audience::Monitor { eventlet, key } = &publisher.audience {
                    let route = app
                        .id_of(eventlet)
                        .map(|id| app.monitors.route_to(id as u32, key.key_of(event), false, false));
                    route.inspect(|route| {
                        self.with_population(route.eventlet as usize, |population, world| {
                            population.open_barrier(event, route, world)
                        })
                    });
                } else {
                    let takes =
                        |route: &Route| app.may_feed(posted.publisher as usize, route.eventlet as usize);
                    app.route(event, &mut candidates, |route| routes.extend(Some(route).filter(takes)));
                    self.dispatch(event, &routes, skipped);
                }
            }
            Err(error) => {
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
