//! The log and the checkpoints of a server, in one [`Folder`].
//!
//! Records are gathered in [`Frames`], made durable by the [`LogWriter`] and read by a [`Reader`].
//! State is sorted keys and values: a [`View`] reads it, and a checkpoint applies [`Changes`] to it.
//! Both are opaque bytes here. `docs/storage.md` has the formats.
//!
//! All files are reached through one trait, so that [`sim`] can crash the same code at any write.

mod blocks;
mod cache;
mod changes;
mod disk;
mod entries;
mod error;
mod folder;
mod log;
pub mod sim;
mod stores;
mod view;

pub use cache::{Cache, CachedStore};
pub use changes::Changes;
pub use error::{Error, ErrorKind, Result};
pub use folder::{Folder, Opened, Options, Past, Retention};
pub use log::{Frames, Log, LogWriter, Reader};
pub use stores::{MemoryStore, Store};
pub use view::View;

/// The offset of a frame in the log, counted over all segments. It is never 0.
pub type Position = u64;

/// Where a new log starts.
pub const FIRST_POSITION: Position = 1;

/// The longest key. A key is not empty, and does not start with the byte 0xff.
pub const MAX_KEY_BYTES: usize = u16::MAX as usize;

/// A key or a value, cheap to clone.
pub type Bytes = fjall::Slice;
