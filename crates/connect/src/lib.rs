//! What an app reaches outside of the process: HTTP services, database tables, webhooks and brokers.
//!
//! [`Settings`] is what `eventlets.toml` says, [`Connections`] does the talking, and [`Recorded`] stands
//! in for it with replies from a file. Everything here blocks, and belongs on threads that may.

mod allowed;
mod broker;
mod connections;
mod environment;
#[cfg(feature = "exercise")]
mod exercise;
mod http;
mod json;
mod mail;
mod outbound;
mod recorded;
mod service;
mod settings;
mod table;
mod template;
mod webhook;

pub use allowed::check_address;
pub use broker::{Inlet, Message, Offsets, Outgoing, Outlet, Routes};
pub use connections::Connections;
#[cfg(feature = "exercise")]
pub use exercise::exercise;
pub use http::http_tls;
pub use mail::{Letter, check_mailbox};
pub use outbound::{Exchange, Outbound, fill_url};
pub use recorded::Recorded;
pub use service::as_json;
pub use settings::{Correlation, Mistake, Service, Settings, Sink, Source, Table};
pub use webhook::{SECRET_PREFIX, check_secret};

/// The longest reply or row, in bytes.
pub const MAX_ANSWER_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Service,
    Table,
}

/// What a hook waits for.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub target: Target,
    pub name: &'a str,
    /// JSON text for a service; the key's canonical text for a table.
    pub request: &'a str,
    /// Sent to a service with every attempt.
    pub idempotency_key: &'a str,
}

/// JSON text on one line, which for a table is an object or `null`; or else the cause, which holds no
/// secret and names the service or table.
pub type Answer = Result<String, String>;
