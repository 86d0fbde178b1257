//! Starts a server, and stops it.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use eventlets_engine::Watch;
use eventlets_gate::{Access, Listener};
use eventlets_node::{Error, Node, Settings};
use eventlets_replay::Watchdog;
use eventlets_store::{Folder, Opened, Options};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::deployed::Deployed;
use crate::driver::{Disk, Driver, Job, ServerHost, Turn, deploy_now};
use crate::shared::{Ending, Shared};
use crate::{Clock, Config, Files, api, wall_time};

/// Scripts run on the driver's thread, and load on those of the runtime.
const STACK_BYTES: usize = 16 << 20;
/// Calls, sinks and scans, each bounded by itself, must not wait for each other.
const MAX_BLOCKING_THREADS: usize = 8192;

/// Does nothing if the process already has a subscriber.
pub fn log_to_stderr(as_json: bool, is_verbose: bool) {
    let level = if is_verbose { tracing::Level::DEBUG } else { tracing::Level::INFO };
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(level)
        .with_target(false)
        .log_internal_errors(false);
    let _ = if as_json { logs.json().flatten_event(true).try_init() } else { logs.try_init() };
}

/// Serves until SIGTERM or SIGINT.
pub fn serve(config: Config) -> Result<(), String> {
    let access = Access::new(&config.tokens, &config.allowed_hosts, &config.allowed_origins)?;
    let listener = Listener::bind(&config.listen, config.tls.as_ref(), &access)?;
    if !listener.is_loopback() && config.tls.is_none() {
        tracing::warn!("tokens and events cross the network unencrypted; see --tls-cert");
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores - 1).clamp(cores.min(2), 8))
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build()
        .map_err(|error| format!("cannot start threads: {error}"))?;

    let (ending, (ready, when_ready)) = (Arc::<Ending>::default(), mpsc::channel());
    let start = Start { config, access, runtime: runtime.handle().clone(), ending: ending.clone() };
    let driver = std::thread::Builder::new()
        .name("engine".into())
        .stack_size(STACK_BYTES)
        .spawn(move || start.drive(&ready));
    let driver = driver.map_err(|error| format!("cannot start threads: {error}"))?;
    if let Ok(shared) = when_ready.recv() {
        runtime.block_on(listen(listener, &shared));
        shared.sources.await_closing();
        let _ = shared.jobs.send(Job::new(Turn::Read, |driver| {
            driver.stop();
            Ok(())
        }));
    }
    let _ = driver.join();
    runtime.shutdown_background();
    match ending.failure() {
        Some(failure) => Err(failure.detail.clone()),
        None => {
            tracing::info!("stopped");
            Ok(())
        }
    }
}

async fn listen(listener: Listener, shared: &Arc<Shared>) {
    for mut signals in [SignalKind::terminate(), SignalKind::interrupt()].into_iter().flat_map(signal) {
        let ending = shared.ending.clone();
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("stopping");
            ending.stop();
        });
    }
    tracing::info!("listening on {}", listener.url());
    listener.serve(api::router(shared), shared.ending.stopping()).await;
}

struct Start {
    config: Config,
    access: Access,
    runtime: tokio::runtime::Handle,
    ending: Arc<Ending>,
}

struct FailOnPanic(Arc<Ending>);

impl Drop for FailOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fail(other("the engine panicked"));
        }
    }
}

fn other(cause: impl ToString) -> Error {
    Error::Other(cause.to_string())
}

impl Start {
    fn drive(self, ready: &mpsc::Sender<Arc<Shared>>) {
        let guard = FailOnPanic(self.ending.clone());
        self.try_to_drive(ready).unwrap_or_else(|error| guard.0.fail(error));
    }

    fn try_to_drive(self, ready: &mpsc::Sender<Arc<Shared>>) -> Result<(), Error> {
        let Self { config, access, runtime, ending } = self;
        let defaults = Options::default();
        let segment_bytes = defaults.segment_bytes.min(config.retention.bytes / 8);
        let Opened { folder, writer, checkpoint, repairs } =
            Folder::open(&config.data, Options { segment_bytes, ..defaults })?;
        repairs.iter().for_each(|repair| tracing::warn!("{repair}"));

        let (synced, once_shared, watch) =
            (watch::Sender::default(), Arc::new(OnceLock::new()), Arc::<Watch>::default());
        let (disk, threads) = Disk::start(&folder, writer, &ending, &synced, &once_shared).map_err(other)?;
        let hook_time = Duration::from_millis(config.hook_time as u64);
        let _watchdog = Watchdog::start(vec![watch.clone()], hook_time, config.on_stuck).map_err(other)?;
        let settings = settings(&config);
        let mut node = Node::open(
            ServerHost::new(folder.clone(), disk),
            settings.clone(),
            watch,
            folder.state(),
            checkpoint,
        )?;
        let clock = recover(&mut node, &folder, &config)?;
        let deployed = Arc::new(first_deployment(&mut node, clock, &config)?).into();

        let (jobs, to_do) = mpsc::channel();
        let (sources, sinks, limits, spare_blocks, metrics) = Default::default();
        let shared = Shared {
            config,
            settings,
            clock,
            access,
            folder,
            runtime,
            ending,
            synced,
            jobs,
            deployed,
            sources,
            sinks,
            limits,
            spare_blocks,
            metrics,
        };
        let shared = once_shared.get_or_init(|| Arc::new(shared));
        let mut driver = Driver::new(node, shared.clone())?;
        let _ = ready.send(shared.clone());
        // Those who wait must find the cause when their jobs are dropped.
        driver.run(&to_do).unwrap_or_else(|error| shared.ending.fail(error));
        drop((driver, to_do));
        threads.into_iter().for_each(|thread| _ = thread.join());
        Ok(())
    }
}

fn settings(config: &Config) -> Settings {
    let loader = config.loader.clone();
    let time_fields =
        config.input.time_field.iter().flat_map(|field| field.split('+')).map(str::to_owned).collect();
    Settings {
        builder: Arc::new(move |files| loader(files).map(|loaded| loaded.app)),
        config: eventlets_engine::Config { time_fields, ..Default::default() },
        max_jump: config.input.max_jump,
        memory_bytes: config.memory_bytes,
        // History goes a checkpoint at a time.
        checkpoint_bytes: config.checkpoint_bytes.min(config.retention.bytes / 4),
        checkpoint_ms: config.checkpoint_ms.min(config.retention.age_ms),
    }
}

fn recover(node: &mut Node<ServerHost>, folder: &Folder, config: &Config) -> Result<Clock, Error> {
    let start = Instant::now();
    let recovery = node.recover(folder.log(), config.accepts_other_binary)?;
    tracing::info!(
        records = recovery.records,
        events = recovery.events,
        ms = start.elapsed().as_millis() as u64,
        "recovered"
    );
    if let Some(position) = recovery.diverged {
        tracing::warn!(
            position,
            "a record came out otherwise than the first time: a hook depends on more than its state and input"
        );
    }
    node.set_wall(wall_time());
    let wanted = config.clock.unwrap_or(Clock::Arrival);
    let (found, name) = match (node.begin(wanted)?, wanted) {
        (true, _) => return Ok(wanted),
        (false, Clock::Arrival) => (Clock::Event, "event"),
        (false, Clock::Event) => (Clock::Arrival, "arrival"),
    };
    if config.clock.is_none() {
        return Ok(found);
    }
    Err(other(format!(
        "{} runs on {name} time, and its timers would be wrong on another --clock",
        config.data.display()
    )))
}

fn hash_of(files: &Files) -> u64 {
    let parts = files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]);
    parts.fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part, seed))
}

/// The app on the command line is deployed only if it has changed since it was last given, so that a
/// restart does not undo a deployment made through the API.
fn first_deployment(node: &mut Node<ServerHost>, clock: Clock, config: &Config) -> Result<Deployed, Error> {
    let given = config
        .given
        .as_ref()
        .map(|files| (files, hash_of(files)))
        .filter(|(_, hash)| node.given() != Some(*hash));
    let stored =
        eventlets_node::version(&node.papers(), node.version())?.map(|deployment| deployment.files());
    let (files, app) = match (given, stored) {
        (None, Some(stored)) => (stored, node.engine().app().clone()),
        (given, _) => {
            let files = given.map(|(files, _)| files.clone()).unwrap_or_default();
            let app = (config.loader)(&files).map_err(other)?.app;
            (files, app)
        }
    };
    let is_new = given.is_some() || !node.plan(&app).is_empty();
    if config.given.as_ref().is_some_and(|given| *given != files) {
        tracing::warn!(
            version = node.version(),
            "APP is unchanged since the last start, so a later deployment stays in service"
        );
    }
    let deployed =
        Deployed::new(node.version() + u64::from(is_new), app, files, clock, config).map_err(other)?;
    if is_new {
        deploy_now(node, &deployed, given.map(|(_, hash)| hash))?
            .map_err(|refusal| other(format!("the app is refused, and nothing has changed: {refusal}")))?;
    }
    Ok(deployed)
}
