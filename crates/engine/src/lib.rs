//! The deterministic engine: one stateful instance per key, with a managed life.
//!
//! An [`Engine`] has no I/O, clock or thread. Its driver feeds it events, commands and the time,
//! and takes [`Effects`] out. The same inputs always give the same effects.
//!
//! Work on an event is split in two. [`App::route`] is stateless and finds the eventlets and keys
//! that an event is for, on any thread. [`Engine::deliver`] runs the hooks. A driver that gives
//! each engine the routes of some partitions only has partitioned the app.

mod app;
mod attributes;
mod bus;
mod context;
mod effects;
mod engine;
mod journal;
mod logic;
mod network;
mod population;
mod prototype;
mod route;
mod stats;
mod table;
mod validity;
mod watch;

pub use app::App;
pub use attributes::Attributes;
pub use context::{HookContext, Refusal};
pub use effects::{DeadLetter, Effect, Effects, Report, Stamp};
pub use engine::{Command, CommandError, Config, Engine, Progress};
pub use journal::Journal;
pub use logic::{Expiry, Failure, Hook, Logic, Program, Removal, Slot};
pub use network::Network;
pub use population::Status;
pub use prototype::{Instantiation, Prototype};
pub use route::{PARTITIONS, Route};
pub use stats::Stats;
pub use table::{Table, Tables};
pub use validity::{Rate, Validity};
pub use watch::{Call, Watch, Watched};

/// The most timers that one instance can have pending.
pub const MAX_TIMERS: usize = 10_000;

/// The most bytes of events that one hook can publish.
pub const MAX_HOOK_OUTPUT_BYTES: usize = 64 << 20;

/// The most steps that a cycle of published events or of immediate timers takes at one instant.
pub const MAX_CYCLE_STEPS: u64 = 100_000;

#[cfg(test)]
mod tests;
