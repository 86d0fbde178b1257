//! The event model: what every other crate agrees an event, a key and an instant are.
//!
//! Events are decoded in bulk into a [`Block`] and read through the borrowed view [`Event`], so an
//! event costs no allocation of its own.

mod block;
mod cache;
mod diagnostic;
mod draft;
mod event;
pub mod family;
mod function;
pub mod json;
pub mod key;
pub mod number;
mod stored;
mod sum;
pub mod time;
mod typing;
pub mod unit;
mod value;
mod view;
mod words;
pub mod xml;

pub use block::Block;
pub use cache::{prefetch, prefetch_whole};
pub use diagnostic::{Diagnostic, Place, count, did_you_mean, excerpt, folded, nearest, printable};
pub use draft::{Draft, Malformed, Name};
pub use event::{Event, Origin, OwnedEvent};
pub use function::{Function, Functions};
pub use key::{Key, KeyBuf};
pub use number::Number;
pub use stored::StoredEvent;
pub use sum::ExactSum;
pub use time::Millis;
pub use typing::Typing;
pub use value::{Field, Fields, Items, Path, Value};
pub use view::{Cell, ViewId};

/// The longest record, in bytes of UTF-8.
pub const MAX_RECORD_BYTES: usize = 4 << 20;

/// How deep objects, arrays and elements may nest in an event or in state.
pub const MAX_DEPTH: usize = 128;
