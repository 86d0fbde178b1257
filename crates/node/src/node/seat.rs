//! A node as one partition of a cluster: whose turn it is, and where what it publishes goes.

use std::sync::Arc;

use eventlets_engine::{
    App, Audience, Lane, Layout, Lineage, MAX_CYCLE_STEPS, MAX_STAGES, PARTITIONS, Source, Stamp,
};
use eventlets_model::{Block, Diagnostic, Millis};
use eventlets_store::Frames;

use super::sequence::Sequence;
use super::{Node, Share};
use crate::parcel::Packer;
use crate::record::{Input, Record, encode};
use crate::{Deployment, Files, Host, Id, LetterCause, Output, Post, Published, Result};

/// Each time that an event goes back to a stage, it goes through the log, so a cycle is cut far sooner than on one server.
pub const MAX_LAPS: u32 = 2000;
/// A cycle is over after so long without a step.
const CYCLE_REST_MS: Millis = 1000;

/// A stage at work on a message of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Turn {
    pub stage: u16,
    pub epoch: u64,
    /// Whether all stages have had the message, so that what is published now goes with the next.
    pub is_closing: bool,
}

pub(super) struct Seat {
    pub layout: Arc<Layout>,
    pub lane: Lane,
    pub turn: Turn,
    /// By stage: its last epoch, the dead letters of that, and the place of its last post.
    marks: [(u64, u32, Sequence); MAX_STAGES as usize],
    packer: Option<(Published, Packer)>,
    packed: Vec<Arc<Published>>,
    cycles: Cycles,
    scratch: (Block, Vec<u32>),
}

#[derive(Default)]
struct Cycles {
    steps: u64,
    allowance: u64,
    last_step: Millis,
    is_reported: bool,
}

impl Cycles {
    /// Counts a published event, and says whether it belongs to a cycle that never ends.
    fn is_endless(&mut self, laps: u32, eventlets: usize, wall: Millis) -> bool {
        if wall - self.last_step > CYCLE_REST_MS {
            *self = Self { last_step: wall, ..Self::default() };
        }
        if laps as usize <= eventlets {
            self.allowance += eventlets_engine::STEPS_PER_EVENT;
            return false;
        }
        (self.steps, self.last_step) = (self.steps + 1, wall);
        laps > MAX_LAPS || self.steps > MAX_CYCLE_STEPS + self.allowance
    }
}

/// The id of a dead letter in a cluster, which also tells where it is.
pub fn letter_id(epoch: u64, lane: Lane, count: u32) -> Id {
    Id {
        position: epoch * u64::from(PARTITIONS) + u64::from(lane.partition),
        index: u32::from(lane.stage) << 28 | count,
    }
}

pub fn partition_of_letter(id: Id) -> u16 {
    (id.position % u64::from(PARTITIONS)) as u16
}

impl Seat {
    pub fn new(layout: Arc<Layout>, partition: u16) -> Self {
        let (turn, marks, packer, packed, cycles, scratch) = Default::default();
        Self { layout, lane: Lane { stage: 0, partition }, turn, marks, packer, packed, cycles, scratch }
    }

    pub fn next_letter(&self) -> Id {
        letter_id(self.turn.epoch, self.lane, self.marks[usize::from(self.lane.stage)].1)
    }

    pub fn count_letters(&mut self, count: usize) {
        self.marks[usize::from(self.lane.stage)].1 += count as u32;
    }

    pub fn unsent_bytes(&self) -> usize {
        self.packer.as_ref().map_or(0, |(_, packer)| packer.len_bytes())
    }

    fn close_parcel(&mut self) {
        self.packed.extend(
            self.packer
                .take()
                .map(|(published, packer)| Arc::new(Published { parcel: packer.finish(), ..published })),
        );
    }
}

impl<H: Host> Node<H> {
    /// All that follows is this turn's. Unless it is the same as before, the node must not be busy.
    pub fn enter(&mut self, turn: Turn) {
        let Some(seat) = &mut self.seat else { return };
        let mark = &mut seat.marks[usize::from(turn.stage)];
        if mark.0 != turn.epoch {
            *mark = (turn.epoch, 0, Sequence { time: Millis::MIN, ..Sequence::default() });
        }
        (seat.turn, seat.lane.stage) = (turn, turn.stage);
        self.engine.enter_stage(turn.stage);
    }

    pub fn layout(&self) -> Option<&Arc<Layout>> {
        self.seat.as_ref().map(|seat| &seat.layout)
    }

    /// Sets the clock that a share would have left, had it taken a record. The node must not be busy.
    pub fn catch_up(&mut self, clock: Option<Millis>, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        clock
            .filter(|&clock| clock > self.engine.now() && !self.engine.skip_to(clock))
            .map_or(Ok(()), |clock| self.advance(clock, is_time_up))
    }

    /// What was published since the last call, in order.
    pub fn take_published(&mut self) -> Vec<Arc<Published>> {
        self.seat.iter_mut().for_each(Seat::close_parcel);
        self.seat.as_mut().map(|seat| std::mem::take(&mut seat.packed)).unwrap_or_default()
    }

    /// Switches to an app that has passed its trial on this very state.
    pub fn adopt(&mut self, app: Arc<App>, files: &Files, stages: Vec<u16>, migrates: bool) -> Result<()> {
        let deployment = Deployment {
            stages,
            migrates,
            ..Deployment::of(files, app.prototypes().iter().map(Lineage::of).collect())
        };
        self.switch(app, deployment)
    }

    /// Runs a record of this partition that another node logged, and whose published events start at `first`.
    /// Returns how many it has, and whether it came out the same.
    pub fn follow(
        &mut self,
        bytes: &[u8],
        first: Id,
        share_of: impl FnOnce(Turn) -> Share,
    ) -> Result<(u32, bool)> {
        let (position, record) = (self.position(), Record::read(self.position(), bytes)?);
        let turn = record.turn.unwrap_or_default();
        self.enter(turn);
        if matches!(record.input, Input::Share) {
            self.hold(share_of(turn))?;
        }
        self.is_rerun = true;
        let is_same = self.unbudgeted(|node| node.rerun(position, first, &record));
        self.frames = Frames::at(Frames::after(position, bytes));
        self.is_rerun = false;
        Ok((record.outcome.output_count, is_same?))
    }

    /// The same as [`maintain`](Self::maintain), for a node that follows another and so must log nothing.
    pub fn maintain_following(&mut self) -> Result<()> {
        self.is_rerun = true;
        let result = self.maintain();
        self.is_rerun = false;
        result
    }

    /// Packs a published event, and addresses it to the lanes that it has routes to. Returns the dead letter
    /// of a cycle that it breaks.
    pub(super) fn post(
        &mut self,
        source: Source,
        stamp: &Stamp,
        line: &[u8],
        is_output: bool,
    ) -> Option<LetterCause> {
        let seat = self.seat.as_mut()?;
        let item =
            self.share.as_ref().map(|held| stamp.input().and_then(|index| held.items.get(index as usize)));
        let cause = item.map_or(u32::MAX, |item| item.map_or(0, |item| item.cause));
        let parent = self.share.as_ref().zip(item.flatten()).map(|(held, item)| held.order_of(item));
        let last = &mut seat.marks[usize::from(seat.lane.stage)].2;
        last.advance(&source, cause, parent);
        let (cause, order) =
            if seat.turn.is_closing { (0, Vec::new()) } else { (last.cause, last.order.clone()) };
        let laps = item.flatten().map_or(0, |item| item.laps);
        if self.is_rerun {
            return None;
        }
        let (layout, stage) = (seat.layout.clone(), seat.layout.stage_of(source.eventlet));
        let (app, epoch) = (layout.app(), seat.turn.epoch + u64::from(seat.turn.is_closing));
        let prototype = &app.prototypes()[source.eventlet as usize];
        let is_on_bus = app.is_network() && !matches!(prototype.audience, Audience::Output);
        let is_endless = is_on_bus && seat.cycles.is_endless(laps, app.prototypes().len(), self.wall);
        if seat.packer.as_ref().is_some_and(|(open, _)| (open.stage, open.epoch) != (stage, epoch)) {
            seat.close_parcel();
        }
        let (published, packer) = seat
            .packer
            .get_or_insert_with(|| (Published { stage, epoch, ..Published::default() }, Packer::default()));
        let (output, publisher) = (
            Output::of(&prototype.name, &source, line),
            (is_on_bus && !is_endless).then_some(source.eventlet),
        );
        let (post, (block, candidates)) =
            (Post { cause, order: &order, laps, publisher, is_output, output }, &mut seat.scratch);
        packer.push(|out| encode(&post, out));
        block.clear();
        let fault = match publisher {
            Some(id) if post.decode(Id::default(), block) => {
                published.is_on_bus = true;
                app.route_published(id, block, 0, candidates, |route| match layout.lane(&route) {
                    lane if layout.reaches_all(id) => (0..layout.partitions())
                        .for_each(|partition| packer.address(Lane { partition, ..lane })),
                    lane => packer.address(lane),
                });
                return None;
            }
            Some(_) => format!(
                "{} published an event that cannot be delivered, as it is too large or too deep",
                prototype.name
            ),
            None if is_endless && !std::mem::replace(&mut seat.cycles.is_reported, true) => format!(
                "a publishing cycle never ends: events of {} kept causing more of them; the next event was {}",
                prototype.name,
                eventlets_model::excerpt(&String::from_utf8_lossy(line))
            ),
            None => return None,
        };
        Some(LetterCause::Fault(Diagnostic::at(prototype.place.clone(), fault)))
    }
}
