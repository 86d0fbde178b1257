//! Running aggregates. But for `median` and `avedev`, a row costs the same however many there are.

use std::collections::{BTreeMap, VecDeque};

use eventlets_model::Value;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::datum::{Datum, Key, order};
use super::env::Env;
use super::sums::{Moments, Sum};
use crate::plan::{Aggregate, AggregateKind as Kind, Leaving};

/// Stored: variants are only ever appended. Each knows what it gives, so a state can be shown by itself.
#[derive(Serialize, Deserialize)]
#[expect(clippy::box_collection, reason = "it keeps the common variants small")]
pub(super) enum Accumulator {
    Count(u64),
    Sum(Box<Sum>),
    Average(Box<Sum>),
    Deviation(Box<Moments>),
    /// The best, first or last so far, of rows that never leave.
    One(Option<Datum>),
    /// Those that can still become the best as earlier ones leave. The first is the best now.
    Contenders(Box<VecDeque<Datum>>),
    Ranked {
        is_max: bool,
        counts: Box<BTreeMap<Datum, u64>>,
    },
    First(Box<Values>),
    Last(Box<Values>),
    Window(Box<Values>),
    Median(Vec<f64>),
    MeanDeviation(Vec<f64>),
    Distinct(Box<(HashMap<Key, u64>, Accumulator)>),
}

/// Each with the number of its row.
type Values = VecDeque<(u64, Datum)>;

impl Accumulator {
    pub fn new(aggregate: &Aggregate) -> Self {
        let inner = match (aggregate.kind, aggregate.leaving) {
            (Kind::Count, _) => Self::Count(0),
            (Kind::Sum, _) => Self::Sum(Box::default()),
            (Kind::Average, _) => Self::Average(Box::default()),
            (Kind::Deviation, _) => Self::Deviation(Box::default()),
            (Kind::Median, _) => Self::Median(Vec::new()),
            (Kind::MeanDeviation, _) => Self::MeanDeviation(Vec::new()),
            (Kind::Window, _) => Self::Window(Box::default()),
            (_, Leaving::Never) => Self::One(None),
            (Kind::First, _) => Self::First(Box::default()),
            (Kind::Last, _) => Self::Last(Box::default()),
            (_, Leaving::InOrder) => Self::Contenders(Box::default()),
            (kind, _) => Self::Ranked { is_max: kind == Kind::Max, counts: Box::default() },
        };
        if aggregate.is_distinct { Self::Distinct(Box::new((HashMap::new(), inner))) } else { inner }
    }

    /// Returns by how many values it grew.
    #[inline]
    pub fn enter<'a>(&mut self, aggregate: &'a Aggregate, env: &Env<'a>, row: u64) -> isize {
        self.change(aggregate, env, row, 1)
    }

    #[inline]
    pub fn leave<'a>(&mut self, aggregate: &'a Aggregate, env: &Env<'a>, row: u64) -> isize {
        if aggregate.leaving == Leaving::Never { 0 } else { self.change(aggregate, env, row, -1) }
    }

    #[inline]
    fn change<'a>(&mut self, aggregate: &'a Aggregate, env: &Env<'a>, row: u64, sign: i8) -> isize {
        if !env.holds(aggregate.filter.as_ref()) {
            return 0;
        }
        let value = aggregate.value.as_ref().map_or(Value::Bool(true), |expr| env.value(expr));
        match self {
            Self::One(_) if matches!(value, Value::Null) => {}
            _ if matches!(value, Value::Null)
                && !matches!(aggregate.kind, Kind::First | Kind::Last | Kind::Window) => {}
            Self::Count(count) => *count = count.saturating_add_signed(sign.into()),
            _ => {
                let before = self.len();
                self.add(aggregate.kind, value, row, sign);
                return self.len() as isize - before as isize;
            }
        }
        0
    }

    fn add(&mut self, kind: Kind, value: Value<'_>, row: u64, sign: i8) {
        let beats = |other: &Datum| {
            order(value, other.value())
                == if kind == Kind::Max { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less }
        };
        match self {
            Self::Count(count) => *count = count.saturating_add_signed(sign.into()),
            Self::Sum(sum) | Self::Average(sum) => sum.add(value, sign),
            Self::Deviation(moments) => moments.add(value, sign),
            Self::One(one) => {
                if one.as_ref().is_none_or(|one| kind == Kind::Last || kind != Kind::First && beats(one)) {
                    *one = Some(value.into());
                }
            }
            Self::Contenders(contenders) if sign > 0 => {
                while contenders.pop_back_if(|last| beats(last)).is_some() {}
                contenders.push_back(value.into());
            }
            Self::Contenders(contenders) => {
                _ = contenders.pop_front_if(|first| order(first.value(), value).is_eq())
            }
            Self::Ranked { counts, .. } => {
                let (datum, count) =
                    counts.remove_entry(&Datum::from(value)).unwrap_or_else(|| (value.into(), 0));
                counts.extend(
                    count
                        .checked_add_signed(sign.into())
                        .filter(|&count| count > 0)
                        .map(|count| (datum, count)),
                );
            }
            Self::First(values) | Self::Last(values) | Self::Window(values) if sign > 0 => {
                values.push_back((row, value.into()))
            }
            Self::First(values) | Self::Last(values) | Self::Window(values) => {
                values.iter().position(|(other, _)| *other == row).inspect(|&index| _ = values.remove(index));
            }
            Self::Median(sorted) | Self::MeanDeviation(sorted) => {
                let Some(float) = value.as_number().map(|number| number.to_f64()) else { return };
                match (sorted.binary_search_by(|other| other.total_cmp(&float)), sign > 0) {
                    (Ok(index) | Err(index), true) => sorted.insert(index, float),
                    (Ok(index), false) => _ = sorted.remove(index),
                    (Err(_), false) => {}
                }
            }
            Self::Distinct(distinct) => {
                let ((counts, inner), key) = (&mut **distinct, Key::of([value]));
                let before = counts.remove(&key).unwrap_or(0);
                let after = before.saturating_add_signed(sign.into());
                if (before == 0) != (after == 0) {
                    inner.add(kind, value, row, sign);
                }
                counts.extend((after > 0).then_some((key, after)));
            }
        }
    }

    /// What its values hold beside themselves, going by one of them.
    pub fn held_bytes(&self) -> usize {
        let sample = match self {
            Self::One(one) => one.as_ref(),
            Self::Contenders(contenders) => contenders.back(),
            Self::Ranked { counts, .. } => counts.keys().next_back(),
            Self::First(values) | Self::Last(values) | Self::Window(values) => values.back().map(|it| &it.1),
            Self::Distinct(distinct) => {
                let (counts, inner) = &**distinct;
                return counts.len() * counts.keys().next().map_or(0, Key::held_bytes) + inner.held_bytes();
            }
            _ => None,
        };
        self.len().max(1) * sample.map_or(0, Datum::held_bytes)
    }

    /// How many values it keeps, beyond a fixed few.
    fn len(&self) -> usize {
        match self {
            Self::Contenders(contenders) => contenders.len(),
            Self::Ranked { counts, .. } => counts.len(),
            Self::First(values) | Self::Last(values) | Self::Window(values) => values.len(),
            Self::Median(sorted) | Self::MeanDeviation(sorted) => sorted.len(),
            Self::Distinct(distinct) => distinct.0.len(),
            _ => 0,
        }
    }

    #[inline]
    pub fn value<'a>(&'a self, env: &Env<'a>) -> Value<'a> {
        self.try_value(env).unwrap_or(Value::Null)
    }

    fn try_value<'a>(&'a self, env: &Env<'a>) -> Option<Value<'a>> {
        Some(match self {
            Self::Count(count) => Value::Int(*count as i64),
            Self::Sum(sum) => sum.total(),
            Self::Average(sum) => Value::Float((sum.count > 0).then(|| sum.float() / sum.count as f64)?),
            Self::Deviation(moments) => Value::Float(moments.variances()[0]?.sqrt()),
            Self::One(one) => one.as_ref()?.value(),
            Self::Contenders(contenders) => contenders.front()?.value(),
            Self::Ranked { is_max: true, counts } => counts.last_key_value()?.0.value(),
            Self::Ranked { counts, .. } => counts.first_key_value()?.0.value(),
            Self::First(values) => values.front()?.1.value(),
            Self::Last(values) => values.back()?.1.value(),
            Self::Window(values) => {
                env.hold(values.front().map(|_| Datum::array(values.iter().map(|(_, value)| value.value())))?)
            }
            Self::Median(sorted) => {
                Value::Float(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
            }
            Self::MeanDeviation(values) => {
                let mean_of =
                    |each: &dyn Fn(&f64) -> f64| values.iter().map(each).sum::<f64>() / values.len() as f64;
                let mean = values.first().map(|_| mean_of(&|value| *value))?;
                Value::Float(mean_of(&|value| (value - mean).abs()))
            }
            Self::Distinct(distinct) => distinct.1.value(env),
        })
    }
}
