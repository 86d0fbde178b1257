//! Drives the engine over recorded input, in event time, on any number of threads.
//!
//! ```text
//! read a chunk ─► decode and route ─► set the clock ─► run each shard ─► merge and write
//!   in turn         in parallel          in turn        in parallel         in turn
//! ```
//!
//! Every thread takes whichever step is ready, so the work balances itself. An app whose instances
//! cannot reach each other has one shard of partitions per thread; a network has a single shard,
//! as has an app with services, which could tell the order of its calls.
//! A shard goes to the thread that decoded a batch, if its engine can.
//! The output is the same in every case.

mod batch;
mod board;
mod census;
mod pipeline;
mod sequencer;
mod shard;
mod watchdog;
mod writer;

use std::io;
use std::time::Duration;

use eventlets_engine::{Answer, Ask, DeadLetter, Stats};
use eventlets_input::{Decoded, Doubt, InputError, Reject};
use eventlets_model::{Diagnostic, Millis, Origin};

pub use census::Census;
pub use pipeline::replay;
pub use watchdog::Watchdog;

/// Answers what hooks ask of services and databases, however long that takes.
pub type Answers = std::sync::Arc<dyn Fn(&Ask) -> Answer + Send + Sync>;

pub struct Settings {
    pub answers: Answers,
    pub threads: usize,
    pub max_jump: Millis,
    /// By ascending line.
    pub moves: Vec<ClockMove>,
    pub hook_time: Duration,
    /// Called with an eventlet's name if its hook cannot be stopped. Nothing can be resumed after.
    pub on_stuck: fn(&str),
}

/// Moves the clock without an event, before any record that starts after this line. It never moves back.
#[derive(Clone, Copy, Debug)]
pub struct ClockMove {
    pub line: u64,
    pub to: ClockTarget,
}

#[derive(Clone, Copy, Debug)]
pub enum ClockTarget {
    Instant(Millis),
    Ahead(Millis),
}

/// Something for the user to know, beside the output.
pub enum Notice<'a> {
    Unreadable(&'a Reject),
    Doubt(&'a Doubt),
    /// An event whose date did not move the clock.
    Stray {
        origin: Origin,
        time: Millis,
        clock: Millis,
    },
    Failed {
        letter: &'a DeadLetter,
        clock: Millis,
    },
    Log(&'a str),
}

impl<'a> Notice<'a> {
    /// What decoding a chunk brought up.
    pub fn of_reading(decoded: &'a Decoded) -> impl Iterator<Item = Self> {
        decoded.doubts.iter().map(Self::Doubt).chain(decoded.rejects.iter().map(Self::Unreadable))
    }
}

/// Takes the results of a run, in order and from one thread at a time.
pub trait Observer: Send {
    /// Whole lines of JSON.
    fn output(&mut self, lines: &[u8]) -> io::Result<()>;

    fn notice(&mut self, notice: Notice<'_>) -> io::Result<()>;

    /// This many events have been worked off.
    fn progress(&mut self, events: u64);
}

/// What the input's times were like.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    pub events: u64,
    /// Events whose time was before the clock.
    pub late: u64,
    pub first_late: Option<Origin>,
    pub worst_lateness: Millis,
    pub strays: u64,
    /// Events without a time, among others that had one.
    pub untimed: u64,
}

pub struct Summary {
    pub timing: Timing,
    pub published: u64,
    /// In the order of the app's prototypes.
    pub stats: Vec<Stats>,
}

/// Why a run stopped before the end of its input.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error(transparent)]
    App(#[from] Diagnostic),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
