//! RDF terms, cheap to copy, compare and hash.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use eventlets_model::number::MAX_SAFE_INTEGER;
use eventlets_model::{Block, Millis, Number, Typing, Value, json};
use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, NamedNode};
use oxsdatatypes::{Decimal, Double};
use spareval::ExpressionTerm;

use crate::vocabulary;

const WHOLE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#JSON";

/// One value, on one line. A query or a file can call any text JSON.
fn is_json(text: &str) -> bool {
    let mut block = Block::default();
    !text.contains(['\n', '\r'])
        && json::decode(&format!("{{\"v\":{text}}}"), &Typing::default(), &mut block).is_ok()
        && block.event(0).fields().iter().len() == 1
}

/// Which event, in the order in which an instance got them, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub number: u64,
    pub time: Millis,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// Also what an expression gives that has an error.
    #[default]
    Unbound,
    /// A blank node of an event. The event itself is number 0.
    Node(Stamp, u32),
    /// The successive events of a `REPEAT`.
    Run(Arc<[Stamp]>),
    Iri(Arc<str>),
    Bool(bool),
    Int(i64),
    /// Its bits.
    Double(u64),
    Text(Arc<str>),
    Other(Arc<ExpressionTerm>),
}

/// A solution, by the columns of the operator that gives it.
pub(crate) type Row = Arc<[Term]>;

impl Term {
    pub fn iri(name: &str) -> Self {
        Self::Iri(vocabulary::iri(name).into())
    }

    pub fn double(number: f64) -> Self {
        Self::Double(if number.is_nan() { f64::NAN } else { number }.to_bits())
    }

    /// `5.0` is 5, as it is in keys. What is not a plain value is unbound.
    pub fn of_value(value: Value<'_>) -> Self {
        match value {
            Value::Bool(flag) => Self::Bool(flag),
            Value::Int(int) => Self::Int(int),
            Value::Float(float) if float.fract() == 0.0 && float.abs() <= MAX_SAFE_INTEGER as f64 => {
                Self::Int(float as i64)
            }
            Value::Float(float) if float.is_finite() => Self::double(float),
            Value::BigInt(digits) => {
                ExpressionTerm::OtherTypedLiteral { value: digits.to_owned(), datatype: xsd::INTEGER.into() }
                    .into()
            }
            Value::Text(text) => Self::Text(text.into()),
            _ => Self::Unbound,
        }
    }

    /// An array or an object is a literal of JSON.
    pub fn of_whole(value: Value<'_>) -> Self {
        match value {
            Value::Array(_) | Value::Object(_) => ExpressionTerm::OtherTypedLiteral {
                value: value.to_string(),
                datatype: NamedNode::new_unchecked(WHOLE),
            }
            .into(),
            plain => Self::of_value(plain),
        }
    }

    pub fn is_bound(&self) -> bool {
        !matches!(self, Self::Unbound)
    }

    pub fn stamps(&self) -> &[Stamp] {
        match self {
            Self::Node(stamp, _) => std::slice::from_ref(stamp),
            Self::Run(stamps) => stamps,
            _ => &[],
        }
    }

    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Int(int) => Some((*int).into()),
            Self::Other(other) if let ExpressionTerm::DecimalLiteral(decimal) = **other => Some(decimal),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(*int as f64),
            Self::Double(bits) => Some(f64::from_bits(*bits)),
            Self::Other(other) if let ExpressionTerm::FloatLiteral(float) = **other => Some(float.into()),
            _ => self.as_decimal().map(|decimal| Double::from(decimal).into()),
        }
    }

    /// Of two numbers. The inner `None` is for NaN.
    pub fn compare_numbers(&self, other: &Self) -> Option<Option<Ordering>> {
        Some(match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(right)),
            (Self::Double(_), _) | (_, Self::Double(_)) => self.as_f64()?.partial_cmp(&other.as_f64()?),
            _ => Some(self.as_decimal()?.cmp(&other.as_decimal()?)),
        })
    }

    /// The effective boolean value.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Text(text) => Some(!text.is_empty()),
            _ => self.as_f64().map(|number| number != 0.0 && !number.is_nan()),
        }
    }

    pub fn to_rdf(&self) -> Option<oxrdf::Term> {
        let blank = |label: String| ExpressionTerm::BlankNode(BlankNode::new_unchecked(label));
        let term = match self {
            Self::Unbound => return None,
            Self::Node(stamp, 0) => blank(format!("e{}", stamp.number)),
            Self::Node(stamp, index) => blank(format!("e{}_{index}", stamp.number)),
            Self::Run(stamps) => blank(format!("e{}-e{}", stamps.first()?.number, stamps.last()?.number)),
            Self::Iri(iri) => NamedNode::new_unchecked(&**iri).into(),
            Self::Bool(flag) => (*flag).into(),
            Self::Int(int) => ExpressionTerm::IntegerLiteral((*int).into()),
            Self::Double(bits) => ExpressionTerm::DoubleLiteral(f64::from_bits(*bits).into()),
            Self::Text(text) => ExpressionTerm::StringLiteral(text.to_string()),
            Self::Other(other) => (**other).clone(),
        };
        Some(term.into())
    }

    pub fn lexical(&self) -> String {
        match self.to_rdf() {
            Some(oxrdf::Term::Literal(literal)) => literal.value().to_owned(),
            Some(oxrdf::Term::NamedNode(node)) => vocabulary::shown(node.as_str()).to_owned(),
            other => other.map(|blank| blank.to_string()).unwrap_or_default(),
        }
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Unbound => json::write_value(out, Value::Null),
            Self::Bool(flag) => json::write_value(out, Value::Bool(*flag)),
            Self::Int(int) => json::write_number(out, Number::Int(*int)),
            Self::Text(text) => json::write_text(out, text),
            Self::Iri(iri) => json::write_text(out, vocabulary::shown(iri)),
            Self::Other(other)
                if let ExpressionTerm::OtherTypedLiteral { value, datatype } = &**other
                    && *datatype == xsd::INTEGER
                    && let Some(number) = Number::infer(value) =>
            {
                json::write_number(out, number)
            }
            Self::Other(other)
                if let ExpressionTerm::OtherTypedLiteral { value, datatype } = &**other
                    && datatype.as_str() == WHOLE
                    && is_json(value) =>
            {
                out.extend(value.bytes())
            }
            _ => match self.as_f64() {
                Some(number) => json::write_number(out, Number::Float(number)),
                None => json::write_text(out, &self.lexical()),
            },
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Unbound => 0,
            Self::Node(..) | Self::Run(_) => 1,
            Self::Iri(_) => 3,
            Self::Int(_) | Self::Double(_) => 4,
            Self::Bool(_) => 6,
            Self::Text(_) => 7,
            Self::Other(other) => match **other {
                ExpressionTerm::BlankNode(_) => 2,
                ExpressionTerm::DecimalLiteral(_) | ExpressionTerm::FloatLiteral(_) => 4,
                ExpressionTerm::DateTimeLiteral(_) => 5,
                _ => 8,
            },
        }
    }

    /// A time without a zone is in UTC.
    fn seconds(&self) -> Option<Decimal> {
        let Self::Other(other) = self else { return None };
        let ExpressionTerm::DateTimeLiteral(time) = **other else { return None };
        Some(time.checked_sub("1970-01-01T00:00:00Z".parse::<oxsdatatypes::DateTime>().ok()?)?.as_seconds())
    }
}

/// That of `ORDER BY`, made total.
impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Text(left), Self::Text(right)) | (Self::Iri(left), Self::Iri(right)) => left.cmp(right),
            (Self::Node(left, a), Self::Node(right, b)) => (left, a).cmp(&(right, b)),
            _ if self == other => Ordering::Equal,
            _ => {
                let number = |term: &Self| term.as_f64().unwrap_or(0.0);
                let written = |term: &Self| term.to_rdf().map(|term| term.to_string());
                (self.rank().cmp(&other.rank()))
                    .then_with(|| self.stamps().cmp(other.stamps()))
                    .then_with(|| number(self).total_cmp(&number(other)))
                    .then_with(|| self.as_decimal().cmp(&other.as_decimal()))
                    .then_with(|| self.seconds().cmp(&other.seconds()))
                    .then_with(|| written(self).cmp(&written(other)))
            }
        }
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_rdf().map_or(Ok(()), |term| write!(f, "{term}"))
    }
}

impl From<ExpressionTerm> for Term {
    fn from(term: ExpressionTerm) -> Self {
        match term {
            ExpressionTerm::NamedNode(node) => Self::Iri(node.as_str().into()),
            ExpressionTerm::StringLiteral(text) => Self::Text(text.into()),
            ExpressionTerm::BooleanLiteral(flag) => Self::Bool(flag.into()),
            ExpressionTerm::IntegerLiteral(int) => Self::Int(int.into()),
            ExpressionTerm::DoubleLiteral(double) => Self::double(double.into()),
            other => Self::Other(Arc::new(other)),
        }
    }
}

impl From<oxrdf::Term> for Term {
    fn from(term: oxrdf::Term) -> Self {
        ExpressionTerm::from(term).into()
    }
}
