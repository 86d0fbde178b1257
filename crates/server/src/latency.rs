//! Histograms of latency. Unlike those of the Prometheus library, they can be read, and so added up over a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::RwLock;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::metrics::labels;

const BUCKETS: usize = 18;
const FIRST_BOUND_MICROS: u64 = 250;

/// How many fell into each bucket. The last has no bound.
pub(crate) type Buckets = [u64; BUCKETS];

pub(crate) fn bounds() -> impl Iterator<Item = Duration> {
    (0..BUCKETS - 1).map(|bucket| Duration::from_micros(FIRST_BOUND_MICROS << bucket))
}

#[derive(Debug, Default)]
pub(crate) struct Histogram {
    buckets: [AtomicU64; BUCKETS],
    sum_micros: AtomicU64,
}

impl Histogram {
    pub fn observe(&self, latency: Duration) {
        self.buckets[bounds().take_while(|bound| latency > *bound).count()].fetch_add(1, Relaxed);
        self.sum_micros.fetch_add(latency.as_micros() as u64, Relaxed);
    }

    fn read(&self) -> Buckets {
        self.buckets.each_ref().map(|count| count.load(Relaxed))
    }
}

/// By eventlet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Latencies(Arc<RwLock<BTreeMap<String, Arc<Histogram>>>>);

impl Latencies {
    pub fn of(&self, eventlet: &str) -> Arc<Histogram> {
        let known = self.0.read().get(eventlet).cloned();
        known.unwrap_or_else(|| self.0.write().entry(eventlet.to_owned()).or_default().clone())
    }

    pub fn forget(&self, eventlet: &str) {
        self.0.write().remove(eventlet);
    }

    /// Those that are not empty.
    pub fn read(&self) -> Vec<(String, Buckets)> {
        let all = self.0.read();
        let read = all.iter().map(|(name, histogram)| (name, histogram.read()));
        read.filter(|(_, buckets)| *buckets != [0; BUCKETS])
            .map(|(name, buckets)| (name.clone(), buckets))
            .collect()
    }
}

impl EncodeMetric for Latencies {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        for (name, histogram) in self.0.read().iter() {
            let (counts, sum) = (histogram.read(), histogram.sum_micros.load(Relaxed) as f64 / 1e6);
            // The encoder writes `f64::MAX` as `+Inf`.
            let buckets: Vec<_> =
                bounds().map(|bound| bound.as_secs_f64()).chain([f64::MAX]).zip(counts).collect();
            let labels = labels([("eventlet", name)]);
            encoder.encode_family(&labels)?.encode_histogram::<NoLabelSet>(
                sum,
                counts.iter().sum(),
                &buckets,
                None,
            )?;
        }
        Ok(())
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
