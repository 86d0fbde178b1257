//! The two threads that write: the log's, and that of checkpoints and retention.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use eventlets_model::Millis;
use eventlets_store::{Changes, Folder, Frames, LogWriter, Position};
use tokio::sync::watch;

use crate::shared::{Ending, Shared};
use crate::wall_time;

/// The driver waits for the log once it is this many commits ahead.
const QUEUED_COMMITS: usize = 32;
const RETAIN_EVERY: Duration = Duration::from_secs(1);

pub(super) type Release = Box<dyn FnOnce() + Send>;

pub(super) struct Commit {
    pub frames: Frames,
    /// Called once the frames are synced, and dropped if they cannot be.
    pub releases: Vec<Release>,
}

pub(super) struct Checkpoint {
    pub position: Position,
    pub wall: Millis,
    pub changes: Arc<Changes>,
    pub done: SyncSender<()>,
}

pub(crate) struct Disk {
    pub(super) commits: SyncSender<Commit>,
    pub(super) checkpoints: SyncSender<Checkpoint>,
}

impl Disk {
    /// The threads end when this is dropped. Nothing is retained away until `shared` is set.
    pub fn start(
        folder: &Arc<Folder>,
        writer: LogWriter,
        ending: &Arc<Ending>,
        synced: &watch::Sender<()>,
        shared: &Arc<OnceLock<Arc<Shared>>>,
    ) -> std::io::Result<(Self, [JoinHandle<()>; 2])> {
        let ((commits, to_commit), (checkpoints, to_store)) = (sync_channel(QUEUED_COMMITS), sync_channel(1));
        let spawn = |name: &str, work: Box<dyn FnOnce() -> eventlets_store::Result<()> + Send>| {
            let ending = ending.clone();
            std::thread::Builder::new()
                .name(name.into())
                .spawn(move || work().unwrap_or_else(|error| ending.fail(error)))
        };
        let (synced, ending, folder, shared) =
            (synced.clone(), ending.clone(), folder.clone(), shared.clone());
        let log_ending = ending.clone();
        let threads = [
            spawn("log", Box::new(move || write_log(writer, &to_commit, &synced, &log_ending)))?,
            spawn("checkpoint", Box::new(move || store_checkpoints(&folder, &to_store, &shared, &ending)))?,
        ];
        Ok((Self { commits, checkpoints }, threads))
    }
}

fn write_log(
    mut writer: LogWriter,
    commits: &Receiver<Commit>,
    synced: &watch::Sender<()>,
    ending: &Ending,
) -> eventlets_store::Result<()> {
    let (mut group, mut releases) = (Vec::new(), Vec::new());
    while let Ok(first) = commits.recv() {
        for commit in [first].into_iter().chain(commits.try_iter().take(QUEUED_COMMITS)) {
            group.extend(Some(commit.frames).filter(|frames| !frames.is_empty()));
            releases.extend(commit.releases);
        }
        if !group.is_empty() {
            // Those who wait must find the cause when their release is dropped.
            writer.commit(&mut group).inspect_err(|error| ending.fail(error.clone()))?;
            synced.send_replace(());
        }
        releases.drain(..).for_each(|release| release());
        group.clear();
    }
    Ok(())
}

fn store_checkpoints(
    folder: &Folder,
    checkpoints: &Receiver<Checkpoint>,
    shared: &OnceLock<Arc<Shared>>,
    ending: &Ending,
) -> eventlets_store::Result<()> {
    loop {
        match checkpoints.recv_timeout(RETAIN_EVERY) {
            Ok(Checkpoint { position, wall, changes, done }) => {
                let start = Instant::now();
                folder
                    .checkpoint(position, wall, &changes)
                    .inspect_err(|error| ending.fail(error.clone()))?;
                tracing::debug!(
                    position,
                    entries = changes.len(),
                    ms = start.elapsed().as_millis() as u64,
                    "checkpoint"
                );
                shared.get().inspect(|shared| _ = shared.metrics.checkpoints.inc());
                let _ = done.send(());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        if let Some(shared) = shared.get().filter(|_| !ending.is_stopping()) {
            folder.retain(
                wall_time(),
                shared.config.retention,
                shared.sinks.earliest(&shared.deployed()).min(shared.office.earliest()),
            )?;
        }
    }
}
