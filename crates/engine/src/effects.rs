//! What an engine hands back.

use std::ops::Range;

use compact_str::CompactString;
use eventlets_model::{Diagnostic, Event, Key, KeyBuf, Millis, Origin, OwnedEvent};
use serde::{Deserialize, Serialize};

use crate::{Hook, Question};

/// What an engine is working on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Clock,
    /// The input with this position.
    Input(u64),
    End,
}

/// Orders the effects of independent partitions as one engine would have made them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub(crate) at: Millis,
    pub(crate) cause: Cause,
    pub(crate) key: CompactString,
}

impl Stamp {
    pub fn time(&self) -> Millis {
        self.at
    }

    /// The position of the input that led to it, unless the clock did.
    pub fn input(&self) -> Option<u64> {
        if let Cause::Input(position) = self.cause { Some(position) } else { None }
    }
}

/// A hook that failed, or an event that could not be kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    pub eventlet: String,
    pub key: KeyBuf,
    /// As [`Hook::label`] gives it.
    pub hook: String,
    pub error: Diagnostic,
    /// The event that the hook ran for.
    pub event: Option<OwnedEvent>,
    /// Which call of a hook failed, counted from [`Engine::begin_record`](crate::Engine::begin_record).
    pub call: Option<u64>,
}

impl DeadLetter {
    pub(crate) fn new(
        eventlet: &str,
        key: Key<'_>,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        error: Diagnostic,
    ) -> Self {
        let (eventlet, event) = (eventlet.to_owned(), event.map(OwnedEvent::from));
        Self { eventlet, key: key.into(), hook: hook.label(), error, event, call: None }
    }

    /// The hook's name alone.
    pub fn hook_name(&self) -> &str {
        self.hook.split(':').next().unwrap_or_default()
    }
}

/// What made a hook run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Trigger {
    Event(Origin),
    /// As [`Hook::label`] gives it.
    Hook(String),
}

/// Who published an event, and why.
pub struct Source {
    /// Its index in the app.
    pub eventlet: u32,
    pub key: KeyBuf,
    pub time: Millis,
    pub trigger: Trigger,
}

/// One run of a hook of the instance in [focus](crate::Engine::focus).
#[derive(Clone, Debug)]
pub struct Step {
    pub time: Millis,
    pub hook: String,
    pub event: Option<OwnedEvent>,
    /// The state as JSON, where there is one.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    pub published: Vec<(Origin, Vec<u8>)>,
    pub error: Option<Diagnostic>,
    pub waits_for: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Report {
    DeadLetter(DeadLetter),
    /// A line that a hook logged.
    Log(String),
    /// The app is at fault in a way that more input cannot mend. The engine can go on.
    Fault(Diagnostic),
}

pub enum Effect<'a> {
    /// An event, as one line of JSON with its line end.
    Published(&'a [u8]),
    /// The same, of one that is not for the output.
    Internal(&'a [u8]),
    Report(&'a Report),
}

enum Entry {
    Published(Range<usize>),
    Internal(Range<usize>),
    Report(Box<Report>),
}

/// Effects in the order they happened.
#[derive(Default)]
pub struct Effects {
    pub(crate) lines: Vec<u8>,
    entries: Vec<(Stamp, Entry)>,
    /// One for each published event, in an engine with a shelf. In a cluster, the internal ones have one too.
    pub sources: Vec<Source>,
    pub questions: Vec<Question>,
    pub steps: Vec<Step>,
}

impl Effects {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it is time for the driver to take them.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.lines.len() >= 128 << 10 || self.entries.len() >= 2048
    }

    #[inline]
    pub fn stamp(&self, index: usize) -> &Stamp {
        &self.entries[index].0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Effect<'_> {
        match &self.entries[index].1 {
            Entry::Published(range) => Effect::Published(&self.lines[range.clone()]),
            Entry::Internal(range) => Effect::Internal(&self.lines[range.clone()]),
            Entry::Report(report) => Effect::Report(report),
        }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.entries.clear();
        self.sources.clear();
        self.questions.clear();
        self.steps.clear();
    }

    #[inline]
    pub(crate) fn publish(&mut self, stamp: Stamp, line: Range<usize>, is_output: bool) {
        self.entries.push((stamp, if is_output { Entry::Published(line) } else { Entry::Internal(line) }));
    }

    pub(crate) fn report(&mut self, stamp: Stamp, report: Report) {
        self.entries.push((stamp, Entry::Report(Box::new(report))));
    }
}
