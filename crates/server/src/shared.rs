//! What all threads and tasks of a server share.

use std::sync::{Arc, OnceLock};

use axum::http::StatusCode;
use eventlets_gate::Access;
use eventlets_model::Block;
use eventlets_node::{Chronicle, Settings};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::backend::Backend;
use crate::backlog::Backlog;
use crate::problem::Problem;
use crate::sinks::Sinks;
use crate::sources::Sources;
use crate::{Clock, Config};

/// The bodies of the requests that are being read, queued or synced.
pub(crate) const INTAKE_BYTES: usize = 64 << 20;
pub(crate) const STREAMS: usize = 1024;
const STREAM_READS: usize = 8;
const SCANS: usize = 8;
const INVOCATIONS: usize = 512;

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
    pub config: Arc<Config>,
    pub settings: Settings,
    /// That of the data folder, or of the cluster.
    pub id: u64,
    pub clock: Clock,
    pub access: Access,
    pub backend: Backend,
    pub log: Arc<dyn Chronicle>,
    /// Changes when the log has grown.
    pub synced: watch::Receiver<()>,
    pub runtime: tokio::runtime::Handle,
    pub ending: Arc<Ending>,
    pub sources: Arc<Sources>,
    pub sinks: Arc<Sinks>,
    pub office: crate::desk::Office,
    pub limits: Limits,
    pub spare_blocks: Mutex<Vec<Block>>,
    pub metrics: Arc<crate::metrics::Counts>,
}

pub(crate) struct Limits {
    pub intake_bytes: Arc<Semaphore>,
    pub backlog: Backlog,
    pub large_bodies: Arc<Semaphore>,
    pub streams: Arc<Semaphore>,
    /// Each has a whole record of the log in memory.
    pub stream_reads: Arc<Semaphore>,
    pub scans: Arc<Semaphore>,
    /// Traces and replays, each of which runs an engine of its own.
    pub reruns: Arc<Semaphore>,
    pub deployments: Arc<Semaphore>,
    pub downloads: Arc<Semaphore>,
    pub invocations: Arc<Semaphore>,
}

impl Default for Limits {
    fn default() -> Self {
        let [intake_bytes, large_bodies, streams, scans, reruns, deployments, downloads, invocations] =
            [INTAKE_BYTES, 2, STREAMS, SCANS, 1, 1, 4, INVOCATIONS]
                .map(|permits| Arc::new(Semaphore::new(permits)));
        Self {
            intake_bytes,
            backlog: Backlog::default(),
            large_bodies,
            streams,
            stream_reads: Arc::new(Semaphore::new(STREAM_READS)),
            scans,
            reruns,
            deployments,
            downloads,
            invocations,
        }
    }
}

impl Shared {
    /// What a source (`i`) or sink (`o`) is called at its broker. MQTT promises to take 23 letters and digits.
    pub fn client_name(&self, direction: char, name: &str) -> String {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), self.id);
        format!("eventlets{direction}{:013x}", hash >> 12)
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
