//! The policy logic tree: the parties, the conditions on each, the relationships between them, and AND and OR.

use eventlets_expr::{Comparison, compare};
use eventlets_model::Place;

use crate::datum::Datum;
use crate::relation::Relation;

pub(crate) const MAX_PARTIES: usize = 16;
pub(crate) const MAX_CONDITIONS: usize = 64;
pub(crate) const MAX_CLAUSES: usize = 64;

pub(crate) struct Tree {
    pub name: String,
    pub place: Place,
    pub text: String,
    pub parties: Vec<Party>,
    pub edges: Vec<Edge>,
    pub root: Node,
    pub actions: Vec<String>,
}

/// One mention of a concept, or all that have the same alias.
pub(crate) struct Party {
    pub concept: usize,
    pub alias: Option<String>,
    pub constraints: Vec<Constraint>,
    /// Whether the policy only asks that there be no such one.
    pub is_negated: bool,
}

pub(crate) struct Constraint {
    pub attribute: usize,
    pub comparison: Comparison,
    /// In the attribute's unit.
    pub value: Datum,
    /// As it was written.
    pub text: String,
}

impl Constraint {
    /// What is not known meets none.
    pub fn is_met_by(&self, datum: Option<&Datum>) -> bool {
        datum.is_some_and(|datum| match (datum, &self.value) {
            // CSV has no booleans.
            (Datum::Text(text), Datum::Bool(flag)) => {
                self.comparison.holds_if_same(text.eq_ignore_ascii_case(if *flag { "true" } else { "false" }))
            }
            _ => {
                let [found, wanted] = [datum, &self.value].map(|datum| datum.value());
                // A value in quotes still finds a number that is written alike.
                let as_number = wanted
                    .as_text()
                    .filter(|_| found.as_number().is_some())
                    .and_then(eventlets_model::Number::infer);
                let is_unlike = std::mem::discriminant(&found) != std::mem::discriminant(&wanted)
                    && as_number.is_none()
                    && found.as_number().and(wanted.as_number()).is_none();
                if is_unlike {
                    self.comparison == Comparison::NotEqual
                } else {
                    compare(self.comparison, found, as_number.map_or(wanted, Into::into)) == Some(true)
                }
            }
        })
    }
}

pub(crate) struct Edge {
    pub parties: [usize; 2],
    pub attributes: [usize; 2],
    pub relation: Relation,
    pub is_negated: bool,
    /// The relationship's name, and that with its parameter, as in `within 5m of`.
    pub name: String,
    pub text: String,
}

pub(crate) enum Node {
    And(Vec<Node>),
    Or(Vec<Node>),
    Edge(usize),
    /// A party that stands alone, as in `room with attribute temperature > 23`.
    Party(usize),
}

/// One way for the situation to hold: all of its conditions.
#[derive(Clone, Default)]
pub(crate) struct Clause {
    pub edges: Vec<usize>,
    /// Those that are not negated, in order.
    pub parties: Vec<usize>,
}

impl Tree {
    /// In `X IS NOT ... Y`, a party that no other condition asks for stands for "no such one". If that goes for both, the
    /// policy is about the one with an alias, or else about the first.
    pub fn settle_negation(&mut self, standing_alone: &[usize]) {
        let positive = self.edges.iter().filter(|edge| !edge.is_negated).flat_map(|edge| edge.parties);
        let mut subjects: Vec<_> = positive.chain(standing_alone.iter().copied()).collect();
        for [left, right] in self.edges.iter().filter(|edge| edge.is_negated).map(|edge| edge.parties) {
            if !subjects.contains(&left) && !subjects.contains(&right) {
                subjects.push(if self.parties[left].alias.is_none() && self.parties[right].alias.is_some() {
                    right
                } else {
                    left
                });
            }
        }
        self.parties
            .iter_mut()
            .enumerate()
            .for_each(|(index, party)| party.is_negated = !subjects.contains(&index));
    }

    /// `None` if there would be too many.
    pub fn clauses(&self, node: &Node) -> Option<Vec<Clause>> {
        let clauses = match node {
            Node::Party(party) => vec![Clause { edges: Vec::new(), parties: vec![*party] }],
            Node::Edge(edge) => {
                let parties =
                    self.edges[*edge].parties.into_iter().filter(|&party| !self.parties[party].is_negated);
                vec![Clause::default().and(&Clause { edges: vec![*edge], parties: parties.collect() })]
            }
            Node::Or(nodes) => {
                nodes.iter().map(|node| self.clauses(node)).collect::<Option<Vec<_>>>()?.concat()
            }
            Node::And(nodes) => nodes.iter().try_fold(vec![Clause::default()], |so_far, node| {
                let more = self.clauses(node).filter(|more| so_far.len() * more.len() <= MAX_CLAUSES)?;
                Some(so_far.iter().flat_map(|clause| more.iter().map(|other| clause.and(other))).collect())
            })?,
        };
        (clauses.len() <= MAX_CLAUSES).then_some(clauses)
    }
}

impl Clause {
    fn and(&self, other: &Self) -> Self {
        let union = |own: &[usize], other: &[usize]| {
            own.iter().chain(other).copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        Self { edges: union(&self.edges, &other.edges), parties: union(&self.parties, &other.parties) }
    }
}
