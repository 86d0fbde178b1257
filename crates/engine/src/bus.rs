//! Published events on their way to other eventlets, and the guard against endless cycles.

use std::collections::{BTreeSet, VecDeque};

use eventlets_model::Origin;

use crate::{MAX_CYCLE_STEPS, STEPS_PER_EVENT};

/// Messages go to and fro by design, and after that a signal may yet reach a million instances.
const MESSAGE_LAPS: usize = 64;
const MAX_CYCLE_BYTES: usize = 256 << 20;

pub(crate) struct Posted {
    pub line: String,
    pub publisher: u32,
    pub origin: Origin,
    /// How many published events led to this one, itself included.
    depth: usize,
}

pub(crate) struct Bus {
    queue: VecDeque<Posted>,
    eventlets: usize,
    /// That of the event being delivered.
    depth: usize,
    allowance: u64,
    steps: u64,
    queued_bytes: usize,
    cycling: BTreeSet<u32>,
}

impl Bus {
    pub fn new(eventlets: usize) -> Self {
        let (queue, cycling) = Default::default();
        Self { queue, eventlets, depth: 0, allowance: 0, steps: 0, queued_bytes: 0, cycling }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes
    }

    /// Begins the consequences of a new input or instant.
    #[inline]
    pub fn begin(&mut self) {
        if self.allowance != 0 || self.steps != 0 {
            (self.depth, self.allowance, self.steps) = (0, 0, 0);
            self.cycling.clear();
        }
    }

    pub fn post(&mut self, publisher: u32, origin: Origin, line: &[u8]) {
        // A chain longer than the app has eventlets has come through one of them twice.
        if self.depth >= self.eventlets {
            self.step(publisher);
            let is_excused = crate::message::is_line(line) && self.depth < self.eventlets + MESSAGE_LAPS;
            self.allowance += if is_excused { STEPS_PER_EVENT } else { 0 };
        } else {
            self.allowance += STEPS_PER_EVENT;
        }
        self.queued_bytes += line.len();
        let line = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        self.queue.push_back(Posted { line, publisher, origin, depth: self.depth + 1 });
    }

    /// Counts a step that an eventlet takes in a cycle.
    pub fn step(&mut self, eventlet: u32) {
        self.steps += 1;
        self.cycling.insert(eventlet);
    }

    pub fn take(&mut self) -> Option<Posted> {
        let posted = self.queue.pop_front()?;
        self.depth = posted.depth;
        self.queued_bytes -= posted.line.len() + 1;
        Some(posted)
    }

    pub fn is_endless(&self) -> bool {
        self.steps > MAX_CYCLE_STEPS + self.allowance
            || (self.steps > 0 && self.queued_bytes > MAX_CYCLE_BYTES)
    }

    /// Drops what is queued. Returns who took part in the cycle, and its next event.
    pub fn break_cycle(&mut self) -> (BTreeSet<u32>, Option<Posted>) {
        let broken = std::mem::replace(self, Self::new(self.eventlets));
        (broken.cycling, broken.queue.into_iter().next())
    }
}
