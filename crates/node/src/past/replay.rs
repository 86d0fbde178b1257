//! Gives stored inputs to other code.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask, Monitor};
use eventlets_model::{Block, Millis, excerpt};
use eventlets_store::{FIRST_POSITION, Folder, Position, Store};

use super::tally::Tally;
use super::{Comparison, Past, Scratch, logged_replies};
use crate::record::{Input, Record};
use crate::{Files, Node, Notice, Order, Prepared, Result};

/// The bound on the logged replies, and on the events that differ so far.
pub(super) const MAX_HELD_BYTES: usize = 128 << 20;

/// The error is a refusal.
type Verdict<T> = Result<std::result::Result<T, String>>;

/// The logged answers. Equal asks get theirs in order, and then the last again.
#[derive(Default)]
pub struct Replies {
    by_ask: HashMap<Ask, VecDeque<Answer>>,
    bytes: usize,
}

impl Replies {
    /// Says whether there is room for more.
    pub fn add(&mut self, ask: Ask, answer: Answer) -> bool {
        self.bytes += 128 + ask.request.len() + answer.as_ref().map_or_else(String::len, String::len);
        self.by_ask.entry(ask).or_default().push_back(answer);
        self.bytes < MAX_HELD_BYTES
    }

    fn answer(&mut self, ask: &Ask) -> Answer {
        let next = self.by_ask.get_mut(ask).and_then(|answers| {
            if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() }
        });
        next.unwrap_or_else(|| {
            Err(format!(
                "a replay asks no one, and `{}` has no logged answer to {}",
                ask.name,
                excerpt(&ask.request)
            ))
        })
    }
}

fn too_much(what: &str) -> String {
    format!("{what} exceed {} MiB; replay less history, with a later `from`", MAX_HELD_BYTES >> 20)
}

type Counter = Box<dyn FnMut(Notice<'_>)>;

/// Other code at work on past state. After each input, [`finish`](Self::finish).
pub struct Trial<'a> {
    pub node: Node<Scratch<Counter>>,
    /// The clock at its start.
    pub since: Option<Millis>,
    past: &'a Past<'a>,
    tally: Rc<RefCell<Tally>>,
}

impl<'a> Trial<'a> {
    /// `store` is the state as of a position. The code takes over at the time that comes with that, or at once.
    pub fn begin(
        past: &'a Past<'a>,
        store: Arc<dyn Store>,
        (position, time): (Position, Option<Millis>),
        app: Arc<App>,
        mut replies: Replies,
    ) -> Verdict<Self> {
        if replies.bytes >= MAX_HELD_BYTES {
            return Ok(Err(too_much("the logged replies")));
        }
        let tally = Rc::<RefCell<Tally>>::default();
        let counted = tally.clone();
        let node = past.open(
            store,
            position,
            None,
            Box::new(move |notice: Notice<'_>| counted.borrow_mut().notice(notice)) as Counter,
        )?;
        let mut trial = Self { since: node.now(), node, past, tally };
        let mut open = Vec::new();
        for (target, name) in trial.node.questioned()? {
            open.extend(
                trial
                    .node
                    .questions(target, &name, 0, usize::MAX)?
                    .into_iter()
                    .map(|question| (replies.answer(&question.ask), question)),
            );
        }
        trial.node.set_oracle(Box::new(move |ask| Some(replies.answer(ask))));
        trial.finish()?;
        time.map_or(Ok(()), |time| trial.node.advance(time, &mut || false))?;
        open.into_iter().try_for_each(|(answer, question)| trial.node.reply(question, answer))?;
        let verdict = trial.deploy(app)?;
        Ok(verdict.map(|()| trial).map_err(|refusal| {
            format!("the code cannot take over the state at the start of the replay: {refusal}")
        }))
    }

    fn deploy(&mut self, app: Arc<App>) -> Verdict<()> {
        let mut vetting = match self.node.vet(app, true)? {
            Ok(vetting) => vetting,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Err(refusal) = vetting.complete(&mut || self.past.go_on())? {
            return Ok(Err(refusal));
        }
        self.node.deploy(vetting, &Files::new(), Vec::new(), None)?;
        self.finish().map(Ok)
    }

    /// Counts an event that was published at the time.
    pub fn expect(&self, line: &[u8]) {
        self.tally.borrow_mut().count(line, -1);
    }

    /// Counts the dead letters of a partition's record, if it is of one of these epochs.
    pub fn expect_letters(&self, record: &[u8], epochs: &std::ops::RangeInclusive<u64>) -> Result<()> {
        let Record { turn, outcome, .. } = Record::read(0, record)?;
        outcome
            .letters
            .iter()
            .filter(|_| turn.is_some_and(|turn| epochs.contains(&turn.epoch)))
            .for_each(|letter| self.tally.borrow_mut().count_letter(letter, -1));
        Ok(())
    }

    /// Forgets both sides so far.
    pub fn count_afresh(&self) {
        self.tally.take();
    }

    pub fn has_reached_start(&self) -> bool {
        self.past.from.is_none_or(|from| self.node.engine().now() >= from)
    }

    pub fn take_events(&mut self, decode: impl FnOnce(&mut Block) -> Result<()>) -> Result<()> {
        let mut block = self.node.take_spare_blocks().next().unwrap_or_default();
        decode(&mut block)?;
        self.node.take_events(Prepared::new(self.node.engine().app(), block), &mut || true).map(drop)
    }

    pub fn sweep(&mut self, mut orders: Vec<Order>) -> Result<()> {
        // The code under trial is never undeployed.
        orders.iter_mut().for_each(|order| _ = order.monitor.take_if(|monitor| *monitor == Monitor::Closed));
        self.node.sweep(orders)
    }

    pub fn finish(&mut self) -> Result<()> {
        loop {
            self.past.go_on()?;
            if self.node.unlogged_bytes() > 1 << 20 {
                self.node.take_frames();
                self.node.maintain()?;
            }
            if !self.node.is_busy() {
                return Ok(());
            }
            let mut looks = 0..64;
            self.node.proceed(&mut || looks.next().is_none())?;
        }
    }

    /// Why it cannot go on, if so.
    pub fn refusal(&self) -> Option<String> {
        self.tally.borrow().is_full().then(|| too_much("the differences"))
    }

    pub fn conclude(self, limit: usize) -> Comparison {
        Comparison { since: self.since.max(self.past.from), ..self.tally.take().conclude(limit) }
    }

    /// What the old code asked for or failed at is left out: the new code asks and fails for itself.
    fn feed(&mut self, position: Position, record: Record) -> Result<()> {
        self.node.set_wall(record.wall);
        if !matches!(record.input, Input::Proceed) && self.node.now().is_some_and(|now| now < record.from) {
            self.node.advance(record.from, &mut || true)?;
            self.finish()?;
        }
        match record.input {
            Input::Begin(clock) => _ = self.node.begin(clock)?,
            Input::Events(batch) => self.take_events(|block| batch.decode(position, block))?,
            Input::Advance(time) => self.node.advance(time, &mut || true)?,
            Input::Command { eventlet, key, command, retried: None } => {
                _ = self.node.command(&eventlet, key, command)?
            }
            Input::Sweep(orders) => self.sweep(orders)?,
            _ => {}
        }
        self.finish()
    }
}

impl Past<'_> {
    pub fn replay(&self, folder: &Arc<Folder>, app: Arc<App>, limit: usize) -> Verdict<Comparison> {
        let (log, start, mut replies) = (folder.log(), self.checkpoint(folder)?, Replies::default());
        let (mut reader, end) = (log.read(start.position)?, log.end());
        logged_replies(log, start.position, |ask, answer| replies.add(ask, answer))?;
        let mut trial = match Trial::begin(self, start.store, (start.position, None), app, replies)? {
            Ok(trial) => trial,
            Err(refusal) => return Ok(Err(refusal)),
        };
        trial.since.take_if(|_| start.position == FIRST_POSITION);

        let (mut is_reached, mut is_between_inputs) = (trial.has_reached_start(), false);
        while let Some((position, bytes)) = reader.next()?.filter(|(position, _)| *position < end) {
            let record = Record::read(position, bytes)?;
            // An input and its consequences are counted together or not at all, however many records they take.
            let begins_input = match record.input {
                Input::Events(_) | Input::Advance(_) => true,
                Input::Command { .. } | Input::Sweep(_) => is_between_inputs,
                Input::Carried => continue,
                _ => false,
            };
            if begins_input && !is_reached {
                trial.count_afresh();
            }
            if matches!(record.input, Input::Events(_) | Input::Advance(_) | Input::Proceed) {
                is_between_inputs = record.outcome.is_done;
            }
            record.outcome.outputs().for_each(|output| trial.expect(output.line));
            record
                .outcome
                .letters
                .iter()
                .for_each(|letter| trial.tally.borrow_mut().count_letter(letter, -1));
            trial.feed(position, record)?;
            is_reached |= begins_input && trial.has_reached_start();
            if let Some(refusal) = trial.refusal() {
                return Ok(Err(refusal));
            }
        }
        if !is_reached {
            trial.count_afresh();
        }
        Ok(Ok(trial.conclude(limit)))
    }
}
