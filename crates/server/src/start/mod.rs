//! Starts a server, and stops it.

mod cluster;
mod single;

use std::sync::Arc;

use eventlets_gate::{Access, Listener};
use eventlets_node::Settings;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::shared::{Ending, Shared};
use crate::{Config, Files, api};

/// Scripts run on the driver's thread, and load on those of the runtime.
const STACK_BYTES: usize = 16 << 20;
/// Calls, sinks and scans, each bounded by itself, must not wait for each other.
const MAX_BLOCKING_THREADS: usize = 8192;

/// Does nothing if the process already has a subscriber.
pub fn log_to_stderr(as_json: bool, is_verbose: bool) {
    let level = if is_verbose { tracing::Level::DEBUG } else { tracing::Level::INFO };
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // What goes wrong with NATS is told in our own words, once.
    let subscriber = tracing_subscriber::registry()
        .with(Targets::new().with_default(level).with_target("async_nats", LevelFilter::OFF));
    let _ = if as_json {
        subscriber.with(logs.json().flatten_event(true)).try_init()
    } else {
        subscriber.with(logs).try_init()
    };
}

/// Serves until SIGTERM or SIGINT.
pub fn serve(config: Config) -> Result<(), String> {
    let access = Access::new(&config.tokens, &config.allowed_hosts, &config.allowed_origins)?;
    let listener = Listener::bind(&config.listen, config.tls.as_ref(), &access)?;
    if !listener.is_loopback() && config.tls.is_none() {
        tracing::warn!("tokens and events cross the network unencrypted; see --tls-cert");
    }
    if config.cluster.is_none() && config.data.join("cluster").is_dir() {
        tracing::warn!(
            "this data folder has been a cluster's node; without --cluster it has nothing that came since"
        );
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores - 1).clamp(cores.min(2), 8))
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build()
        .map_err(|error| format!("cannot start threads: {error}"))?;

    let ending = Arc::<Ending>::default();
    let start =
        Start { config: config.into(), access, runtime: runtime.handle().clone(), ending: ending.clone() };
    match start.config.clone().cluster.as_ref() {
        Some(options) => runtime
            .block_on(cluster::serve(start, options, listener))
            .unwrap_or_else(|error| ending.fail(error)),
        None => single::serve(start, listener).map_err(|error| format!("cannot start threads: {error}"))?,
    }
    runtime.shutdown_background();
    match ending.failure() {
        Some(failure) => Err(failure.detail.clone()),
        None => {
            tracing::info!("stopped");
            Ok(())
        }
    }
}

fn stop_on_signals(ending: &Arc<Ending>) {
    for mut signals in [SignalKind::terminate(), SignalKind::interrupt()].into_iter().flat_map(signal) {
        let ending = ending.clone();
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("stopping");
            ending.stop();
        });
    }
}

async fn listen(listener: Listener, shared: &Arc<Shared>) {
    stop_on_signals(&shared.ending);
    tracing::info!("listening on {}", listener.url());
    (shared.config.on_listening)(&listener.url());
    if shared.config.watch.is_some() {
        tokio::spawn(crate::watching::watch(shared.clone()));
    }
    let url = shared.config.public_url.clone().unwrap_or_else(|| listener.url());
    tokio::join!(
        listener.serve(api::router(shared), shared.ending.stopping()),
        crate::desk::keep(shared, &url)
    );
}

fn settings(config: &Config) -> Settings {
    let loader = config.loader.clone();
    let time_fields =
        config.input.time_field.iter().flat_map(|field| field.split('+')).map(str::to_owned).collect();
    Settings {
        builder: Arc::new(move |files| crate::load_with(&loader, files).map(|loaded| loaded.app)),
        config: eventlets_engine::Config { time_fields, ..Default::default() },
        max_jump: config.input.max_jump,
        memory_bytes: config.memory_bytes,
        // History goes a checkpoint at a time.
        checkpoint_bytes: config.checkpoint_bytes.min(config.retention.bytes / 4),
        checkpoint_ms: config.checkpoint_ms.min(config.retention.age_ms),
    }
}

fn hash_of(files: &Files) -> u64 {
    let parts = files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]);
    parts.fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part, seed))
}

fn warn_if_overtaken(config: &Config, in_service: &Files, version: u64) {
    if config
        .given
        .as_ref()
        .filter(|_| config.watch.is_none())
        .is_some_and(|given| eventlets_node::with_registrations(given.clone(), in_service) != *in_service)
    {
        tracing::warn!(
            version,
            "APP is unchanged since the last start, so a later deployment stays in service"
        );
    }
}

struct Start {
    config: Arc<Config>,
    access: Access,
    runtime: tokio::runtime::Handle,
    ending: Arc<Ending>,
}
