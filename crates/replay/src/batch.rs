//! A chunk of input on its way through the pipeline.

use eventlets_engine::{App, Route};
use eventlets_input::Decoded;
use eventlets_model::{Millis, Origin};

/// One shard's routes, each with the index of its event.
#[derive(Default)]
pub(crate) struct Lane {
    pub events: Vec<u32>,
    pub routes: Vec<Route>,
}

#[derive(Default)]
pub(crate) struct Batch {
    /// The one that decoded it.
    pub thread: usize,
    pub decoded: Decoded,
    pub lanes: Vec<Lane>,
    /// For each event, the engine's clock when it is delivered.
    pub clocks: Vec<Millis>,
    /// For a last batch without events: where the clock is moved to.
    pub closing_clock: Option<Millis>,
    pub first_position: u64,
    /// The origin, time and clock of each stray.
    pub strays: Vec<(Origin, Millis, Millis)>,
}

impl Batch {
    #[inline(never)]
    pub fn route(&mut self, app: &App, shards: usize) {
        self.lanes.resize_with(shards, Lane::default);
        for lane in &mut self.lanes {
            lane.events.clear();
            lane.routes.clear();
        }
        let mut candidates = Vec::new();
        let shard_of: [u8; eventlets_engine::PARTITIONS as usize] =
            std::array::from_fn(|partition| (partition % shards) as u8);
        for index in 0..self.decoded.block.len() {
            app.route(&mut self.decoded.block, index, &mut candidates, |route| {
                let lane = &mut self.lanes[usize::from(shard_of[usize::from(route.partition())])];
                lane.events.push(index as u32);
                lane.routes.push(route);
            });
        }
    }

    /// Moves the last event to a batch of its own.
    pub fn split_off_last(&mut self) -> Self {
        let mut last = Self { thread: self.thread, ..Self::default() };
        self.decoded.block.last().into_iter().for_each(|event| last.decoded.block.push(event));
        self.decoded.block.pop();
        for lane in &mut self.lanes {
            let kept = lane.events.partition_point(|&index| (index as usize) < self.decoded.block.len());
            lane.events.truncate(kept);
            let mut routes = lane.routes.split_off(kept);
            for view in routes.iter_mut().flat_map(|route| &mut route.view) {
                *view = last.decoded.block.adopt_view(0, self.decoded.block.view(*view));
            }
            last.lanes.push(Lane { events: vec![0; routes.len()], routes });
        }
        last
    }
}
