//! Spaces out work that visits every eventlet, so that it takes a small share of the time however many there are.

use std::time::{Duration, Instant};

/// For so many, it is never put off.
const FEW_EVENTLETS: usize = 200;
const REST_PER_WORK: u32 = 40;
const MAX_REST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Pace {
    rests_until: Option<Instant>,
}

impl Pace {
    /// `None` if it is put off.
    pub fn run<T>(&mut self, eventlets: usize, work: impl FnOnce() -> T) -> Option<T> {
        let start = Instant::now();
        if self.rests_until.is_some_and(|until| start < until) {
            return None;
        }
        let (result, taken) = (work(), start.elapsed());
        self.rests_until =
            (eventlets > FEW_EVENTLETS).then(|| start + taken + MAX_REST.min(REST_PER_WORK * taken));
        Some(result)
    }
}
