//! Which request goes next, and when.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::Options;

pub struct Schedule {
    start: Instant,
    count: usize,
    time_limit: Option<Duration>,
    rate: Option<f64>,
    taken: AtomicUsize,
    /// With a rate, a permit for each request that is due.
    released: Arc<Semaphore>,
}

impl Schedule {
    pub fn start(count: usize, options: &Options) -> Self {
        let (start, released) = (Instant::now(), Arc::new(Semaphore::new(0)));
        if let Some(rate) = options.rate {
            let (released, connections) = (Arc::clone(&released), options.connections.get());
            // The runtime's timers round up to a millisecond, which would count as latency.
            thread::spawn(move || {
                for index in 0..count {
                    thread::sleep(offset(index, rate).saturating_sub(start.elapsed()));
                    released.add_permits(1);
                }
                // Each connection wakes once more, to learn that nothing is left.
                released.add_permits(connections);
            });
        }
        let time_limit = options.seconds.map(|seconds| Duration::from_secs(seconds.get().into()));
        Self { start, count, time_limit, rate: options.rate, taken: 0.into(), released }
    }

    /// Requests go out in order, so those sent are always the first of the input.
    pub async fn next(&self) -> Option<usize> {
        if self.rate.is_some() {
            self.released.acquire().await.ok()?.forget();
        }
        if self.time_limit.is_some_and(|limit| self.elapsed() >= limit) {
            return None;
        }
        Some(self.taken.fetch_add(1, Relaxed)).filter(|&index| index < self.count)
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Counts any wait for a free connection, so that a stalled server cannot hide its backlog.
    pub fn since_due(&self, index: usize) -> Duration {
        self.elapsed().saturating_sub(self.rate.map_or(Duration::ZERO, |rate| offset(index, rate)))
    }
}

fn offset(index: usize, rate: f64) -> Duration {
    Duration::from_secs_f64(index as f64 / rate)
}
