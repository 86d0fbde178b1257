//! The thirteen axes, and the node tests.

use eventlets_model::xml::{NodeId, NodeKind, Tree};

use super::syntax::{Axis, NodeTest, Step};

impl Axis {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ancestor" => Self::Ancestor,
            "ancestor-or-self" => Self::AncestorOrSelf,
            "attribute" => Self::Attribute,
            "child" => Self::Child,
            "descendant" => Self::Descendant,
            "descendant-or-self" => Self::DescendantOrSelf,
            "following" => Self::Following,
            "following-sibling" => Self::FollowingSibling,
            "namespace" => Self::Namespace,
            "parent" => Self::Parent,
            "preceding" => Self::Preceding,
            "preceding-sibling" => Self::PrecedingSibling,
            "self" => Self::Itself,
            _ => return None,
        })
    }

    /// Visits the axis from `node` in its own direction, which is nearest first.
    pub fn walk(self, tree: Tree<'_>, node: NodeId, visit: impl FnMut(NodeId)) {
        let is_child = |node: &NodeId| tree.is_child(*node);
        let parent = tree.parent(node).filter(|_| tree.is_child(node));
        let is_sibling =
            |other: &NodeId| tree.is_child(*other) && parent.is_some() && tree.parent(*other) == parent;
        let after = tree.within(node).end..tree.within(Tree::ROOT).end;
        match self {
            Self::Itself => [node].into_iter().for_each(visit),
            Self::Parent => tree.parent(node).into_iter().for_each(visit),
            Self::Ancestor => lineage(tree, node).skip(1).for_each(visit),
            Self::AncestorOrSelf => lineage(tree, node).for_each(visit),
            Self::Child => tree.members(node).filter(is_child).for_each(visit),
            Self::Attribute => {
                tree.members(node).filter(|&m| tree.kind(m) == NodeKind::Attribute).for_each(visit)
            }
            Self::Namespace => namespaces(tree, node).into_iter().for_each(visit),
            Self::Descendant => tree.within(node).filter(is_child).for_each(visit),
            Self::DescendantOrSelf => {
                [node].into_iter().chain(tree.within(node).filter(is_child)).for_each(visit)
            }
            Self::Following => after.filter(is_child).for_each(visit),
            Self::FollowingSibling => after.filter(is_sibling).for_each(visit),
            Self::Preceding => {
                (0..node).rev().filter(is_child).filter(|&n| tree.within(n).end <= node).for_each(visit)
            }
            Self::PrecedingSibling => (0..node).rev().filter(is_sibling).for_each(visit),
        }
    }
}

/// The node and its ancestors.
pub(super) fn lineage(tree: Tree<'_>, node: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(node), move |&node| tree.parent(node))
}

/// The declarations in force at an element.
pub(super) fn namespaces(tree: Tree<'_>, element: NodeId) -> Vec<NodeId> {
    let mut found: Vec<NodeId> = Vec::new();
    for holder in lineage(tree, element).filter(|_| tree.kind(element) == NodeKind::Element) {
        // An event's element lists inherited declarations before its own, which override them.
        let start = found.len();
        found.extend(tree.members(holder).filter(|&member| tree.kind(member) == NodeKind::Namespace));
        found[start..].reverse();
    }
    found.sort_by_key(|&declaration| tree.name(declaration));
    found.dedup_by_key(|declaration| tree.name(*declaration));
    found.retain(|&declaration| !tree.string_value(declaration).is_empty());
    found
}

impl Step {
    /// Whether a node of this step's axis passes its node test.
    #[inline]
    pub fn accepts(&self, tree: Tree<'_>, node: NodeId) -> bool {
        let principal = match self.axis {
            Axis::Attribute => NodeKind::Attribute,
            Axis::Namespace => NodeKind::Namespace,
            _ => NodeKind::Element,
        };
        let kind = tree.kind(node);
        match &self.test {
            NodeTest::Name(wanted) => kind == principal && tree.is_named(node, wanted),
            NodeTest::AnyName => kind == principal,
            NodeTest::Prefix(prefix) => kind == principal && tree.name(node).starts_with(prefix),
            NodeTest::Node => true,
            NodeTest::Text => kind == NodeKind::Text,
            NodeTest::Comment => kind == NodeKind::Comment,
            NodeTest::Instruction(target) => {
                kind == NodeKind::Instruction
                    && target.as_ref().is_none_or(|target| target == tree.name(node))
            }
        }
    }
}
