//! The deterministic engine: one stateful instance per key, with a managed life.
//!
//! An [`Engine`] has no I/O, clock or thread. Its driver feeds it events, commands and the time,
//! and takes [`Effects`] out. The same inputs always give the same effects.
//!
//! Work on an event is split in two. [`App::route`] is stateless and finds the eventlets and keys
//! that an event is for, on any thread. [`Engine::deliver`] runs the hooks. A driver that gives
//! each engine the routes of some partitions only has partitioned the app.
//!
//! With a [`shelf`], memory is only a cache of the instances. Which of them it holds never shows.

mod app;
mod attributes;
mod buckets;
mod bus;
mod command;
mod context;
mod converting;
mod delivery;
mod effects;
mod engine;
mod journal;
mod layout;
mod lineage;
mod logic;
pub mod message;
mod network;
mod outside;
mod population;
mod prototype;
mod queries;
mod route;
pub mod shelf;
mod stats;
mod table;
mod validity;
mod watch;

pub use app::App;
pub use attributes::Attributes;
pub use buckets::Buckets;
pub use command::{Command, CommandError, Monitor};
pub use context::{HookContext, Refusal};
pub use converting::CONVERSION;
pub use delivery::{Delivery, is_unchanged};
pub use effects::{DeadLetter, Effect, Effects, Report, Source, Stamp, Step, Trigger};
pub use engine::{Config, Engine, Progress};
pub use eventlets_context::{Contexts, SOURCE};
pub use journal::Journal;
pub use layout::{Lane, Layout, MAX_STAGES};
pub use lineage::{Lineage, StateOutline};
pub use logic::{Expiry, Failure, Hook, Logic, Program, Removal, Slot};
pub use network::Network;
pub use outside::{Answer, Ask, Outside, Question, Remotes, Target};
pub use population::{Census, Portrait, Standing, Status};
pub use prototype::{Audience, Barrier, Instantiation, Prototype};
pub use queries::{Queries, Written};
pub use route::{PARTITIONS, Route};
pub use stats::Stats;
pub use table::{Table, Tables};
pub use validity::{Rate, Validity};
pub use watch::{Call, Watch, Watched};

/// The timer of an instance's own queries.
pub const QUERY_TIMER: &str = "(queries)";

/// The most calls, and look-ups in databases, that one hook can make.
pub const MAX_HOOK_ASKS: usize = 1000;

/// The most bytes of events that are kept for one paused or waiting instance.
pub const MAX_MAILBOX_BYTES: usize = 64 << 20;

/// The most timers that one instance can have pending.
pub const MAX_TIMERS: usize = 10_000;

/// The most bytes of events that one hook can publish.
pub const MAX_HOOK_OUTPUT_BYTES: usize = 64 << 20;

/// The same for a statement, which may give a row for each group that it can keep.
pub const MAX_STATEMENT_OUTPUT_BYTES: usize = 512 << 20;

/// The most steps that a cycle of published events or of immediate timers takes at one instant.
pub const MAX_CYCLE_STEPS: u64 = 100_000;
/// Each event that is not part of a cycle adds this many steps to what cycles may take.
pub const STEPS_PER_EVENT: u64 = 10;

#[cfg(test)]
mod tests;
