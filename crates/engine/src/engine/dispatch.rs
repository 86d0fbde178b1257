//! Hands an event, received or published, to the eventlets that it is for.

use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, Event, Key, OwnedEvent, Typing, excerpt, json};

use super::Engine;
use crate::bus::{Bus, Posted};
use crate::{Audience, Report, Route, message};

impl Engine {
    /// The event must be in the block in which it was routed.
    #[inline(always)]
    pub(super) fn dispatch(&mut self, event: Event<'_>, routes: &[Route], publisher: Option<u32>) {
        match routes {
            _ if self.wants_every_event() => self.dispatch_with_own_untils(event, routes, publisher),
            [only] => self.accept(event, only, publisher),
            _ => self.dispatch_each(event, routes, publisher),
        }
    }

    #[inline(never)]
    fn dispatch_each(&mut self, event: Event<'_>, routes: &[Route], publisher: Option<u32>) {
        routes.iter().for_each(|route| self.accept(event, route, publisher));
    }

    #[inline(always)]
    fn accept(&mut self, event: Event<'_>, route: &Route, publisher: Option<u32>) {
        if route.is_unconvertible {
            return self.populations[route.eventlet as usize].refuse(
                event,
                route,
                publisher,
                &mut self.world,
            );
        }
        let event = route.view.map_or(event, |view| event.view(view));
        self.with_population(route.eventlet as usize, |population, world| {
            population.accept(event, route, world)
        });
    }

    /// The monitors do not know an `until` that an instance has set, so its eventlet gets every event.
    #[inline(never)]
    fn dispatch_with_own_untils(&mut self, event: Event<'_>, routes: &[Route], publisher: Option<u32>) {
        let app = self.world.app.clone();
        let is_owed = |id: &u32| {
            self.is_in_stage(*id)
                && (Some(*id) != publisher || app.prototypes()[*id as usize].feedback)
                && routes.iter().all(|route| route.eventlet != *id)
        };
        let (owed, mut routes) =
            (Vec::from_iter(self.with_own_untils.iter().copied().filter(is_owed)), routes);
        for id in owed {
            let before;
            (before, routes) = routes.split_at(routes.partition_point(|route| route.eventlet < id));
            self.dispatch_each(event, before, publisher);
            let converted = app
                .contexts()
                .map(|_| app.event_as_seen(event, publisher.map(|id| id as usize), id as usize));
            let Ok(converted) = converted.transpose() else { continue };
            let event = converted.as_ref().map_or(event, OwnedEvent::event);
            let key = app.prototypes()[id as usize].key.key_of(event);
            self.accept(event, &app.monitors.route_to(id, key, false, false), publisher);
        }
        self.dispatch_each(event, routes, publisher);
    }

    pub(super) fn dispatch_published(&mut self, id: u32, event: Event<'_>, routes: &[Route]) {
        let publisher = &self.world.app.prototypes()[id as usize];
        match publisher.audience {
            _ if message::is_message(event) => routes.iter().for_each(|route| {
                self.with_population(route.eventlet as usize, |population, world| {
                    match population.is_supervised() {
                        true => population.take_order(event, route, world),
                        false if world.app.prototypes()[route.eventlet as usize].openers.is_some() => {
                            population.accept(event, route, world)
                        }
                        // It was on its way during a deployment.
                        false => {}
                    }
                })
            }),
            Audience::Output => {}
            Audience::Monitor { .. } => routes.iter().for_each(|route| {
                self.with_population(route.eventlet as usize, |population, world| {
                    population.open_barrier(event, route, world)
                })
            }),
            Audience::Only(_) => self.dispatch_each(event, routes, Some(id)),
            _ => self.dispatch(event, routes, Some(id)),
        }
    }

    /// A published event is its JSON text, so it reaches a neighbour just as it would another machine.
    pub(super) fn deliver_posted(&mut self, posted: &Posted) {
        let (mut block, mut candidates, mut routes) = std::mem::take(&mut self.scratch);
        match json::decode(&posted.line, &Typing::default(), &mut block) {
            Ok(()) => {
                block.stamp_last(Some(self.world.now), posted.origin);
                self.world.app.route_published(posted.publisher, &mut block, 0, &mut candidates, |route| {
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
