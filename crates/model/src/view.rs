//! Other readings of an event, which share its text and every value that they leave as it is.

use std::num::NonZeroU32;

use crate::block::{Kind, Node, Record, Span, tag};
use crate::{Block, Event, Fields, Path, Value};

/// The `first_node` of a view, whose nodes are not all its own.
pub(crate) const SHARED: u32 = u32::MAX;

/// Valid until its block is cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewId(NonZeroU32);

impl ViewId {
    #[inline]
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A value of one block, which can be held while that block changes.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    kind: Kind,
    bits: u64,
}

impl Cell {
    #[inline]
    pub fn float(value: f64) -> Self {
        Self { kind: Kind::Float, bits: value.to_bits() }
    }

    /// A float, or an integer of 64 bits.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self.kind {
            Kind::Float => Some(f64::from_bits(self.bits)),
            Kind::Int => Some(self.bits as i64 as f64),
            _ => None,
        }
    }
}

impl<'a> Event<'a> {
    /// A view that was made in this event's block.
    #[inline]
    pub fn view(self, id: ViewId) -> Self {
        self.block.view(id)
    }

    #[inline(always)]
    pub fn cell(self, path: &Path) -> Option<Cell> {
        path.field(self.fields()).map(|field| Cell { kind: field.node.kind, bits: field.node.bits })
    }
}

impl Block {
    #[inline]
    pub fn view(&self, id: ViewId) -> Event<'_> {
        Event { block: self, record: &self.views[id.index()] }
    }

    pub fn views(&self) -> impl Iterator<Item = Event<'_>> {
        self.views.iter().map(|record| Event { block: self, record })
    }

    /// An event, or else that view of it.
    #[inline]
    pub fn seen(&self, index: usize, view: Option<ViewId>) -> Event<'_> {
        view.map_or_else(|| self.event(index), |view| self.view(view))
    }

    /// Starts as a copy of what [`seen`](Self::seen) gives.
    #[inline(always)]
    pub fn add_view(&mut self, index: usize, of: Option<ViewId>) -> ViewId {
        let record = *self.seen(index, of).record;
        let fields = self.copy_nodes(record.fields);
        self.keep_view(Record { fields, ..record })
    }

    /// Takes a view of the same event over from another block.
    pub fn adopt_view(&mut self, index: usize, view: Event<'_>) -> ViewId {
        let fields = Span::from_bits(self.import(Value::Object(view.fields())).bits);
        self.keep_view(Record { fields, ..self.records[index] })
    }

    #[inline]
    fn keep_view(&mut self, record: Record) -> ViewId {
        self.views.push(Record { first_node: SHARED, is_plain: false, ..record });
        ViewId(NonZeroU32::MIN.saturating_add(self.views.len() as u32 - 1))
    }

    /// Sets an attribute of a view, or with `None` removes it, and any object that this leaves empty.
    #[inline(always)]
    pub fn edit_view(&mut self, view: ViewId, path: &Path, cell: Option<Cell>) {
        let span = self.views[view.index()].fields;
        if let Some(Cell { kind, bits }) = cell.filter(|_| path.steps.is_empty())
            && let Some(index) = path.position(Fields { block: self, span })
        {
            let node = &mut self.nodes[span.start as usize + index];
            return (node.kind, node.bits) = (kind, bits);
        }
        self.reshape_view(view, path, cell);
    }

    #[inline(never)]
    fn reshape_view(&mut self, view: ViewId, path: &Path, cell: Option<Cell>) {
        let mut fields = self.views[view.index()].fields;
        if path.steps.is_empty() {
            fields = self.edit_field(fields, true, path, cell);
        } else {
            // A flattened export has the whole path as a name.
            fields = self.edit_field(fields, true, path, None);
            fields = self.edit_nested(fields, true, &path.steps, cell);
        }
        self.views[view.index()].fields = fields;
    }

    fn edit_nested(&mut self, fields: Span, is_own: bool, steps: &[Path], cell: Option<Cell>) -> Span {
        let [step, rest @ ..] = steps else { return fields };
        if rest.is_empty() {
            return self.edit_field(fields, is_own, step, cell);
        }
        let outer = step.field(Fields { block: self, span: fields }).map(|field| *field.node);
        let inner = outer.filter(|node| node.kind == Kind::Object).map(|node| Span::from_bits(node.bits));
        if inner.is_none() && cell.is_none() {
            return fields;
        }
        let inner = self.edit_nested(inner.unwrap_or_default(), false, rest, cell);
        let object = Cell { kind: Kind::Object, bits: inner.to_bits() };
        self.edit_field(fields, is_own, step, (inner.len > 0).then_some(object))
    }

    /// Nodes that are not the view's own are copied before they change.
    #[inline]
    fn edit_field(&mut self, mut fields: Span, is_own: bool, name: &Path, cell: Option<Cell>) -> Span {
        let found = name.position(Fields { block: self, span: fields });
        if found.is_none() && cell.is_none() {
            return fields;
        }
        let is_last = fields.range().end == self.nodes.len();
        if !is_own || found.is_none() && !is_last {
            fields = self.copy_nodes(fields);
        }
        match (found.map(|index| fields.start as usize + index), cell) {
            (Some(at), Some(Cell { kind, bits })) => {
                (self.nodes[at].kind, self.nodes[at].bits) = (kind, bits)
            }
            (Some(at), None) => {
                self.nodes.copy_within(at + 1..fields.range().end, at);
                self.nodes.truncate(self.nodes.len() - usize::from(fields.range().end == self.nodes.len()));
                fields.len -= 1;
            }
            (None, Some(cell)) => {
                let node = self.node(name.as_str(), cell);
                self.nodes.push(node);
                fields.len += 1;
            }
            (None, None) => {}
        }
        fields
    }

    /// Copies a value from elsewhere into this block.
    #[inline]
    pub fn import(&mut self, value: Value<'_>) -> Cell {
        let (kind, bits) = match value {
            Value::Null => (Kind::Null, 0),
            Value::Bool(flag) => (Kind::Bool, u64::from(flag)),
            Value::Int(int) => (Kind::Int, int as u64),
            Value::Float(float) => (Kind::Float, float.to_bits()),
            Value::BigInt(digits) => (Kind::BigInt, self.keep_text(digits).to_bits()),
            Value::Text(text) => (Kind::Text, self.keep_text(text).to_bits()),
            Value::Array(items) => (Kind::Array, self.import_members(items.0).to_bits()),
            Value::Object(fields) => (Kind::Object, self.import_members(fields).to_bits()),
        };
        Cell { kind, bits }
    }

    fn import_members(&mut self, fields: Fields<'_>) -> Span {
        let import = |field: crate::Field<'_>| {
            let cell = self.import(field.value());
            self.node(field.name(), cell)
        };
        let nodes: Vec<_> = fields.iter().map(import).collect();
        self.nodes.extend_from_slice(&nodes);
        Span::new(self.nodes.len() - nodes.len(), nodes.len())
    }

    #[inline]
    pub(crate) fn node(&mut self, name: &str, Cell { kind, bits }: Cell) -> Node {
        Node { tag: tag(name), name: self.keep_text(name), kind, bits }
    }

    #[inline]
    fn keep_text(&mut self, text: &str) -> Span {
        self.text.push_str(text);
        Span::new(self.text.len() - text.len(), text.len())
    }

    #[inline]
    fn copy_nodes(&mut self, nodes: Span) -> Span {
        let copy = Span::new(self.nodes.len(), nodes.len as usize);
        self.nodes.extend_from_within(nodes.range());
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{OwnedEvent, Typing, json};

    #[test]
    fn a_view_changes_nothing_else_and_can_be_copied() {
        let (mut block, text) = (Block::default(), r#"{"a":1,"in":{"b":[2],"c":"x"},"d.e":3}"#);
        [text, "{}"].into_iter().for_each(|text| json::decode(text, &Typing::default(), &mut block).unwrap());
        let (first, list) = (block.add_view(0, None), block.event(0).cell(&Path::dotted("in.b")));
        for (path, cell) in [("in.b", None), ("d.e", None), ("new.list", list), ("a", Some(Cell::float(0.5)))]
        {
            block.edit_view(first, &Path::dotted(path), cell);
        }
        let second = block.add_view(0, Some(first));
        block.edit_view(second, &Path::dotted("in.c"), None);
        block.edit_view(first, &Path::dotted("z"), list);
        block.pop();
        let shown = |view| format!("{:?}", OwnedEvent::from(block.seen(0, view)).event());
        assert_eq!(shown(None), text);
        assert_eq!(shown(Some(first)), r#"{"a":0.5,"in":{"c":"x"},"new":{"list":[2]},"z":[2]}"#);
        assert_eq!(shown(Some(second)), r#"{"a":0.5,"new":{"list":[2]}}"#);
    }
}
