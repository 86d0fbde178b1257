//! What an expression sees.

use std::cell::OnceCell;
use std::collections::VecDeque;

use eventlets_expr::{Expr, NULL_KEY, Scope};
use eventlets_model::{Fields, Millis, Value};
use smallvec::SmallVec;
use typed_arena::Arena;

use super::aggregate::Accumulator;
use super::datum::{Datum, Key, Row, Shared};
use super::stream::Stream;
use crate::plan::{Column, Field, Plan, Slot};

/// A row of each source that has one, by the source's number.
pub(crate) type Tuple = SmallVec<[Option<Shared>; 4]>;

pub(super) fn tuple_of(source: usize, row: Shared) -> Tuple {
    let mut tuple = Tuple::new();
    bind(&mut tuple, source, row);
    tuple
}

pub(super) fn bind(tuple: &mut Tuple, source: usize, row: Shared) {
    if tuple.len() <= source {
        tuple.resize(source + 1, None);
    }
    tuple[source] = Some(row);
}

/// What stays the same throughout one hook.
pub(crate) struct Moment<'a> {
    pub plan: &'a Plan,
    pub now: Millis,
    pub key: eventlets_model::Key<'a>,
    /// Values that were computed on the way.
    kept: OnceCell<Arena<Datum>>,
}

impl<'a> Moment<'a> {
    pub fn new(plan: &'a Plan, now: Millis, key: eventlets_model::Key<'a>) -> Self {
        Self { plan, now, key, kept: OnceCell::new() }
    }

    /// For expressions on one row or event alone.
    pub(crate) fn bare(&'a self) -> Env<'a> {
        self.with(&[])
    }

    #[inline]
    pub(super) fn with(&'a self, streams: &'a [Stream]) -> Env<'a> {
        Env { moment: self, streams, event: None, tuple: &[], inner: None, accumulators: &[], history: None }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub moment: &'a Moment<'a>,
    pub(super) streams: &'a [Stream],
    /// It stands for the row of any source that has none, if the statement is direct.
    pub event: Option<Fields<'a>>,
    pub tuple: &'a [Option<Shared>],
    /// One more row, which goes before the tuple's.
    pub inner: Option<(usize, &'a Row)>,
    pub(super) accumulators: &'a [Accumulator],
    pub history: Option<&'a VecDeque<Shared>>,
}

impl<'a> Env<'a> {
    #[inline]
    pub fn on(self, source: usize, row: &'a Row) -> Self {
        Self { inner: Some((source, row)), ..self }
    }

    #[inline]
    pub(super) fn with_accumulators(self, accumulators: &'a [Accumulator]) -> Self {
        Self { accumulators, ..self }
    }

    #[inline]
    pub fn value(&self, expr: &'a Expr) -> Value<'a> {
        expr.value(self)
    }

    /// An absent condition holds.
    #[inline]
    pub fn holds(&self, condition: Option<&'a Expr>) -> bool {
        condition.is_none_or(|condition| condition.test(self) == Some(true))
    }

    #[inline]
    pub fn key(&self, exprs: &'a [Expr]) -> Key {
        Key::of(exprs.iter().map(|expr| self.value(expr)))
    }

    /// `None` with a null, which equals nothing.
    pub fn key_to_match(&self, exprs: &'a [Expr]) -> Option<Key> {
        let mut has_null = false;
        let key = Key::of(
            exprs
                .iter()
                .map(|expr| self.value(expr))
                .inspect(|value| has_null |= matches!(value, Value::Null)),
        );
        (!has_null).then_some(key)
    }

    pub fn hold(&self, datum: Datum) -> Value<'a> {
        match datum {
            Datum::Null => Value::Null,
            Datum::Int(int) => Value::Int(int),
            Datum::Float(float) => Value::Float(float),
            datum => self.moment.kept.get_or_init(Arena::new).alloc(datum).value(),
        }
    }

    #[inline]
    pub fn row(&self, source: usize) -> Option<&'a Row> {
        match self.inner {
            Some((inner, row)) if inner == source => Some(row),
            _ => self.tuple.get(source)?.as_deref(),
        }
    }

    /// The columns of a source that an event gives.
    pub fn read(&self, source: usize, event: Fields<'_>) -> Box<[Datum]> {
        let read = |column: &Column| {
            if let Column::Read(expr) = column { expr.value(event).into() } else { Datum::Null }
        };
        self.moment.plan.sources[source].columns.iter().map(read).collect()
    }

    fn tagged(&self, holder: usize, tag: usize) -> &'a [Shared] {
        self.row(holder).map_or(&[], |row| row.values[tag].rows())
    }

    #[inline]
    fn field(&self, field: Field) -> Option<Value<'a>> {
        match field {
            Field::Own { source, column } => {
                match (self.row(source), &self.moment.plan.sources[source].columns[column]) {
                    (Some(row), _) => Some(row.values[column].value()),
                    (None, Column::Read(expr)) => Some(expr.value(self.event?)),
                    (None, _) => None,
                }
            }
            Field::Tagged { holder, tag, index, column } => {
                let rows = self.tagged(holder, tag);
                Some(index.map_or(rows.last(), |index| rows.get(index))?.values[column].value())
            }
        }
    }

    #[inline(never)]
    fn computed(&self, slot: &'a Slot) -> Option<Value<'a>> {
        let plan = self.moment.plan;
        Some(match slot {
            Slot::Field(field) => self.field(*field)?,
            Slot::Aggregate(index) => self.accumulators.get(*index)?.value(self),
            Slot::List { holder, tag, column } => {
                let rows = Some(self.tagged(*holder, *tag)).filter(|rows| !rows.is_empty())?;
                self.hold(Datum::array(rows.iter().map(|row| row.values[*column].value())))
            }
            Slot::Fold { holder, tag, source, aggregate } => {
                let mut accumulator = Accumulator::new(aggregate);
                self.tagged(*holder, *tag)
                    .iter()
                    .for_each(|row| _ = accumulator.enter(aggregate, &self.on(*source, row), row.number));
                self.hold(accumulator.value(self).into())
            }
            Slot::Subquery(index) => super::subquery::answer(&plan.subqueries[*index], self),
            Slot::Previous { source, back, is_from_tail, expr } => {
                let (row, window) = (self.row(*source)?, plan.sources[*source].window.as_ref()?);
                let pane = self.streams[*source].window.pane(&self.on(*source, row).key(&window.groups))?;
                self.on(*source, pane.previous(window, row, *back, *is_from_tail)?).value(expr)
            }
            Slot::PreviousCount { source } => {
                let (row, window) = (self.row(*source)?, plan.sources[*source].window.as_ref()?);
                Value::Int(
                    self.streams[*source]
                        .window
                        .pane(&self.on(*source, row).key(&window.groups))?
                        .visible_len(window) as i64,
                )
            }
            Slot::Earlier { source, back, expr } => {
                self.on(*source, self.history?.iter().nth_back(back - 1)?).value(expr)
            }
            Slot::KeyPart(index) => self.hold(
                self.moment.key.parts().nth(*index).filter(|part| part.text != NULL_KEY)?.value().into(),
            ),
            Slot::Now => Value::Int(self.moment.now),
        })
    }
}

impl<'a> Scope<'a> for &Env<'a> {
    #[inline]
    fn event(self) -> Option<Fields<'a>> {
        self.event
    }

    #[inline]
    fn slot(self, id: usize) -> Value<'a> {
        match &self.moment.plan.slots[id] {
            Slot::Field(field) => self.field(*field),
            other => self.computed(other),
        }
        .unwrap_or(Value::Null)
    }

    fn keep(self, text: &str) -> Value<'a> {
        self.hold(Datum::Text(text.into()))
    }
}
