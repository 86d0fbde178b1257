//! Waiting before the next attempt to reach a broker, a webhook or a sensor.

use std::time::{Duration, Instant};

use crate::shared::Shared;

pub(crate) const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) fn next_pause(last: Duration) -> Duration {
    (2 * last).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// Twice as long as before, unless the last attempt `got_on`. A deployment ends it, as it may be the remedy.
    pub fn wait(&mut self, got_on: bool, shared: &Shared, is_wanted: impl Fn() -> bool) {
        self.0 = if got_on { FIRST_PAUSE } else { next_pause(self.0) };
        let (start, version) = (Instant::now(), shared.deployed().version);
        while start.elapsed() < self.0 && is_wanted() && shared.deployed().version == version {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
