//! Finds what a name stands for. Events have no schema, so any name may be a property of theirs.

use eventlets_expr::{Expr, Function, Reference, SyntaxError};
use eventlets_model::{Path, did_you_mean};

use super::Binder;
use crate::Parsed;
use crate::plan::{Column, Feed, Field, Slot, Source};
use crate::syntax::tree::Step;
use crate::syntax::unsupported;

/// One bit is left for the event in hand.
const MAX_SOURCES: usize = 63;
pub(super) const EVENT: u64 = 1 << MAX_SOURCES;

#[derive(Default)]
pub(super) struct Names {
    pub alias: Option<String>,
    /// The type or table.
    pub origin: String,
    /// Of each column.
    pub labels: Vec<String>,
    pub kind: Kind,
}

#[derive(Default)]
pub(super) enum Kind {
    #[default]
    Events,
    /// With its columns, if they are known.
    Table(Option<Vec<String>>),
    /// It has just the columns that its feed gives.
    Derived,
    Tags(Vec<Tag>),
}

#[derive(Clone)]
pub(super) struct Tag {
    pub name: String,
    pub source: usize,
    pub is_array: bool,
}

/// What an expression can name.
#[derive(Clone, Default)]
pub(super) struct Sight<'a> {
    pub streams: Vec<usize>,
    /// Those of the statement around a subquery, and the match so far.
    pub outer: Vec<usize>,
    /// Whether plain names are read from the event in hand.
    pub is_live: bool,
    /// Whether the name of the type is known not to come first.
    pub is_unqualified: bool,
    /// A name for that event, and one for the row of the first stream.
    pub event_name: Option<&'a str>,
    pub row_name: Option<&'a str>,
    pub role: Role,
    /// Names that `select` gave, with their expressions.
    pub aliases: &'a [(&'a str, &'a crate::syntax::tree::Node)],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// It is evaluated on one row or event, and must give the same each time.
    #[default]
    Plain,
    Filter,
    Where,
    Result,
    SubqueryResult,
    /// Within `match_recognize`, with the source of its rows.
    Define(usize),
    Measure(usize),
}

impl<'a> Sight<'a> {
    pub fn of(streams: Vec<usize>, role: Role) -> Self {
        Self { streams, role, ..Self::default() }
    }

    pub fn live(event_name: Option<&'a str>) -> Self {
        Self { is_live: true, event_name, role: Role::Filter, ..Self::default() }
    }
}

/// It is stored in signatures, so names are JSON: what `{:?}` escapes can change with the compiler.
fn label_of(steps: &[Step]) -> String {
    let text = |step: &Step| match step {
        Step::Member(name) => format!(".{}", eventlets_model::Value::Text(name)),
        Step::Item(index) => format!("[{index}]"),
        Step::LastItem => "[]".to_owned(),
    };
    steps.iter().map(text).collect()
}

fn follow(start: Expr, steps: &[Step]) -> Expr {
    steps.iter().fold(start, |expr, step| Expr::Call(step.clone().into_function(), vec![expr]))
}

impl Binder<'_> {
    pub fn add_source(&mut self, at: usize, names: Names) -> Parsed<usize> {
        if self.names.len() == MAX_SOURCES {
            return Err(SyntaxError::new(
                at,
                format!("a statement has at most {MAX_SOURCES} streams and tags"),
            ));
        }
        self.plan
            .sources
            .push(Source { name: names.alias.clone().unwrap_or(names.origin.clone()), ..Source::default() });
        self.names.push(names);
        Ok(self.names.len() - 1)
    }

    pub fn add_column(&mut self, source: usize, label: String, column: Column) -> usize {
        let labels = &mut self.names[source].labels;
        labels.iter().position(|other| *other == label).unwrap_or_else(|| {
            labels.push(label);
            self.plan.sources[source].columns.push(column);
            labels.len() - 1
        })
    }

    pub fn slot(&mut self, slot: Slot) -> Expr {
        let is_same =
            |other: &Slot| matches!((other, &slot), (Slot::Field(one), Slot::Field(other)) if one == other);
        Expr::Slot(self.plan.slots.iter().position(is_same).unwrap_or_else(|| {
            self.plan.slots.push(slot);
            self.plan.slots.len() - 1
        }))
    }

    /// Reads the steps from an event.
    fn read(&mut self, steps: &[Step], is_of_events: bool) -> Expr {
        let names: Vec<&String> = steps
            .iter()
            .map_while(|step| if let Step::Member(name) = step { Some(name) } else { None })
            .collect();
        if names.is_empty() {
            return follow(Expr::Call(Function::Event, Vec::new()), steps);
        }
        let path = Path::new(&names);
        self.reads.extend(is_of_events.then(|| Reference::attribute(&path)));
        follow(Expr::Attribute(path), &steps[names.len()..])
    }

    pub fn read_column(&mut self, source: usize, steps: &[Step]) -> usize {
        let expr = self.read(steps, matches!(self.names[source].kind, Kind::Events));
        self.add_column(source, label_of(steps), Column::Read(expr))
    }

    /// The names that a source has, unless any could be one.
    fn known(&self, source: usize) -> Option<Vec<&str>> {
        match &self.names[source].kind {
            Kind::Events | Kind::Table(None) => None,
            Kind::Table(Some(columns)) => Some(columns.iter().map(String::as_str).collect()),
            Kind::Derived => Some(self.names[source].labels.iter().map(String::as_str).collect()),
            Kind::Tags(tags) => Some(tags.iter().map(|tag| tag.name.as_str()).collect()),
        }
    }

    fn unknown(&self, at: usize, name: &str, sources: &[usize]) -> SyntaxError {
        let known: Vec<&str> = sources.iter().flat_map(|&source| self.known(source)).flatten().collect();
        let hint = match did_you_mean(name, known.iter().copied()) {
            _ if known.is_empty() => String::new(),
            hint if hint.is_empty() => format!("; there is {}", known[..known.len().min(12)].join(", ")),
            hint => hint,
        };
        SyntaxError::new(at, format!("`{name}` is not known here{hint}"))
    }

    /// Steps into a row of a source. None is the whole row.
    pub fn within(&mut self, at: usize, source: usize, steps: &[Step]) -> Parsed<Expr> {
        let head = if let Some(Step::Member(head)) = steps.first() { Some(head.as_str()) } else { None };
        let position = self
            .known(source)
            .zip(head)
            .map(|(known, head)| known.iter().position(|name| *name == head).ok_or(head));
        let position = position.transpose().map_err(|head| self.unknown(at, head, &[source]))?;
        match (&self.names[source].kind, position) {
            (Kind::Events | Kind::Table(_), _) => {
                let column = self.read_column(source, steps);
                Ok(self.slot(Slot::Field(Field::Own { source, column })))
            }
            (Kind::Derived, Some(column)) => {
                Ok(follow(self.slot(Slot::Field(Field::Own { source, column })), &steps[1..]))
            }
            (Kind::Tags(tags), Some(tag)) => {
                let Tag { source: rows, is_array, .. } = tags[tag];
                let (index, rest) = match &steps[1..] {
                    [Step::Item(index), rest @ ..] => (Some(*index), rest),
                    [Step::LastItem, rest @ ..] => (None, rest),
                    [] if is_array => {
                        let column = self.read_column(rows, &[]);
                        return Ok(self.slot(Slot::List { holder: source, tag, column }));
                    }
                    rest => (None, rest),
                };
                let column = self.read_column(rows, rest);
                Ok(self.slot(Slot::Field(Field::Tagged { holder: source, tag, index, column })))
            }
            _ => Err(unsupported(at, "a whole row of a pattern, of match_recognize or of uni as one value")),
        }
    }

    pub fn path(&mut self, at: usize, steps: &[Step], sight: &Sight<'_>) -> Parsed<Expr> {
        let [Step::Member(head), rest @ ..] = steps else {
            return Err(SyntaxError::new(at, "expected a name"));
        };
        if head == "context" && self.context.is_some() {
            return self.of_context(at, rest);
        }
        let is_declared = |&source: &usize| self.tag_position(source, head).is_some();
        if self.tags_ahead.contains(head)
            && !rest.is_empty()
            && !sight.streams.iter().chain(&sight.outer).any(is_declared)
        {
            return Err(SyntaxError::new(at, format!("the tag `{head}` comes only later in the pattern")));
        }
        // `Reading.temp` is the property `temp` of the type, unless the event has a property `Reading`.
        let is_its_type = |names: &Names| {
            matches!(names.kind, Kind::Events) && names.alias.is_none() && names.origin == *head
        };
        if !sight.is_unqualified
            && matches!(rest, [Step::Member(_), ..])
            && sight.streams.len() + sight.outer.len() <= 1
            && self.names.iter().any(is_its_type)
            && self.tags_ahead.is_empty()
            && sight.row_name.is_none()
            && !sight.streams.iter().any(is_declared)
        {
            let (sight, reads) = (Sight { is_unqualified: true, ..sight.clone() }, self.reads.len());
            let both = vec![self.path(at, steps, &sight)?, self.path(at, rest, &sight)?];
            self.reads.truncate(reads);
            return Ok(Expr::Call(Function::Coalesce, both));
        }
        // Within its own definition, `B[0]` is an earlier row.
        let is_earlier = matches!(rest.first(), Some(Step::Item(_) | Step::LastItem));
        if sight.event_name == Some(head) && !is_earlier {
            return Ok(self.read(rest, true));
        }
        if sight.row_name == Some(head) && !is_earlier {
            return self.within(at, sight.streams[0], rest);
        }
        let visible = || sight.streams.iter().chain(&sight.outer).copied();
        let is_called = |source: &usize| match &self.names[*source] {
            Names { alias: Some(alias), .. } => alias == head,
            Names { origin, .. } => origin == head && !rest.is_empty() && visible().count() > 1,
        };
        if let Some(source) = visible().find(is_called) {
            return self.within(at, source, rest);
        }
        let has = |source: &usize| self.known(*source).is_some_and(|known| known.contains(&head.as_str()));
        if let Some(source) =
            visible().filter(|&source| matches!(self.names[source].kind, Kind::Tags(_))).find(has)
        {
            let is_array = matches!(&self.names[source].kind, Kind::Tags(tags) if tags.iter().any(|tag| tag.name == *head && tag.is_array));
            if is_array
                && matches!(sight.role, Role::Where | Role::Result)
                && matches!(rest, [Step::Member(_), ..])
            {
                return Err(SyntaxError::new(
                    at,
                    format!("`{head}` is repeated; write {head}[0] or {head}.lastOf()"),
                ));
            }
            return self.within(at, source, steps);
        }
        if sight.is_live {
            return Ok(self.read(steps, true));
        }
        let may_have = |source: &usize| self.known(*source).is_none() || has(source);
        let mut candidates: Vec<usize> = sight.streams.iter().copied().filter(may_have).collect();
        if candidates.is_empty() {
            candidates.extend(sight.outer.iter().copied().filter(may_have));
        }
        // Esper takes a plain name only if one stream has it, so the first that has it is that one.
        let mut values = candidates
            .into_iter()
            .map(|source| self.within(at, source, steps))
            .collect::<Parsed<Vec<_>>>()?;
        match values.len() {
            0 => Err(self.unknown(at, head, &visible().collect::<Vec<_>>())),
            1 => Ok(values.remove(0)),
            _ => Ok(Expr::Call(Function::Coalesce, values)),
        }
    }

    fn of_context(&mut self, at: usize, steps: &[Step]) -> Parsed<Expr> {
        let parts = self.context.map_or(0, |context| context.partitions[0].0.len());
        let index = (0..parts).find(|index| *steps == [Step::Member(format!("key{}", index + 1))]);
        let index = index.ok_or_else(|| {
            SyntaxError::new(
                at,
                format!("this context has context.key1 to context.key{parts}, and nothing else"),
            )
        })?;
        Ok(self.slot(Slot::KeyPart(index)))
    }

    /// A bit for each source that an expression reads. `None` if it depends on more than their rows.
    pub fn sources_of(&self, expr: &Expr) -> Option<u64> {
        match expr {
            Expr::Attribute(_) | Expr::Call(Function::Event, _) => Some(EVENT),
            Expr::Slot(id) => match self.plan.slots[*id] {
                Slot::Field(Field::Own { source, .. } | Field::Tagged { holder: source, .. })
                | Slot::List { holder: source, .. } => Some(1 << source),
                _ => None,
            },
            _ => expr.operands().iter().try_fold(0, |all, child| Some(all | self.sources_of(child)?)),
        }
    }

    /// The two sides of an equality, of which the first reads just `own`, and the second what `is_other` accepts.
    pub fn equality(&self, expr: &Expr, own: u64, is_other: impl Fn(u64) -> bool) -> Option<[Expr; 2]> {
        let Expr::Compare(eventlets_expr::Comparison::Equal, sides) = expr else { return None };
        let fits = |[one, other]: &[&Expr; 2]| {
            self.sources_of(one) == Some(own)
                && self.sources_of(other).is_some_and(|others| others & own == 0 && is_other(others))
        };
        [[&sides[0], &sides[1]], [&sides[1], &sides[0]]]
            .into_iter()
            .find(fits)
            .map(|sides| sides.map(Expr::clone))
    }

    pub fn add_index(&mut self, source: usize, exprs: Vec<Expr>) -> usize {
        self.plan.sources[source].indexes.push(exprs);
        self.plan.sources[source].indexes.len() - 1
    }

    pub fn is_table(&self, source: usize) -> bool {
        matches!(self.names[source].kind, Kind::Table(_))
    }

    pub fn is_database(&self, source: usize) -> bool {
        self.is_table(source) && !matches!(self.plan.sources[source].feed, Feed::Table(_))
    }
}
