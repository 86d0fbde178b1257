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
//!     fn on_event(&mut self, _: Event<'_>, _: &mut Context<'_>) -> Result {
//!         self.reports += 1;
//!         Ok(())
//!     }
//!
//!     fn on_expiration(&mut self, _: Expiry, ctx: &mut Context<'_>) -> Result {
//!         ctx.publish("Silent", serde_json::json!({ "vessel": ctx.key(), "reports": self.reports }))
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     App::new().eventlet::<Vessel>().main()
//! }
//! ```
//!
//! [`Spec`] says which events make which instances, and [`Validity`] for how long. A hook reads an
//! [`Event`], and acts through its [`Context`]. Apart from all that, [`private`] seals and opens the
//! events of streams that their broker cannot read.
//!
//! # Features
//!
//! All but `kafka` are on by default. Without any, a binary still replays files, and calls HTTP services.
//!
//! | Feature | Adds |
//! |---|---|
//! | `server` | `serve` with its console and cluster, and the commands that talk to a server |
//! | `sqlite`, `postgres` | tables in such a database |
//! | `mqtt`, `nats`, `amqp`, `kafka` | sources and sinks at such a broker. `kafka` builds librdkafka |
//! | `mail` | notifications by mail |
#![deny(missing_docs)]
#![warn(missing_debug_implementations)]

mod api;
mod cli;
mod native;
pub mod private;

pub use api::{
    App, Context, Delivery, Error, Event, Eventlet, Expiry, Key, Object, OldState, Removal, Result, Spec,
    Validity, Value,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
#[doc = include_str!("../../../docs/private.md")]
#[doc = include_str!("../../../docs/upgrades.md")]
struct ManualCompiles;
