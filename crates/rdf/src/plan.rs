//! A compiled query, which all its instances share: operators that pass changes of their solutions on.

use eventlets_expr::PredicateIndex;
use hashbrown::HashMap;

use crate::expression::Expr;
use crate::feed::{Feed, Wanted};
use crate::syntax::Extent;
use crate::term::{Row, Term};

/// The index of an operator. Each comes after those that it reads, and is read by one.
pub(crate) type Id = usize;

#[derive(Clone)]
pub(crate) enum Slot {
    Constant(Term),
    Column(usize),
}

/// Triple patterns that only one event can match together.
pub(crate) struct Scan {
    pub patterns: Vec<[Slot; 3]>,
    pub width: usize,
    /// Where the name of the stream goes.
    pub stream: Option<usize>,
    pub conditions: Vec<Expr>,
}

pub(crate) struct Window {
    pub extent: Extent,
    pub scans: Vec<Id>,
    /// What must not have happened still has, though another match consumed it.
    pub is_negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Optional,
    Minus,
    /// Adds a column that says whether there is a partner.
    Exists,
}

pub(crate) enum Side {
    Changing(Id),
    /// From the knowledge base, by their keys.
    Fixed(HashMap<Row, Vec<Row>>),
}

pub(crate) struct Join {
    pub kind: JoinKind,
    pub left: Id,
    pub right: Side,
    /// The columns, on each side, of the shared variables that are always bound.
    pub keys: [Vec<usize>; 2],
    /// Those of the other shared variables.
    pub loose: Vec<[usize; 2]>,
    /// The right side's other columns, which follow the left side's.
    pub added: Vec<usize>,
    /// Whether a right row needs only its oldest partner.
    pub takes_oldest: bool,
    pub conditions: Vec<Expr>,
}

pub(crate) enum Function {
    Count,
    Sum,
    Average,
    Min,
    Max,
    Concat(String),
}

pub(crate) struct Aggregate {
    pub function: Function,
    /// For `*`, the columns.
    pub of: Result<Expr, Vec<usize>>,
    pub is_distinct: bool,
}

/// Its rows are the keys, and then the aggregates.
pub(crate) struct Group {
    pub input: Id,
    pub keys: Vec<usize>,
    pub aggregates: Vec<Aggregate>,
}

pub(crate) struct Repeat {
    pub input: Id,
    pub times: usize,
    pub event: usize,
    pub keys: Vec<usize>,
}

pub(crate) enum Operator {
    Scan(Scan),
    Constant(Vec<Row>),
    Filter(Id, Expr),
    Map(Id, Vec<Expr>),
    Union([Id; 2]),
    Join(Join),
    Group(Group),
    Repeat(Repeat),
}

/// The last operator's rows have the selected columns, then those to order by, then those with events.
#[derive(Default)]
pub(crate) struct Plan {
    pub feeds: Vec<Feed>,
    pub index: PredicateIndex,
    pub wanted: Wanted,
    pub windows: Vec<Window>,
    pub operators: Vec<Operator>,
    pub selected: Vec<String>,
    /// For each column to order by, whether it descends.
    pub order: Vec<bool>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub consumes: bool,
}

impl Plan {
    pub fn slides(&self) -> bool {
        self.windows.iter().any(|window| window.extent.slide().is_some())
    }

    /// Whether time alone can bring a new solution.
    pub fn is_punctual(&self) -> bool {
        let inverts = |operator: &Operator| match operator {
            Operator::Join(Join { kind, right: Side::Changing(_), .. }) => *kind != JoinKind::Inner,
            Operator::Group(group) => !group.aggregates.is_empty(),
            Operator::Repeat(repeat) => !matches!(self.operators[repeat.input], Operator::Scan(_)),
            _ => false,
        };
        self.operators.iter().any(inverts) || self.windows.iter().any(|window| window.extent.entry(0) > 0)
    }
}
