//! Starts a server on its own data folder.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use eventlets_engine::Watch;
use eventlets_gate::Listener;
use eventlets_node::{Error, Node};
use eventlets_replay::Watchdog;
use eventlets_store::{Folder, Opened, Options};
use tokio::sync::watch;

use super::{STACK_BYTES, Start, hash_of, listen, settings, warn_if_overtaken};
use crate::backend::{Backend, Local};
use crate::deployed::Deployed;
use crate::driver::{Disk, Driver, Job, ServerHost, Turn, deploy_now};
use crate::shared::{Ending, Shared};
use crate::{Clock, Config, wall_time};

type Ready = mpsc::Sender<(Arc<Shared>, Arc<Local>)>;

pub(super) fn serve(start: Start, listener: Listener) -> std::io::Result<()> {
    let ((ready, when_ready), runtime) = (mpsc::channel(), start.runtime.clone());
    let driver = std::thread::Builder::new()
        .name("engine".into())
        .stack_size(STACK_BYTES)
        .spawn(move || start.drive(&ready))?;
    if let Ok((shared, local)) = when_ready.recv() {
        runtime.block_on(listen(listener, &shared));
        shared.sources.await_closing();
        let _ = local.jobs.send(Job::new(Turn::Read, |driver| {
            driver.stop();
            Ok(())
        }));
    }
    let _ = driver.join();
    Ok(())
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
    fn drive(self, ready: &Ready) {
        let guard = FailOnPanic(self.ending.clone());
        self.try_to_drive(ready).unwrap_or_else(|error| guard.0.fail(error));
    }

    fn try_to_drive(self, ready: &Ready) -> Result<(), Error> {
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
        let local = Arc::new(Local { folder: folder.clone(), jobs, deployed, ending: ending.clone() });
        let shared = Shared {
            config,
            settings,
            id: folder.id(),
            clock,
            access,
            backend: Backend::Local(local.clone()),
            log: Arc::new(folder.log().clone()),
            synced: synced.subscribe(),
            runtime,
            ending,
            sources,
            sinks,
            office: Default::default(),
            limits,
            spare_blocks,
            metrics,
        };
        let shared = once_shared.get_or_init(|| Arc::new(shared));
        let mut driver = Driver::new(node, shared.clone(), local.clone())?;
        let _ = ready.send((shared.clone(), local));
        // Those who wait must find the cause when their jobs are dropped.
        driver.run(&to_do).unwrap_or_else(|error| shared.ending.fail(error));
        drop((driver, to_do));
        threads.into_iter().for_each(|thread| _ = thread.join());
        Ok(())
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
        (given, stored) => {
            let files = given.map(|(files, _)| files.clone()).unwrap_or_default();
            let files = eventlets_node::with_registrations(files, &stored.unwrap_or_default());
            let app = config.load(&files).map_err(other)?.app;
            (files, app)
        }
    };
    let is_new = given.is_some() || !node.plan(&app).is_empty();
    warn_if_overtaken(config, &files, node.version());
    let deployed =
        Deployed::new(node.version() + u64::from(is_new), app, files, clock, config).map_err(other)?;
    if is_new {
        deploy_now(node, &deployed, given.map(|(_, hash)| hash))?
            .map_err(|refusal| other(format!("the app is refused, and nothing has changed: {refusal}")))?;
    }
    Ok(deployed)
}
