//! Events as a server stores them: as they were understood, whatever options read them.
//!
//! The layout is in `docs/storage.md`. Changing it takes a new format version.

use serde::{Deserialize, Serialize};

use crate::block::Kind;
use crate::xml::{NodeKind, TreeNode};
use crate::{
    Block, Draft, Event, Fields, MAX_DEPTH, Malformed, Name, Number, Origin, OwnedEvent, Typing, Value, json,
};

const HAS_TIME: u8 = 1;
const HAS_FIELDS: u8 = 2;

const NODE_KINDS: [NodeKind; 7] = [
    NodeKind::Root,
    NodeKind::Element,
    NodeKind::Attribute,
    NodeKind::Namespace,
    NodeKind::Text,
    NodeKind::Comment,
    NodeKind::Instruction,
];

/// An event in its stored form, which is far smaller than a decoded one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredEvent {
    origin: Origin,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl StoredEvent {
    pub fn open(&self) -> Result<OwnedEvent, Malformed> {
        let mut block = Box::<Block>::default();
        block.push_stored(&mut &self.bytes[..])?;
        block.number_from(self.origin);
        Ok(OwnedEvent(block))
    }

    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }
}

impl From<Event<'_>> for StoredEvent {
    fn from(event: Event<'_>) -> Self {
        let mut bytes = Vec::with_capacity(event.raw().len() + 12);
        event.store(&mut bytes);
        Self { origin: event.origin(), bytes }
    }
}

impl From<OwnedEvent> for StoredEvent {
    fn from(event: OwnedEvent) -> Self {
        event.event().into()
    }
}

impl TryFrom<StoredEvent> for OwnedEvent {
    type Error = Malformed;

    fn try_from(stored: StoredEvent) -> Result<Self, Malformed> {
        stored.open()
    }
}

impl Event<'_> {
    /// The time of the stored event that `bytes` start with.
    pub fn stored_time(bytes: &[u8]) -> Option<crate::Millis> {
        let (flags, rest) = bytes.split_first()?;
        rest.first_chunk().filter(|_| flags & HAS_TIME != 0).map(|time| i64::from_le_bytes(*time))
    }

    /// Appends the stored form, which leaves out the origin.
    #[inline]
    pub fn store(self, out: &mut Vec<u8>) {
        let time = self.time();
        out.push(u8::from(time.is_some()) * HAS_TIME + u8::from(!self.record.is_plain) * HAS_FIELDS);
        time.inspect(|time| out.extend_from_slice(&time.to_le_bytes()));
        put_text(out, self.raw());
        if self.record.is_plain {
            return;
        }
        put_fields(out, self.fields());
        let nodes = &self.block.tree[self.record.tree.range()];
        put_count(out, nodes.len());
        for node in nodes {
            out.push(NODE_KINDS.iter().position(|kind| *kind == node.kind).unwrap_or(0) as u8);
            [node.name, node.value].into_iter().for_each(|span| put_text(out, self.block.str(span)));
            [node.parent, node.end].into_iter().for_each(|id| put_count(out, id as usize));
        }
    }

    /// Whether the source text is the event as JSON.
    pub fn is_plain(self) -> bool {
        self.record.is_plain
    }
}

#[inline]
fn put_count(out: &mut Vec<u8>, mut count: usize) {
    while count >= 0x80 {
        out.push(count as u8 | 0x80);
        count >>= 7;
    }
    out.push(count as u8);
}

#[inline]
fn put_text(out: &mut Vec<u8>, text: &str) {
    put_count(out, text.len());
    out.extend_from_slice(text.as_bytes());
}

fn put_fields(out: &mut Vec<u8>, fields: Fields<'_>) {
    put_count(out, fields.iter().len());
    for field in fields.iter() {
        put_text(out, field.name());
        put_value(out, field.value());
    }
}

fn put_value(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Null => out.push(0),
        Value::Bool(flag) => out.push(1 + u8::from(flag)),
        Value::Int(int) => out.extend([3].into_iter().chain(int.to_le_bytes())),
        Value::Float(float) => out.extend([4].into_iter().chain(float.to_le_bytes())),
        Value::BigInt(text) | Value::Text(text) => {
            out.push(if matches!(value, Value::Text(_)) { 6 } else { 5 });
            put_text(out, text);
        }
        Value::Array(items) => {
            out.push(7);
            put_count(out, items.iter().len());
            items.iter().for_each(|item| put_value(out, item));
        }
        Value::Object(fields) => {
            out.push(8);
            put_fields(out, fields);
        }
    }
}

impl Block {
    /// Adds the stored event at the start of `bytes`, and moves past it.
    #[inline]
    pub fn push_stored(&mut self, bytes: &mut &[u8]) -> Result<(), Malformed> {
        Reader(bytes).event(self).ok_or_else(|| Malformed::new("a stored event is damaged"))
    }

    /// Only moves past it. What the block then holds is of no use.
    #[inline]
    pub fn skip_stored(&mut self, bytes: &mut &[u8]) -> Result<(), Malformed> {
        let mut rest = *bytes;
        if Reader(&mut rest).skip_plain().is_some() {
            *bytes = rest;
            return Ok(());
        }
        self.clear();
        self.push_stored(bytes)
    }
}

/// XPath follows these links without looking.
fn is_nested(nodes: &[TreeNode]) -> bool {
    (0..).zip(nodes).all(|(id, node)| match id {
        0 => node.end as usize == nodes.len(),
        _ => node.parent < id && id < node.end && node.end <= nodes[node.parent as usize].end,
    })
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

struct Reader<'r, 'a>(&'r mut &'a [u8]);

impl<'a> Reader<'_, 'a> {
    #[inline]
    fn event(&mut self, block: &mut Block) -> Option<()> {
        let [flags] = self.take()?;
        let time = if flags & HAS_TIME == 0 { None } else { Some(i64::from_le_bytes(self.take()?)) };
        let raw = self.text()?;
        if flags & HAS_FIELDS == 0 {
            json::decode(raw, &Typing::default(), block).ok()?;
        } else {
            let mut draft = Draft::new(block, raw);
            self.fields(&mut draft, 0)?;
            for _ in 0..self.count()? {
                let kind = *NODE_KINDS.get(usize::from(self.take::<1>()?[0]))?;
                let (name, value) = (draft.store(self.text()?), draft.store(self.text()?));
                let (parent, end) = (self.count()? as u32, self.count()? as u32);
                draft.block.tree.push(TreeNode { kind, name, value, parent, end });
            }
            is_nested(&draft.block.tree[draft.tree_start..]).then(|| draft.finish())?;
        }
        block.stamp_last(time, Origin::default());
        Some(())
    }

    #[inline]
    fn skip_plain(&mut self) -> Option<()> {
        let [flags] = self.take().filter(|[flags]| flags & HAS_FIELDS == 0)?;
        self.0.split_off(..if flags & HAS_TIME == 0 { 0 } else { 8 })?;
        let len = self.count()?;
        self.0.split_off(..len).map(drop)
    }

    fn fields(&mut self, draft: &mut Draft<'_>, depth: usize) -> Option<()> {
        (0..self.count()?).try_for_each(|_| {
            let name = draft.name(self.text()?);
            self.value(draft, name, depth)
        })
    }

    fn value(&mut self, draft: &mut Draft<'_>, name: Name, depth: usize) -> Option<()> {
        let mark = draft.mark();
        match self.take()? {
            // XML can nest twice as deep as its elements: repeats become arrays.
            _ if depth > 4 * MAX_DEPTH => return None,
            [0] => draft.null(name),
            [tag @ (1 | 2)] => draft.bool(name, tag == 2),
            [3] => draft.number(name, Number::Int(i64::from_le_bytes(self.take()?))),
            [4] => draft.number(name, Number::Float(f64::from_le_bytes(self.take()?))),
            [5] => draft.number(name, Number::Big(self.text().filter(|text| is_integer(text))?)),
            [6] => draft.text(name, self.text()?),
            [7] => {
                (0..self.count()?).try_for_each(|_| self.value(draft, Name::default(), depth + 1))?;
                draft.close(name, Kind::Array, mark);
            }
            [8] => {
                self.fields(draft, depth + 1)?;
                draft.close(name, Kind::Object, mark);
            }
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    #[inline]
    fn count(&mut self) -> Option<usize> {
        let mut count = 0;
        for shift in (0..35).step_by(7) {
            let [byte] = self.take()?;
            count |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(count);
            }
        }
        None
    }

    #[inline]
    fn text(&mut self) -> Option<&'a str> {
        let len = self.count()?;
        str::from_utf8(self.0.split_off(..len)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xml::{self, Tree};

    #[test]
    fn an_event_comes_back_as_it_was_understood() {
        let mut block = Block::default();
        let json = r#"{"a":1.0,"b":[null,true,{"c":"é\n"}],"id":18446744073709551616,"n":7}"#;
        json::decode(json, &Typing::default(), &mut block).unwrap();
        block.stamp_last(Some(-5), Origin { source: 3, line: 99 });
        json::decode(json, &Typing { text: vec!["n".into()], ..Typing::default() }, &mut block).unwrap();
        let options = xml::Options { tree: true, namespaces: Vec::new(), element_field: None };
        xml::decode("<e a='1'><b>x &amp; y</b><b/></e>", &Typing::default(), &options, &mut block).unwrap();
        let describe = |event: Event<'_>| {
            let text = event.tree().map(|tree| tree.string_value(Tree::ROOT));
            format!("{:?} {} {:?} {:?} {text:?}", event.fields(), event.raw(), event.time(), event.origin())
        };
        for event in block.events() {
            let stored = StoredEvent::from(event);
            assert_eq!(describe(stored.open().unwrap().event()), describe(event));
            for len in 0..stored.bytes.len() {
                assert!(Block::default().push_stored(&mut &stored.bytes[..len]).is_err());
            }
        }
    }

    #[test]
    fn a_tree_or_a_number_that_cannot_be_is_refused() {
        let opens = |fields: &[u8], tree: &[[u8; 2]]| {
            let nodes = tree.iter().flat_map(|&[parent, end]| [1, 0, 0, parent, end]);
            let bytes = [&[HAS_FIELDS, 0], fields, &[tree.len() as u8], &Vec::from_iter(nodes)].concat();
            Block::default().push_stored(&mut &bytes[..]).is_ok()
        };
        assert!(opens(&[1, 0, 5, 2, b'-', b'1'], &[[0, 2], [0, 2]]));
        assert!(!opens(&[1, 0, 5, 1, b'-'], &[]));
        for tree in [[[0, 3], [0, 2]], [[0, 2], [1, 2]], [[0, 2], [0, 1]], [[0, 2], [0, 3]]] {
            assert!(!opens(&[0], &tree), "{tree:?}");
        }
    }
}
