//! Builds one event in a block.

use crate::block::{Kind, Node, Record, Span, tag};
use crate::{Block, Number, Origin};

/// Why a record is not an event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Malformed {
    pub reason: String,
    /// The byte of the record at which reading failed, if one is to blame.
    pub offset: Option<usize>,
}

impl Malformed {
    #[cold]
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), offset: None }
    }

    #[cold]
    pub fn at(offset: usize, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), offset: Some(offset) }
    }
}

/// A field's name, stored in the draft that made it. Array items have the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Name {
    pub(crate) tag: u64,
    pub(crate) span: Span,
}

/// An event under construction. Dropping it without [`finish`](Self::finish) leaves the block as it was.
pub struct Draft<'a> {
    pub(crate) block: &'a mut Block,
    raw: &'a str,
    text_start: usize,
    first_node: usize,
    pub(crate) tree_start: usize,
    pub(crate) is_plain: bool,
    finished: bool,
}

impl<'a> Draft<'a> {
    #[inline]
    pub fn new(block: &'a mut Block, raw: &'a str) -> Self {
        let (text_start, first_node, tree_start) = (block.text.len(), block.nodes.len(), block.tree.len());
        block.text.push_str(raw);
        block.open.clear();
        Self { block, raw, text_start, first_node, tree_start, is_plain: false, finished: false }
    }

    /// Stores text, which costs nothing if it is a slice of the raw record.
    #[inline]
    pub(crate) fn store(&mut self, text: &str) -> Span {
        let offset = text.as_ptr().addr().wrapping_sub(self.raw.as_ptr().addr());
        if offset < self.raw.len() {
            return Span::new(self.text_start + offset, text.len());
        }
        let span = Span::new(self.block.text.len(), text.len());
        self.block.text.push_str(text);
        span
    }

    #[inline]
    pub fn name(&mut self, name: &str) -> Name {
        Name { tag: tag(name), span: self.store(name) }
    }

    #[inline]
    pub(crate) fn push(&mut self, name: Name, kind: Kind, bits: u64) {
        self.block.open.push(Node { tag: name.tag, name: name.span, kind, bits });
    }

    #[inline]
    pub fn null(&mut self, name: Name) {
        self.push(name, Kind::Null, 0);
    }

    #[inline]
    pub fn bool(&mut self, name: Name, value: bool) {
        self.push(name, Kind::Bool, u64::from(value));
    }

    #[inline(always)]
    pub fn number(&mut self, name: Name, number: Number<'_>) {
        match number {
            Number::Int(int) => self.push(name, Kind::Int, int as u64),
            Number::Float(float) => self.push(name, Kind::Float, float.to_bits()),
            Number::Big(digits) => {
                let span = self.store(digits);
                self.push(name, Kind::BigInt, span.to_bits());
            }
        }
    }

    #[inline]
    pub fn text(&mut self, name: Name, text: &str) {
        let span = self.store(text);
        self.push(name, Kind::Text, span.to_bits());
    }

    /// Where the children of a container that opens now will start.
    #[inline]
    pub(crate) fn mark(&self) -> usize {
        self.block.open.len()
    }

    /// Turns the values pushed since `mark` into one container.
    #[inline]
    pub(crate) fn close(&mut self, name: Name, kind: Kind, mark: usize) {
        let children = self.settle(mark);
        self.push(name, kind, children.to_bits());
    }

    #[inline]
    fn settle(&mut self, mark: usize) -> Span {
        let Block { nodes, open, .. } = &mut *self.block;
        let span = Span::new(nodes.len(), open.len() - mark);
        nodes.extend_from_slice(&open[mark..]);
        open.truncate(mark);
        span
    }

    /// Adds the event to the block, with the values pushed so far as its fields.
    #[inline]
    pub fn finish(mut self) {
        let fields = self.settle(0);
        let tree = Span::new(self.tree_start, self.block.tree.len() - self.tree_start);
        self.block.records.push(Record {
            raw: Span::new(self.text_start, self.raw.len()),
            first_node: self.first_node as u32,
            fields,
            tree,
            time: None,
            origin: Origin::default(),
            is_plain: self.is_plain,
        });
        self.finished = true;
    }
}

impl Drop for Draft<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.finished {
            self.block.text.truncate(self.text_start);
            self.block.nodes.truncate(self.first_node);
            self.block.tree.truncate(self.tree_start);
        }
    }
}
