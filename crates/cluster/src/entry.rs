//! What the cluster's log holds.
//!
//! These types are the stored format, in `postcard`'s encoding: a variant may be appended, and any
//! other change takes a new format version.

use std::sync::Arc;

use bytes::Bytes;
use eventlets_engine::Lane;
use eventlets_model::Millis;
use eventlets_node::{Action, Clock, Done, Id, Order, Published, Receipt, Received, Turn, letter_id};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::blobs::Blob;
use crate::{Result, compression, fault};

pub(crate) const FORMAT: u8 = 1;

/// A node has a new one each time that it joins.
pub(crate) type NodeId = u64;
/// A node, and a number that it chose.
pub(crate) type Request = (NodeId, u64);

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    Join(Profile),
    /// Its partitions are to move to others.
    Drain,
    /// The last on a node's subject. Written by another node, it is the fence.
    Leave,
    /// A partition without an owner goes to that node at once. Otherwise the node becomes its heir.
    Assign {
        partition: u16,
        to: NodeId,
    },
    /// The heir has caught up.
    Ready(u16),
    /// The owner has written its last, and the heir takes over.
    Release(u16),

    Events(Arc<Received>),
    Advance(Millis),
    /// Only moves an arrival clock, and fires what is due.
    Tick,
    /// `eventlet` tells the stage.
    Act {
        request: u64,
        partition: u16,
        eventlet: String,
        action: Action,
    },
    Sweep {
        request: u64,
        orders: Vec<Order>,
    },
    /// The first to claim an idempotency key has it, until its events are logged or it gives up.
    Claim {
        request: u64,
        key: ByteBuf,
    },
    Unclaim {
        request: u64,
        key: ByteBuf,
    },

    Work(Work),
    Stored(u16, Checkpoint),
    Delivered {
        sink: String,
        cursor: Id,
        is_failing: bool,
    },

    /// Asks all nodes to hold their input back. The first to ask is heard.
    Propose(u64),
    /// The node writes no input until that proposal is over.
    Hold(Request),
    Withdraw(u64),
    /// The last of its message. It takes effect once all stages have had that.
    Close(Closing),
    /// Retention: history starts after the checkpoints at this position.
    Forget(u64),
    /// What a single server had published, before the cluster began.
    Carried(Arc<Published>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Closing {
    /// An event clock gets its first time.
    Start(Millis),
    /// Every partition stores its state. Those of an anchor are kept as a start of history.
    Checkpoint { is_anchor: bool },
    /// Ends its author's proposal.
    Deploy(Box<Release>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub name: String,
    pub url: String,
}

/// A version of the app.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Release {
    pub number: u64,
    pub wall: Millis,
    /// Of [`Files`](eventlets_node::Files), and of an [`Outline`](crate::repository::Outline).
    pub files: Blob,
    pub outline: Blob,
    /// A hash of its eventlets' code, which for compiled ones is the binary.
    pub build: u64,
    pub migrates: bool,
    /// Each with whether the log is kept for it.
    pub sinks: Vec<(String, bool)>,
    /// A hash of the app on the command line, if that is where it came from.
    pub given: Option<u64>,
}

/// All that a partition has done since its last.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work {
    pub partition: u16,
    pub progress: Progress,
    /// The position of the first record, among those of the partition.
    pub start: u64,
    pub records: Vec<ByteBuf>,
    pub published: Vec<Arc<Published>>,
    pub results: Vec<(Request, Done)>,
}

/// An *epoch* is a message that partitions have to take, known by its position.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// By stage, the last epoch that it has finished.
    pub done: Vec<u64>,
    /// The last that all stages have finished, and that has been closed.
    pub settled: u64,
    /// The turn in hand, and how many of its message's entries it has begun.
    pub open: Option<(Turn, u32)>,
}

/// The state of a partition after an epoch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub epoch: u64,
    pub clock: Option<Millis>,
    /// That of the partition's next record.
    pub position: u64,
    /// All entries, then the changes since. It is empty in a new cluster.
    pub chain: Vec<Blob>,
}

/// Starts each message. Entries that are too long for one are cut into several.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u8,
    pub author: NodeId,
    /// Counts the author's messages.
    pub serial: u64,
    /// Whether a later message completes it.
    pub is_part: bool,
    /// The positions of those that this one completes.
    pub parts: Vec<u64>,
}

impl Header {
    pub fn whole(author: NodeId, serial: u64) -> Self {
        Self { format: FORMAT, author, serial, is_part: false, parts: Vec::new() }
    }

    pub fn before(&self, body: &[u8]) -> Bytes {
        let mut bytes = Vec::with_capacity(body.len() + 32);
        eventlets_node::encode(self, &mut bytes);
        bytes.extend_from_slice(body);
        bytes.into()
    }

    /// Also returns what follows it.
    pub fn read(payload: &Bytes, position: u64) -> Result<(Self, Bytes)> {
        match postcard::take_from_bytes::<Self>(payload) {
            Ok((header, body)) if header.format == FORMAT => Ok((header, payload.slice_ref(body))),
            _ => Err(unreadable(position)),
        }
    }
}

fn unreadable(position: u64) -> crate::Error {
    fault(format!("cannot read message {position} of the cluster's log; did a later version write it?"))
}

pub(crate) struct Message {
    pub position: u64,
    pub time: Millis,
    pub author: NodeId,
    /// Without compression.
    pub bytes: usize,
    pub entries: Vec<Entry>,
    /// The body of one that a later message completes.
    pub part: Option<Bytes>,
}

impl Message {
    /// Adds them to `entries`, and returns their size without compression.
    pub fn read_entries(mut body: &[u8], position: u64, entries: &mut Vec<Entry>) -> Result<usize> {
        let mut bytes = 0;
        while !body.is_empty() {
            if compression::is_compressed(body) {
                let plain;
                (plain, body) = compression::expand(body).ok_or_else(|| unreadable(position))?;
                // Nothing is compressed twice, which would multiply what a message can expand to.
                let mut rest = &plain[..];
                while !rest.is_empty() {
                    rest = Self::read_entry(rest, position, entries)?;
                }
                bytes += plain.len();
            } else {
                let rest = Self::read_entry(body, position, entries)?;
                (bytes, body) = (bytes + body.len() - rest.len(), rest);
            }
        }
        Ok(bytes)
    }

    /// Returns what follows it.
    fn read_entry<'a>(body: &'a [u8], position: u64, entries: &mut Vec<Entry>) -> Result<&'a [u8]> {
        let (entry, rest) = postcard::take_from_bytes(body).map_err(|_| unreadable(position))?;
        entries.push(entry);
        Ok(rest)
    }

    /// Each entry with the id of its first event.
    pub fn numbered(&self) -> impl Iterator<Item = (Id, &Entry)> {
        let mut next = Id::first_at(self.position);
        self.entries.iter().map(move |entry| {
            let count = match entry {
                Entry::Events(received) => received.parcel.count(),
                Entry::Work(work) => work.published.iter().map(|published| published.parcel.count()).sum(),
                Entry::Carried(published) => published.parcel.count(),
                _ => 0,
            };
            let after = next.plus(count);
            (std::mem::replace(&mut next, after), entry)
        })
    }

    /// Each parcel of published events, with the id of its first and the partition that it is from.
    pub fn published(&self) -> impl Iterator<Item = (Id, u16, &Arc<Published>)> {
        self.numbered().flat_map(|(mut next, entry)| {
            let (partition, all) = match entry {
                Entry::Work(work) => (work.partition, &work.published[..]),
                Entry::Carried(published) => (0, std::slice::from_ref(published)),
                _ => (0, &[][..]),
            };
            all.iter().map(move |published| {
                let after = next.plus(published.parcel.count());
                (std::mem::replace(&mut next, after), partition, published)
            })
        })
    }

    pub fn closing(&self) -> Option<&Closing> {
        if let Entry::Close(closing) = self.entries.last()? { Some(closing) } else { None }
    }

    pub fn is_epoch(&self) -> bool {
        self.has_time()
            || self.entries.iter().any(|entry| match entry {
                Entry::Work(work) => work.published.iter().any(|published| published.is_on_bus),
                other => matches!(other, Entry::Close(_)),
            })
    }

    /// A proposal that comes with a join is that of another binary, which must fire no timer before it is accepted.
    fn has_time(&self) -> bool {
        let has = |is_it: fn(&Entry) -> bool| self.entries.iter().any(is_it);
        has(Entry::is_input)
            || has(|it| matches!(it, Entry::Propose(_))) && !has(|it| matches!(it, Entry::Join(_)))
    }

    /// The clock at the start of its entries. What partitions publish does not move an arrival clock, so that
    /// all comes to rest while input is held back.
    pub fn arrival(&self, kind: Clock, before: Option<Millis>) -> Option<Millis> {
        before.max((kind == Clock::Arrival && self.has_time()).then_some(self.time))
    }

    /// The clock after its entries, but before it is closed.
    pub fn departure(&self, kind: Clock, before: Option<Millis>) -> Option<Millis> {
        self.entries.iter().fold(self.arrival(kind, before), |clock, entry| clock.max(entry.clock()))
    }

    pub fn clock_after(&self, kind: Clock, before: Option<Millis>) -> Option<Millis> {
        self.departure(kind, before).or(if let Some(Closing::Start(time)) = self.closing() {
            Some(*time)
        } else {
            None
        })
    }

    /// Each batch with the id of its first event and the clock before it, given the clock at the start.
    pub fn batches(
        &self,
        mut clock: Option<Millis>,
    ) -> impl Iterator<Item = (Id, &Arc<Received>, Option<Millis>)> {
        self.numbered().filter_map(move |(first, entry)| {
            let before = clock;
            clock = clock.max(entry.clock());
            if let Entry::Events(received) = entry { Some((first, received, before)) } else { None }
        })
    }

    /// Where its unreadable records become dead letters.
    pub fn letter_lane(&self, partitions: u16) -> Lane {
        Lane { stage: 0, partition: (self.position % u64::from(partitions)) as u16 }
    }

    /// Those of the batches that are `wanted`.
    pub fn receipts(
        &self,
        arrival: Option<Millis>,
        partitions: u16,
        wanted: impl Fn(&Received) -> bool,
    ) -> impl Iterator<Item = (&Arc<Received>, Receipt)> {
        let mut letters = 0;
        self.batches(arrival).filter_map(move |(first, received, clock)| {
            let first_letter = letter_id(self.position, self.letter_lane(partitions), letters);
            letters += received.unreadable.len() as u32;
            wanted(received).then(|| (received, received.receipt(first, first_letter, clock, self.time)))
        })
    }
}

impl Entry {
    /// Whether it is held back during a proposal.
    pub fn is_input(&self) -> bool {
        matches!(
            self,
            Self::Events(_)
                | Self::Advance(_)
                | Self::Tick
                | Self::Act { .. }
                | Self::Sweep { .. }
                | Self::Claim { .. }
                | Self::Close(Closing::Start(_))
        )
    }

    /// What it moves an event clock to.
    fn clock(&self) -> Option<Millis> {
        match self {
            Self::Events(received) => received.last_clock(),
            Self::Advance(time) => Some(*time),
            _ => None,
        }
    }
}
