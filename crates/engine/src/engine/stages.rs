//! What an engine needs to be one partition of a cluster.
//!
//! It has no bus: its driver takes all that is published, and brings it back through the cluster's log.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use eventlets_model::{Event, Millis};

use super::Engine;
use crate::effects::Cause;
use crate::{Lane, Layout, Route};

type Agenda = BinaryHeap<Reverse<(Millis, usize)>>;

pub(super) struct Stages {
    layout: Arc<Layout>,
    lane: Lane,
    /// The agenda and the clock of each stage. Those of the present one are the engine's own.
    parked: Vec<(Agenda, Millis)>,
}

impl Engine {
    /// Makes a new engine one partition, with all stages at `now`.
    pub fn place(&mut self, layout: Arc<Layout>, partition: u16, now: Millis) {
        let parked = vec![(BinaryHeap::new(), now); layout.stage_count().into()];
        (self.world.bus, self.world.partition) = (None, Some(partition));
        self.stages = Some(Stages { layout, lane: Lane { stage: 0, partition }, parked });
    }

    /// From now on, only the eventlets of this stage get events and fire. The engine must be at rest.
    pub fn enter_stage(&mut self, stage: u16) {
        let Some(Stages { lane, parked, .. }) =
            self.stages.as_mut().filter(|stages| stages.lane.stage != stage)
        else {
            return;
        };
        for index in [std::mem::replace(&mut lane.stage, stage), stage] {
            let (agenda, now) = &mut parked[usize::from(index)];
            std::mem::swap(agenda, &mut self.agenda);
            std::mem::swap(now, &mut self.world.now);
        }
    }

    /// Sets the clocks of the other stages. Nothing may be due before `now`.
    pub fn align_stages(&mut self, now: Millis) {
        self.stages.iter_mut().flat_map(|stages| &mut stages.parked).for_each(|(_, clock)| *clock = now);
    }

    /// Nothing is due before this time, in any stage.
    pub fn next_due_anywhere(&self) -> Millis {
        let parked = self.stages.iter().flat_map(|stages| &stages.parked);
        parked.filter_map(|(agenda, _)| Some(agenda.peek()?.0.0)).fold(self.next_due(), Millis::min)
    }

    /// Whether events without a route for the present stage must be delivered too.
    #[inline]
    pub fn stage_wants_every_event(&self) -> bool {
        self.wants_every_event() && self.with_own_untils.iter().any(|&id| self.is_in_stage(id))
    }

    /// The same as [`deliver`](Self::deliver), for an event that the eventlet `publisher` published.
    pub fn deliver_published(&mut self, position: u64, publisher: u32, event: Event<'_>, routes: &[Route]) {
        self.begin(Cause::Input(position));
        self.steps += 1;
        self.dispatch_published(publisher, event, routes);
    }

    pub(super) fn is_in_stage(&self, eventlet: u32) -> bool {
        self.stages.as_ref().is_none_or(|stages| stages.layout.stage_of(eventlet) == stages.lane.stage)
    }

    pub(super) fn has_keyless_instance_of(&self, eventlet: &str) -> bool {
        self.stages
            .as_ref()
            .is_none_or(|stages| stages.layout.partition_of(eventlet, "") == stages.lane.partition)
    }

    #[inline]
    pub(super) fn agenda_of(&mut self, eventlet: usize) -> &mut Agenda {
        match &mut self.stages {
            Some(Stages { layout, lane, parked }) if layout.stage_of(eventlet as u32) != lane.stage => {
                &mut parked[usize::from(layout.stage_of(eventlet as u32))].0
            }
            _ => &mut self.agenda,
        }
    }
}
