//! Plays a script to a server, through any number of crashes.

use std::sync::Arc;

use eventlets_engine::{Config, Question};
use eventlets_model::Millis;
use eventlets_store::Position;
use eventlets_store::sim::Machine;
use fastrand::Rng;

use super::eventlets::{ALARM, build};
use super::process::{Process, answer};
use super::reach;
use super::script::{Action, Mode, Script};
use super::witness::{Promise, Witness};
use crate::tests::support::{block_of, roomy_settings};
use crate::{Id, Idempotency, LetterCause, Node, Prepared, Receipt, Result, Settings, letters};

/// A step that the server has taken.
struct Taken {
    /// If a crash leaves less of the log, the step is sent again.
    logged_by: Position,
    receipt: Option<Receipt>,
}

pub struct Run<'a> {
    pub witness: Witness,
    script: &'a Script,
    machine: Machine,
    chaos: Option<Rng>,
    crashes_left: u8,
    taken: Vec<Taken>,
    /// Where the log was as each step began, which tells whose work a crash left unfinished.
    entered: Vec<Position>,
}

impl<'a> Run<'a> {
    pub fn new(script: &'a Script, mut chaos: Option<Rng>) -> Self {
        let machine = Machine::new(chaos.as_mut().map_or(0, |rng| rng.u64(..)));
        Self {
            witness: Witness::default(),
            script,
            machine,
            chaos,
            crashes_left: 0,
            taken: Vec::new(),
            entered: Vec::new(),
        }
    }

    /// Plays the steps before `end`. The server that it returns is idle and synced, and will not crash.
    pub fn play(&mut self, mut survivor: Option<Process<'a>>, end: usize) -> Process<'a> {
        self.crashes_left =
            self.chaos.as_mut().map_or(0, |rng| rng.u8(..=(end - self.taken.len()).min(8) as u8));
        loop {
            self.plan_crash();
            let started = survivor.take().map_or_else(|| self.start(), Ok);
            reach("a crash during recovery", started.is_err() && !self.taken.is_empty());
            match started.and_then(|mut process| self.serve(&mut process, end).map(|()| process)) {
                Ok(process) => {
                    self.machine.fail_after(u64::MAX);
                    return process;
                }
                Err(error) => assert!(self.machine.has_failed(), "{error}"),
            }
            let loses_power = self.chaos.as_mut().is_some_and(Rng::bool);
            reach(if loses_power { "a loss of power" } else { "a kill" }, true);
            if loses_power { self.machine.power_cycle() } else { self.machine.restart() }
        }
    }

    fn plan_crash(&mut self) {
        if let Some(rng) = self.chaos.as_mut().filter(|_| self.crashes_left > 0) {
            self.crashes_left -= 1;
            let within = [12, 50, 150][rng.usize(..3)];
            self.machine.fail_after(rng.u64(..within));
        }
    }

    fn settings(&mut self) -> Settings {
        let config = Config {
            mailbox_events: Some(self.script.mailbox_events),
            time_fields: vec!["at".to_owned()],
            ..Config::default()
        };
        let roomy = Settings { config, ..roomy_settings(Arc::new(build)) };
        let Some(rng) = &mut self.chaos else { return roomy };
        Settings {
            memory_bytes: [0, 3000, 10_000, 1 << 30][rng.usize(..4)],
            checkpoint_bytes: [300, 3000, u64::MAX][rng.usize(..3)],
            checkpoint_ms: [200, Millis::MAX][rng.usize(..2)],
            ..roomy
        }
    }

    fn start(&mut self) -> Result<Process<'a>> {
        let (settings, chaos) = (self.settings(), self.chaos.as_mut().map(Rng::fork));
        let mut process = Process::start(&self.machine, self.script, settings, chaos)?;
        let end = process.node.position();
        assert!(end >= self.witness.acknowledged, "what was acknowledged is lost");
        let survived = self.taken.partition_point(|taken| taken.logged_by <= end);
        reach("a step sent again", survived < self.taken.len());
        self.taken.truncate(survived);
        for (index, Taken { receipt, logged_by }) in self.taken.iter().enumerate() {
            assert_eq!(process.node.receipt_for(&prepare(&process, index, &[]))?, *receipt);
            reach(
                "a batch logged but not acknowledged",
                receipt.is_some() && *logged_by > self.witness.acknowledged,
            );
        }
        self.entered.truncate(self.entered.partition_point(|&position| position < end).max(survived));
        process.enter_step(self.entered.len().saturating_sub(1));
        assert!(process.node.begin(self.script.clock)?);
        Ok(process)
    }

    fn serve(&mut self, process: &mut Process<'a>, end: usize) -> Result<()> {
        while self.taken.len() < end {
            self.pause_between_inputs(process)?;
            process.enter_step(self.taken.len());
            self.entered.resize(self.taken.len() + 1, process.node.position());
            let mut is_time_up = process.impatience();
            process.node.tick(&mut is_time_up)?;
            self.pause_between_inputs(process)?;
            let taken = self.take(process, self.taken.len())?;
            self.taken.push(taken);
            process.promise(Promise::Acknowledgement);
            process.do_chores(&mut self.witness)?;
        }
        process.work_while(&mut self.witness, Node::is_busy)?;
        process.sync(&mut self.witness)?;
        process.feed_sink(&mut self.witness)?;
        process.sync(&mut self.witness)?;
        self.witness.read_on(process.opened.folder.log())
    }

    fn pause_between_inputs(&mut self, process: &mut Process<'a>) -> Result<()> {
        if self.script.mode == Mode::Orderly {
            return process.work_while(&mut self.witness, Node::is_busy);
        }
        while process.node.is_busy() && process.one_in(2) {
            process.proceed(&mut self.witness)?;
        }
        process.work_while(&mut self.witness, Node::is_sweeping)
    }

    fn take(&mut self, process: &mut Process<'a>, index: usize) -> Result<Taken> {
        let action = &self.script.steps[index].1;
        match action {
            Action::Events { .. } | Action::Advance(_) => {
                process.work_while(&mut self.witness, Node::is_busy)?
            }
            Action::Deploy { .. } => process.work_while(&mut self.witness, Node::has_unfinished_input)?,
            _ => reach("an input into unfinished work", process.node.has_unfinished_input()),
        }
        let (before, mut is_time_up, mut receipt) = (process.node.position(), process.impatience(), None);
        match action {
            Action::Events { events, has_unreadable } => {
                let mut prepared = prepare(process, index, events);
                let unreadable =
                    LetterCause::Unreadable { error: "bad".into(), line: 1, column: None, raw: vec![0xff] };
                prepared.unreadable.extend(has_unreadable.then_some(unreadable));
                assert_eq!(process.node.receipt_for(&prepared)?, None);
                receipt = Some(process.node.take_events(prepared, &mut is_time_up)?);
            }
            Action::Advance(time) => process.node.advance(*time, &mut is_time_up)?,
            Action::Command(eventlet, key, command) => {
                let obeyed = process.node.command(eventlet, key.clone(), command.clone())?;
                reach("a command before the clock starts", obeyed.is_ok() && process.node.now().is_none());
            }
            Action::Sweep(orders) => process.node.sweep(orders.clone())?,
            Action::Deploy { files, migrates } => {
                let is_at_rest = process.node.engine().is_at_rest();
                let deployed = process.node.vet_and_deploy(&process.settings.builder, files, *migrates);
                reach("a refused upgrade", deployed.is_err());
                reach("an upgrade", process.node.is_sweeping());
                assert!(deployed.is_ok() || !is_at_rest || process.node.position() == before);
            }
            Action::Reply(pick) => {
                let open = process.node.open_questions();
                if let Some(question) = open.get(pick % open.len().max(1)) {
                    reach("a reply out of order", question.id != open[0].id);
                    self.reply(process, question)?;
                }
            }
            Action::ReplyToAll => self.reply_to_all(process)?,
            Action::Retry(pick) | Action::Discard(pick) => {
                let papers = process.node.papers();
                let mut kept = letters(&papers, Id::default()).collect::<Result<Vec<_>>>()?;
                kept.retain(
                    |(_, letter)| !matches!(&letter.cause, LetterCause::Hook(of) if of.eventlet == ALARM),
                );
                match (kept.get(pick % kept.len().max(1)).cloned(), action) {
                    (Some((id, letter)), Action::Retry(_)) => {
                        reach("a retry", process.node.retry(id, letter)?.is_ok())
                    }
                    (Some((id, _)), _) => process.node.discard(id)?,
                    (None, _) => {}
                }
            }
        }
        // A retry counts with its first record, and all else with its last.
        let end = process.node.position();
        Ok(Taken {
            logged_by: if matches!(action, Action::Retry(_)) { end.min(before + 1) } else { end },
            receipt,
        })
    }

    fn reply_to_all(&mut self, process: &mut Process<'a>) -> Result<()> {
        loop {
            let Some(question) = process.node.open_questions().pop() else {
                if !process.node.is_busy() {
                    return Ok(());
                }
                process.work_while(&mut self.witness, Node::is_busy)?;
                continue;
            };
            self.reply(process, &question)?;
            process.do_chores(&mut self.witness)?;
            self.pause_between_inputs(process)?;
        }
    }

    fn reply(&mut self, process: &mut Process<'a>, question: &Question) -> Result<()> {
        if !self.witness.calls.contains_key(&question.id) {
            process.sync(&mut self.witness)?;
        }
        assert!(self.witness.calls.contains_key(&question.id), "{question:?} was never asked");
        let answer = answer(&question.ask, question.id);
        reach("a failed call", answer.is_err());
        process.node.reply(question.clone(), answer)?;
        process.promise(Promise::Replied(question.id));
        let end = process.node.position();
        process.node.reply(question.clone(), Ok("\"again\"".to_owned()))?;
        assert_eq!(process.node.position(), end, "a second reply was logged");
        Ok(())
    }
}

fn prepare(process: &Process<'_>, step: usize, events: &[String]) -> Prepared {
    let mut prepared = Prepared::new(process.node.engine().app(), block_of(events));
    prepared.idempotency = Some(Idempotency { key: step.to_string().into(), body: step as u64 });
    prepared
}
