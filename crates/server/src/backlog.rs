//! How long events have been waiting for the engine.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Holds when the oldest was queued, so that it grows even while slow hooks keep the driver from looking.
#[derive(Default)]
pub(crate) struct Backlog(Mutex<Option<Instant>>);

impl Backlog {
    /// Call it before the job is sent, so that the driver has the last word.
    pub fn note_arrival(&self) {
        self.0.lock().get_or_insert_with(Instant::now);
    }

    pub fn set_oldest(&self, queued: Option<Instant>) {
        *self.0.lock() = queued;
    }

    pub fn age(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |queued| queued.elapsed())
    }
}
