//! The public types. None shows a type of another crate but `std` and `serde`, so those stay free to change.

mod app;
mod context;
mod error;
mod eventlet;
mod given;
mod reason;
mod spec;
mod validity;
mod value;

pub use app::App;
pub use context::Context;
pub use error::{Error, Result};
pub use eventlet::{Eventlet, OldState};
pub use reason::{Expiry, Removal};
pub use spec::{Delivery, Spec};
pub use validity::Validity;
pub use value::{Event, Key, Object, Value};

/// Users can rely on these, though no signature states them.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(App, Error, Spec, Validity, Key<'_>, Object<'_>, Value<'_>, OldState<'_>)>();
    is_shareable::<(crate::private::Publisher, crate::private::Subscriber, crate::private::Error)>();
};
