//! A compiled statement. It is immutable, and shared by all its instances.
//!
//! Everything that rows come from is a [`Source`], with a number. A row keeps only the columns that
//! the statement reads. Expressions reach them, and all else that is not in the event in hand, by [`Slot`].

use eventlets_expr::Expr;
use eventlets_model::Millis;

use crate::run::Index;
use crate::syntax::tree::{JoinKind, Output, Question, Skip};

#[derive(Default)]
pub(crate) struct Plan {
    pub sources: Vec<Source>,
    pub slots: Vec<Slot>,
    /// The streams of `from`, in the order in which they are joined.
    pub levels: Vec<Level>,
    pub subqueries: Vec<Subquery>,
    pub condition: Option<Expr>,
    pub groups: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    pub having: Option<Expr>,
    pub columns: Vec<Selected>,
    /// Each with whether it is descending.
    pub order: Vec<(Expr, bool)>,
    pub limit: Option<(usize, usize)>,
    pub output: Option<Output>,
    pub is_distinct: bool,
    pub is_of_removals: bool,
    /// Whether aggregates cover only the rows that one event joins.
    pub is_unidirectional: bool,
    /// Whether it gives a row for each group that changes, instead of one for each event.
    pub is_per_group: bool,
    /// The columns of its one stream that it groups by, if they are all that a group's row needs.
    pub key_columns: Option<Vec<usize>>,
    /// Whether its one stream keeps nothing, so that an event need not become a row.
    pub is_direct: bool,
    /// Whether an event that passed the eventlet's filter has passed that of the stream, and `where` too.
    pub is_prefiltered: [bool; 2],
}

impl Plan {
    /// What comes first when the `output` clause and a stream are due at one instant, as it does in Esper.
    pub fn outputs_before_expiry(&self) -> bool {
        let is_late = |source: &Source| {
            matches!(source.feed, Feed::Pattern(_))
                || source.window.as_ref().is_some_and(|window| !window.groups.is_empty())
        };
        self.levels.len() > 1 || self.sources.iter().any(is_late)
    }

    pub fn is_aggregated(&self) -> bool {
        !self.aggregates.is_empty() || !self.groups.is_empty()
    }
}

pub(crate) enum Selected {
    Column(String, Expr),
    /// The members of an object, but for those that other columns name.
    Spread(Expr),
}

#[derive(Default)]
pub(crate) struct Source {
    pub name: String,
    pub feed: Feed,
    pub columns: Vec<Column>,
    pub window: Option<Window>,
    /// The expressions of each hash index. One with none has all rows.
    pub indexes: Vec<Vec<Expr>>,
    /// How many earlier rows `prior` needs.
    pub priors: usize,
}

#[derive(Default)]
pub(crate) enum Feed {
    /// Its rows are made for another source: the events of a tag, or what a database gave.
    #[default]
    Attached,
    /// The events that pass.
    Events(Expr),
    Pattern(Pattern),
    Statistics(Statistics),
    Recognize(Recognize),
    Table(Vec<Index>),
}

pub(crate) enum Column {
    Read(Expr),
    /// A column of the row so many before.
    Prior {
        back: usize,
        expr: Expr,
    },
    /// The row of a database table, looked up when the event came.
    Looked {
        table: String,
        key: Expr,
        source: usize,
    },
    /// The feed fills it.
    Given,
}

#[derive(Default)]
pub(crate) struct Window {
    /// One pane for each value of these.
    pub groups: Vec<Expr>,
    pub time: Option<Millis>,
    pub length: Option<usize>,
    pub unique: Option<Vec<Expr>>,
    /// Whether `length` or `unique` turns a new row away, instead of an old one out.
    pub keeps_first: bool,
    /// Whether `time` or `length` is that of a batch.
    pub is_batch: bool,
    /// It only has `groups`, for the `uni` after it.
    pub keeps_nothing: bool,
}

pub(crate) enum Slot {
    Field(Field),
    /// All the events of a tag, as an array of that column.
    List {
        holder: usize,
        tag: usize,
        column: usize,
    },
    Aggregate(usize),
    /// An aggregate over the events of a tag, which are rows of `source`.
    Fold {
        holder: usize,
        tag: usize,
        source: usize,
        aggregate: Aggregate,
    },
    Subquery(usize),
    /// An expression on another row of the window.
    Previous {
        source: usize,
        back: usize,
        is_from_tail: bool,
        expr: Expr,
    },
    PreviousCount {
        source: usize,
    },
    /// An expression on an earlier row of a `match_recognize` partition.
    Earlier {
        source: usize,
        back: usize,
        expr: Expr,
    },
    KeyPart(usize),
    Now,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    Own {
        source: usize,
        column: usize,
    },
    /// Of one event of a tag in a match. Without an index, it is the last.
    Tagged {
        holder: usize,
        tag: usize,
        index: Option<usize>,
        column: usize,
    },
}

pub(crate) struct Level {
    pub source: usize,
    pub join: JoinKind,
    pub on: Option<Expr>,
    pub link: Option<Link>,
    /// Its index with all rows, where one is needed.
    pub scan: Option<usize>,
    /// Whether its rows set off the join.
    pub triggers: bool,
}

pub(crate) enum Link {
    /// Equalities with an earlier level, as an index on either side.
    Equal { level: usize, own_index: usize, other_index: usize },
    /// A column of the first level has the row.
    Looked { column: usize },
}

pub(crate) struct Subquery {
    pub source: usize,
    pub question: Question,
    pub subject: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// The index to look in, and the key to look for.
    pub index: usize,
    pub key: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    /// Whether the aggregates are the same for every outer row, and so are kept up to date.
    pub is_incremental: bool,
    /// Whether the index is by the value, so that `in` is a look-up.
    pub is_by_value: bool,
}

pub(crate) struct Aggregate {
    pub kind: AggregateKind,
    /// `None` for `count(*)`.
    pub value: Option<Expr>,
    pub filter: Option<Expr>,
    pub is_distinct: bool,
    pub leaving: Leaving,
    pub label: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AggregateKind {
    Count,
    Sum,
    Average,
    Deviation,
    MeanDeviation,
    Median,
    Min,
    Max,
    First,
    Last,
    Window,
}

/// How the rows that have entered an aggregate leave it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaving {
    Never,
    InOrder,
    AnyOrder,
}

/// `stat:uni`. Its rows have the statistics, and then the extras.
pub(crate) struct Statistics {
    pub of: usize,
    pub value: Expr,
    pub extras: Vec<Expr>,
}

pub(crate) const STATISTICS: [&str; 6] = ["datapoints", "total", "average", "stddev", "stddevpa", "variance"];

/// A match is a row with a column for each tag.
pub(crate) struct Pattern {
    /// Each after its own parts, so the last is the whole.
    pub parts: Vec<Part>,
}

pub(crate) struct Part {
    pub operator: Operator,
    pub parts: Vec<usize>,
}

pub(crate) enum Operator {
    Event(Awaited),
    /// Seconds, and the least that it lasts.
    Interval(Expr, Millis),
    Every {
        keys: Vec<Expr>,
        expiry: Option<Millis>,
    },
    Sequence,
    And,
    Or,
    Not,
    Guard {
        within: Option<Expr>,
        max: Option<u64>,
        condition: Option<Expr>,
    },
    /// With the tags that it gathers.
    Repeat {
        min: u64,
        max: Option<u64>,
        tags: Vec<usize>,
    },
}

pub(crate) struct Awaited {
    /// What the event alone decides.
    pub selection: Expr,
    /// What depends on the match so far.
    pub condition: Option<Expr>,
    /// Equalities within that: the event's sides, and those of the match.
    pub keys: [Vec<Expr>; 2],
    /// Whether it has a filter. Such parts get an event before those without, as they do in Esper.
    pub is_specific: bool,
    /// Its column in a match, and the source of its rows.
    pub tag: Option<(usize, usize)>,
}

/// An automaton whose states are the places of variables in the pattern.
pub(crate) struct Recognize {
    pub of: usize,
    /// The source whose rows are matches, with a column for each variable.
    pub holder: usize,
    pub partition: Vec<Expr>,
    pub definitions: Vec<Option<Expr>>,
    pub places: Vec<Place>,
    pub first: Vec<usize>,
    /// The variables of which more rows are better.
    pub greedy: Vec<usize>,
    pub measures: Vec<Expr>,
    pub gives_all: bool,
    pub skip: Skip,
    /// How many earlier rows `prev` needs.
    pub history: usize,
}

pub(crate) struct Place {
    pub variable: usize,
    pub next: Vec<usize>,
    pub is_last: bool,
}
