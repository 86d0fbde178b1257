//! Flat storage for a run of decoded events.

use std::ops::Range;

use crate::json::FlatReader;
use crate::xml::{Templates, TreeNode};
use crate::{Event, Field, Millis, Origin, Value, prefetch};

/// A range of a block's text or nodes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn to_bits(self) -> u64 {
        u64::from(self.start) | u64::from(self.len) << 32
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { start: bits as u32, len: (bits >> 32) as u32 }
    }

    pub fn shifted(self, by: u32) -> Self {
        Self { start: self.start.wrapping_add(by), len: self.len }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    BigInt,
    Float,
    Text,
    Array,
    Object,
}

/// One value. The children of a container lie side by side, before it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub tag: u64,
    /// The value itself, or the [`Span`] of its text or children.
    pub bits: u64,
    pub name: Span,
    pub kind: Kind,
}

/// Names up to this long are told apart by their tag alone.
pub(crate) const TAGGED_BYTES: usize = 7;

/// Packs a name's length and first bytes into one word, so that most comparisons are one instruction.
#[inline(always)]
pub(crate) fn tag(name: &str) -> u64 {
    let bytes = name.as_bytes();
    let len = bytes.len();
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    let four = |at: usize| {
        u64::from(bytes[at..].first_chunk().map_or(0, |four| u32::from_le_bytes(*four))) << (8 * at)
    };
    let word = match len {
        0 => 0,
        1..4 => byte(0) | byte(len / 2) | byte(len - 1),
        _ => four(0) | four(len.min(8) - 4),
    };
    tag_of_word(word, len)
}

/// The tag of a name that starts with the bytes of `word`.
#[inline(always)]
pub(crate) fn tag_of_word(word: u64, len: usize) -> u64 {
    (word & !(u64::MAX << (8 * len.min(TAGGED_BYTES)))) | (len.min(255) as u64) << 56
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    /// The source text. Text that decoding had to make up follows it.
    pub raw: Span,
    pub first_node: u32,
    /// The top-level fields, which are the record's last nodes.
    pub fields: Span,
    pub tree: Span,
    pub time: Option<Millis>,
    pub origin: Origin,
    /// Whether the fields are just what reading the source text as JSON gives.
    pub is_plain: bool,
}

/// Decoded events that share their buffers. A block holds less than 4 GiB of text.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub(crate) text: String,
    pub(crate) nodes: Vec<Node>,
    pub(crate) tree: Vec<TreeNode>,
    pub(crate) records: Vec<Record>,
    pub(crate) views: Vec<Record>,
    /// Values whose container is still open, kept here for reuse between drafts.
    pub(crate) open: Vec<Node>,
    /// What the readers remember of earlier events, to read the next ones faster.
    flat: Option<Box<FlatReader>>,
    pub(crate) templates: Option<Box<Templates>>,
}

impl Block {
    #[inline]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    #[inline]
    pub fn event(&self, index: usize) -> Event<'_> {
        Event { block: self, record: &self.records[index] }
    }

    #[inline]
    pub fn last(&self) -> Option<Event<'_>> {
        self.records.last().map(|record| Event { block: self, record })
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        self.events_from(0)
    }

    #[inline]
    pub fn events_from(&self, start: usize) -> impl ExactSizeIterator<Item = Event<'_>> {
        self.records[start..].iter().map(|record| Event { block: self, record })
    }

    /// Hints that an event will be read soon.
    #[inline]
    pub fn warm(&self, index: usize) {
        let Some(record) = self.records.get(index) else { return };
        prefetch(self.nodes.get(record.fields.start as usize..).and_then(<[Node]>::first_chunk::<3>));
        prefetch(self.nodes.get(record.fields.range().end.wrapping_sub(1)));
        prefetch(self.text.as_bytes().get(record.raw.start as usize..).and_then(<[u8]>::first_chunk::<32>));
    }

    /// Empties the block and keeps its buffers.
    pub fn clear(&mut self) {
        self.text.clear();
        self.nodes.clear();
        self.tree.clear();
        self.records.clear();
        self.views.clear();
    }

    /// Adds a JSON event by the shortcut. `false`, and no change, if that does not apply.
    #[inline(always)]
    pub(crate) fn push_flat(&mut self, raw: &str) -> bool {
        let first_node = self.nodes.len();
        if self
            .flat
            .get_or_insert_with(FlatReader::new)
            .read(raw.as_bytes(), self.text.len(), &mut self.nodes)
            .is_none()
        {
            self.nodes.truncate(first_node);
            return false;
        }
        self.records.push(Record {
            raw: Span::new(self.text.len(), raw.len()),
            first_node: first_node as u32,
            fields: Span::new(first_node, self.nodes.len() - first_node),
            tree: Span::new(self.tree.len(), 0),
            time: None,
            origin: Origin::default(),
            is_plain: true,
        });
        self.text.push_str(raw);
        true
    }

    /// Takes the last event back.
    pub fn pop(&mut self) {
        // Views lie behind the events, and those of others must stay.
        if let Some(record) = self.records.pop().filter(|_| self.views.is_empty()) {
            self.text.truncate(record.raw.start as usize);
            self.nodes.truncate(record.first_node as usize);
            self.tree.truncate(record.tree.start as usize);
        }
    }

    /// Says when the last event happened and where it came from.
    #[inline]
    pub fn stamp_last(&mut self, time: Option<Millis>, origin: Origin) {
        if let Some(record) = self.records.last_mut() {
            record.time = time;
            record.origin = origin;
        }
    }

    /// Gives the events, and their views, the origins `first`, and so on by `source`.
    pub fn number_from(&mut self, first: Origin) {
        for (source, record) in (first.source..).zip(&mut self.records) {
            record.origin = Origin { source, ..first };
        }
        for view in &mut self.views {
            // It has the text of its event, which tells whose view it is.
            let after = self.records.partition_point(|record| record.raw.start <= view.raw.start);
            view.origin = self.records[..after].last().map_or(view.origin, |record| record.origin);
        }
    }

    /// Makes values of the last event also visible at its top level, in place of any field of
    /// that name. `pick` returns each value with the name to give it.
    pub fn lift_last(&mut self, pick: impl for<'a> FnOnce(Event<'a>) -> Vec<(&'a str, Field<'a>)>) {
        let Some(event) = self.last() else { return };
        let mut fields = event.record.fields;
        let lifted: Vec<(String, Node, Option<usize>)> = pick(event)
            .into_iter()
            .map(|(name, field)| (name.to_owned(), *field.node, event.fields().position(name)))
            .collect();
        for (name, mut node, replaces) in lifted {
            node.tag = tag(&name);
            node.name = Span::new(self.text.len(), name.len());
            self.text.push_str(&name);
            self.put_in_last(&mut fields, replaces, node);
        }
    }

    /// Gives the last event a field at its top level, in place of any of that name. Arrays and objects become null.
    pub fn set_in_last(&mut self, name: &str, value: Value<'_>) {
        let Some((mut fields, replaces)) =
            self.last().map(|event| (event.record.fields, event.fields().position(name)))
        else {
            return;
        };
        let cell = self.import(if matches!(value, Value::Array(_) | Value::Object(_)) {
            Value::Null
        } else {
            value
        });
        let node = self.node(name, cell);
        self.put_in_last(&mut fields, replaces, node);
    }

    /// The last event's own fields are the last nodes.
    fn put_in_last(&mut self, fields: &mut Span, replaces: Option<usize>, node: Node) {
        match replaces {
            Some(index) => self.nodes[fields.start as usize + index] = node,
            None => {
                self.nodes.push(node);
                fields.len += 1;
            }
        }
        if let Some(record) = self.records.last_mut() {
            (record.fields, record.is_plain) = (*fields, false);
        }
    }

    /// Appends a copy of an event of another block.
    pub fn push(&mut self, event: Event<'_>) {
        let (from, record) = (event.block, *event.record);
        if record.first_node == crate::view::SHARED {
            return self.push_view(event);
        }
        let next = from.records.partition_point(|other| other.raw.start <= record.raw.start);
        let text_end = from.records.get(next).map_or(from.text.len(), |next| next.raw.start as usize);
        let text_shift = (self.text.len() as u32).wrapping_sub(record.raw.start);
        let node_shift = (self.nodes.len() as u32).wrapping_sub(record.first_node);

        self.records.push(Record {
            raw: record.raw.shifted(text_shift),
            first_node: self.nodes.len() as u32,
            fields: record.fields.shifted(node_shift),
            tree: Span::new(self.tree.len(), record.tree.len as usize),
            ..record
        });
        self.text.push_str(&from.text[record.raw.start as usize..text_end]);
        self.tree.extend(from.tree[record.tree.range()].iter().map(|node| node.shifted(text_shift)));
        self.nodes.extend(from.nodes[record.first_node as usize..record.fields.range().end].iter().map(
            |node| {
                let bits = match node.kind {
                    Kind::Text | Kind::BigInt => Span::from_bits(node.bits).shifted(text_shift).to_bits(),
                    Kind::Array | Kind::Object => Span::from_bits(node.bits).shifted(node_shift).to_bits(),
                    Kind::Null | Kind::Bool | Kind::Int | Kind::Float => node.bits,
                };
                Node { bits, name: node.name.shifted(text_shift), ..*node }
            },
        ));
    }

    #[cold]
    fn push_view(&mut self, view: Event<'_>) {
        let mut stored = Vec::new();
        view.store(&mut stored);
        if self.push_stored(&mut &stored[..]).is_err() {
            // It is nested too deep to be read back. Its text is better than nothing.
            crate::Draft::new(self, view.raw()).finish();
        }
        self.stamp_last(view.time(), view.origin());
    }

    /// How much text the block holds, in bytes.
    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub(crate) fn str(&self, span: Span) -> &str {
        &self.text[span.range()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{OwnedEvent, Typing, Value, json};

    #[test]
    fn short_names_have_distinct_tags() {
        let names = ["", "a", "b", "aa", "ab", "aab", "abb", "abcd", "abcde", "abcdf", "abcdefg", "abcdefh"];
        let tags: std::collections::HashSet<u64> = names.iter().map(|name| tag(name)).collect();
        assert_eq!(tags.len(), names.len());
    }

    #[test]
    fn a_copied_event_equals_its_original() {
        let mut block = Block::default();
        let middle = r#"{"long name one":[1,{"b":"x\ny"},[]],"long name two":18446744073709551616}"#;
        for text in [r#"{"a":{"b":"\u00e9"}}"#, middle, r#"{"c":1}"#] {
            json::decode(text, &Typing::default(), &mut block).unwrap();
        }
        let copy = OwnedEvent::from(block.event(1));
        assert_eq!(Value::Object(copy.event().fields()).to_string(), middle);
        assert_eq!(copy.event().raw(), middle);
    }
}
