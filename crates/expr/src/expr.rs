//! The compiled form of a condition, and its evaluator. Logic has three values: `None` is unknown.

use std::cmp::Ordering;

use eventlets_model::{Fields, Number, Path, Value};

use crate::function::Function;
use crate::like::Like;

/// Where an expression gets its values. An event's fields are the simplest.
pub trait Scope<'a>: Copy {
    /// The event that attributes are read from.
    fn event(self) -> Option<Fields<'a>>;

    fn slot(self, _id: usize) -> Value<'a> {
        Value::Null
    }

    /// Makes computed text last. Without a place for it, it is null.
    fn keep(self, _text: &str) -> Value<'a> {
        Value::Null
    }
}

impl<'a> Scope<'a> for Fields<'a> {
    #[inline(always)]
    fn event(self) -> Option<Self> {
        Some(self)
    }
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Constant),
    Attribute(Path),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// The list is sorted.
    In(Box<Expr>, Vec<String>),
    Like(Box<Expr>, Like),
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// A value that the scope has under this number.
    Slot(usize),
    Call(Function, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    BigInt(String),
    Float(f64),
    Text(String),
}

impl Constant {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(int) => Value::Int(*int),
            Self::BigInt(digits) => Value::BigInt(digits),
            Self::Float(float) => Value::Float(*float),
            Self::Text(text) => Value::Text(text),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    pub fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        }
    }

    /// Integers divide as in Java, but overflow into floats instead of wrapping.
    fn apply(self, left: Number<'_>, right: Number<'_>) -> Value<'static> {
        let exact = match (left, right, self) {
            (Number::Int(_), Number::Int(0), Self::Divide) => return Value::Null,
            (Number::Int(left), Number::Int(right), Self::Add) => left.checked_add(right),
            (Number::Int(left), Number::Int(right), Self::Subtract) => left.checked_sub(right),
            (Number::Int(left), Number::Int(right), Self::Multiply) => left.checked_mul(right),
            (Number::Int(left), Number::Int(right), Self::Divide) => left.checked_div(right),
            _ => None,
        };
        exact.map_or_else(|| Value::Float(self.on_floats(left.to_f64(), right.to_f64())), Value::Int)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    /// The comparison that holds with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            equality => equality,
        }
    }

    /// `None` stands for NaN, which only differs.
    #[inline]
    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        let Some(ordering) = ordering else { return self == Self::NotEqual };
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }

    /// For values without an order, of which only `=` and `<>` can hold.
    #[inline]
    pub fn holds_if_same(self, same: bool) -> bool {
        self == if same { Self::Equal } else { Self::NotEqual }
    }

    #[inline]
    pub(crate) fn apply(self, left: Value<'_>, right: Value<'_>) -> Option<bool> {
        Some(match (left, right) {
            (Value::Text(left), Value::Text(right)) => self.holds_if_same(left == right),
            (Value::Bool(left), Value::Bool(right)) => self.holds_if_same(left == right),
            (Value::Null, _) | (_, Value::Null) => return None,
            _ => match (left.as_number(), right.as_number()) {
                (Some(left), Some(right)) => self.holds(left.compare(right)),
                _ => false,
            },
        })
    }
}

impl Expr {
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Arithmetic(_, sides) | Self::Compare(_, sides) => &sides[..],
            Self::In(only, _) | Self::Like(only, _) | Self::IsNull(only) | Self::Not(only) => {
                std::slice::from_ref(only)
            }
            Self::And(all) | Self::Or(all) | Self::Call(_, all) => all,
            Self::Constant(_) | Self::Attribute(_) | Self::Slot(_) => &[],
        }
    }

    /// The terms that must all hold.
    pub fn into_conjuncts(self) -> Vec<Self> {
        if let Self::And(terms) = self {
            terms.into_iter().flat_map(Self::into_conjuncts).collect()
        } else {
            vec![self]
        }
    }

    pub fn test<'a>(&'a self, scope: impl Scope<'a>) -> Option<bool> {
        match self {
            Self::Compare(comparison, sides) => {
                comparison.apply(sides[0].value(scope), sides[1].value(scope))
            }
            Self::And(terms) => decide(terms.iter().map(|term| term.test(scope)), false),
            Self::Or(terms) => decide(terms.iter().map(|term| term.test(scope)), true),
            Self::Not(inner) => inner.test(scope).map(|holds| !holds),
            Self::IsNull(inner) => Some(matches!(inner.value(scope), Value::Null)),
            Self::In(subject, list) => {
                let text = subject.value(scope).as_text()?;
                Some(list.binary_search_by(|item| item.as_str().cmp(text)).is_ok())
            }
            Self::Like(subject, pattern) => match subject.value(scope) {
                Value::Null => None,
                value => Some(value.as_text().is_some_and(|text| pattern.matches(text))),
            },
            Self::Constant(_)
            | Self::Attribute(..)
            | Self::Arithmetic(..)
            | Self::Slot(_)
            | Self::Call(..) => match self.value(scope) {
                Value::Bool(flag) => Some(flag),
                _ => None,
            },
        }
    }

    #[inline(always)]
    pub fn value<'a>(&'a self, scope: impl Scope<'a>) -> Value<'a> {
        match self {
            Self::Constant(constant) => constant.value(),
            Self::Attribute(path) => scope.event().and_then(|event| path.get(event)).unwrap_or(Value::Null),
            Self::Slot(id) => scope.slot(*id),
            _ => self.computed(scope),
        }
    }

    #[inline(never)]
    fn computed<'a>(&'a self, scope: impl Scope<'a>) -> Value<'a> {
        let (operator, sides) = match self {
            Self::Arithmetic(operator, sides) => (operator, sides),
            Self::Call(function, arguments) => return function.apply(arguments, scope),
            _ => return self.test(scope).map_or(Value::Null, Value::Bool),
        };
        match (sides[0].value(scope).as_number(), sides[1].value(scope).as_number()) {
            (Some(left), Some(right)) => operator.apply(left, right),
            _ => Value::Null,
        }
    }

    /// What the condition must be for any event with these fields, whatever else it has.
    /// `None` if the other attributes could decide.
    pub fn test_partly(&self, known: Fields<'_>) -> Option<bool> {
        match self {
            Self::And(terms) => decide(terms.iter().map(|term| term.test_partly(known)), false),
            Self::Or(terms) => decide(terms.iter().map(|term| term.test_partly(known)), true),
            Self::Not(inner) => inner.test_partly(known).map(|holds| !holds),
            _ if self.any(&|part| matches!(part, Self::Attribute(path) if path.get(known).is_none())) => None,
            _ => self.test(known),
        }
    }

    /// Puts what `replacement` gives in the place of each slot.
    pub fn replace_slots(&mut self, replacement: &impl Fn(usize) -> Option<Expr>) {
        let children = match self {
            Self::Slot(id) => return replacement(*id).into_iter().for_each(|other| *self = other),
            Self::Constant(_) | Self::Attribute(..) => return,
            Self::Arithmetic(_, sides) | Self::Compare(_, sides) => &mut **sides,
            Self::In(inner, _) | Self::Like(inner, _) | Self::IsNull(inner) | Self::Not(inner) => {
                std::slice::from_mut(&mut **inner)
            }
            Self::And(terms) | Self::Or(terms) | Self::Call(_, terms) => &mut terms[..],
        };
        children.iter_mut().for_each(|child| child.replace_slots(replacement));
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().iter().any(|child| child.any(test))
    }

    /// This comparison as `attribute op constant`, if it is one either way round.
    pub fn as_attribute_test(&self) -> Option<(&Path, Comparison, &Constant)> {
        let Self::Compare(comparison, sides) = self else { return None };
        match &**sides {
            [Self::Attribute(path), Self::Constant(constant)] => Some((path, *comparison, constant)),
            [Self::Constant(constant), Self::Attribute(path)] => {
                Some((path, comparison.mirrored(), constant))
            }
            _ => None,
        }
    }
}

/// AND and OR: one `decisive` term settles it, else any unknown term leaves it unknown.
#[inline]
pub(crate) fn decide(terms: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let mut result = Some(!decisive);
    for term in terms {
        match term {
            Some(value) if value == decisive => return term,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
