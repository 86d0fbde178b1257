//! Events as the log of a cluster holds them: once each, with an index of those that each lane needs.
//!
//! These types are stored, like those of the [records](crate::record).

use std::sync::Arc;

use eventlets_engine::{Lane, Layout};
use eventlets_model::time::DAY;
use eventlets_model::{Block, Event, Millis, Typing, json};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::record::{decode, encode};
use crate::{Entry, Error, Id, Idempotency, LetterCause, Offsets, Output, Receipt, Result};

#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    #[serde(with = "serde_bytes")]
    events: Vec<u8>,
    /// Where each event starts, in 4 bytes.
    #[serde(with = "serde_bytes")]
    starts: Vec<u8>,
    /// The indexes of each lane's events, as the differences between them.
    lanes: Vec<(Lane, ByteBuf)>,
}

impl Parcel {
    pub fn count(&self) -> u32 {
        (self.starts.len() / 4) as u32
    }

    pub fn len_bytes(&self) -> usize {
        self.events.len() + 2 * self.starts.len()
    }

    /// The bytes from this event on.
    #[inline]
    pub(crate) fn event(&self, index: u32) -> &[u8] {
        let start = self
            .starts
            .as_chunks()
            .0
            .get(index as usize)
            .map_or(u32::MAX, |start| u32::from_le_bytes(*start));
        self.events.get(start as usize..).unwrap_or_default()
    }

    pub(crate) fn indexes(&self, lane: Lane) -> impl Iterator<Item = u32> {
        let found = self.lanes.binary_search_by_key(&lane, |(lane, _)| *lane);
        let (mut rest, mut index) = (found.map_or(&[][..], |found| &self.lanes[found].1), 0_u32);
        std::iter::from_fn(move || {
            let step: u32;
            (step, rest) = postcard::take_from_bytes(rest).ok()?;
            index = index.saturating_add(step);
            Some(index)
        })
    }
}

/// Fills a parcel.
#[derive(Default)]
pub(crate) struct Packer {
    parcel: Parcel,
    /// By stage and partition: the last index, and the differences so far.
    lanes: Vec<Vec<(Option<u32>, Vec<u8>)>>,
}

impl Packer {
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.parcel.starts.extend_from_slice(&(self.parcel.events.len() as u32).to_le_bytes());
        write(&mut self.parcel.events);
    }

    /// Says that a lane needs the last event.
    #[inline]
    pub fn address(&mut self, lane: Lane) {
        fn grown<T: Default>(items: &mut Vec<T>, index: u16) -> &mut T {
            items.resize_with(items.len().max(usize::from(index) + 1), T::default);
            &mut items[usize::from(index)]
        }
        let (index, (last, steps)) =
            (self.parcel.count() - 1, grown(grown(&mut self.lanes, lane.stage), lane.partition));
        match last.replace(index).map_or(Some(index), |before| Some(index - before).filter(|&step| step > 0))
        {
            Some(step @ ..0x80) => steps.push(step as u8),
            Some(step) => encode(&step, steps),
            None => {}
        }
    }

    pub fn len_bytes(&self) -> usize {
        self.parcel.len_bytes()
    }

    pub fn finish(mut self) -> Parcel {
        for (stage, partitions) in (0..).zip(self.lanes) {
            let used = (0..).zip(partitions).filter(|(_, (last, _))| last.is_some());
            self.parcel
                .lanes
                .extend(used.map(|(partition, (_, steps))| (Lane { stage, partition }, steps.into())));
        }
        self.parcel
    }
}

/// The events of one request, or one batch of a source.
#[derive(Default, Serialize, Deserialize)]
pub struct Received {
    pub parcel: Parcel,
    /// On event time, how far the batch has moved the clock at each event, in 8 bytes.
    #[serde(with = "serde_bytes")]
    clocks: Vec<u8>,
    /// On event time, an event after this does not move the clock.
    horizon: Option<Millis>,
    /// The clock as the receiving node knew it, for events without a time.
    pub clock: Millis,
    pub unreadable: Vec<LetterCause>,
    pub idempotency: Option<Idempotency>,
    /// The source that it came from, and where that goes on.
    pub offsets: Option<(String, Offsets)>,
}

impl Received {
    /// `horizon` is for event time.
    pub fn pack(layout: &Layout, block: &mut Block, horizon: Option<Millis>) -> Self {
        let (mut packer, mut candidates, mut clocks, mut clock) =
            (Packer::default(), Vec::new(), Vec::new(), Millis::MIN);
        packer.parcel.events.reserve(block.text_len() + 12 * block.len());
        for index in 0..block.len() {
            packer.push(|out| block.event(index).store(out));
            layout.app().route(block, index, &mut candidates, |route| packer.address(layout.lane(&route)));
            if let Some(horizon) = horizon {
                clock = clock.max(block.event(index).time().filter(|&time| time <= horizon).unwrap_or(clock));
                clocks.extend_from_slice(&clock.to_le_bytes());
            }
        }
        Self { parcel: packer.finish(), clocks, horizon, ..Self::default() }
    }

    /// How far it has moved an event clock at this event.
    #[inline]
    pub fn clock_at(&self, index: u32) -> Option<Millis> {
        self.clocks
            .as_chunks()
            .0
            .get(index as usize)
            .map(|clock| Millis::from_le_bytes(*clock))
            .filter(|&clock| clock > Millis::MIN)
    }

    pub fn last_clock(&self) -> Option<Millis> {
        self.clock_at(self.parcel.count().checked_sub(1)?)
    }

    /// `clock` is that before the batch.
    pub fn receipt(&self, first: Id, first_letter: Id, clock: Option<Millis>, wall: Millis) -> Receipt {
        let (accepted, body) =
            (self.parcel.count(), self.idempotency.as_ref().map_or(0, |idempotency| idempotency.body));
        let mut receipt =
            Receipt { first, first_letter, accepted, late: 0, strays: 0, body, expiry: wall + DAY };
        for (index, horizon) in (0..accepted).zip(self.horizon.iter().cycle()) {
            let Some(time) = Event::stored_time(self.parcel.event(index)) else { continue };
            receipt.strays += u32::from(time > *horizon);
            receipt.late += u32::from(Some(time) < clock.max(self.clock_at(index)));
        }
        receipt
    }

    pub(crate) fn decode(&self, index: u32, id: Id, block: &mut Block) -> Result<()> {
        block
            .push_stored(&mut self.parcel.event(index))
            .map_err(|error| Error::Other(format!("cannot read the event {id}: {error}")))?;
        block.stamp_last(block.last().and_then(Event::time), id.into());
        Ok(())
    }

    pub fn decode_all(&self, first: Id, block: &mut Block) -> Result<()> {
        block.clear();
        (0..self.parcel.count()).try_for_each(|index| self.decode(index, first.plus(index), block))
    }

    /// Hands `visit` the event with this index.
    pub fn visit(
        &self,
        index: u32,
        id: Id,
        block: &mut Block,
        visit: &mut dyn FnMut(Entry<'_>) -> bool,
    ) -> Result<bool> {
        block.clear();
        self.decode(index, id, block)?;
        let event = block.event(0);
        let (time, clock) = (
            event.time().unwrap_or(self.clock),
            self.clock_at(index).map_or(self.clock, |own| own.max(self.clock)),
        );
        Ok(visit(Entry { id, event, time, clock, output: None }))
    }
}

/// What one stage of a partition published.
#[derive(Default, Serialize, Deserialize)]
pub struct Published {
    pub stage: u16,
    /// Later stages take it with the first input from this position on.
    pub epoch: u64,
    /// Whether an eventlet can receive any of it.
    pub is_on_bus: bool,
    /// Of [`Post`]s.
    pub parcel: Parcel,
}

#[derive(Serialize, Deserialize)]
pub struct Post<'a> {
    /// Orders it among the events of the same time: one more than the index of the input that led to it.
    pub(crate) cause: u32,
    /// Orders it among those of the same cause, as the queue of one engine would.
    #[serde(with = "serde_bytes")]
    pub(crate) order: &'a [u8],
    /// How often the events that led to it have gone back to a stage that was not a later one.
    pub(crate) laps: u32,
    /// Its index in the app. `None` if no eventlet is to get it.
    pub(crate) publisher: Option<u32>,
    /// Whether it is for the history and the sinks.
    pub is_output: bool,
    #[serde(borrow)]
    pub output: Output<'a>,
}

impl Post<'_> {
    pub(crate) fn decode(&self, id: Id, block: &mut Block) -> bool {
        let is_read =
            json::decode(&String::from_utf8_lossy(self.output.line), &Typing::default(), block).is_ok();
        // What is not in the history passes on the id of its cause.
        let origin = match self.output.trigger {
            eventlets_engine::Trigger::Event(cause) if !self.is_output => cause,
            _ => id.into(),
        };
        is_read.then(|| block.stamp_last(Some(self.output.time), origin)).is_some()
    }
}

impl Published {
    pub fn post(&self, index: u32) -> Result<Post<'_>> {
        decode(self.parcel.event(index), || "a published event".to_owned())
    }

    /// Hands `visit` the event with this index, if it is for the output.
    pub fn visit(
        &self,
        index: u32,
        id: Id,
        block: &mut Block,
        visit: &mut dyn FnMut(Entry<'_>) -> bool,
    ) -> Result<bool> {
        let post = self.post(index)?;
        block.clear();
        let is_shown = post.is_output && post.decode(id, block);
        Ok(!is_shown
            || visit(Entry {
                id,
                event: block.event(0),
                time: post.output.time,
                clock: post.output.time,
                output: Some(&post.output),
            }))
    }
}

/// The events of one record of a single server, for the history of the cluster that it moves into. No lane gets them.
pub struct Carried {
    pub received: Option<Arc<Received>>,
    pub published: Arc<Published>,
}

impl Carried {
    /// `moved` gives the new id of an old one.
    pub(crate) fn of(
        record: &crate::record::Record,
        position: u64,
        moved: &dyn Fn(Id) -> Id,
    ) -> Result<Self> {
        let (mut received, mut packer) = (None, Packer::default());
        if let crate::record::Input::Events(batch) = &record.input {
            let (mut block, mut events) = (Block::default(), Packer::default());
            batch.decode(position, &mut block)?;
            block.events().for_each(|event| events.push(|out| event.store(out)));
            let clock = batch.timing.clock_for(None).unwrap_or(record.from);
            received = Some(Arc::new(Received { parcel: events.finish(), clock, ..Received::default() }));
        }
        for mut output in record.outcome.outputs() {
            if let eventlets_engine::Trigger::Event(origin) = &mut output.trigger {
                *origin = moved((*origin).into()).into();
            }
            packer.push(|out| {
                encode(&Post { cause: 0, order: &[], laps: 0, publisher: None, is_output: true, output }, out)
            });
        }
        Ok(Self {
            received,
            published: Arc::new(Published { parcel: packer.finish(), ..Published::default() }),
        })
    }
}
