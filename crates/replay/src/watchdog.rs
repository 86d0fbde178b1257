//! Holds hooks to their time budget, from a thread of its own so that they need not read a clock.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use eventlets_engine::Watch;

/// How long a hook has to give way after its budget, before it counts as stuck.
const GRACE: Duration = Duration::from_secs(10);

/// Stops when dropped.
pub struct Watchdog(Option<(Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    pub fn start(watches: Vec<Arc<Watch>>, budget: Duration, on_stuck: fn(&str)) -> io::Result<Self> {
        let tick = (budget / 20).clamp(Duration::from_millis(1), Duration::from_millis(100));
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("watchdog".into()).spawn(move || {
            // Counting ticks, unlike reading a clock, does not blame a hook for a suspended process.
            let mut seen = vec![(None, Duration::ZERO); watches.len()];
            while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                for (watch, (last, running)) in watches.iter().zip(&mut seen) {
                    let current = watch.current();
                    *running = if current == *last { *running + tick } else { Duration::ZERO };
                    *last = current;
                    match current {
                        Some(call) if *running >= budget + GRACE => on_stuck(&watch.name_of(call)),
                        Some(call) if *running >= budget => watch.interrupt(call),
                        _ => {}
                    }
                }
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
