//! The state machine: each record of the log is one step of it.

mod action;
mod checkpoint;
mod commands;
mod deploy;
mod intake;
mod moving;
mod notes;
mod reads;
mod recovery;
mod routed;
mod seat;
mod sequence;
mod share;
mod sweep;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use compact_str::CompactString;
use eventlets_engine::{
    App, CommandError, Config, Effect, Engine, Layout, Lineage, Progress, Report, Standing, Watch,
};
use eventlets_model::{Block, Millis};
use eventlets_store::{Frames, Position, View};
use serde::{Deserialize, Serialize};

pub use action::{Action, Done};
pub use deploy::{KEPT_VERSIONS, Plan, Vetting};
pub use intake::{Idempotency, Prepared, Receipt};
pub use moving::{Belongings, Part, carry_history, carry_output, partition_of_receipt, rehouse};
pub use recovery::Recovery;
pub use seat::{MAX_LAPS, Turn, letter_id, partition_of_letter};
pub use share::{Content, Piece, Share};
pub use sweep::Order;

use crate::ledger::Ledger;
use crate::record::{Input, Outcome, Record, encode};
use crate::{Builder, Error, Host, Id, Letter, LetterCause, Notice, Oracle, Output, Result, keys};
use intake::{Intake, SavedIntake};
use reads::Reads;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    Arrival,
    Event,
}

#[derive(Clone)]
pub struct Settings {
    pub builder: Builder,
    pub config: Config,
    /// How far ahead of its arrival an event may be and still move the clock.
    pub max_jump: Millis,
    /// Beyond this, instances are left to the store.
    pub memory_bytes: usize,
    /// A checkpoint is due after so much log, or so much time.
    pub checkpoint_bytes: u64,
    pub checkpoint_ms: Millis,
}

/// What a checkpoint holds beside instances and entries by key. Stored as it is declared here.
#[derive(Default, Serialize, Deserialize)]
struct Meta {
    /// `None` before the first record.
    clock: Option<Clock>,
    /// An event clock stands at 0 until it gets its first time.
    is_started: bool,
    now: Millis,
    last_question: u64,
    version: u64,
    given: Option<u64>,
    /// They are stored with the deployment.
    #[serde(skip)]
    lineages: Vec<Lineage>,
    /// Of the eventlets that have had anything.
    standings: BTreeMap<String, Standing>,
    /// Unfinished work: the rest of a batch, a time to advance to, and commands to all instances.
    intake: Option<SavedIntake>,
    until: Option<Millis>,
    sweeps: VecDeque<Order>,
    swept_to: Option<CompactString>,
    /// Each with its cursor, and whether it fails.
    sinks: BTreeMap<String, (Id, bool)>,
    /// By source. They outlast it, so that it can come back.
    offsets: BTreeMap<String, crate::Offsets>,
    /// No receipt that expired earlier is left.
    receipts_purged_to: Millis,
}

/// How far the work of one record goes.
enum Budget<'a> {
    /// Until the driver says that it is time.
    Live(&'a mut dyn FnMut() -> bool),
    /// As far as it went the first time.
    Logged { steps: u64, is_done: bool },
}

pub struct Node<H> {
    pub host: H,
    settings: Settings,
    watch: Arc<Watch>,
    engine: Engine,
    ledger: Ledger,
    meta: Meta,
    reads: Reads,
    /// Records that the driver has not taken yet.
    frames: Frames,
    /// The time of day, as the driver or the record last gave it.
    wall: Millis,
    /// Of the record in hand.
    outcome: Outcome,
    is_rerun: bool,
    focus: Option<(String, CompactString)>,
    /// Whether the binary has other compiled eventlets than the log was written with.
    is_foreign: bool,
    intake: Option<Intake>,
    /// In a cluster.
    seat: Option<seat::Seat>,
    share: Option<share::ShareInHand>,
    spare_blocks: Vec<Block>,
    /// What the latest input of its kind came to.
    receipt: Receipt,
    obeyed: std::result::Result<(), CommandError>,
    swept: u64,
    sweep_view: Option<View>,
    next_app: Option<Arc<App>>,
    checkpointed: checkpoint::Last,
}

impl<H: Host> Node<H> {
    /// Takes up the checkpoint `state`, which is as of `position`.
    pub fn open(
        host: H,
        settings: Settings,
        watch: Arc<Watch>,
        state: View,
        position: Position,
    ) -> Result<Self> {
        Self::open_as(host, settings, watch, (state, position), None)
    }

    /// The same, perhaps as one partition among so many.
    pub fn open_as(
        host: H,
        settings: Settings,
        watch: Arc<Watch>,
        (state, position): (View, Position),
        seat: Option<(u16, u16)>,
    ) -> Result<Self> {
        let ledger = Ledger::new(state);
        let meta: Meta = ledger.get(keys::META)?.unwrap_or_default();
        let nothing = App::new(Vec::new(), Default::default())
            .and_then(|app| Engine::new(Arc::new(app), Config::default(), &watch));
        let mut node = Self {
            host,
            settings,
            engine: nothing.map_err(|error| Error::Other(error.to_string()))?,
            watch,
            ledger,
            meta,
            reads: Reads::default(),
            frames: Frames::at(position),
            wall: 0,
            outcome: Outcome::default(),
            is_rerun: false,
            focus: None,
            is_foreign: false,
            intake: None,
            seat: None,
            share: None,
            spare_blocks: Vec::new(),
            receipt: Receipt::default(),
            obeyed: Ok(()),
            swept: 0,
            sweep_view: None,
            next_app: None,
            checkpointed: checkpoint::Last::at(position),
        };
        let nothing = node.engine.app().clone();
        node.seat = seat.map(|(partition, count)| {
            seat::Seat::new(Arc::new(Layout::new(nothing.clone(), count, Vec::new())), partition)
        });
        let (app, stages) = match keys::version(&node.ledger.checkpoint(), node.meta.version)? {
            Some(deployment) => {
                node.meta.lineages.clone_from(&deployment.lineages);
                (node.build(&deployment)?, deployment.stages)
            }
            None => (nothing, Vec::new()),
        };
        node.install(app, stages)?;
        node.restore_intake()?;
        Ok(node)
    }

    /// Tells the time of day, which goes into the records.
    pub fn set_wall(&mut self, wall: Millis) {
        self.wall = wall;
    }

    pub fn set_oracle(&mut self, oracle: Oracle) {
        self.reads.set_oracle(oracle);
    }

    /// Fixes the clock of a new log, or else says if it has another.
    pub fn begin(&mut self, clock: Clock) -> Result<bool> {
        if self.meta.clock.is_none() {
            self.log(Input::Begin(clock))?;
        }
        Ok(self.meta.clock == Some(clock))
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// `None` while an event clock has had no time.
    pub fn now(&self) -> Option<Millis> {
        self.meta.is_started.then(|| self.engine.now())
    }

    /// That of the next record.
    pub fn position(&self) -> Position {
        self.frames.end()
    }

    pub fn unlogged_bytes(&self) -> usize {
        self.frames.len_bytes()
    }

    /// The records since the last call, for the log.
    pub fn take_frames(&mut self) -> Frames {
        let next = Frames::at(self.frames.end());
        std::mem::replace(&mut self.frames, next)
    }

    /// Whether [`proceed`](Self::proceed) has work. Events must wait for that; commands only for a sweep.
    pub fn is_busy(&self) -> bool {
        self.has_unfinished_input()
            || !self.engine.is_at_rest()
            || self.engine.next_due() <= self.engine.now()
    }

    pub fn has_unfinished_input(&self) -> bool {
        self.intake.is_some() || self.share.is_some() || self.meta.until.is_some() || self.is_sweeping()
    }

    /// Goes on with unfinished work, until it is done or `is_time_up`.
    pub fn proceed(&mut self, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        if self.is_sweeping() { self.sweep_on() } else { self.log_within(Input::Proceed, is_time_up) }
    }

    /// Logs a record that does nothing but show that those before it were synced.
    pub fn seal(&mut self) -> Result<()> {
        self.log(Input::Rest)
    }

    fn log(&mut self, input: Input) -> Result<()> {
        self.log_within(input, &mut || false)
    }

    fn log_within(&mut self, input: Input, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        let (position, from) = (self.frames.end(), self.engine.now());
        self.engine.begin_record(Id { position, index: input.event_count() }.into(), None);
        self.reads.begin(None);
        self.execute(&input, from, Budget::Live(is_time_up))?;
        self.outcome.reads = self.reads.take();
        let turn = self.seat.as_ref().map(|seat| seat.turn);
        let record =
            Record { wall: self.wall, from, turn, input, outcome: std::mem::take(&mut self.outcome) };
        self.frames.push(|out| encode(&record, out));
        self.file_letters(position, &record.outcome.letters);
        Ok(())
    }

    /// The same for a new input as for a logged one.
    fn execute(&mut self, input: &Input, from: Millis, budget: Budget<'_>) -> Result<()> {
        match input {
            Input::Begin(clock) => {
                self.meta.clock = Some(*clock);
                self.meta.is_started = *clock == Clock::Arrival;
                self.rest(if self.meta.is_started { self.wall } else { 0 });
            }
            Input::Events(batch) => {
                self.begin_intake(batch)?;
                self.work(budget)?;
            }
            Input::Share => {
                self.begin_share();
                self.work(budget)?;
            }
            Input::Carried => {}
            Input::Note(notes) => self.keep_notes(notes),
            Input::Advance(time) => {
                self.start_clock(*time)?;
                self.meta.until = Some(*time);
                self.work(budget)?;
            }
            Input::Proceed => self.work(budget)?,
            Input::Discard(id) => self.ledger.delete(keys::letter(*id)),
            Input::Delivered { sink, cursor, is_failing } => {
                self.meta
                    .sinks
                    .get_mut(sink)
                    .into_iter()
                    .for_each(|known| *known = (known.0.max(*cursor), *is_failing));
            }
            Input::Rest
            | Input::Command { .. }
            | Input::Reply { .. }
            | Input::Sweep(_)
            | Input::Swept { .. }
            | Input::Deploy(_) => {
                self.rest(from);
                self.obey(input)?;
                self.drain();
            }
        }
        self.collect();
        self.ledger.check()
    }

    fn rest(&mut self, now: Millis) {
        self.engine.break_off(now);
        self.engine.fetch_overdue();
        self.drain();
    }

    fn drain(&mut self) {
        while self.engine.drain() == Progress::More {
            self.collect();
        }
    }

    /// Moves the engine's effects into the outcome.
    fn collect(&mut self) {
        let effects = self.engine.effects();
        if effects.is_empty() && effects.questions.is_empty() && effects.steps.is_empty() {
            return;
        }
        let mut effects = std::mem::take(effects);
        effects.steps.iter().for_each(|step| self.host.notice(Notice::Step(step)));
        for question in &effects.questions {
            self.ledger.put(keys::question_of(&question.ask, question.id), question);
        }
        self.outcome.output_count += effects.sources.len() as u32;
        let mut sources = std::mem::take(&mut effects.sources);
        if !self.is_rerun {
            effects.questions.iter().for_each(|question| self.host.notice(Notice::Asked(question)));
        }
        let mut unused = sources.drain(..);
        for index in 0..if self.is_rerun && self.seat.is_none() { 0 } else { effects.len() } {
            let (stamp, effect) = (effects.stamp(index), effects.get(index));
            let cause = match effect {
                Effect::Published(line) | Effect::Internal(line) if self.seat.is_some() => {
                    let is_output = matches!(effect, Effect::Published(_));
                    unused
                        .next()
                        .and_then(|source| self.post(source, stamp, line.trim_ascii_end(), is_output))
                }
                _ if self.is_rerun => None,
                Effect::Published(line) => unused.next().and_then(|source| {
                    self.output(&source, line.trim_ascii_end());
                    None
                }),
                Effect::Internal(_) => None,
                Effect::Report(Report::Log(line)) => {
                    self.host.notice(Notice::Log(line));
                    None
                }
                Effect::Report(Report::DeadLetter(letter)) => Some(LetterCause::Hook(letter.clone())),
                Effect::Report(Report::Fault(fault)) => Some(LetterCause::Fault(fault.clone())),
            };
            self.outcome.letters.extend(cause.map(|cause| Letter { time: stamp.time(), cause }));
        }
        drop(unused);
        effects.sources = sources;
        effects.clear();
        *self.engine.effects() = effects;
    }

    fn output(&mut self, source: &eventlets_engine::Source, line: &[u8]) {
        let eventlet = &self.engine.app().prototypes()[source.eventlet as usize].name;
        encode(&Output::of(eventlet, source, line), &mut self.outcome.outputs);
        self.host.notice(Notice::Published(line));
    }

    /// The id that the next dead letter will have.
    fn next_letter(&self) -> Id {
        self.seat.as_ref().map_or(Id::first_at(self.position()), seat::Seat::next_letter)
    }

    fn file_letters(&mut self, position: Position, letters: &[Letter]) {
        let first = self.seat.as_ref().map_or(Id::first_at(position), seat::Seat::next_letter);
        self.seat.iter_mut().for_each(|seat| seat.count_letters(letters.len()));
        for (index, letter) in (0..).zip(letters) {
            self.ledger.put(keys::letter(first.plus(index)), letter);
            if !self.is_rerun {
                self.host.notice(Notice::Letter(first.plus(index), letter));
            }
        }
    }
}
