//! One life of a server: its node, and the threads that write and deliver behind it.

use std::collections::VecDeque;

use eventlets_engine::{Answer, Ask, Target};
use eventlets_model::Millis;
use eventlets_store::sim::Machine;
use eventlets_store::{Opened, Options, Position, Retention};
use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::reach;
use super::script::{Mode, Script};
use super::snapshot::{assert_same, kept_letters, snapshot};
use super::witness::{Promise, Witness, receive, subscribe};
use crate::tests::support::{Backlog, SINK};
use crate::{Kinds, Node, Result, Settings};

pub struct Process<'a> {
    pub node: Node<Backlog>,
    pub opened: Opened,
    pub settings: Settings,
    pub script: &'a Script,
    /// `None` for a server that nothing disturbs.
    pub chaos: Option<Rng>,
    wall: Millis,
    /// Each with the end of its record.
    promises: VecDeque<(Position, Promise)>,
}

/// What a service or database says, which is not the same each time.
pub fn answer(ask: &Ask, occasion: u64) -> Answer {
    match xxh3_64_with_seed(ask.request.as_bytes(), occasion) % 100 {
        0..15 => Err(format!("{} is down", ask.name)),
        15..25 => Ok("null".to_owned()),
        value if ask.target == Target::Table => Ok(format!(r#"{{"v":{value}}}"#)),
        value => Ok(value.to_string()),
    }
}

impl<'a> Process<'a> {
    pub fn start(
        machine: &Machine,
        script: &'a Script,
        settings: Settings,
        chaos: Option<Rng>,
    ) -> Result<Self> {
        let opened = machine.open(Options { segment_bytes: 4000, cache_bytes: 1 << 20 })?;
        reach("a torn tail", !opened.repairs.is_empty());
        let mut node = Node::start_at(&settings, opened.folder.state(), opened.checkpoint)?;
        let recovery = node.recover(opened.folder.log(), false)?;
        assert_eq!((recovery.diverged, node.position()), (None, opened.folder.log().end()));
        assert!(node.host.asked.is_empty(), "recovery made a call");
        reach("a recovery into unfinished input", node.has_unfinished_input());
        reach("a recovery into a sweep", node.is_sweeping());
        reach("a checkpoint during recovery", !node.host.checkpoints.is_empty());
        let mut process = Self { node, opened, settings, script, chaos, wall: 0, promises: VecDeque::new() };
        process.node.host.asked = process.node.open_questions();
        reach("a call made again", !process.node.host.asked.is_empty());
        process.cut_frames();
        Ok(process)
    }

    /// The cache of rows changes with the step, so that all runs of a script find the same in it.
    pub fn enter_step(&mut self, index: usize) {
        self.wall = self.script.steps[index].0;
        self.node.set_wall(self.wall);
        let is_replayable = self.script.is_replayable;
        let occasion = if is_replayable { 0 } else { self.wall as u64 };
        self.node.set_oracle(Box::new(move |ask| {
            let is_cached =
                is_replayable || !xxh3_64_with_seed(ask.request.as_bytes(), !occasion).is_multiple_of(3);
            (ask.target == Target::Table && is_cached).then(|| answer(ask, occasion))
        }));
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.chaos.as_mut().is_some_and(|rng| rng.u32(..times) == 0)
    }

    pub fn impatience(&mut self) -> impl FnMut() -> bool + use<> {
        let mut rng = self.chaos.as_mut().map(Rng::fork);
        move || rng.as_mut().is_some_and(|rng| rng.u8(..3) == 0)
    }

    pub fn promise(&mut self, promise: Promise) {
        self.promises.push_back((self.node.position(), promise));
    }

    pub fn work_while(&mut self, witness: &mut Witness, goes_on: fn(&Node<Backlog>) -> bool) -> Result<()> {
        for _ in 0..100_000 {
            if !goes_on(&self.node) {
                return Ok(());
            }
            self.proceed(witness)?;
        }
        panic!("the work never ends");
    }

    pub fn proceed(&mut self, witness: &mut Witness) -> Result<()> {
        let mut is_time_up = self.impatience();
        self.node.proceed(&mut is_time_up)?;
        self.do_chores(witness)
    }

    /// All that a server does between two records, each now and then.
    pub fn do_chores(&mut self, witness: &mut Witness) -> Result<()> {
        self.cut_frames();
        if self.one_in(2) && (self.script.mode == Mode::Free || self.node.engine().is_at_rest()) {
            let (held, was_at_rest) = (self.node.engine().held_bytes(), self.node.engine().is_at_rest());
            self.node.maintain()?;
            reach("an eviction", self.node.engine().held_bytes() < held / 2);
            reach("a checkpoint within an instant", !was_at_rest && self.node.engine().is_at_rest());
        }
        if self.one_in(4) {
            let waiting = self.node.host.frames.len();
            let count = self.chaos.as_mut().map_or(waiting, |rng| rng.usize(..=waiting));
            self.commit(count, witness)?;
        }
        if self.one_in(3) {
            self.node.finish_checkpoint(&self.opened)?;
        }
        if self.one_in(12) {
            self.feed_sink(witness)?;
        }
        if self.one_in(25) {
            self.retain(witness)?;
        }
        if self.script.mode == Mode::Free && self.one_in(40) {
            self.compare_with_twin(witness)?;
        }
        Ok(())
    }

    fn cut_frames(&mut self) {
        self.node.cut_frames();
        std::mem::take(&mut self.node.host.asked)
            .into_iter()
            .for_each(|asked| self.promise(Promise::Call(asked)));
    }

    fn commit(&mut self, count: usize, witness: &mut Witness) -> Result<()> {
        let mut group: Vec<_> = self.node.host.frames.drain(..count).collect();
        self.opened.writer.commit(&mut group)?;
        let synced = self.opened.folder.log().end();
        while let Some((end, promise)) = self.promises.pop_front_if(|(end, _)| *end <= synced) {
            witness.keep(end, promise);
        }
        Ok(())
    }

    pub fn sync(&mut self, witness: &mut Witness) -> Result<()> {
        self.cut_frames();
        self.commit(self.node.host.frames.len(), witness)
    }

    pub fn feed_sink(&mut self, witness: &mut Witness) -> Result<()> {
        let log = self.opened.folder.log();
        let Some((_, (cursor, _))) =
            self.node.sinks().next().filter(|(_, (cursor, _))| cursor.position < log.end())
        else {
            return Ok(());
        };
        assert!(cursor >= witness.sink_cursor, "the sink went back");
        let mut subscription = subscribe(log, cursor, Kinds::Published);
        receive(&mut subscription, &mut witness.sunk)?;
        self.node.note_delivered(SINK.to_owned(), subscription.cursor(), false)?;
        self.promise(Promise::SinkCursor(subscription.cursor()));
        Ok(())
    }

    fn retain(&mut self, witness: &mut Witness) -> Result<()> {
        let folder = &self.opened.folder;
        witness.read_on(folder.log())?;
        folder.retain(self.wall, Retention { age_ms: 1000, bytes: 15_000 }, witness.sink_cursor.position)?;
        if self.script.drops_letters {
            self.node.set_history_start(folder.log().start());
        }
        Ok(())
    }

    /// Recovers a second node from some retained checkpoint, with other instances in memory.
    pub fn compare_with_twin(&mut self, witness: &mut Witness) -> Result<()> {
        self.sync(witness)?;
        let (folder, mut rng) =
            (&self.opened.folder, self.chaos.as_mut().map_or(Rng::with_seed(0), Rng::fork));
        let past = folder.past(rng.u64(..=folder.log().end()))?;
        let memory_bytes = if rng.bool() { 0 } else { 1 << 30 };
        let settings = Settings { memory_bytes, ..self.settings.clone() };
        let mut twin = Node::start_at(&settings, past.store.view(), past.position)?;
        assert_eq!(twin.recover(folder.log(), false)?.diverged, None);
        assert_eq!(twin.position(), self.node.position());
        assert_same("the twin's states", &snapshot(&mut twin), &snapshot(&mut self.node));
        assert!(twin.sinks().eq(self.node.sinks()));
        if !self.script.drops_letters {
            assert_same("the twin's letters", &kept_letters(&twin), &kept_letters(&self.node));
        }
        reach("a twin within an instant", !self.node.engine().is_at_rest());
        Ok(())
    }
}
