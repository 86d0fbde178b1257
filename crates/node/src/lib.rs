//! Drives the engine durably. Like the engine it has no thread or clock, so a simulation can crash it anywhere.
//!
//! A [`Node`] runs each input first, and then logs it together with all that came of it: what was
//! published, which hooks failed, and which rows were read. Its driver lets nothing out, be it an
//! acknowledgement, an event or a call, before that record is synced. Recovery runs the records
//! since the last checkpoint again, and takes from them whatever could come out differently.

mod calls;
mod history;
mod keys;
mod ledger;
mod node;
mod parcel;
mod past;
mod record;
mod search;
mod subscription;

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask, Question, Step};
use eventlets_model::Millis;
use eventlets_store::{Changes, Frames, View};

pub use calls::Calls;
pub use history::{Chronicle, Entry, History, Kinds};
pub use keys::{instances, letters, notes, version, versions};
pub use node::{
    Action, Belongings, Clock, Content, Done, Idempotency, KEPT_VERSIONS, MAX_LAPS, Node, Order, Part, Piece,
    Plan, Prepared, Receipt, Recovery, Settings, Share, Turn, Vetting, carry_history, carry_output,
    letter_id, partition_of_letter, partition_of_receipt, rehouse,
};
pub use parcel::{Carried, Parcel, Post, Published, Received};
pub use past::{Comparison, Past, Replies, Scratch, Timeline, Trial, logged_replies, rows_read};
pub use record::{Deployment, Id, Letter, LetterCause, Output, Version, decode, encode, encoded};
pub use search::{Found, InstanceSearch, LetterSearch};
pub use subscription::{Selection, Subscription};

/// The files of an app, by their path within its folder.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Values by name, which a node keeps for its driver and never reads. `None` deletes one.
pub type Notes = BTreeMap<String, Option<serde_bytes::ByteBuf>>;

/// The folder with what callers have registered through the API.
pub const REGISTRATIONS: &str = ".registered/";

/// The author of an app does not have those, so they outlast a deployment of all its files.
pub fn with_registrations(mut files: Files, earlier: &Files) -> Files {
    files.retain(|name, _| !name.starts_with(REGISTRATIONS));
    files.extend(
        earlier
            .iter()
            .filter(|(name, _)| name.starts_with(REGISTRATIONS))
            .map(|(name, bytes)| (name.clone(), bytes.clone())),
    );
    files
}

/// Loads an app that has loaded before.
pub type Builder = Arc<dyn Fn(&Files) -> std::result::Result<Arc<App>, String> + Send + Sync>;

/// After an error a node is good for nothing: what it has not handed over must not be logged.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] eventlets_store::Error),
    #[error("{0}")]
    Other(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// What happens in a node, for its driver to pass on. None but `Step` is repeated for a logged record.
pub enum Notice<'a> {
    Published(&'a [u8]),
    Letter(Id, &'a Letter),
    Log(&'a str),
    Asked(&'a Question),
    Step(&'a Step),
}

/// What a node needs of its driver.
pub trait Host {
    /// Logs `frames`, and once they are synced stores the state as of their end. Returns that state,
    /// for which it need not wait.
    fn checkpoint(&mut self, frames: Frames, wall: Millis, changes: Changes) -> Result<View>;

    fn notice(&mut self, _notice: Notice<'_>) {}
}

/// Answers what it can without waiting, such as from a cache.
pub type Oracle = Box<dyn FnMut(&Ask) -> Option<Answer>>;

/// Work is cut finer in this crate's tests, so that small scenarios reach every seam.
const fn stride<T: Copy>(real: T, in_tests: T) -> T {
    if cfg!(test) { in_tests } else { real }
}

#[cfg(test)]
mod tests;

/// For each partition or stream of a source, the offset to read next.
pub type Offsets = std::collections::BTreeMap<String, u64>;
