//! `GET /v1/stats`: counters from which a client works out rates.

use std::collections::HashMap;

use axum::response::IntoResponse;
use eventlets_cluster::Reading;

use super::json::Object;
use super::{Call, Reply};
use crate::latency::{self, Buckets};
use crate::wall_time;

pub(super) async fn get(call: Call) -> Reply {
    // First, since the readings wait for a cluster's partitions to catch up.
    let lag_ms = call.shared.lag_ms();
    let (readings, tallies) = (call.shared.readings().await?, call.shared.tallies().await);
    let mut latencies = HashMap::<&str, Buckets>::new();
    for (name, buckets) in tallies.iter().flat_map(|tally| &tally.latencies) {
        latencies.entry(name).or_default().iter_mut().zip(buckets).for_each(|(sum, count)| *sum += count);
    }
    let describe = |Reading { name, stats, standing }: &Reading| {
        Object::new()
            .put("name", name)
            .put("instances", standing.census.live())
            .put("kept", standing.kept_events)
            .put("events", stats.matched)
            .put("published", stats.published)
            .put("deadLetters", stats.dead_letters)
            .put_some("latency", latencies.get(name.as_str()))
            .end()
    };
    Ok(Object::new()
        .time("time", wall_time())
        .put("version", call.shared.deployed().version)
        .put("nodes", call.shared.cluster().map(|_| tallies.len()))
        .put("received", tallies.iter().map(|tally| tally.received).sum::<u64>())
        .put("unreadable", tallies.iter().map(|tally| tally.unreadable).sum::<u64>())
        .put("lagMs", lag_ms)
        .put(
            "latencyBoundsMs",
            latency::bounds().map(|bound| bound.as_micros() as f64 / 1e3).collect::<Vec<_>>(),
        )
        .list("eventlets", readings.iter().map(describe))
        .into_response())
}
