//! What a partition has counted for each eventlet since it came to this node.

use std::collections::HashMap;

use eventlets_engine::{Engine, Stats};

use crate::Reading;

/// With more, looking at each after every message would cost more than the message.
const MAX_TIMED_EVENTLETS: usize = 200;

#[derive(Default)]
pub(super) struct Counts {
    /// Those of earlier versions.
    carried: HashMap<String, Stats>,
    /// By eventlet, how many events it had matched at the last look.
    matched: Vec<u64>,
}

impl Counts {
    pub fn carry_over(&mut self, engine: &Engine) {
        self.carried =
            self.readings(engine).into_iter().map(|reading| (reading.name, reading.stats)).collect();
        self.matched.clear();
    }

    /// Of the eventlets that have had anything.
    pub fn readings(&self, engine: &Engine) -> Vec<Reading> {
        let mut all = Reading::all_of(engine, &self.carried);
        all.retain(|it| it.stats != Stats::default() || it.standing != Default::default());
        all
    }

    /// Names those that have had events since the last call.
    pub fn busy<'e>(&mut self, engine: &'e Engine) -> impl Iterator<Item = &'e str> {
        self.matched.resize(engine.app().prototypes().len().min(MAX_TIMED_EVENTLETS), 0);
        let all = self.matched.iter_mut().zip(engine.stats()).zip(engine.app().prototypes());
        all.filter_map(|((matched, stats), prototype)| {
            (std::mem::replace(matched, stats.matched) != stats.matched).then_some(prototype.name.as_str())
        })
    }
}
