//! A shortcut for XML events that have the same markup as an earlier one.
//!
//! Such an event has the same fields and tree, with other values at other offsets. Finding those
//! takes a fifth of the time of reading it. Anything else is left to the reader.

use super::reader::{self, Scalars};
use super::{Options, TreeNode};
use crate::block::{Kind, Node, Record, Span};
use crate::words::{Literal, Padded, Words, below, equal};
use crate::{Block, Number};

const MAX_TEMPLATES: usize = 8;
/// Once there are that many, one miss in this many replaces one, so that irregular input pays little.
const MISSES_PER_LESSON: usize = 64;

/// A hole for a value, with the markup before it.
#[derive(Clone, Debug)]
struct Hole {
    lead: Literal,
    /// The quote that ends the value, or `<`.
    closer: u8,
    /// Where the value ends in the model.
    end: u32,
}

/// A span of the model, with the number of holes before its start and before its end.
#[derive(Clone, Copy, Debug)]
struct Anchored(Span, [u8; 2]);

#[derive(Clone, Debug)]
struct Template {
    holes: Vec<Hole>,
    closing: Literal,
    /// What the reader added after the model's own text.
    made_up: String,
    /// Each with its name and, unless it is a container, its text.
    nodes: Vec<(Node, Anchored, Anchored)>,
    tree: Vec<(TreeNode, Anchored, Anchored)>,
    record: Record,
}

#[derive(Clone, Debug)]
pub(crate) struct Templates {
    options: Options,
    known: Vec<Template>,
    misses: usize,
    text: Padded,
    /// By how much the block's text is shifted against the model's, after each number of holes.
    shifts: [u32; 256],
}

impl Templates {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            options: Options::default(),
            known: Vec::new(),
            misses: 0,
            text: Padded::new(),
            shifts: [0; _],
        })
    }

    /// Appends the event, if a template fits it.
    #[inline]
    pub fn decode(&mut self, raw: &str, options: &Options, block: &mut Block) -> bool {
        if self.options != *options {
            (self.options, self.misses) = (options.clone(), 0);
            self.known.clear();
        }
        if self.text.load(raw.as_bytes()).is_none() {
            return false;
        }
        self.shifts[0] = block.text.len() as u32;
        if let Some(template) =
            self.known.iter().find(|known| known.fits(&self.text, raw.len(), &mut self.shifts))
        {
            template.fill(raw, &self.text, &self.shifts, block);
            return true;
        }
        self.misses += 1;
        if self.misses <= MAX_TEMPLATES || self.misses.is_multiple_of(MISSES_PER_LESSON) {
            self.known.extend(Template::learn(raw, options));
            self.known.drain(..self.known.len().saturating_sub(MAX_TEMPLATES));
        }
        false
    }
}

impl Template {
    #[cold]
    fn learn(raw: &str, options: &Options) -> Option<Self> {
        let mut model = Block::default();
        reader::read(raw, Scalars::AllText, options, &mut model).ok()?;
        let text_of =
            |node: &Node| if node.kind == Kind::Text { Span::from_bits(node.bits) } else { Span::default() };
        let mut values: Vec<Span> =
            model.nodes.iter().filter(|node| node.kind == Kind::Text).map(text_of).collect();
        // The element's name as a field is part of the markup, and never a number.
        values.truncate(values.len() - usize::from(options.element_field.is_some()));
        values.sort_by_key(|value| value.start);
        if values.len() > 255 || values.iter().any(|value| value.range().end >= raw.len()) {
            return None;
        }

        let (mut holes, mut at) = (Vec::new(), 0);
        for value in &values {
            let (start, end) = (value.start as usize, value.range().end);
            let closer = Some(raw.as_bytes()[end]).filter(|closer| b"<\"'".contains(closer))?;
            holes.push(Hole { lead: Literal::new(&raw.as_bytes()[at..start]), closer, end: end as u32 });
            at = end;
        }
        let before = |offset: usize| values.partition_point(|value| value.range().end <= offset) as u8;
        let anchor = |span: Span| Anchored(span, [before(span.start as usize), before(span.range().end)]);
        Some(Self {
            closing: Literal::new(&raw.as_bytes()[at..]),
            holes,
            made_up: model.text[raw.len()..].to_owned(),
            nodes: model.nodes.iter().map(|node| (*node, anchor(node.name), anchor(text_of(node)))).collect(),
            tree: model.tree.iter().map(|node| (*node, anchor(node.name), anchor(node.value))).collect(),
            record: model.records[0],
        })
    }

    /// Values that are blank, padded or escaped change the structure or the text, and do not fit.
    #[inline]
    fn fits(&self, text: &Padded, len: usize, shifts: &mut [u32; 256]) -> bool {
        let (mut at, base) = (0, shifts[0]);
        for (hole, shift) in self.holes.iter().zip(&mut shifts[1..]) {
            if !hole.lead.is_at(text, at) {
                return false;
            }
            let start = at + hole.lead.len;
            at = text.find(start, |word| {
                equal(word, hole.closer) | equal(word, b'<') | equal(word, b'&') | below(word, b' ')
            });
            if at == start || text.byte(start) == b' ' || text.byte(at - 1) == b' ' {
                return false;
            }
            *shift = (base + at as u32).wrapping_sub(hole.end);
        }
        at + self.closing.len == len && self.closing.is_at(text, at)
    }

    #[inline]
    fn fill(&self, raw: &str, padded: &Padded, shifts: &[u32; 256], block: &mut Block) {
        let place = |Anchored(span, [start, end]): Anchored| {
            let (start, end) = (shifts[usize::from(start)], shifts[usize::from(end)]);
            Span {
                start: span.start.wrapping_add(start),
                len: span.len.wrapping_add(end.wrapping_sub(start)),
            }
        };
        let first_node = block.nodes.len() as u32;
        block.records.push(Record {
            raw: Span::new(block.text.len(), raw.len()),
            first_node,
            fields: self.record.fields.shifted(first_node),
            tree: Span::new(block.tree.len(), self.tree.len()),
            ..self.record
        });
        block.text.push_str(raw);
        if !self.made_up.is_empty() {
            block.text.push_str(&self.made_up);
        }
        block.tree.extend(self.tree.iter().map(|&(node, name, value)| TreeNode {
            name: place(name),
            value: place(value),
            ..node
        }));
        block.nodes.extend(self.nodes.iter().map(|&(node, name, text)| {
            let span = place(text);
            let (kind, bits) = match node.kind {
                Kind::Text => scalar(padded, &block.text, span, shifts[0]),
                container => (container, Span::from_bits(node.bits).shifted(first_node).to_bits()),
            };
            Node { tag: node.tag, bits, name: place(name), kind }
        }));
    }
}

/// `span` is in `text`, where the record in `padded` starts at `base`.
#[inline(always)]
fn scalar(padded: &Padded, text: &str, span: Span, base: u32) -> (Kind, u64) {
    let start = (span.start - base) as usize;
    match padded.plain_number(start) {
        Some(plain) if plain.end == start + span.len as usize => {
            (if plain.is_float { Kind::Float } else { Kind::Int }, plain.bits)
        }
        _ if padded.byte(start) > b'9' => (Kind::Text, span.to_bits()),
        _ => unusual_scalar(text, span),
    }
}

#[inline(never)]
fn unusual_scalar(text: &str, span: Span) -> (Kind, u64) {
    match Number::infer(&text[span.range()]) {
        None => (Kind::Text, span.to_bits()),
        Some(Number::Int(int)) => (Kind::Int, int as u64),
        Some(Number::Float(float)) => (Kind::Float, float.to_bits()),
        Some(Number::Big(digits)) => {
            (Kind::BigInt, Span::new(digits.as_ptr().addr() - text.as_ptr().addr(), digits.len()).to_bits())
        }
    }
}
