//! What of a filter the routes can express. A cover passes every event that the filter does, and perhaps more.

use std::collections::BTreeSet;

use eventlets_expr::{Comparison, Expr, Filter};
use eventlets_model::number::MAX_SAFE_INTEGER;
use eventlets_model::{Number, Path, Value};

use crate::channel::{Range, Route};

/// Of one route.
#[derive(Clone, PartialEq)]
pub(crate) enum Values {
    /// As [`typed`] writes them.
    OneOf(BTreeSet<String>),
    /// The first and last codes of intervals, which ascend and do not touch.
    Within(Vec<[u64; 2]>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Cover {
    /// Of none, it always holds.
    All(Vec<Cover>),
    Any(Vec<Cover>),
    Route(usize, Values),
}

/// The same for values that a selector holds equal.
pub(crate) fn typed(value: Value<'_>) -> String {
    match (value, value.as_number()) {
        (_, Some(number)) => number.with_text(|text| format!("n{text}")),
        (Value::Text(text), _) => format!("t{text}"),
        (Value::Bool(flag), _) => format!("b{flag}"),
        _ => String::new(),
    }
}

impl Values {
    fn unite(&mut self, other: Self) {
        match (self, other) {
            (Self::OneOf(own), Self::OneOf(more)) => own.extend(more),
            (Self::Within(own), Self::Within(more)) => {
                own.extend(more);
                own.sort_unstable();
                own.dedup_by(|next, last| next[0] <= last[1] + 1 && (last[1] = last[1].max(next[1]), true).1);
            }
            _ => {}
        }
    }

    fn intersect(&mut self, other: Self) {
        match (self, other) {
            (Self::OneOf(own), Self::OneOf(also)) => own.retain(|value| also.contains(value)),
            (Self::Within(own), Self::Within(also)) => {
                let overlaps = own.iter().flat_map(|a| also.iter().map(|b| [a[0].max(b[0]), a[1].min(b[1])]));
                *own = overlaps.filter(|[first, last]| first <= last).collect();
            }
            _ => {}
        }
    }
}

impl Cover {
    pub const EVERYTHING: Self = Self::All(Vec::new());

    /// Conditions on one route become one.
    pub fn joined(is_all: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut open, mut flat) = (Vec::from_iter(parts), Vec::new());
        while let Some(part) = open.pop() {
            match (part, is_all) {
                (Self::All(inner), true) | (Self::Any(inner), false) => open.extend(inner),
                (Self::All(none), false) if none.is_empty() => return Self::EVERYTHING,
                (Self::Route(route, more), _)
                    if let Some(Self::Route(_, own)) =
                        flat.iter_mut().find(|it| matches!(it, Self::Route(same, _) if *same == route)) =>
                {
                    if is_all {
                        own.intersect(more)
                    } else {
                        own.unite(more)
                    }
                }
                (other, _) => flat.push(other),
            }
        }
        match (flat.len(), is_all) {
            (1, _) => flat.remove(0),
            (_, true) => Self::All(flat),
            (_, false) => Self::Any(flat),
        }
    }

    /// The only values that it allows of a route, if there is such a list.
    pub fn values_of(&self, route: usize) -> Option<BTreeSet<String>> {
        match self {
            Self::Route(own, Values::OneOf(values)) if *own == route => Some(values.clone()),
            Self::Route(..) => None,
            Self::All(parts) => parts.iter().filter_map(|part| part.values_of(route)).reduce(|a, b| &a & &b),
            Self::Any(parts) => {
                parts.iter().try_fold(BTreeSet::new(), |all, part| Some(&all | &part.values_of(route)?))
            }
        }
    }
}

/// Notes each way in which a cover is wider than its filter.
pub(crate) struct Coverer<'a> {
    pub routes: &'a [Route],
    pub takes_ranges: bool,
    pub widenings: BTreeSet<String>,
}

fn attribute_in(condition: &Expr) -> Option<&Path> {
    match condition {
        Expr::Attribute(path) => Some(path),
        other => other.operands().iter().find_map(attribute_in),
    }
}

/// Beyond 2⁵³, an integer equals a float that has other digits.
fn spellings(value: Value<'_>) -> Option<Vec<String>> {
    match value.as_number().map(Number::to_f64).filter(|float| float.abs() >= MAX_SAFE_INTEGER as f64) {
        Some(_) if matches!(value, Value::Float(_)) => None,
        rounded => Some([value].into_iter().chain(rounded.map(Value::Float)).map(typed).collect()),
    }
}

fn interval(range: Range, comparison: Comparison, value: Value<'_>) -> [u64; 2] {
    let (own, number) = (range.code_of(value), value.as_number().map(Number::to_f64));
    let exact = number.filter(|number| number.abs() < MAX_SAFE_INTEGER as f64);
    match comparison {
        _ if number.is_none() => [own, own],
        Comparison::Less => [0, exact.map_or(own, |number| range.code(number.next_down()))],
        Comparison::LessOrEqual => [0, own],
        Comparison::Greater => [exact.map_or(own, |number| range.code(number.next_up())), range.above()],
        Comparison::GreaterOrEqual => [own, range.above()],
        _ => [own, own],
    }
}

impl Coverer<'_> {
    fn widen(&mut self, why: String) -> Cover {
        self.widenings.insert(why);
        Cover::EVERYTHING
    }

    pub fn filter(&mut self, filter: &Filter) -> Cover {
        match filter.selector() {
            Some(condition) => self.condition(condition),
            None => self.widen("XPath cannot be routed".to_owned()),
        }
    }

    fn condition(&mut self, condition: &Expr) -> Cover {
        let tests = match condition {
            Expr::And(terms) | Expr::Or(terms) => {
                return Cover::joined(
                    matches!(condition, Expr::And(_)),
                    Vec::from_iter(terms.iter().map(|it| self.condition(it))),
                );
            }
            Expr::Constant(constant) => {
                return Cover::joined(matches!(constant.value(), Value::Bool(true)), []);
            }
            Expr::Attribute(_) => Some((Comparison::Equal, vec![Value::Bool(true)])),
            Expr::In(subject, list) if matches!(**subject, Expr::Attribute(_)) => {
                Some((Comparison::Equal, list.iter().map(|it| Value::Text(it)).collect()))
            }
            Expr::Compare(comparison, sides) => match &**sides {
                [Expr::Attribute(_), Expr::Constant(constant)] => Some((*comparison, vec![constant.value()])),
                [Expr::Constant(constant), Expr::Attribute(_)] => {
                    Some((comparison.mirrored(), vec![constant.value()]))
                }
                _ => None,
            },
            _ => None,
        };
        let name = attribute_in(condition).map_or("", Path::as_str);
        let Some(route) = self.routes.iter().position(|route| route.attribute == name) else {
            return self.widen(format!("`{name}` has no route"));
        };
        match (tests.filter(|(comparison, _)| *comparison != Comparison::NotEqual), self.routes[route].range)
        {
            (None, _) => self.widen(format!(
                "`{name}` is tested otherwise than by =, IN, <, > or BETWEEN against constants"
            )),
            (Some((Comparison::Equal, values)), None) => {
                match values.into_iter().map(spellings).collect::<Option<Vec<_>>>() {
                    Some(all) => Cover::Route(route, Values::OneOf(all.into_iter().flatten().collect())),
                    None => self.widen(format!("`{name}` is compared with a float beyond 2^53")),
                }
            }
            (Some(_), None) => self.widen(format!("`{name}` is routed only by equality")),
            (Some(_), Some(_)) if !self.takes_ranges => {
                self.widen(format!("NATS and MQTT cannot route the range of `{name}`"))
            }
            (Some((comparison, values)), Some(range)) => {
                self.widenings.insert(format!("`{name}` is routed in steps of {}", range.step));
                Cover::joined(
                    false,
                    values
                        .into_iter()
                        .map(|it| Cover::Route(route, Values::Within(vec![interval(range, comparison, it)]))),
                )
            }
        }
    }
}
