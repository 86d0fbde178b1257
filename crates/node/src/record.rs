//! What the log holds.
//!
//! These types are the stored format, in `postcard`'s encoding: a variant may be appended, and any
//! other change takes a new format version.

use std::fmt;
use std::str::FromStr;

use compact_str::CompactString;
use eventlets_engine::{Answer, Ask, Command, DeadLetter, Lineage, Question, Source, Trigger};
use eventlets_model::key::KeyShape;
use eventlets_model::{Block, Diagnostic, Key, KeyBuf, Millis, Origin, excerpt};
use eventlets_store::Position;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{Clock, Error, Files, Idempotency, Notes, Offsets, Order, Result};

/// Names an event or a dead letter by its record, and its place in that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    pub position: Position,
    pub index: u32,
}

impl Id {
    pub fn first_at(position: Position) -> Self {
        Self { position, index: 0 }
    }

    pub fn plus(self, count: u32) -> Self {
        Self { index: self.index.saturating_add(count), ..self }
    }

    /// As a cursor, it starts right after this one.
    pub fn successor(self) -> Self {
        self.plus(1)
    }
}

impl From<Origin> for Id {
    fn from(origin: Origin) -> Self {
        Self { position: origin.line, index: origin.source }
    }
}

impl From<Id> for Origin {
    fn from(id: Id) -> Self {
        Self { line: id.position, source: id.index }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.position, self.index)
    }
}

impl FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let read = |(position, index): (&str, &str)| {
            Some(Self { position: position.parse().ok()?, index: index.parse().ok()? })
        };
        text.split_once('-')
            .and_then(read)
            .ok_or_else(|| format!("{:?} is not one that this server gave", excerpt(text)))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub wall: Millis,
    /// The engine's clock before it.
    pub from: Millis,
    /// In a cluster.
    pub turn: Option<crate::Turn>,
    pub input: Input,
    pub outcome: Outcome,
}

impl Record {
    pub fn read(position: Position, bytes: &[u8]) -> Result<Self> {
        decode(bytes, || format!("the log's record at {position}"))
    }
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8], what: impl FnOnce() -> String) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        Error::Other(format!("cannot read {}: {error}; did a later version write it?", what()))
    })
}

/// None of the stored types can fail to be written.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    let _ = postcard::to_io(value, out);
}

pub fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Input {
    /// The first record of all.
    Begin(Clock),
    Events(Batch),
    Advance(Millis),
    /// More of the work that the records before left.
    Proceed,
    /// Breaks that work off, until the next `Proceed`. Commands, replies, sweeps and deployments do so first.
    Rest,
    Command {
        eventlet: String,
        key: KeyBuf,
        command: Command,
        retried: Option<Id>,
    },
    Reply {
        question: Question,
        answer: Answer,
    },
    /// Begins commands to all instances of some eventlets.
    Sweep(Vec<Order>),
    /// The next instances that the first of those reaches.
    Swept {
        keys: Vec<CompactString>,
        is_last: bool,
    },
    Deploy(Box<Deployment>),
    Discard(Id),
    /// The sink has had all before the cursor.
    Delivered {
        is_failing: bool,
        sink: String,
        cursor: Id,
    },
    /// In a cluster, the share of this turn. Its events, and those that it publishes, are not in the record.
    Share,
    /// Nothing. Its published events are from the cluster that this was a backup of.
    Carried,
    Note(Notes),
}

impl Input {
    pub fn event_count(&self) -> u32 {
        if let Self::Events(batch) = self { batch.count } else { 0 }
    }
}

/// The events of one request.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub timing: Timing,
    pub idempotency: Option<Idempotency>,
    /// The source that it came from, and where that goes on.
    pub offsets: Option<(String, Offsets)>,
    /// They change together with the events.
    pub notes: Notes,
    pub count: u32,
    /// Their stored forms, one after another.
    #[serde(with = "serde_bytes")]
    pub events: Vec<u8>,
}

impl Batch {
    pub fn decode(&self, position: Position, block: &mut Block) -> Result<()> {
        let mut rest = &self.events[..];
        block.clear();
        (0..self.count)
            .try_for_each(|_| block.push_stored(&mut rest))
            .map_err(|error| Error::Other(format!("cannot read the log's record at {position}: {error}")))?;
        block.number_from(Id::first_at(position).into());
        Ok(())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Timing {
    /// All are delivered at this time.
    Arrival(Millis),
    /// Each is delivered at its own, unless that is past the horizon.
    Own { horizon: Millis },
}

impl Timing {
    /// What an event with this time moves the clock to, if anything.
    #[inline]
    pub fn clock_for(self, time: Option<Millis>) -> Option<Millis> {
        match self {
            Self::Arrival(arrival) => Some(arrival),
            Self::Own { horizon } => time.filter(|&time| time <= horizon),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// How far the engine got, and whether that was all there was to do.
    pub steps: u64,
    pub is_done: bool,
    pub output_count: u32,
    /// Each an [`Output`].
    #[serde(with = "serde_bytes")]
    pub outputs: Vec<u8>,
    pub letters: Vec<Letter>,
    /// What the oracle answered.
    pub reads: Vec<(Ask, Answer)>,
}

impl Outcome {
    /// [`outputs`](Self::outputs) ends at one that it cannot read, which a reader must not pass over.
    pub(crate) fn check_outputs(&self, position: Position) -> Result<()> {
        let cause = || format!("cannot read the log's record at {position}; did a later version write it?");
        if self.outputs().count() < self.output_count as usize { Err(Error::Other(cause())) } else { Ok(()) }
    }

    pub fn outputs(&self) -> impl Iterator<Item = Output<'_>> {
        let mut rest = &self.outputs[..];
        std::iter::from_fn(move || {
            let output;
            (output, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(output)
        })
    }
}

/// A published event. Its index follows those of the record's input.
#[derive(Serialize, Deserialize)]
pub struct Output<'a> {
    pub time: Millis,
    pub eventlet: &'a str,
    pub(crate) key_text: &'a str,
    pub(crate) key_shape: KeyShape,
    pub trigger: Trigger,
    /// JSON, without a line end.
    #[serde(with = "serde_bytes")]
    pub line: &'a [u8],
}

impl<'a> Output<'a> {
    pub(crate) fn of(eventlet: &'a str, source: &'a Source, line: &'a [u8]) -> Self {
        let Source { time, key, trigger, .. } = source;
        Self {
            time: *time,
            eventlet,
            key_text: &key.text,
            key_shape: key.shape,
            trigger: trigger.clone(),
            line,
        }
    }

    pub fn key(&self) -> Key<'_> {
        Key { text: self.key_text, shape: self.key_shape }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    /// The engine's clock.
    pub time: Millis,
    pub cause: LetterCause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LetterCause {
    Unreadable {
        error: String,
        line: u64,
        column: Option<usize>,
        #[serde(with = "serde_bytes")]
        raw: Vec<u8>,
    },
    Hook(DeadLetter),
    /// A cycle that was broken.
    Fault(Diagnostic),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub number: u64,
    pub wall: Millis,
    pub eventlets: Vec<String>,
    /// Of each one's code.
    pub fingerprints: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Deployment {
    pub(crate) files: Vec<(String, ByteBuf)>,
    pub(crate) lineages: Vec<Lineage>,
    pub(crate) migrates: bool,
    pub(crate) sinks: Vec<String>,
    /// A hash of the app on the command line, if that is where it came from.
    pub(crate) given: Option<u64>,
    /// In a cluster, that of each eventlet.
    pub(crate) stages: Vec<u16>,
}

impl Deployment {
    pub(crate) fn of(files: &Files, lineages: Vec<Lineage>) -> Self {
        let files = files.iter().map(|(name, bytes)| (name.clone(), bytes.clone().into())).collect();
        Self { files, lineages, migrates: false, sinks: Vec::new(), given: None, stages: Vec::new() }
    }

    pub fn files(&self) -> Files {
        self.files.iter().map(|(name, bytes)| (name.clone(), bytes.to_vec())).collect()
    }
}
