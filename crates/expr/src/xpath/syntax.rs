//! The parsed form of an XPath expression.

use super::functions::Function;
use crate::expr::{Comparison, Operator};

#[derive(Clone, Debug)]
pub(super) enum Term {
    Number(f64),
    Literal(String),
    Or(Vec<Term>),
    And(Vec<Term>),
    Compare(Comparison, Box<[Term; 2]>),
    Arithmetic(Operator, Box<[Term; 2]>),
    Modulo(Box<[Term; 2]>),
    Union(Box<[Term; 2]>),
    Call(Function, Vec<Term>),
    Filtered(Box<Term>, Vec<Term>),
    Path(Start, Vec<Step>),
}

/// XPath without variables is statically typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Nodes,
    Boolean,
    Number,
    String,
}

impl Term {
    #[inline]
    pub fn yields(&self) -> Type {
        match self {
            Self::Number(_) | Self::Arithmetic(..) | Self::Modulo(_) => Type::Number,
            Self::Literal(_) => Type::String,
            Self::Or(_) | Self::And(_) | Self::Compare(..) => Type::Boolean,
            Self::Union(_) | Self::Filtered(..) | Self::Path(..) => Type::Nodes,
            Self::Call(function, _) => function.yields(),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Start {
    Root,
    Context,
    Nodes(Box<Term>),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<Term>,
}

impl Step {
    pub fn any_node(axis: Axis) -> Self {
        Self { axis, test: NodeTest::Node, predicates: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

#[derive(Clone, Debug)]
pub(super) enum NodeTest {
    AnyName,
    /// `p:*`, with the colon.
    Prefix(String),
    Name(String),
    Node,
    Text,
    Comment,
    Instruction(Option<String>),
}
