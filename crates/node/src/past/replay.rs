//! Gives stored inputs to other code, and compares what that publishes with what was published.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask, Monitor, Progress};
use eventlets_model::{Millis, excerpt};
use eventlets_store::Position;

use super::{Past, logged_replies};
use crate::record::{Input, Record};
use crate::{Error, Files, Host, Letter, LetterCause, Node, Notice, Order, Prepared, Result};

/// The bound on the logged replies, and on the events that differ so far.
const MAX_HELD_BYTES: usize = 128 << 20;
const MAX_ERRORS: usize = 10;

#[derive(Default)]
pub struct Comparison {
    pub same: u64,
    pub removed: u64,
    pub added: u64,
    /// The first few in the order of the log: whether the event is added, and its JSON.
    pub differences: Vec<(bool, Vec<u8>)>,
    /// Those that the history does not have, and their first few errors.
    pub dead_letters: u64,
    pub errors: Vec<String>,
    pub since: Option<Millis>,
}

/// Equal events cancel out, however far apart the two sides have them.
#[derive(Default)]
struct Tally {
    comparison: Comparison,
    /// By event: its turn, and how many more the new code has.
    unmatched: HashMap<Vec<u8>, (u64, i64)>,
    /// By time and place: how many more the new code has, and its error.
    letters: BTreeMap<(Millis, String), (i64, String)>,
    unmatched_bytes: usize,
    turn: u64,
}

impl Tally {
    fn count(&mut self, line: &[u8], side: i64) {
        self.turn += 1;
        let Some((_, surplus)) = self.unmatched.get_mut(line) else {
            self.unmatched_bytes += line.len() + 64;
            self.unmatched.insert(line.to_vec(), (self.turn, side));
            return;
        };
        self.comparison.same += u64::from(surplus.signum() != side);
        *surplus += side;
        if *surplus == 0 {
            self.unmatched_bytes -= line.len() + 64;
            self.unmatched.remove(line);
        }
    }

    fn notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Published(line) => self.count(line, 1),
            Notice::Letter(_, letter) => self.count_letter(letter, 1),
            _ => {}
        }
    }

    fn count_letter(&mut self, letter: &Letter, side: i64) {
        let (place, error) = match &letter.cause {
            LetterCause::Hook(failed) => {
                (format!("{} {} {}", failed.eventlet, failed.hook, failed.key.text), &failed.error)
            }
            LetterCause::Fault(fault) => (String::new(), fault),
            LetterCause::Unreadable { .. } => return,
        };
        let (key, bytes) = ((letter.time, place), |(_, place): &(Millis, String), error: &str| {
            96 + place.len() + error.len()
        });
        let (surplus, kept) = self
            .letters
            .remove(&key)
            .inspect(|(_, kept)| self.unmatched_bytes -= bytes(&key, kept))
            .unwrap_or_default();
        if surplus + side != 0 {
            let error = if side > 0 { error.to_string() } else { kept };
            self.unmatched_bytes += bytes(&key, &error);
            self.letters.insert(key, (surplus + side, error));
        }
    }

    fn conclude(mut self, limit: usize) -> Comparison {
        for (surplus, error) in self.letters.into_values().filter(|(surplus, _)| *surplus > 0) {
            let Comparison { dead_letters, errors, .. } = &mut self.comparison;
            *dead_letters += surplus.unsigned_abs();
            errors.extend((errors.len() < MAX_ERRORS && !errors.contains(&error)).then_some(error));
        }
        let mut unmatched: Vec<_> = self.unmatched.into_iter().collect();
        unmatched.sort_unstable_by_key(|(_, (turn, _))| *turn);
        for (line, (_, surplus)) in unmatched {
            let Comparison { added, removed, differences, .. } = &mut self.comparison;
            *(if surplus > 0 { added } else { removed }) += surplus.unsigned_abs();
            let shown = (surplus.unsigned_abs() as usize).min(limit - differences.len());
            differences.extend(std::iter::repeat_n((surplus > 0, line), shown));
        }
        self.comparison
    }
}

/// Equal asks get their answers in order, and then the last again.
#[derive(Clone, Default)]
struct Replies(Rc<RefCell<HashMap<Ask, VecDeque<Answer>>>>);

impl Replies {
    fn answer(&self, ask: &Ask) -> Answer {
        let mut replies = self.0.borrow_mut();
        let next = replies.get_mut(ask).and_then(|answers| {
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

impl Past<'_> {
    /// The inner error is a refusal.
    pub fn replay(&self, app: Arc<App>, limit: usize) -> Result<std::result::Result<Comparison, String>> {
        let (tally, log) = (RefCell::new(Tally::default()), self.folder.log());
        let (mut node, since) = self.open(|notice| tally.borrow_mut().notice(notice))?;
        let (mut reader, end) = (log.read(node.position())?, log.end());

        let (replies, mut bytes) = (Replies::default(), 0);
        logged_replies(log, node.position(), |ask, answer| {
            bytes += 128 + ask.request.len() + answer.as_ref().map_or_else(String::len, String::len);
            replies.0.borrow_mut().entry(ask).or_default().push_back(answer);
            bytes < MAX_HELD_BYTES
        })?;
        if bytes >= MAX_HELD_BYTES {
            return Ok(Err(too_much("the logged replies")));
        }
        let oracle = replies.clone();
        node.set_oracle(Box::new(move |ask| Some(oracle.answer(ask))));
        self.finish(&mut node)?;
        for (target, name) in node.questioned()? {
            for question in node.questions(target, &name, 0, usize::MAX)? {
                let answer = replies.answer(&question.ask);
                node.reply(question, answer)?;
            }
        }
        if let Err(refusal) = self.deploy(&mut node, app)? {
            return Ok(Err(format!(
                "the code cannot take over the state at the start of the replay: {refusal}"
            )));
        }

        let (mut is_reached, mut is_between_inputs) = (self.has_reached_start(&node), false);
        while let Some((position, bytes)) = reader.next()?.filter(|(position, _)| *position < end) {
            let record = Record::read(position, bytes)?;
            // An input and its consequences are counted together or not at all, however many records they take.
            let begins_input = match record.input {
                Input::Events(_) | Input::Advance(_) => true,
                Input::Command { .. } | Input::Sweep(_) => is_between_inputs,
                _ => false,
            };
            if begins_input && !is_reached {
                tally.take();
            }
            if matches!(record.input, Input::Events(_) | Input::Advance(_) | Input::Proceed) {
                is_between_inputs = record.outcome.is_done;
            }
            record.outcome.outputs().for_each(|output| tally.borrow_mut().count(output.line, -1));
            record.outcome.letters.iter().for_each(|letter| tally.borrow_mut().count_letter(letter, -1));
            self.feed(&mut node, position, record)?;
            is_reached |= begins_input && self.has_reached_start(&node);
            if tally.borrow().unmatched_bytes > MAX_HELD_BYTES {
                return Ok(Err(too_much("the differences")));
            }
        }
        drop(node);
        let tally = if is_reached { tally.into_inner() } else { Tally::default() };
        Ok(Ok(Comparison { since: since.max(self.from), ..tally.conclude(limit) }))
    }

    fn has_reached_start(&self, node: &Node<impl Host>) -> bool {
        self.from.is_none_or(|from| node.engine().now() >= from)
    }

    fn deploy(&self, node: &mut Node<impl Host>, app: Arc<App>) -> Result<std::result::Result<(), String>> {
        let mut vetting = match node.vet(app, true)? {
            Ok(vetting) => vetting,
            Err(refusal) => return Ok(Err(refusal)),
        };
        loop {
            match vetting.step()? {
                Ok(Progress::More) => self.go_on()?,
                Ok(Progress::Done) => break,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        node.deploy(vetting, &Files::new(), Vec::new(), None)?;
        self.finish(node).map(Ok)
    }

    /// What the old code asked for or failed at is left out: the new code asks and fails for itself.
    fn feed(&self, node: &mut Node<impl Host>, position: Position, record: Record) -> Result<()> {
        node.set_wall(record.wall);
        if !matches!(record.input, Input::Proceed) && node.now().is_some_and(|now| now < record.from) {
            node.advance(record.from, &mut || true)?;
            self.finish(node)?;
        }
        match record.input {
            Input::Begin(clock) => _ = node.begin(clock)?,
            Input::Events(batch) => {
                let mut block = node.take_spare_blocks().next().unwrap_or_default();
                batch.decode(position, &mut block)?;
                node.take_events(Prepared::new(node.engine().app(), block), &mut || true)?;
            }
            Input::Advance(time) => node.advance(time, &mut || true)?,
            Input::Command { eventlet, key, command, retried: None } => {
                _ = node.command(&eventlet, key, command)?
            }
            Input::Sweep(mut orders) => {
                // The code under trial is never undeployed.
                orders.iter_mut().for_each(|order: &mut Order| {
                    _ = order.monitor.take_if(|monitor| *monitor == Monitor::Closed)
                });
                node.sweep(orders)?;
            }
            _ => {}
        }
        self.finish(node)
    }

    fn finish(&self, node: &mut Node<impl Host>) -> std::result::Result<(), Error> {
        loop {
            self.go_on()?;
            if node.unlogged_bytes() > 1 << 20 {
                node.take_frames();
                node.maintain()?;
            }
            if !node.is_busy() {
                return Ok(());
            }
            let mut looks = 0..64;
            node.proceed(&mut || looks.next().is_none())?;
        }
    }
}
