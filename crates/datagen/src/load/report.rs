//! What a load measured, as one JSON object.

use std::fmt;
use std::time::Duration;

pub struct Report {
    pub requests: usize,
    pub events: usize,
    pub retries: usize,
    pub elapsed: Duration,
    /// In ascending order.
    pub latencies: Vec<Duration>,
}

impl Report {
    /// By nearest rank; 0 without probes.
    fn percentile_ms(&self, percent: usize) -> f64 {
        let rank = (self.latencies.len() * percent).div_ceil(100);
        self.latencies.get(rank.saturating_sub(1)).map_or(0.0, |latency| latency.as_secs_f64() * 1e3)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requests, events, retries, elapsed, latencies } = self;
        let (seconds, probes) = (elapsed.as_secs_f64(), latencies.len());
        let (p50, p99) = (self.percentile_ms(50), self.percentile_ms(99));
        write!(f, r#"{{"requests":{requests},"events":{events},"retries":{retries},"seconds":{seconds},"#)?;
        write!(f, r#""probes":{probes},"p50_ms":{p50},"p99_ms":{p99}}}"#)
    }
}
