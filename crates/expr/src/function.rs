//! What queries can compute beyond selectors.

use std::cmp::Ordering;

use eventlets_model::{Number, Value};
use regex_lite::{Regex, RegexBuilder};

use crate::expr::decide;
use crate::{Comparison, Expr, Scope};

/// Computed text is null beyond this.
const MAX_TEXT_BYTES: usize = eventlets_model::MAX_RECORD_BYTES;

/// Unless it says otherwise, a null or mistyped argument gives null.
#[derive(Clone, Debug)]
pub enum Function {
    /// The whole event, of no arguments.
    Event,
    Item(usize),
    LastItem,
    Member(String),
    /// Whether the first has this member, even if that is null.
    Has(String),
    /// Gives a float, also for integers.
    Divide,
    Remainder,
    /// Like the operator, but text has an order too.
    Order(Comparison),
    /// Equality by which null is null. Never null itself.
    Is,
    /// A value and two bounds in either order. Of a null it is false, negated or not.
    Between {
        is_negated: bool,
        is_open: [bool; 2],
    },
    /// Holds the first against each of the others, and against the items of those that are arrays.
    Quantified(Quantifier, Comparison),
    /// Pairs of a condition and its result, and then the default.
    Case,
    Coalesce,
    Concat,
    /// The greatest or the least.
    Extreme(Ordering),
    Cast(Cast),
    Abs,
    Round,
    Power,
    Real(fn(f64) -> f64),
    Text(TextMethod),
    /// Of text or an array.
    Length,
    Regexp(Regex),
    /// Whether a blinded value is in blinded intervals.
    Among(Box<eventlets_blinding::Among>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

#[derive(Clone, Copy, Debug)]
pub enum Cast {
    Int,
    Float,
    Text,
    Bool,
    /// To epoch milliseconds.
    Instant,
}

#[derive(Clone, Copy, Debug)]
pub enum TextMethod {
    Upper,
    Lower,
    Trim,
    StartsWith,
    EndsWith,
    Contains,
    Substring,
}

/// Compares as queries do, by which text has an order.
#[inline]
pub fn compare(comparison: Comparison, left: Value<'_>, right: Value<'_>) -> Option<bool> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(comparison.holds(Some(left.cmp(right)))),
        _ => comparison.apply(left, right),
    }
}

pub fn quantify<'a>(
    quantifier: Quantifier,
    comparison: Comparison,
    subject: Value<'_>,
    others: impl Iterator<Item = Value<'a>>,
) -> Option<bool> {
    decide(others.map(|other| compare(comparison, subject, other)), quantifier == Quantifier::Any)
}

impl Function {
    /// The pattern must match the whole text.
    pub fn regexp(pattern: &str) -> Result<Self, String> {
        let build = |pattern: &str| {
            RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(|error| error.to_string())
        };
        build(pattern).and_then(|_| build(&format!("^(?:{pattern})$"))).map(Self::Regexp)
    }

    /// Whether it needs [`Scope::keep`].
    pub fn makes_text(&self) -> bool {
        matches!(
            self,
            Self::Concat | Self::Cast(Cast::Text) | Self::Text(TextMethod::Upper | TextMethod::Lower)
        )
    }

    pub(crate) fn apply<'a>(&'a self, arguments: &'a [Expr], scope: impl Scope<'a>) -> Value<'a> {
        self.try_apply(arguments, scope).unwrap_or(Value::Null)
    }

    fn try_apply<'a>(&'a self, arguments: &'a [Expr], scope: impl Scope<'a>) -> Option<Value<'a>> {
        let value = |index: usize| arguments.get(index).map_or(Value::Null, |argument| argument.value(scope));
        let float = |index| value(index).as_number().map(Number::to_f64);
        let values = || arguments.iter().map(|argument| argument.value(scope));
        Some(match self {
            Self::Event => Value::Object(scope.event()?),
            Self::Item(index) => items(value(0))?.nth(*index)?,
            Self::LastItem => items(value(0))?.next_back()?,
            Self::Member(name) => member(value(0), name)?,
            Self::Has(name) => Value::Bool(member(value(0), name).is_some()),
            Self::Divide => Value::Float(float(0)? / float(1)?),
            Self::Remainder => match (value(0), value(1)) {
                (Value::Int(left), Value::Int(right)) => {
                    Value::Int((right != 0).then(|| left.wrapping_rem(right))?)
                }
                _ => Value::Float(float(0)? % float(1)?),
            },
            Self::Order(comparison) => Value::Bool(compare(*comparison, value(0), value(1))?),
            Self::Is => Value::Bool(match (value(0), value(1)) {
                (Value::Null, Value::Null) => true,
                (left, right) => compare(Comparison::Equal, left, right) == Some(true),
            }),
            Self::Between { is_negated, is_open } => {
                let is_within = between(value(0), [value(1), value(2)], *is_open) == Some(true);
                Value::Bool(!matches!(value(0), Value::Null) && is_within != *is_negated)
            }
            Self::Quantified(quantifier, comparison) => {
                let spread =
                    |other| items(other).into_iter().flatten().chain(items(other).is_none().then_some(other));
                Value::Bool(quantify(*quantifier, *comparison, value(0), values().skip(1).flat_map(spread))?)
            }
            Self::Case => arguments
                .chunks(2)
                .find(|arm| arm.len() == 1 || arm[0].test(scope) == Some(true))?
                .last()?
                .value(scope),
            Self::Coalesce => values().find(|value| !matches!(value, Value::Null))?,
            Self::Concat => {
                let mut text = String::new();
                values().try_for_each(|value| push_text(value, &mut text))?;
                scope.keep(&text)
            }
            Self::Extreme(wanted) => {
                let beats = if wanted.is_gt() { Comparison::Greater } else { Comparison::Less };
                values().skip(1).try_fold(value(0), |best, next| {
                    Some(if compare(beats, next, best)? { next } else { best })
                })?
            }
            Self::Cast(cast) => cast.apply(value(0), scope)?,
            Self::Abs => match value(0) {
                Value::Int(int) if int != i64::MIN => Value::Int(int.abs()),
                _ => Value::Float(float(0)?.abs()),
            },
            Self::Round => match value(0) {
                whole @ (Value::Int(_) | Value::BigInt(_)) => whole,
                _ => Value::Int((float(0)? + 0.5).floor() as i64),
            },
            Self::Power => Value::Float(float(0)?.powf(float(1)?)),
            Self::Real(function) => Value::Float(function(float(0)?)),
            Self::Text(method) => method.apply(value(0).as_text()?, [value(1), value(2)], scope)?,
            Self::Length => Value::Int(match value(0) {
                Value::Text(text) => text.chars().count(),
                other => items(other)?.len(),
            } as i64),
            Self::Among(intervals) => Value::Bool(intervals.holds(value(0).as_text()?)?),
            Self::Regexp(pattern) => {
                let mut text = String::new();
                push_text(value(0), &mut text)?;
                Value::Bool(pattern.is_match(&text))
            }
        })
    }
}

fn items(value: Value<'_>) -> Option<impl DoubleEndedIterator<Item = Value<'_>> + ExactSizeIterator> {
    if let Value::Array(items) = value { Some(items.iter()) } else { None }
}

fn member<'a>(value: Value<'a>, name: &str) -> Option<Value<'a>> {
    if let Value::Object(fields) = value { fields.get(name) } else { None }
}

fn push_text(value: Value<'_>, text: &mut String) -> Option<()> {
    match value {
        Value::Null => return None,
        Value::Text(more) => text.push_str(more),
        Value::Float(float) if float.fract() == 0.0 && float.abs() < 1e7 => {
            text.push_str(&format!("{float:.1}"))
        }
        other => text.push_str(&other.to_string()),
    }
    (text.len() <= MAX_TEXT_BYTES).then_some(())
}

fn between(subject: Value<'_>, mut bounds: [Value<'_>; 2], is_open: [bool; 2]) -> Option<bool> {
    if compare(Comparison::Greater, bounds[0], bounds[1])? {
        bounds.reverse();
    }
    let [above, below] =
        is_open.map(|is_open| if is_open { Comparison::Less } else { Comparison::LessOrEqual });
    Some(compare(above, bounds[0], subject)? & compare(below, subject, bounds[1])?)
}

impl Cast {
    fn apply<'a>(self, value: Value<'a>, scope: impl Scope<'a>) -> Option<Value<'a>> {
        let number = || value.as_number().or_else(|| Number::parse(value.as_text()?.trim()));
        Some(match (self, value) {
            (Self::Text, Value::Text(_)) | (Self::Bool, Value::Bool(_)) => value,
            (Self::Text, _) => {
                let mut text = String::new();
                push_text(value, &mut text)?;
                scope.keep(&text)
            }
            (Self::Bool, _) => Value::Bool(value.as_text()?.trim().to_ascii_lowercase().parse().ok()?),
            (Self::Float, _) => Value::Float(number()?.to_f64()),
            (Self::Instant, Value::Text(text)) => {
                Value::Int(eventlets_model::time::parse_instant(text, None).ok()?)
            }
            (Self::Int | Self::Instant, _) => match number()? {
                Number::Float(float) => Value::Int(float as i64),
                whole => whole.into(),
            },
        })
    }
}

impl TextMethod {
    fn apply<'a>(
        self,
        text: &'a str,
        [first, second]: [Value<'_>; 2],
        scope: impl Scope<'a>,
    ) -> Option<Value<'a>> {
        let offset = |index: Value<'_>| {
            let Value::Int(index) = index else { return None };
            text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(index.try_into().ok()?)
        };
        Some(match self {
            Self::Upper => scope.keep(&text.to_uppercase()),
            Self::Lower => scope.keep(&text.to_lowercase()),
            Self::Trim => Value::Text(text.trim()),
            Self::StartsWith => Value::Bool(text.starts_with(first.as_text()?)),
            Self::EndsWith => Value::Bool(text.ends_with(first.as_text()?)),
            Self::Contains => Value::Bool(text.contains(first.as_text()?)),
            Self::Substring if matches!(second, Value::Null) => Value::Text(&text[offset(first)?..]),
            Self::Substring => Value::Text(text.get(offset(first)?..offset(second)?)?),
        })
    }
}
