//! What the server counts, in the OpenMetrics text format that Prometheus reads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use eventlets_cluster::{Cluster, Reading};
use eventlets_engine::{Engine, Stats, Status};
use eventlets_node::{Node, Receipt};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize};

use crate::driver::{Driver, ServerHost};
use crate::latency::{Buckets, Histogram, Latencies};
use crate::pace::Pace;
use crate::shared::Shared;
use crate::wall_time;

type Labels = Vec<(&'static str, String)>;

/// The encoder writes values as they are.
pub(crate) fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs
        .map(|(name, value)| (name, value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")))
        .into()
}

/// What one node has counted, in a form that adds up.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub received: u64,
    pub unreadable: u64,
    pub latencies: Vec<(String, Buckets)>,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub received: Counter,
    pub unreadable: Counter,
    pub late: Counter,
    pub strays: Counter,
    pub overloads: Counter,
    pub checkpoints: Counter,
    calls: Family<Labels, Counter>,
    pub latencies: Latencies,
}

impl Counts {
    pub fn tally(&self) -> Tally {
        Tally {
            received: self.received.get(),
            unreadable: self.unreadable.get(),
            latencies: self.latencies.read(),
        }
    }

    pub fn count_batch(&self, receipt: &Receipt, rejects: usize) {
        self.received.inc_by(receipt.accepted.into());
        self.late.inc_by(receipt.late.into());
        self.strays.inc_by(receipt.strays.into());
        self.unreadable.inc_by(rejects as u64);
        if receipt.strays > 0 {
            tracing::warn!(events = receipt.strays, batch = %receipt.first, "stray dates did not move the clock");
        }
    }

    pub fn count_call(&self, name: &str, is_ok: bool) {
        self.calls
            .get_or_create(&labels([("name", name), ("result", if is_ok { "ok" } else { "error" })]))
            .inc();
    }
}

/// Those that only the driver can keep.
pub(crate) struct EventletMetrics {
    /// The counts of earlier versions.
    carried: HashMap<String, Stats>,
    latencies: Latencies,
    /// For each eventlet, how many events it had matched at the last look, and its latencies.
    seen: Vec<(u64, Arc<Histogram>)>,
    /// When the oldest input since the last look was queued.
    oldest_input: Option<Instant>,
    pace: Pace,
}

impl EventletMetrics {
    pub fn new(counts: &Counts) -> Self {
        let (carried, seen, oldest_input, pace) = Default::default();
        Self { carried, latencies: counts.latencies.clone(), seen, oldest_input, pace }
    }

    pub fn carry_over(&mut self, engine: &Engine) {
        for (prototype, stats) in engine.app().prototypes().iter().zip(engine.stats()) {
            self.carried.entry(prototype.name.clone()).or_default().absorb(stats);
        }
    }

    pub fn start_from(&mut self, engine: &Engine) {
        for gone in self.carried.extract_if(|name, _| engine.app().prototype(name).is_none()) {
            self.latencies.forget(&gone.0);
        }
        let all = engine.app().prototypes().iter().zip(engine.stats());
        self.seen =
            all.map(|(prototype, stats)| (stats.matched, self.latencies.of(&prototype.name))).collect();
    }

    pub fn note_input(&mut self, queued: Instant) {
        self.oldest_input.get_or_insert(queued);
    }

    /// An input that logged nothing must not count towards the latency of the next.
    pub fn forget_input(&mut self, node: &Node<ServerHost>) {
        self.oldest_input.take_if(|_| !node.has_unfinished_input());
    }

    /// Times the records that are about to be logged, for each eventlet that had events in them.
    pub fn observe(&mut self, node: &mut Node<ServerHost>) {
        let Some(queued) = self.oldest_input.filter(|_| !node.has_unfinished_input()) else { return };
        self.oldest_input = None;
        let had_events = |((matched, histogram), stats): (&mut (u64, Arc<Histogram>), &Stats)| {
            (std::mem::replace(matched, stats.matched) != stats.matched).then(|| histogram.clone())
        };
        let eventlets = self.seen.len();
        let look =
            || self.seen.iter_mut().zip(node.engine().stats()).filter_map(had_events).collect::<Vec<_>>();
        let Some(histograms) = self.pace.run(eventlets, look) else { return };
        node.host.once_synced(move || histograms.iter().for_each(|each| each.observe(queued.elapsed())));
    }
}

pub(crate) fn readings(driver: &Driver) -> Vec<Reading> {
    Reading::all_of(driver.node.engine(), &driver.metrics.carried)
}

fn of_eventlets(readings: &[Reading], held_bytes: usize) -> Registry {
    let mut registry = Registry::with_prefix("eventlets");
    let mut count = |name, help, read: fn(&Stats) -> u64| {
        let family = Family::<Labels, Counter>::default();
        for reading in readings {
            family.get_or_create(&labels([("eventlet", &reading.name)])).inc_by(read(&reading.stats));
        }
        registry.register(name, help, family);
    };
    count("events", "Events that passed the eventlet's filter", |stats| stats.matched);
    count("published", "Events that it published", |stats| stats.published);
    count("dead_letters", "Hooks that failed, and events that could not be kept", |stats| stats.dead_letters);
    count("keyless_events", "Events that passed the filter and lacked the key", |stats| stats.keyless);
    count("unclaimed_events", "Events that had no instance and could create none", |stats| {
        stats.unclaimed + stats.barred
    });
    count("instances_created", "Instances created", |stats| stats.created);
    count("instances_expired", "Instances that expired", |stats| stats.expired);
    count("instances_removed", "Instances removed, for any reason", |stats| stats.removed);

    let [instances, kept] = <[Family<Labels, Gauge>; 2]>::default();
    for Reading { name, standing, .. } in readings {
        for status in Status::ALL {
            instances
                .get_or_create(&labels([("eventlet", name), ("status", status.as_str())]))
                .set(standing.census.of(status) as i64);
        }
        kept.get_or_create(&labels([("eventlet", name)])).set(standing.kept_events as i64);
    }
    registry.register("instances", "Instances, in memory or on disk", instances);
    registry.register("lag_events", "Events that are kept for its paused or waiting instances", kept);
    registry.register(
        "state_memory_bytes",
        "About how much memory the instances take",
        ConstGauge::new(held_bytes as i64),
    );
    registry
}

/// `readings` are those of this node's partitions.
pub(crate) fn of_cluster(cluster: &Cluster, readings: &[Reading]) -> Registry {
    let (mut registry, status) = (of_eventlets(readings, cluster.held_bytes()), cluster.status());
    let own = status.nodes.iter().find(|node| node.is_this).map_or(&[][..], |node| &node.partitions);
    let (bytes, seconds) = (
        Family::<Labels, Gauge>::default(),
        Family::<Labels, Gauge<f64, std::sync::atomic::AtomicU64>>::default(),
    );
    for (number, partition) in status.partitions.iter().enumerate() {
        let labels = labels([("partition", &number.to_string())]);
        bytes.get_or_create(&labels).set(partition.lag_bytes as i64);
        seconds.get_or_create(&labels).set(partition.lag_ms as f64 / 1000.0);
    }
    registry.register(
        "cluster_nodes",
        "The members of the cluster",
        ConstGauge::new(status.nodes.len() as i64),
    );
    registry.register(
        "partitions",
        "The partitions that run on this node",
        ConstGauge::new(own.len() as i64),
    );
    registry.register("partition_lag_bytes", "How much of the log a partition has yet to handle", bytes);
    registry.register("partition_lag_seconds", "How old the oldest of that is", seconds);
    registry
}

pub(crate) fn of_driver(driver: &Driver, folder: &eventlets_store::Folder) -> Registry {
    let (mut registry, node) = (of_eventlets(&readings(driver), driver.node.held_bytes()), &driver.node);
    let lag_ms = match driver.shared.clock {
        crate::Clock::Arrival if !node.is_busy() => 0,
        _ => node.now().map_or(0, |now| wall_time() - now),
    };
    registry.register(
        "clock_lag_seconds",
        "How far the engine's clock is behind the time of day",
        ConstGauge::new(lag_ms as f64 / 1000.0),
    );
    registry.register(
        "backlog_seconds",
        "How long the next events have waited for the engine",
        ConstGauge::new(driver.shared.limits.backlog.age().as_secs_f64()),
    );
    let (history_bytes, state_bytes) = folder.disk_bytes();
    registry.register(
        "history_disk_bytes",
        "The size of the log and of the checkpoints' changes",
        ConstGauge::new(history_bytes as i64),
    );
    registry.register("state_disk_bytes", "The size of the stores", ConstGauge::new(state_bytes as i64));
    registry
}

pub(crate) fn encode(mut registry: Registry, shared: &Shared) -> String {
    let counts = &shared.metrics;
    registry.register("received_events", "Events acknowledged", counts.received.clone());
    registry.register("unreadable_records", "Records that were not events", counts.unreadable.clone());
    registry.register("late_events", "Events from before the event clock", counts.late.clone());
    registry.register("stray_events", "Events dated too far ahead to move the clock", counts.strays.clone());
    registry.register("overloads", "Requests answered with 429", counts.overloads.clone());
    registry.register("checkpoints", "Checkpoints stored", counts.checkpoints.clone());
    registry.register("calls", "Calls to services and look-ups in databases", counts.calls.clone());
    let help = "From queueing events until their effects are synced, for the oldest of each commit";
    registry.register("latency_seconds", help, counts.latencies.clone());
    registry.register(
        "app_version",
        "The deployed version",
        ConstGauge::new(shared.deployed().version as i64),
    );

    let (connected, [messages, failures]) =
        (Family::<Labels, Gauge>::default(), <[Family<Labels, Counter>; 2]>::default());
    for (name, health) in shared.sources.list() {
        let source = labels([("source", &name)]);
        connected.get_or_create(&source).set(health.is_connected.into());
        messages.get_or_create(&source).inc_by(health.messages);
        failures.get_or_create(&source).inc_by(health.failures);
    }
    registry.register("source_connected", "1 while a source is connected to its broker", connected);
    registry.register("source_messages", "Messages that are durable", messages);
    registry.register("source_failures", "Connections that failed or ended", failures);

    let (lag, [delivered, failures]) =
        (Family::<Labels, Gauge>::default(), <[Family<Labels, Counter>; 2]>::default());
    for (name, progress) in shared.sinks.list() {
        let sink = labels([("sink", &name)]);
        lag.get_or_create(&sink).set(shared.bytes_after(progress.cursor) as i64);
        delivered.get_or_create(&sink).inc_by(progress.delivered);
        failures.get_or_create(&sink).inc_by(progress.failures);
    }
    registry.register("sink_lag_bytes", "How much of the log a sink has yet to read", lag);
    registry.register("sink_deliveries", "Events that a sink took", delivered);
    registry.register("sink_failures", "Attempts that failed", failures);
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
