//! Events with their routes, ready to be delivered in turn.

use std::sync::Arc;

use eventlets_engine::{App, Engine, Route};
use eventlets_model::{Block, Event};

const WARMED_ROUTES: usize = 32;

pub(super) struct Routed {
    pub app: Arc<App>,
    pub block: Block,
    pub routes: Vec<Route>,
    /// For each event, where its routes end.
    pub ends: Vec<u32>,
    /// The first route that has not been fetched ahead.
    warmed: usize,
}

impl Routed {
    pub fn new(app: &Arc<App>, mut block: Block) -> Self {
        let (mut routes, mut candidates, indexes) =
            (Vec::with_capacity(block.len()), Vec::new(), 0..block.len());
        let route = |index| {
            app.route(&mut block, index, &mut candidates, |route| routes.push(route));
            routes.len() as u32
        };
        let ends = indexes.map(route).collect();
        Self { app: app.clone(), block, routes, ends, warmed: 0 }
    }

    /// With a spare block to fill.
    pub fn empty(app: &Arc<App>, mut block: Block) -> Self {
        block.clear();
        Self::new(app, block)
    }

    pub fn clear(&mut self) {
        self.block.clear();
        self.routes.clear();
        self.ends.clear();
        self.warmed = 0;
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    #[inline]
    pub fn get(&self, index: usize) -> (Event<'_>, &[Route]) {
        (self.block.event(index), &self.routes[self.start(index)..self.ends[index] as usize])
    }

    /// Fetches into the cache what the events from this one on will need.
    #[inline]
    pub fn warm(&mut self, engine: &Engine, index: usize, is_crowded: bool) {
        let start = self.start(index);
        if is_crowded && start >= self.warmed {
            let mut stretches = self.routes[start..].chunks(WARMED_ROUTES);
            engine.warm(stretches.next().unwrap_or(&[]), stretches.next().unwrap_or(&[]));
            engine
                .foresee((index..self.block.len()).take(WARMED_ROUTES).map(|index| self.block.event(index)));
            self.warmed = start + WARMED_ROUTES;
        }
        self.block.warm(index + 4);
    }
}
