//! The XPath view of an XML event.

use std::borrow::Cow;
use std::ops::Range;

use crate::block::Span;

/// A node's position in document order. The root, above the event's element, is 0.
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Root,
    Element,
    Attribute,
    /// A declaration: its name is the prefix and its value the URI.
    Namespace,
    Text,
    Comment,
    Instruction,
}

/// An element is followed by its declarations and attributes, then by its descendants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TreeNode {
    pub kind: NodeKind,
    pub name: Span,
    pub value: Span,
    pub parent: u32,
    /// One past the last node within this one.
    pub end: u32,
}

impl TreeNode {
    pub fn shifted(self, text_shift: u32) -> Self {
        let shift = |span: Span| if span.len == 0 { Span::default() } else { span.shifted(text_shift) };
        Self { name: shift(self.name), value: shift(self.value), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub(crate) text: &'a str,
    pub(crate) nodes: &'a [TreeNode],
}

impl<'a> Tree<'a> {
    pub const ROOT: NodeId = 0;

    #[inline]
    pub fn kind(self, node: NodeId) -> NodeKind {
        self.nodes[node].kind
    }

    /// The name as written, with its prefix.
    #[inline]
    pub fn name(self, node: NodeId) -> &'a str {
        &self.text[self.nodes[node].name.range()]
    }

    /// Whether the name is `wanted`, as written or after its prefix.
    #[inline(always)]
    pub fn is_named(self, node: NodeId, wanted: &str) -> bool {
        let written = &self.text.as_bytes()[self.nodes[node].name.range()];
        let Some((prefix, tail)) =
            written.len().checked_sub(wanted.len()).map(|start| written.split_at(start))
        else {
            return false;
        };
        // Names are short: comparing in place beats a call to `memcmp`.
        matches!(prefix, [] | [.., b':']) && tail.iter().zip(wanted.as_bytes()).all(|(a, b)| a == b)
    }

    pub fn parent(self, node: NodeId) -> Option<NodeId> {
        (node != Self::ROOT).then(|| self.nodes[node].parent as NodeId)
    }

    /// Every node within this one, attributes and declarations included.
    #[inline]
    pub fn within(self, node: NodeId) -> Range<NodeId> {
        node + 1..self.nodes[node].end as NodeId
    }

    /// The nodes directly within this one, attributes and declarations included.
    #[inline]
    pub fn members(self, node: NodeId) -> impl Iterator<Item = NodeId> + 'a {
        let Range { start: mut next, end } = self.within(node);
        std::iter::from_fn(move || {
            let member = Some(next).filter(|&member| member < end)?;
            next = self.nodes[member].end as NodeId;
            Some(member)
        })
    }

    /// Whether the node is on the child axis of its parent.
    #[inline]
    pub fn is_child(self, node: NodeId) -> bool {
        !matches!(self.kind(node), NodeKind::Attribute | NodeKind::Namespace)
    }

    /// The string-value of XPath: for an element, all the text within it.
    #[inline]
    pub fn string_value(self, node: NodeId) -> Cow<'a, str> {
        let value = |node: &TreeNode| &self.text[node.value.range()];
        if !matches!(self.kind(node), NodeKind::Root | NodeKind::Element) {
            return Cow::Borrowed(value(&self.nodes[node]));
        }
        match &self.nodes[self.within(node)] {
            [only] if only.kind == NodeKind::Text => Cow::Borrowed(value(only)),
            within => within.iter().filter(|node| node.kind == NodeKind::Text).map(value).collect(),
        }
    }
}
