//! Runs logged records again.

use std::sync::Arc;

use eventlets_store::{Frames, Log, Position};

use super::{Budget, Node};
use crate::record::{Input, Record};
use crate::{Error, Host, Id, LetterCause, Result, stride};

/// Memory is looked at after this much of the log.
const BYTES_PER_LOOK: u64 = stride(256 << 10, 1 << 10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Recovery {
    pub records: u64,
    pub events: u64,
    /// The first record that came out otherwise than it is logged, which only impure Rust hooks cause.
    pub diverged: Option<Position>,
}

impl<H: Host> Node<H> {
    /// Runs the records after the checkpoint. Compiled code cannot be had from the log, so unless
    /// `accepts_other_binary`, it refuses to give events to other code than first had them.
    pub fn recover(&mut self, log: &Arc<Log>, accepts_other_binary: bool) -> Result<Recovery> {
        let refusal = || {
            Error::Other(
                "the last server on this folder did not stop cleanly, and had other Rust eventlets than this binary. \
                 Start that binary and stop it with SIGTERM first; or pass --accept-other-binary to have this one \
                 handle the events since the last checkpoint"
                    .to_owned(),
            )
        };
        let recovery = self.rerun_log(log, Position::MAX, |node, record| {
            let runs_hooks = record.outcome.steps > 0
                || matches!(record.input, Input::Command { .. } | Input::Reply { .. } | Input::Swept { .. });
            if node.is_foreign && runs_hooks && !accepts_other_binary { Err(refusal()) } else { Ok(()) }
        })?;
        if self.is_foreign && self.has_unfinished_input() && !accepts_other_binary {
            Err(refusal())
        } else {
            Ok(recovery)
        }
    }

    /// Makes it report a [`Step`](eventlets_engine::Step) for each hook of one instance that it runs again.
    pub fn set_focus(&mut self, eventlet: &str, key: &str) {
        self.focus = Some((eventlet.to_owned(), key.into()));
        self.engine.focus(eventlet.to_owned(), key.into());
    }

    pub(crate) fn rerun_log(
        &mut self,
        log: &Arc<Log>,
        end: Position,
        mut before_each: impl FnMut(&Self, &Record) -> Result<()>,
    ) -> Result<Recovery> {
        let (mut reader, mut recovery, mut looked) =
            (log.read(self.position())?, Recovery::default(), self.position());
        self.is_rerun = true;
        let result = self.unbudgeted(|node| {
            while let Some((position, bytes)) = reader.next()?.filter(|(position, _)| *position < end) {
                let record = Record::read(position, bytes)?;
                before_each(node, &record)?;
                if !node.rerun(position, Id { position, index: record.input.event_count() }, &record)? {
                    recovery.diverged.get_or_insert(position);
                }
                (recovery.records, recovery.events) =
                    (recovery.records + 1, recovery.events + u64::from(record.input.event_count()));
                node.frames = Frames::at(reader.position());
                if reader.position() - looked > BYTES_PER_LOOK
                    || !matches!(record.input, Input::Events(_) | Input::Reply { .. })
                {
                    looked = reader.position();
                    node.maintain()?;
                }
            }
            Ok(recovery)
        });
        self.is_rerun = false;
        result
    }

    /// Says whether it came out as logged.
    pub(super) fn rerun(
        &mut self,
        position: Position,
        first: Id,
        Record { wall, from, input, outcome, .. }: &Record,
    ) -> Result<bool> {
        if matches!(input, Input::Carried) {
            return Ok(true);
        }
        let failure = |letter: &crate::Letter| match &letter.cause {
            LetterCause::Hook(letter) => Some((letter.call?, letter.error.clone())),
            _ => None,
        };
        self.wall = *wall;
        self.engine.begin_record(first.into(), Some(outcome.letters.iter().filter_map(failure).collect()));
        self.reads.begin(Some(&outcome.reads));
        self.execute(input, *from, Budget::Logged { steps: outcome.steps, is_done: outcome.is_done })?;
        self.file_letters(position, &outcome.letters);
        let again = std::mem::take(&mut self.outcome);
        Ok((again.steps, again.output_count) == (outcome.steps, outcome.output_count))
    }
}
