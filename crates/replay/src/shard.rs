//! One engine, working through its lane of each batch.

use eventlets_engine::{Engine, Progress};

use crate::batch::Batch;

/// How many routes are fetched into the cache at a time.
const WARMED_ROUTES: usize = 32;

pub(crate) struct Shard {
    pub engine: Engine,
    pub lane: usize,
    pub batches_run: u64,
    is_started: bool,
    /// The next event and route of the current batch, and the first route not yet warmed.
    event: usize,
    route: usize,
    warmed: usize,
}

impl Shard {
    pub fn new(engine: Engine, lane: usize) -> Self {
        Self { engine, lane, batches_run: 0, is_started: false, event: 0, route: 0, warmed: 0 }
    }

    /// Goes on with the batch until it is done or the effects need taking.
    #[inline(never)]
    pub fn run(&mut self, batch: &Batch, is_from_another_thread: bool) -> Progress {
        if let Some(clock) = batch.closing_clock {
            return self.engine.advance(clock);
        }
        let (engine, lane, block) = (&mut self.engine, &batch.lanes[self.lane], &batch.decoded.block);
        if let Some(&first) = batch.clocks.first().filter(|_| !std::mem::replace(&mut self.is_started, true))
        {
            let _ = engine.advance(first);
            engine.start_all(batch.first_position);
        }
        let is_crowded = engine.is_crowded();
        while self.event < block.len() {
            if self.route >= self.warmed {
                self.warmed = self.route + WARMED_ROUTES;
                let mut stretches = lane.routes[self.route..].chunks(WARMED_ROUTES);
                let events =
                    lane.events[self.route..].iter().take(WARMED_ROUTES).map(|&index| index as usize);
                if is_from_another_thread {
                    events.clone().for_each(|index| block.warm(index));
                }
                if is_crowded {
                    engine.warm(stretches.next().unwrap_or(&[]), stretches.next().unwrap_or(&[]));
                    engine.foresee(events.map(|index| block.event(index)));
                }
            }
            // Events of other shards can be skipped, unless an instance here has or gets its own `until`.
            let routed = lane.events.get(self.route).map_or(block.len() - 1, |&index| index as usize);
            if !engine.wants_every_event() && engine.skip_to(batch.clocks[routed]) {
                self.event = routed;
            } else if engine.advance(batch.clocks[self.event]) == Progress::More {
                return Progress::More;
            }
            let first = self.route;
            while lane.events.get(self.route) == Some(&(self.event as u32)) {
                self.route += 1;
            }
            if first < self.route || engine.wants_every_event() {
                let position = batch.first_position + self.event as u64;
                engine.deliver(position, block.event(self.event), &lane.routes[first..self.route]);
            }
            self.event += 1;
            if engine.effects().is_full() {
                return Progress::More;
            }
        }
        let progress = batch.clocks.last().map_or(Progress::Done, |&clock| engine.advance(clock));
        if progress == Progress::Done {
            (self.event, self.route, self.warmed) = (0, 0, 0);
        }
        progress
    }
}

/// A shard that any thread can run. Bringing it to a batch costs less than bringing the events to it:
/// between cores that share no cache, that doubled the time of a run.
pub(crate) struct Roaming {
    pub shard: Box<Shard>,
    /// The thread that it stays with for now.
    pub home: Option<usize>,
}

// SAFETY: its engine is portable, and stays so, as a run adds nothing to it from here on.
#[allow(unsafe_code)]
unsafe impl Send for Roaming {}

impl Roaming {
    /// Leaves a shard that is bound to its thread.
    pub fn take(shard: &mut Option<Shard>) -> Option<Self> {
        shard
            .take_if(|shard| shard.engine.is_portable())
            .map(|shard| Self { shard: shard.into(), home: None })
    }
}
