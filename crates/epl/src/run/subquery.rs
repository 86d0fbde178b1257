//! Subqueries: keeping their aggregates up to date, and answering them.

use eventlets_expr::quantify;
use eventlets_model::Value;

use super::aggregate::Accumulator;
use super::datum::{Datum, Key};
use super::env::{Env, Moment};
use super::stream::Stream;
use super::window::Change;
use crate::plan::Subquery;
use crate::syntax::tree::Question;

pub(super) fn update(subquery: &Subquery, stream: &mut Stream, change: &Change, moment: &Moment<'_>) {
    stream.index(subquery.source, change, moment);
    if !subquery.is_incremental {
        return;
    }
    for (rows, enters) in [(&change.new, true), (&change.old, false)] {
        for row in rows {
            let env = moment.bare().on(subquery.source, row);
            let all = stream.accumulators.iter_mut().zip(&subquery.aggregates);
            for (accumulator, aggregate) in all.filter(|_| env.holds(subquery.condition.as_ref())) {
                let growth = if enters {
                    accumulator.enter(aggregate, &env, row.number)
                } else {
                    accumulator.leave(aggregate, &env, row.number)
                };
                stream.accumulated = stream.accumulated.saturating_add_signed(growth);
            }
        }
    }
}

pub(super) fn answer<'a>(subquery: &'a Subquery, outer: &Env<'a>) -> Value<'a> {
    let subject = subquery.subject.as_ref().map_or(Value::Null, |subject| outer.value(subject));
    if subquery.is_incremental {
        let env = Env { accumulators: &outer.streams[subquery.source].accumulators, ..*outer };
        return conclude(subquery, subject, [env.value(&subquery.value)].into_iter());
    }
    let index = outer.index(subquery.source, subquery.index);
    if subquery.is_by_value {
        let has = |value| index.get(Some(&Key::of([value]))).next().is_some();
        return match subject {
            _ if index.is_empty() => Value::Bool(false),
            Value::Null => Value::Null,
            _ if has(subject) => Value::Bool(true),
            _ if has(Value::Null) => Value::Null,
            _ => Value::Bool(false),
        };
    }
    let rows = index
        .get(outer.key_to_match(&subquery.key).as_ref())
        .map(|row| (outer.on(subquery.source, row), row.number));
    let rows = rows.filter(|(env, _)| env.holds(subquery.condition.as_ref()));
    if subquery.aggregates.is_empty() {
        return conclude(subquery, subject, rows.map(|(env, _)| env.value(&subquery.value)));
    }
    let mut accumulators: Vec<Accumulator> = subquery.aggregates.iter().map(Accumulator::new).collect();
    for (env, number) in rows {
        accumulators
            .iter_mut()
            .zip(&subquery.aggregates)
            .for_each(|(accumulator, aggregate)| _ = accumulator.enter(aggregate, &env, number));
    }
    let value = Datum::from(outer.with_accumulators(&accumulators).value(&subquery.value));
    conclude(subquery, subject, [outer.hold(value)].into_iter())
}

fn conclude<'a>(
    subquery: &Subquery,
    subject: Value<'_>,
    mut values: impl Iterator<Item = Value<'a>>,
) -> Value<'a> {
    match subquery.question {
        Question::Exists => Value::Bool(values.next().is_some()),
        Question::Value => values.next().filter(|_| values.next().is_none()).unwrap_or(Value::Null),
        Question::Quantified(quantifier, comparison) => {
            quantify(quantifier, comparison, subject, values).map_or(Value::Null, Value::Bool)
        }
    }
}
