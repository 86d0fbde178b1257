//! One stateful instance per key over an event stream, with a managed life.
//!
//! Implement [`Eventlet`] for the state of one entity, and hand the type to an [`App`]. Your binary
//! then has the whole command line: `vessels run ais.csv --time BaseDateTime`.
//!
//! ```no_run
//! use eventlets::{App, Context, Event, Eventlet, Expiry, Result, Spec};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Clone, Default, Serialize, Deserialize)]
//! struct Vessel {
//!     reports: u64,
//! }
//!
//! impl Eventlet for Vessel {
//!     fn spec() -> Spec {
//!         Spec::new("Vessel").key("MMSI").timeout("10m")
//!     }
//!
//!     fn on_event(&mut self, _: Event<'_>, _: &mut Context<'_, '_>) -> Result {
//!         self.reports += 1;
//!         Ok(())
//!     }
//!
//!     fn on_expiration(&mut self, _: Expiry, ctx: &mut Context<'_, '_>) -> Result {
//!         ctx.publish("Silent", serde_json::json!({ "vessel": ctx.key(), "reports": self.reports }))
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     App::new().eventlet::<Vessel>().main()
//! }
//! ```
#![warn(missing_docs)]

mod api;
mod cli;
mod native;
pub mod private;

pub use api::{App, Context, Error, Event, Eventlet, Key, Object, Result, Spec, Validity, Value};
pub use eventlets_engine::{Delivery, Expiry, Removal};
pub use native::OldState;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualCompiles;
