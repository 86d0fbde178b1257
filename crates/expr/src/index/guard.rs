//! Chooses the most selective guard of each filter.

use eventlets_model::{Path, Value};
use hashbrown::HashMap;

use super::intervals::Interval;
use crate::Filter;
use crate::expr::{Comparison, Expr};
use crate::filter::Condition;
use crate::xpath::XPath;

/// A value to look up. Numbers are rounded to floats, which can only add candidates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Literal<'a> {
    Bool(bool),
    Number(u64),
    Text(&'a str),
}

impl<'a> Literal<'a> {
    pub fn of(value: Value<'a>) -> Option<Self> {
        Some(match value {
            Value::Bool(flag) => Self::Bool(flag),
            Value::Text(text) => Self::Text(text),
            // Adding zero turns -0 into 0.
            _ => Self::Number((value.as_number()?.to_f64() + 0.0).to_bits()),
        })
    }

    /// Booleans become NaNs, which no constant is.
    pub fn without_text(self) -> Result<u64, &'a str> {
        match self {
            Self::Bool(flag) => Ok(u64::MAX - u64::from(flag)),
            Self::Number(bits) => Ok(bits),
            Self::Text(text) => Err(text),
        }
    }
}

pub(super) enum Atom<'a> {
    Equals(&'a Path, Literal<'a>),
    Within(&'a Path, Interval),
    HasText(XPath, &'a str),
}

/// Atoms of which at least one holds whenever the filter does.
type Guard<'a> = Vec<Atom<'a>>;

/// How many filters an atom would let through together with its own.
#[derive(Default)]
pub(super) struct Rarity<'a> {
    equalities: HashMap<(String, Literal<'a>), usize>,
    /// The sorted lower and upper bounds of the ranges on each attribute.
    bounds: HashMap<&'a Path, [Vec<f64>; 2]>,
}

impl<'a> Rarity<'a> {
    pub fn of(filters: impl Iterator<Item = &'a Filter>) -> Self {
        let mut rarity = Self::default();
        for filter in filters {
            let mut count = |atom: &Atom<'a>| rarity.count(atom);
            cheapest(options_of(filter, &mut count), &mut count);
        }
        rarity.bounds.values_mut().flatten().for_each(|bounds| bounds.sort_by(f64::total_cmp));
        rarity
    }

    /// With the other atoms that must hold, the rarest first.
    pub fn guard(&self, filter: &'a Filter) -> Option<(Guard<'a>, Vec<Atom<'a>>)> {
        let mut options = options_of(filter, &mut |atom| self.cost(atom));
        options.sort_by_cached_key(|guard| guard.iter().map(|atom| self.cost(atom)).sum::<usize>());
        let mut options = options.into_iter();
        Some((options.next()?, options.filter(|other| other.len() == 1).flatten().collect()))
    }

    fn count(&mut self, atom: &Atom<'a>) -> usize {
        match equality(atom) {
            Ok(equality) => *self.equalities.entry(equality).or_default() += 1,
            Err((path, range)) => {
                let [lows, highs] = self.bounds.entry(path).or_default();
                lows.push(range.low);
                highs.push(range.high);
            }
        }
        0
    }

    fn cost(&self, atom: &Atom<'a>) -> usize {
        match equality(atom) {
            Ok(equality) => self.equalities.get(&equality).copied().unwrap_or(0),
            Err((path, range)) => self.bounds.get(path).map_or(0, |[lows, highs]| {
                let begun = lows.partition_point(|&low| low <= range.high);
                1 + begun.saturating_sub(highs.partition_point(|&high| high < range.low))
            }),
        }
    }
}

fn equality<'a>(atom: &Atom<'a>) -> Result<(String, Literal<'a>), (&'a Path, Interval)> {
    match atom {
        Atom::Equals(path, literal) => Ok((path.to_string(), *literal)),
        Atom::HasText(xpath, text) => Ok((xpath.text().to_owned(), Literal::Text(text))),
        Atom::Within(path, range) => Err((path, *range)),
    }
}

type Cost<'a, 'b> = &'b mut dyn FnMut(&Atom<'a>) -> usize;

fn options_of<'a>(filter: &'a Filter, cost: Cost<'a, '_>) -> Vec<Guard<'a>> {
    match &filter.condition {
        Condition::Selector(expr) => options(expr, cost),
        Condition::XPath(xpath) => {
            xpath.required_texts().into_iter().map(|(path, text)| vec![Atom::HasText(path, text)]).collect()
        }
    }
}

fn cheapest<'a>(options: Vec<Guard<'a>>, cost: Cost<'a, '_>) -> Option<Guard<'a>> {
    options.into_iter().min_by_key(|guard| guard.iter().map(&mut *cost).sum::<usize>())
}

/// Guards of which any one would do for `expr`.
fn options<'a>(expr: &'a Expr, cost: Cost<'a, '_>) -> Vec<Guard<'a>> {
    let guard = match expr {
        Expr::And(terms) => {
            return intersect_ranges(terms.iter().flat_map(|term| options(term, cost)).collect());
        }
        Expr::Or(terms) => {
            let each: Option<Vec<_>> = terms.iter().map(|term| cheapest(options(term, cost), cost)).collect();
            each.map(|guards| guards.into_iter().flatten().collect())
        }
        Expr::Attribute(path) => Some(vec![Atom::Equals(path, Literal::Bool(true))]),
        Expr::In(subject, list) => match &**subject {
            Expr::Attribute(path) => {
                Some(list.iter().map(|text| Atom::Equals(path, Literal::Text(text))).collect())
            }
            _ => None,
        },
        _ => comparison_atom(expr).map(|atom| vec![atom]),
    };
    guard.into_iter().collect()
}

fn comparison_atom(expr: &Expr) -> Option<Atom<'_>> {
    let (path, comparison, constant) = expr.as_attribute_test()?;
    let bound = || constant.value().as_number().map(|number| number.to_f64());
    let (low, high) = match comparison {
        Comparison::Equal => return Some(Atom::Equals(path, Literal::of(constant.value())?)),
        Comparison::NotEqual => return None,
        Comparison::Less | Comparison::LessOrEqual => (f64::NEG_INFINITY, bound()?),
        Comparison::Greater | Comparison::GreaterOrEqual => (bound()?, f64::INFINITY),
    };
    Some(Atom::Within(path, Interval { low, high }))
}

/// Makes one narrow range of `x > 1` and `x < 2`.
fn intersect_ranges(options: Vec<Guard<'_>>) -> Vec<Guard<'_>> {
    let mut ranges: Vec<(&Path, Interval)> = Vec::new();
    let mut others = Vec::new();
    for guard in options {
        let [Atom::Within(path, range)] = guard[..] else {
            others.push(guard);
            continue;
        };
        match ranges.iter_mut().find(|(other, _)| *other == path) {
            Some((_, known)) => {
                *known = Interval { low: known.low.max(range.low), high: known.high.min(range.high) }
            }
            None => ranges.push((path, range)),
        }
    }
    others.extend(ranges.into_iter().map(|(path, range)| vec![Atom::Within(path, range)]));
    others
}
