//! Spreads the instances of an app over nodes, on NATS JetStream.
//!
//! One stream is the log. Each node appends to it on a subject of its own, by compare-and-set, so one message
//! of another node there fences it for good. All nodes read the log, and so agree on a
//! [`Directory`](directory::Directory): who is alive, who has which partition, and which app runs.
//!
//! Events are logged once, with an index by partition. A partition is a [`Node`](eventlets_node::Node) that takes
//! its share of each message, and logs what came of it in one entry: its records, what it published, and how far it
//! has got. Whoever has its checkpoint and reads on from there has its state.

mod blobs;
mod cluster;
mod compression;
mod deploy;
mod directory;
mod entry;
#[cfg(feature = "exercise")]
pub mod exercise;
mod history;
mod intake;
mod keeper;
mod log;
mod moving;
mod nats;
mod notes;
mod outbox;
mod partition;
mod past;
mod queries;
mod repository;
mod requests;
mod session;

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{Answer, App, Ask, Question, Target};
use eventlets_model::time::wall_time;
use eventlets_node::{Clock, Files, Notice, Settings};
use eventlets_store::Retention;

pub use cluster::{Cluster, Duty, NodeStatus, PartitionStatus, Status};
pub use deploy::Candidate;
pub use intake::Intake;
pub use nats::Connection;
pub use queries::Reading;

pub const DEFAULT_PARTITIONS: u16 = 12;

pub struct Config {
    pub connection: Connection,
    /// These three count only when the cluster is created. Later, one that is given must agree.
    pub partitions: Option<u16>,
    pub replicas: Option<u8>,
    pub clock: Option<Clock>,

    pub node_name: String,
    /// Where its API is, for people.
    pub url: String,
    pub data: PathBuf,
    /// The app on the command line, and its hash.
    pub given: Option<(Files, u64)>,
    pub accepts_other_binary: bool,
    /// The memory is that of the whole node.
    pub settings: Settings,
    pub retention: Retention,
    pub hook_time: Duration,
    pub on_stuck: fn(&str),
}

/// What a cluster needs of the server around it.
pub trait Host: Send + Sync {
    /// Makes a version ready for service on this node. It fails for what the node lacks, such as a secret.
    fn serve(
        &self,
        version: u64,
        files: Files,
        app: Arc<App>,
        clock: Clock,
    ) -> std::result::Result<Arc<dyn Served>, String>;

    fn notice(&self, notice: Notice<'_>);

    /// An eventlet has had events that were logged so long ago.
    fn note_latency(&self, eventlet: &str, latency: Duration);

    fn note_checkpoint(&self);

    /// What [`Cluster::reports`] gives for this node.
    fn report(&self) -> Vec<u8>;

    /// Does what another node asks by [`Cluster::send_errand`].
    fn errand(&self, errand: Vec<u8>) -> futures_util::future::BoxFuture<'static, Vec<u8>>;
}

/// A version of the app in service.
pub trait Served: Any + Send + Sync {
    /// Each sink, and whether the log is kept for it.
    fn sinks(&self) -> Vec<(String, bool)>;

    fn concurrency(&self, target: Target, name: &str) -> usize;

    fn cached(&self, ask: &Ask) -> Option<Answer>;

    /// It blocks.
    fn answer(&self, question: &Question) -> Answer;
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Overloaded(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Node(#[from] eventlets_node::Error),
}

impl From<eventlets_store::Error> for Error {
    fn from(error: eventlets_store::Error) -> Self {
        Self::Node(error.into())
    }
}

impl From<Error> for eventlets_node::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Node(error) => error,
            other => Self::Other(other.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

fn fault(cause: impl ToString) -> Error {
    eventlets_node::Error::Other(cause.to_string()).into()
}

fn random() -> u64 {
    use ring::rand::SecureRandom;
    let mut bytes = [0; 8];
    let is_filled = ring::rand::SystemRandom::new().fill(&mut bytes).is_ok();
    if is_filled {
        u64::from_le_bytes(bytes)
    } else {
        wall_time() as u64 ^ u64::from(std::process::id()) << 44
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(fault)?
}
