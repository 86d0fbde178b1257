//! Evaluates XPath. Each method gives a term's value converted to one of the four types.

use std::borrow::Cow;
use std::cell::Cell;

use eventlets_model::Number;
use eventlets_model::xml::{self, NodeId, NodeKind, Tree};
use smallvec::{SmallVec, smallvec};

use super::syntax::{Axis, NodeTest, Start, Step, Term, Type};
use crate::MAX_NESTING;
use crate::expr::Comparison;

const MAX_STEPS: usize = 50_000_000;
const BYTES_PER_STEP: usize = 16;

/// In document order, without repeats.
pub(super) type Nodes = SmallVec<[NodeId; 4]>;

#[derive(Clone, Copy)]
pub(super) struct Focus<'a> {
    pub tree: Tree<'a>,
    pub node: NodeId,
    pub position: usize,
    pub size: usize,
    pub budget: &'a Budget,
}

/// Nested predicates take exponential time, and a filter has no watchdog. Counting gives the same result on any machine.
#[derive(Default)]
pub(super) struct Budget(Cell<usize>);

impl Budget {
    /// `false` once it is spent.
    #[inline]
    fn spend(&self, steps: usize) -> bool {
        self.0.update(|spent| spent.saturating_add(steps));
        self.has_sufficed()
    }

    #[inline]
    pub fn has_sufficed(&self) -> bool {
        self.0.get() <= MAX_STEPS
    }
}

impl<'a> Focus<'a> {
    pub fn root(tree: Tree<'a>, budget: &'a Budget) -> Self {
        Self { tree, node: Tree::ROOT, position: 1, size: 1, budget }
    }

    #[inline]
    pub fn text_of(self, node: NodeId) -> Cow<'a, str> {
        let can_afford = self.budget.spend(self.tree.within(node).len());
        let text = if can_afford { self.tree.string_value(node) } else { Cow::Borrowed("") };
        self.budget.spend(text.len() / BYTES_PER_STEP);
        text
    }

    pub fn boolean(self, term: &'a Term) -> bool {
        match (term, term.yields()) {
            (Term::Or(terms), _) => terms.iter().any(|term| self.boolean(term)),
            (Term::And(terms), _) => terms.iter().all(|term| self.boolean(term)),
            (Term::Compare(comparison, sides), _) => self.compare(*comparison, &sides[0], &sides[1]),
            (Term::Call(function, arguments), Type::Boolean) => function.boolean(self, arguments),
            (_, Type::Number) => self.number(term).abs() > 0.0,
            (_, Type::String) => !self.string(term).is_empty(),
            _ => self.first(term).is_some(),
        }
    }

    pub fn number(self, term: &'a Term) -> f64 {
        match (term, term.yields()) {
            (Term::Number(number), _) => *number,
            (Term::Arithmetic(operator, sides), _) => {
                operator.on_floats(self.number(&sides[0]), self.number(&sides[1]))
            }
            (Term::Modulo(sides), _) => self.number(&sides[0]) % self.number(&sides[1]),
            (Term::Call(function, arguments), Type::Number) => function.number(self, arguments),
            (_, Type::Boolean) => f64::from(self.boolean(term)),
            _ => to_number(&self.string(term)),
        }
    }

    #[inline]
    pub fn string(self, term: &'a Term) -> Cow<'a, str> {
        match (term, term.yields()) {
            (Term::Literal(text), _) => Cow::Borrowed(text),
            (Term::Call(function, arguments), Type::String) => function.string(self, arguments),
            (_, Type::Boolean) => Cow::Borrowed(if self.boolean(term) { "true" } else { "false" }),
            (_, Type::Number) => Cow::Owned((self.number(term) + 0.0).to_string().replace("inf", "Infinity")),
            _ => self.first(term).map_or(Cow::Borrowed(""), |node| self.text_of(node)),
        }
    }

    pub fn nodes(self, term: &'a Term) -> Nodes {
        match term {
            Term::Path(start, steps) => {
                let from = match start {
                    Start::Root => smallvec![Tree::ROOT],
                    Start::Context => smallvec![self.node],
                    Start::Nodes(term) => self.nodes(term),
                };
                steps.iter().fold(from, |from, step| self.step(&from, step))
            }
            Term::Union(sides) => in_order(sides.iter().flat_map(|side| self.nodes(side)).collect()),
            Term::Filtered(term, predicates) => self.filter(self.nodes(term), predicates),
            _ => Nodes::new(),
        }
    }

    #[inline]
    pub fn first(self, term: &'a Term) -> Option<NodeId> {
        self.find(term, &|_| true)
    }

    /// The first selected node that passes `test`. Most paths only go down by name, and need no node-set.
    #[inline]
    fn find(self, term: &'a Term, test: &impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let is_plain = |step: &Step| {
            matches!((step.axis, &step.test), (Axis::Child | Axis::Attribute, NodeTest::Name(_)))
                && step.predicates.is_empty()
        };
        match term {
            Term::Path(start @ (Start::Root | Start::Context), steps)
                if steps.len() < MAX_NESTING && steps.iter().all(is_plain) =>
            {
                descend(self, if matches!(start, Start::Root) { Tree::ROOT } else { self.node }, steps, test)
            }
            _ => self.nodes(term).into_iter().find(|&node| test(node)),
        }
    }

    fn step(self, from: &[NodeId], step: &'a Step) -> Nodes {
        let mut selected = Nodes::new();
        for &node in from.iter().take_while(|_| self.budget.spend(1)) {
            let mut along = Nodes::new();
            step.axis.walk(self.tree, node, |node| {
                self.budget.spend(1);
                along.extend(step.accepts(self.tree, node).then_some(node));
            });
            selected.extend(self.filter(along, &step.predicates));
            // Overlapping axes repeat nodes; dropping them as we go keeps memory linear.
            if selected.len() > 2 * self.tree.within(Tree::ROOT).end {
                selected = in_order(selected);
            }
        }
        in_order(selected)
    }

    fn filter(self, mut nodes: Nodes, predicates: &'a [Term]) -> Nodes {
        for predicate in predicates {
            let mut focus = Self { position: 0, size: nodes.len(), ..self };
            nodes.retain(|node| {
                focus = Self { node: *node, position: focus.position + 1, ..focus };
                match predicate.yields() {
                    _ if !self.budget.spend(1) => false,
                    Type::Number => focus.number(predicate) == focus.position as f64,
                    _ => focus.boolean(predicate),
                }
            });
        }
        nodes
    }

    /// Section 3.4: a node-set compares as any one of its nodes, except with a boolean.
    fn compare(self, comparison: Comparison, left: &'a Term, right: &'a Term) -> bool {
        let numbers = |left: f64, right: f64| comparison.holds(left.partial_cmp(&right));
        let strings = |left: &str, right: &str| match comparison.is_equality() {
            true => comparison.holds_if_same(left == right),
            false => numbers(to_number(left), to_number(right)),
        };
        let booleans = || numbers(f64::from(self.boolean(left)), f64::from(self.boolean(right)));
        let any_left =
            |test: &dyn Fn(&str) -> bool| self.find(left, &|node| test(&self.text_of(node))).is_some();
        match (left.yields(), right.yields()) {
            (Type::Nodes, Type::Nodes) => {
                let others: Vec<_> = self.nodes(right).into_iter().map(|node| self.text_of(node)).collect();
                any_left(&|text| {
                    others.iter().take_while(|_| self.budget.spend(1)).any(|other| strings(text, other))
                })
            }
            (Type::Nodes, Type::String) => {
                let other = self.string(right);
                any_left(&|text| strings(text, &other))
            }
            (Type::Nodes, Type::Number) => {
                let other = self.number(right);
                any_left(&|text| numbers(to_number(text), other))
            }
            (Type::Nodes, Type::Boolean) => booleans(),
            (_, Type::Nodes) => self.compare(comparison.mirrored(), right, left),
            (Type::Boolean, _) | (_, Type::Boolean) if comparison.is_equality() => booleans(),
            (Type::String, Type::String) => strings(&self.string(left), &self.string(right)),
            _ => numbers(self.number(left), self.number(right)),
        }
    }
}

/// Goes down plain steps depth first, and so in document order.
fn descend(
    focus @ Focus { tree, budget, .. }: Focus<'_>,
    mut node: NodeId,
    mut steps: &[Step],
    test: &impl Fn(NodeId) -> bool,
) -> Option<NodeId> {
    while let [Step { axis, test: NodeTest::Name(name), .. }, rest @ ..] = steps {
        let kind = if *axis == Axis::Attribute { NodeKind::Attribute } else { NodeKind::Element };
        let mut named = tree
            .members(node)
            .take_while(|_| budget.spend(1))
            .filter(|&member| tree.kind(member) == kind && tree.is_named(member, name));
        match (node, rest) {
            (_, []) => return named.find(|&member| test(member)),
            // The root has one element, so there is nothing to come back to.
            (Tree::ROOT, _) => (node, steps) = (named.next()?, rest),
            _ => return named.find_map(|member| descend(focus, member, rest, test)),
        }
    }
    test(node).then_some(node)
}

fn in_order(mut nodes: Nodes) -> Nodes {
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

/// XPath numbers have neither an exponent nor a plus sign.
pub(super) fn to_number(text: &str) -> f64 {
    let text = xml::trim(text);
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-') {
        return f64::NAN;
    }
    Number::infer(text).or_else(|| Number::parse(text)).map_or(f64::NAN, Number::to_f64)
}
