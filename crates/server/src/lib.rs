//! The durable server: threads, clocks and HTTP around a [`Node`](eventlets_node::Node).
//!
//! ```text
//! HTTP tasks ─► the driver ─► the log writer ─► replies, streams, sinks, calls
//! decode, route   runs hooks    one sync a group
//!                    └────────► the checkpointer
//! ```
//!
//! In a cluster, a [`Cluster`](eventlets_cluster::Cluster) takes the place of those three.

mod api;
mod backend;
mod backlog;
mod backoff;
mod deployed;
mod desk;
mod driver;
mod latency;
mod metrics;
mod notices;
mod pace;
mod problem;
mod shared;
mod sinks;
mod sources;
mod start;
mod watching;

use std::path::PathBuf;
use std::sync::Arc;

use eventlets_engine::App;
use eventlets_model::time::wall_time;
use eventlets_model::{Diagnostic, Millis};

#[cfg(feature = "exercise")]
pub use api::exercise;
pub use eventlets_cluster::Connection;
pub use eventlets_gate::{Tls, TokenSpec};
pub use eventlets_node::{Clock, Files, REGISTRATIONS};
pub use eventlets_store::{Folder, Retention};
pub use start::{log_to_stderr, serve};

pub struct Loaded {
    pub app: Arc<App>,
    pub warnings: Vec<Diagnostic>,
}

/// Loads an app, and names each file in messages as `Files` does.
pub type Loader = Arc<dyn Fn(&Files) -> Result<Loaded, Vec<Diagnostic>> + Send + Sync>;

/// Is asked often for the files of the app, and gives them if they may have changed.
pub type Watch = Box<dyn FnMut() -> Option<Result<Files, String>> + Send>;

/// Is told the server's URL.
pub type OnListening = Box<dyn Fn(&str) + Send + Sync>;

pub struct ClusterConfig {
    pub connection: Connection,
    /// `None` for the machine's name and the port.
    pub node_name: Option<String>,
    pub partitions: Option<u16>,
    pub replicas: Option<u8>,
}

pub struct Config {
    pub cluster: Option<ClusterConfig>,
    pub data: PathBuf,
    pub listen: String,
    /// By which sensors reach it, without a `/` at the end. By default, where it listens.
    pub public_url: Option<String>,
    pub tls: Option<Tls>,
    pub tokens: Vec<TokenSpec>,
    /// The environment variables that hold them, which apps cannot read.
    pub token_variables: Vec<String>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    /// The files of the console by name, with `index.html`.
    pub console: &'static [(&'static str, &'static [u8])],
    pub on_listening: OnListening,

    pub loader: Loader,
    /// The app on the command line.
    pub given: Option<Files>,
    pub watch: Option<parking_lot::Mutex<Watch>>,
    /// Where the relative paths of `eventlets.toml` start.
    pub app_folder: PathBuf,
    pub accepts_other_binary: bool,

    /// `None` for that of the data folder, which for a new one is arrival time.
    pub clock: Option<Clock>,
    pub input: eventlets_input::Options,
    pub hook_time: Millis,
    /// Called with an eventlet's name if its hook cannot be stopped.
    pub on_stuck: fn(&str),
    pub memory_bytes: usize,
    pub checkpoint_bytes: u64,
    pub checkpoint_ms: Millis,
    pub retention: Retention,
    pub keeps_index: bool,
}

impl Config {
    /// An environment variable, unless it holds a token.
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|_| !self.token_variables.iter().any(|token| token == name))
    }

    fn load(&self, files: &Files) -> Result<Loaded, String> {
        load_with(&self.loader, files)
    }
}

fn load_with(loader: &Loader, files: &Files) -> Result<Loaded, String> {
    loader(files).map_err(|errors| errors.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
}
