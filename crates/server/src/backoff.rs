//! Waiting before the next attempt to reach a broker or a webhook.

use std::time::{Duration, Instant};

use crate::shared::Shared;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// Twice as long as before, unless the last attempt `got_on`. A deployment ends it, as it may be the remedy.
    pub fn wait(&mut self, got_on: bool, shared: &Shared, is_wanted: impl Fn() -> bool) {
        self.0 = if got_on { FIRST } else { (2 * self.0).clamp(FIRST, LONGEST) };
        let (start, version) = (Instant::now(), shared.deployed().version);
        while start.elapsed() < self.0 && is_wanted() && shared.deployed().version == version {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
