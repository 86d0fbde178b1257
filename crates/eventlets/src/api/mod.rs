//! The public types.

mod app;
mod context;
mod error;
mod eventlet;
mod spec;
mod value;

pub use app::App;
pub use context::Context;
pub use error::{Error, Result};
pub use eventlet::Eventlet;
pub use spec::{Spec, Validity};
pub use value::{Event, Key, Object, Value};
