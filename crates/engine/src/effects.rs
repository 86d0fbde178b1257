//! What an engine hands back.

use std::ops::Range;

use compact_str::CompactString;
use eventlets_model::{Diagnostic, Event, Key, KeyBuf, Millis, Origin};

use crate::Hook;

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
}

/// A hook that failed, or an event that could not be kept.
#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub eventlet: String,
    pub key: KeyBuf,
    pub hook: &'static str,
    pub error: Diagnostic,
    /// The origin and source text of the event that the hook ran for.
    pub event: Option<(Origin, String)>,
}

impl DeadLetter {
    pub(crate) fn new(
        eventlet: &str,
        key: Key<'_>,
        hook: Hook<'_>,
        event: Option<Event<'_>>,
        error: Diagnostic,
    ) -> Self {
        let event = event.map(|event| (event.origin(), event.raw().to_owned()));
        Self { eventlet: eventlet.to_owned(), key: key.into(), hook: hook.name(), error, event }
    }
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
    Report(&'a Report),
}

enum Entry {
    Published(Range<usize>),
    Report(Box<Report>),
}

/// Effects in the order they happened.
#[derive(Default)]
pub struct Effects {
    pub(crate) lines: Vec<u8>,
    entries: Vec<(Stamp, Entry)>,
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
            Entry::Report(report) => Effect::Report(report),
        }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.entries.clear();
    }

    #[inline]
    pub(crate) fn publish(&mut self, stamp: Stamp, line: Range<usize>) {
        self.entries.push((stamp, Entry::Published(line)));
    }

    pub(crate) fn report(&mut self, stamp: Stamp, report: Report) {
        self.entries.push((stamp, Entry::Report(Box::new(report))));
    }
}
