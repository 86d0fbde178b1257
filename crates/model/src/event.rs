//! One event, borrowed or owned.

use crate::block::Record;
use crate::xml::Tree;
use crate::{Block, Fields, Millis, StoredEvent, Value};

/// Where an event was read. In a run, published events have the default. In a server it is the
/// event's id: `line` is the position of its record in the log, and `source` its index there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    /// The index of the input.
    pub source: u32,
    /// The line on which the record starts, from 1.
    pub line: u64,
}

impl Origin {
    pub fn is_published(self) -> bool {
        self.line == 0
    }
}

/// A view of one event in a [`Block`].
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) block: &'a Block,
    pub(crate) record: &'a Record,
}

impl<'a> Event<'a> {
    #[inline]
    pub fn fields(self) -> Fields<'a> {
        Fields { block: self.block, span: self.record.fields }
    }

    #[inline(always)]
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.fields().get(name)
    }

    /// Its `type`, if that is text.
    #[inline]
    pub fn type_name(self) -> Option<&'a str> {
        self.get("type")?.as_text()
    }

    /// The text that the event was read from.
    pub fn raw(self) -> &'a str {
        self.block.str(self.record.raw)
    }

    /// The event's own time, if it has one.
    #[inline]
    pub fn time(self) -> Option<Millis> {
        self.record.time
    }

    pub fn origin(self) -> Origin {
        self.record.origin
    }

    /// The document of an XML event, if it was decoded with one.
    #[inline]
    pub fn tree(self) -> Option<Tree<'a>> {
        let nodes = &self.block.tree[self.record.tree.range()];
        (!nodes.is_empty()).then_some(Tree { text: &self.block.text, nodes })
    }
}

impl std::fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", Value::Object(self.fields()))
    }
}

/// An event that outlives the block it was decoded in.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(into = "StoredEvent", try_from = "StoredEvent")]
pub struct OwnedEvent(pub(crate) Box<Block>);

impl OwnedEvent {
    pub fn event(&self) -> Event<'_> {
        self.0.event(0)
    }
}

impl From<Event<'_>> for OwnedEvent {
    fn from(event: Event<'_>) -> Self {
        let mut block = Box::<Block>::default();
        block.push(event);
        Self(block)
    }
}
