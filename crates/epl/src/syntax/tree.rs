//! EPL as it was written. An `at` is a byte of the source, for messages.

use eventlets_expr::{Comparison, Constant, Function, Like, Operator, Quantifier};
use eventlets_model::Millis;

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub at: usize,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Member(String),
    Item(usize),
    LastItem,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub at: usize,
    pub form: Form,
    pub parts: Vec<Node>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Constant(Constant),
    Period(Millis),
    Path(Vec<Step>),
    /// As in `count(*)`.
    Star,
    Arithmetic(Operator),
    Compare(Comparison),
    And,
    Or,
    Not,
    Like(Like),
    Function(Function),
    /// What only the context gives a meaning: an aggregate, `prev` and the like. The name is in lower case.
    Call {
        name: String,
        is_distinct: bool,
        text: String,
    },
    /// A quantified one has its subject as the only part.
    Subquery(Question, Box<Select>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Question {
    Value,
    Exists,
    Quantified(Quantifier, Comparison),
}

impl Node {
    /// It does not look into subqueries.
    pub fn find<'a, T>(&'a self, pick: &impl Fn(&'a Node) -> Option<T>) -> Option<T> {
        pick(self).or_else(|| self.parts.iter().find_map(|part| part.find(pick)))
    }

    /// The terms of an `and`, or else itself.
    pub fn conjuncts(&self) -> Vec<&Node> {
        if matches!(self.form, Form::And) {
            self.parts.iter().flat_map(Self::conjuncts).collect()
        } else {
            vec![self]
        }
    }

    /// The first name of a path.
    pub fn head(&self) -> Option<&str> {
        if let Form::Path(steps) = &self.form
            && let Step::Member(head) = &steps[0]
        {
            Some(head)
        } else {
            None
        }
    }
}

/// An expression, with its text in a normal spacing.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub node: Node,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    /// `*`, or `stream.*`.
    Everything(usize, Option<String>),
    Column(Term, Option<Name>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub at: usize,
    /// Whether it gives the rows that leave a window, instead of those that enter.
    pub is_of_removals: bool,
    pub is_distinct: bool,
    pub items: Vec<Item>,
    pub streams: Vec<Stream>,
    pub from_text: String,
    pub condition: Option<Term>,
    pub groups: Vec<Term>,
    pub having: Option<Node>,
    pub output: Option<Output>,
    /// Each with whether it is descending.
    pub order: Vec<(Node, bool)>,
    /// How many rows to skip, and to give.
    pub limit: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Output {
    pub mode: Mode,
    pub every: Every,
}

/// Stored in a statement's signature by number: variants are only ever appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Default,
    All,
    First,
    Last,
    Snapshot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Every {
    Time(Millis),
    Events(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub at: usize,
    pub origin: Origin,
    pub views: Vec<View>,
    pub alias: Option<Name>,
    pub is_unidirectional: bool,
    pub recognize: Option<Box<Recognize>>,
    /// How it joins the streams before it.
    pub join: JoinKind,
    pub on: Option<Node>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Events(Events),
    Pattern(Pattern),
}

#[derive(Clone, Debug)]
pub(crate) struct Events {
    /// `*` for events of any type or none.
    pub name: Name,
    pub conditions: Vec<Node>,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct View {
    pub name: Name,
    pub arguments: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub at: usize,
    pub operator: PatternOperator,
    pub parts: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub(crate) enum PatternOperator {
    Event(Option<Name>, Events),
    Interval(Node),
    /// With the keys of `every-distinct`, and for how long they count.
    Every(Vec<Node>, Option<Millis>),
    Sequence,
    And,
    Or,
    Not,
    Within(Node, Option<u64>),
    While(Node),
    /// Its second part, if any, is the `until`.
    Repeat {
        min: u64,
        max: Option<u64>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Recognize {
    pub at: usize,
    pub partition: Vec<Term>,
    pub measures: Vec<(Node, Name)>,
    pub gives_all: bool,
    pub skip: Skip,
    pub pattern: Rows,
    pub definitions: Vec<(Name, Node)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "they are the words of EPL")]
pub(crate) enum Skip {
    PastLastRow,
    ToNextRow,
    ToCurrentRow,
}

/// A regular expression over rows.
#[derive(Clone, Debug)]
pub(crate) enum Rows {
    Variable(Name),
    Sequence(Vec<Rows>),
    Choice(Vec<Rows>),
    Repeat { rows: Box<Rows>, min: usize, max: Option<usize>, is_greedy: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub at: usize,
    pub name: Option<Name>,
    pub text: String,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Query(Box<Query>),
    Schema { name: Name, parents: Vec<Name> },
    Context(Context),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Query {
    pub context: Option<Name>,
    /// The type, and names for the columns.
    pub insert: Option<(Name, Vec<Name>)>,
    pub select: Select,
}

#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub name: Name,
    pub text: String,
    pub partitions: Vec<(Vec<Term>, Events)>,
}
