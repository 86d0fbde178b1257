//! Expressions over a row. The usual cases are evaluated here, and all others by Oxigraph's evaluator.

use std::sync::LazyLock;

use eventlets_expr::{Comparison, Operator};
use oxrdf::Variable;
use regex::Regex;
use spareval::QueryEvaluator;
use sparopt::algebra::Expression;

use crate::term::{Stamp, Term};

static EVALUATOR: LazyLock<QueryEvaluator> = LazyLock::new(QueryEvaluator::new);

/// Our functions of events. Those that are unbound do not count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OfEvents {
    First,
    Last,
    Start,
    End,
    /// Whether no event is there twice.
    Apart,
}

pub(crate) enum Shortcut {
    Compare(Comparison),
    Arithmetic(Operator),
    Matches(Regex),
    None,
}

pub(crate) enum Expr {
    Constant(Term),
    Column(usize),
    Bound(Box<Expr>),
    Not(Box<Expr>),
    /// The value that decides: false for `&&`, and true for `||`.
    Logic(bool, Vec<Expr>),
    If(Box<[Expr; 3]>),
    Coalesce(Vec<Expr>),
    SameTerm(Box<[Expr; 2]>),
    OfEvents(OfEvents, Vec<Expr>),
    /// Whether all events in the first columns came before all in the second.
    Precedes([Vec<usize>; 2]),
    /// `general` has the arguments as the variables.
    Call {
        shortcut: Shortcut,
        general: Box<Expression>,
        variables: Vec<Variable>,
        arguments: Vec<Expr>,
    },
}

impl Shortcut {
    fn apply(&self, values: &[Term]) -> Option<Term> {
        Some(match (self, values) {
            (Self::Compare(comparison), [left, right]) => Term::Bool(match (left, right) {
                (Term::Text(left), Term::Text(right)) => comparison.holds(Some(left.cmp(right))),
                (Term::Iri(_) | Term::Node(..), _) | (_, Term::Iri(_) | Term::Node(..))
                    if comparison.is_equality() =>
                {
                    left == right
                }
                _ => comparison.holds(Some(left.compare_numbers(right)??)),
            }),
            (Self::Arithmetic(operator), [Term::Int(left), Term::Int(right)]) => Term::Int(match operator {
                Operator::Add => left.checked_add(*right)?,
                Operator::Subtract => left.checked_sub(*right)?,
                Operator::Multiply => left.checked_mul(*right)?,
                Operator::Divide => return None,
            }),
            (Self::Arithmetic(operator), [left, right])
                if values.iter().any(|it| matches!(it, Term::Double(_))) =>
            {
                Term::double(operator.on_floats(left.as_f64()?, right.as_f64()?))
            }
            (Self::Matches(regex), [Term::Text(text), ..]) => Term::Bool(regex.is_match(text)),
            _ => return None,
        })
    }
}

impl OfEvents {
    fn apply(self, values: &[Term]) -> Option<Term> {
        let stamps = values.iter().flat_map(Term::stamps);
        Some(Term::Int(match self {
            Self::First => stamps.min()?.number as i64,
            Self::Last => stamps.max()?.number as i64,
            Self::Start => stamps.min()?.time,
            Self::End => stamps.max()?.time,
            Self::Apart => {
                let mut all = Vec::from_iter(stamps);
                all.sort_unstable();
                return Some(Term::Bool(all.array_windows().all(|[a, b]| a != b)));
            }
        }))
    }
}

pub(crate) fn stamps<'a>(row: &'a [Term], columns: &'a [usize]) -> impl Iterator<Item = &'a Stamp> {
    columns.iter().flat_map(|&column| row[column].stamps())
}

impl Expr {
    pub fn holds(&self, row: &[Term]) -> bool {
        self.value(row).truth() == Some(true)
    }

    pub fn value(&self, row: &[Term]) -> Term {
        let values =
            |all: &[Self]| smallvec::SmallVec::<[Term; 4]>::from_iter(all.iter().map(|it| it.value(row)));
        let boolean = |truth: Option<bool>| truth.map_or(Term::Unbound, Term::Bool);
        match self {
            Self::Constant(term) => term.clone(),
            Self::Column(column) => row[*column].clone(),
            Self::Bound(inner) => Term::Bool(inner.value(row).is_bound()),
            Self::Not(inner) => boolean(inner.value(row).truth().map(|truth| !truth)),
            Self::Logic(decisive, terms) => {
                let mut otherwise = Some(!decisive);
                for term in terms {
                    match term.value(row).truth() {
                        Some(truth) if truth == *decisive => return Term::Bool(truth),
                        truth => otherwise = otherwise.and(truth),
                    }
                }
                boolean(otherwise)
            }
            Self::If(parts) => parts[0]
                .value(row)
                .truth()
                .map_or(Term::Unbound, |truth| parts[2 - usize::from(truth)].value(row)),
            Self::Coalesce(all) => {
                all.iter().map(|it| it.value(row)).find(Term::is_bound).unwrap_or_default()
            }
            Self::SameTerm(sides) => {
                let sides = values(&sides[..]);
                boolean(sides.iter().all(Term::is_bound).then(|| sides[0] == sides[1]))
            }
            Self::OfEvents(function, arguments) => function.apply(&values(arguments)).unwrap_or_default(),
            Self::Precedes([before, after]) => Term::Bool(
                stamps(row, before)
                    .max()
                    .zip(stamps(row, after).min())
                    .is_none_or(|(last, first)| last < first),
            ),
            Self::Call { shortcut, general, variables, arguments } => {
                let values = values(arguments);
                let in_general = || {
                    let terms: Vec<_> = values.iter().map(Term::to_rdf).collect::<Option<_>>()?;
                    EVALUATOR.evaluate_expression(general, variables.iter().zip(terms)).map(Term::from)
                };
                shortcut.apply(&values).or_else(in_general).unwrap_or_default()
            }
        }
    }
}
