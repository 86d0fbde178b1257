//! A shortcut for the most common events: short objects of plain values, with no escapes.
//!
//! Events of one stream mostly have the same names in the same order, so the text between two values
//! is compared with that of the last event instead of being read. Everything else, errors too, is
//! left to the general reader.

use crate::block::{Kind, Node, Span, tag_of_word};
use crate::words::{Literal, Padded, Words, below, equal};

/// What leads up to a value, such as `,"id":`.
#[derive(Clone, Debug)]
struct Lead {
    text: Literal,
    tag: u64,
    /// Relative to the start of `text`.
    name: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct FlatReader {
    text: Padded,
    leads: Vec<Lead>,
}

impl FlatReader {
    pub fn new() -> Box<Self> {
        Box::new(Self { text: Padded::new(), leads: Vec::new() })
    }

    /// Appends the fields of `raw`, whose text starts at `base` in the block. With `None`, `nodes`
    /// may have some of them.
    #[inline(never)]
    pub fn read(&mut self, raw: &[u8], base: usize, nodes: &mut Vec<Node>) -> Option<()> {
        self.text.load(raw)?;
        let text = &self.text;
        let (mut at, mut index) = (0, 0);
        loop {
            let lead = match self.leads.get(index) {
                Some(lead) if lead.text.is_at(text, at) => lead,
                _ => learn(&mut self.leads, index, text, at)?,
            };
            let (name, start) = (lead.name.shifted((base + at) as u32), at + lead.text.len);
            let (kind, bits);
            (kind, bits, at) = value(text, start, base)?;
            nodes.push(Node { tag: lead.tag, bits, name, kind });
            if text.byte(at) == b'}' {
                return (at + 1 == raw.len()).then_some(());
            }
            index += 1;
        }
    }
}

#[inline(never)]
fn learn<'a>(leads: &'a mut Vec<Lead>, index: usize, text: &Padded, at: usize) -> Option<&'a Lead> {
    let after = |at: usize, byte: u8| (text.byte(at) == byte).then_some(at + 1);
    let spaced = |at: usize| after(at, b' ').unwrap_or(at);
    let name_start = after(spaced(after(at, if index == 0 { b'{' } else { b',' })?), b'"')?;
    let name_end = string_end(text, name_start)?;
    let end = spaced(after(name_end + 1, b':')?);
    let name = Span::new(name_start - at, name_end - name_start);
    let lead = Lead {
        text: Literal::new(text.slice(at, end)),
        tag: tag_of_word(text.word(name_start), name.len as usize),
        name,
    };
    match leads.get_mut(index) {
        Some(known) => *known = lead,
        None => leads.push(lead),
    }
    leads.get(index)
}

#[inline(always)]
fn string_end(text: &Padded, start: usize) -> Option<usize> {
    let end = text.find(start, |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' '));
    (text.byte(end) == b'"').then_some(end)
}

/// Also returns where it ends.
#[inline(always)]
fn value(text: &Padded, start: usize, base: usize) -> Option<(Kind, u64, usize)> {
    Some(match text.byte(start) {
        b'"' => {
            let end = string_end(text, start + 1)?;
            (Kind::Text, Span::new(base + start + 1, end - start - 1).to_bits(), end + 1)
        }
        ..=b'9' => {
            let number = text.plain_number(start)?;
            (if number.is_float { Kind::Float } else { Kind::Int }, number.bits, number.end)
        }
        _ => match text.word(start).to_le_bytes() {
            [b't', b'r', b'u', b'e', ..] => (Kind::Bool, 1, start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Kind::Bool, 0, start + 5),
            [b'n', b'u', b'l', b'l', ..] => (Kind::Null, 0, start + 4),
            _ => return None,
        },
    })
}
