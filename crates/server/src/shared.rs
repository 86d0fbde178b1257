//! What all threads and tasks of a server share.

use std::sync::{Arc, OnceLock, mpsc};

use axum::http::StatusCode;
use eventlets_gate::Access;
use eventlets_model::Block;
use eventlets_node::Settings;
use eventlets_store::Folder;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, oneshot, watch};

use crate::backlog::Backlog;
use crate::deployed::Deployed;
use crate::driver::{Driver, Job, Turn};
use crate::problem::Problem;
use crate::sinks::Sinks;
use crate::sources::Sources;
use crate::{Clock, Config};

/// The bodies of the requests that are being read, queued or synced.
pub(crate) const INTAKE_BYTES: usize = 64 << 20;
const STREAMS: usize = 1024;
const SCANS: usize = 8;

/// Why the server stops, once it does.
#[derive(Default)]
pub(crate) struct Ending {
    failure: OnceLock<Problem>,
    is_stopping: watch::Sender<bool>,
}

impl Ending {
    pub fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    /// The engine is ahead of a log that cannot follow, so the only safe way on is a new start.
    pub fn fail(&self, error: impl Into<eventlets_node::Error>) {
        let error = error.into();
        let is_full = matches!(&error, eventlets_node::Error::Store(error) if error.kind == eventlets_store::ErrorKind::Full);
        let status = if is_full { StatusCode::INSUFFICIENT_STORAGE } else { StatusCode::SERVICE_UNAVAILABLE };
        self.failure.get_or_init(|| Problem::new(status, error));
        self.stop();
    }

    pub fn failure(&self) -> Option<&Problem> {
        self.failure.get()
    }

    pub fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    pub async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    pub fn problem(&self) -> Problem {
        self.failure()
            .cloned()
            .unwrap_or_else(|| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))
    }
}

pub(crate) struct Shared {
    pub config: Config,
    pub settings: Settings,
    pub clock: Clock,
    pub access: Access,
    pub folder: Arc<Folder>,
    pub runtime: tokio::runtime::Handle,
    pub ending: Arc<Ending>,
    /// Changes when the log has grown.
    pub synced: watch::Sender<()>,
    pub jobs: mpsc::Sender<Job>,
    pub deployed: RwLock<Arc<Deployed>>,
    pub sources: Sources,
    pub sinks: Sinks,
    pub limits: Limits,
    pub spare_blocks: Mutex<Vec<Block>>,
    pub metrics: crate::metrics::Counts,
}

pub(crate) struct Limits {
    pub intake_bytes: Arc<Semaphore>,
    pub backlog: Backlog,
    pub large_bodies: Arc<Semaphore>,
    pub streams: Arc<Semaphore>,
    pub scans: Arc<Semaphore>,
    /// Traces and replays, each of which runs an engine of its own.
    pub reruns: Arc<Semaphore>,
    pub deployments: Arc<Semaphore>,
    pub downloads: Arc<Semaphore>,
}

impl Default for Limits {
    fn default() -> Self {
        let [intake_bytes, large_bodies, streams, scans, reruns, deployments, downloads] =
            [INTAKE_BYTES, 2, STREAMS, SCANS, 1, 1, 4].map(|permits| Arc::new(Semaphore::new(permits)));
        Self {
            intake_bytes,
            backlog: Backlog::default(),
            large_bodies,
            streams,
            scans,
            reruns,
            deployments,
            downloads,
        }
    }
}

impl Shared {
    pub fn deployed(&self) -> Arc<Deployed> {
        self.deployed.read().clone()
    }

    /// What a source (`i`) or sink (`o`) is called at its broker. MQTT promises to take 23 letters and digits.
    pub fn client_name(&self, direction: char, name: &str) -> String {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), self.folder.id());
        format!("eventlets{direction}{:013x}", hash >> 12)
    }

    /// Has the driver do `work`, and returns its result once all that it has seen is synced.
    pub async fn ask<T: Send + 'static>(
        &self,
        turn: Turn,
        work: impl FnOnce(&mut Driver) -> eventlets_node::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.order(turn, |driver, reply| work(driver).map(|result| driver.reply(reply, result))).await
    }

    /// For work that replies later. Dropping the reply is for a server that stops.
    pub async fn order<T: Send + 'static>(
        &self,
        turn: Turn,
        work: impl FnOnce(&mut Driver, oneshot::Sender<T>) -> eventlets_node::Result<()> + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, result) = oneshot::channel();
        let _ = self.jobs.send(Job::new(turn, move |driver| work(driver, reply)));
        result.await.map_err(|_| self.ending.problem())
    }

    /// Runs blocking work once `limit` has room. It keeps that room even if the request is dropped.
    pub async fn blocking<T: Send + 'static>(
        &self,
        limit: &Arc<Semaphore>,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = limit.clone().acquire_owned().await;
        self.runtime.spawn_blocking(move || (work(), permit).0).await.map_err(Problem::internal)?
    }
}
