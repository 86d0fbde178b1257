//! Values and rows that outlive their event.

use std::cmp::Ordering;
use std::sync::Arc;

use compact_str::CompactString;
use eventlets_model::{Block, Number, OwnedEvent, Typing, Value, json};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Stored: variants are only ever appended.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) enum Datum {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    BigInt(Arc<str>),
    Text(CompactString),
    /// An object or array, as the only field of an event.
    Nested(Arc<OwnedEvent>),
    /// The events of a tag, or the row of a table.
    Rows(Arc<Vec<Shared>>),
}

impl Datum {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null | Self::Rows(_) => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(int) => Value::Int(*int),
            Self::Float(float) => Value::Float(*float),
            Self::BigInt(digits) => Value::BigInt(digits),
            Self::Text(text) => Value::Text(text),
            Self::Nested(holder) => holder.event().get("").unwrap_or(Value::Null),
        }
    }

    pub fn rows(&self) -> &[Shared] {
        if let Self::Rows(rows) = self { rows } else { &[] }
    }

    pub fn array<'a>(items: impl Iterator<Item = Value<'a>>) -> Self {
        Self::nested(|out| {
            out.push(b'[');
            for item in items {
                json::write_value(out, item);
                out.push(b',');
            }
            json::close(out, b']');
        })
    }

    fn nested(write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let (mut text, mut block) = (b"{\"\":".to_vec(), Block::default());
        write(&mut text);
        text.push(b'}');
        match json::decode(&String::from_utf8_lossy(&text), &Typing::default(), &mut block) {
            Ok(()) => Self::Nested(Arc::new(block.event(0).into())),
            Err(_) => Self::Null,
        }
    }

    /// About how much memory it holds beside itself.
    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Text(text) if text.is_heap_allocated() => text.len(),
            Self::Nested(holder) => 320 + 4 * holder.event().raw().len(),
            Self::Rows(rows) => rows.iter().map(|row| row.held_bytes()).sum(),
            _ => 0,
        }
    }
}

impl From<Value<'_>> for Datum {
    #[inline]
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(flag),
            Value::Int(int) => Self::Int(int),
            Value::Float(float) => Self::Float(float),
            Value::BigInt(digits) => Self::BigInt(digits.into()),
            Value::Text(text) => Self::Text(text.into()),
            Value::Array(_) | Value::Object(_) => Self::nested(|out| json::write_value(out, value)),
        }
    }
}

/// Null first, then booleans, numbers and text. NaN is the greatest number.
pub(crate) fn order(left: Value<'_>, right: Value<'_>) -> Ordering {
    let rank = |value: Value<'_>| match value {
        Value::Null => 0,
        Value::Bool(flag) => 1 + u8::from(flag),
        Value::Float(float) if float.is_nan() => 4,
        Value::Int(_) | Value::BigInt(_) | Value::Float(_) => 3,
        Value::Text(_) => 5,
        Value::Array(_) | Value::Object(_) => 6,
    };
    let within = || match (left.as_number(), right.as_number()) {
        // Beyond 2⁵³ a float equals several integers, which would make the order intransitive.
        (Some(Number::Int(int)), Some(Number::Float(float))) => int_against_float(int, float),
        (Some(Number::Float(float)), Some(Number::Int(int))) => int_against_float(int, float).reverse(),
        (Some(left), Some(right)) if left.to_f64() == right.to_f64() && is_big(left) != is_big(right) => {
            is_big(left).cmp(&is_big(right))
        }
        (Some(left), Some(right)) => left.compare(right).unwrap_or(Ordering::Equal),
        _ => left.as_text().cmp(&right.as_text()),
    };
    rank(left).cmp(&rank(right)).then_with(within)
}

fn is_big(number: Number<'_>) -> bool {
    matches!(number, Number::Big(_))
}

fn int_against_float(int: i64, float: f64) -> Ordering {
    (int as f64).partial_cmp(&float).unwrap_or(Ordering::Equal).then(i128::from(int).cmp(&(float as i128)))
}

impl Ord for Datum {
    fn cmp(&self, other: &Self) -> Ordering {
        order(self.value(), other.value())
    }
}

impl PartialOrd for Datum {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Datum {}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    /// Counts the rows of an instance, in the order in which they were made.
    pub number: u64,
    pub values: Box<[Datum]>,
}

pub(crate) type Shared = Arc<Row>;

impl Row {
    pub fn held_bytes(&self) -> usize {
        64 + self.values.iter().map(|value| size_of::<Datum>() + value.held_bytes()).sum::<usize>()
    }
}

/// Some values as bytes that are equal just if they are: 1 and 1.0 are, 1 and "1" are not. Stored.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(SmallVec<[u8; 16]>);

impl Clone for Key {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Key {
    #[inline]
    pub fn of<'a>(values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let mut key = Self::default();
        values.into_iter().for_each(|value| key.push(value));
        key
    }

    pub fn held_bytes(&self) -> usize {
        if self.0.spilled() { self.0.len() } else { 0 }
    }

    /// The values again, but that a whole float has become an integer.
    pub fn values(&self) -> impl Iterator<Item = Datum> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let tag = *rest.split_off_first()?;
            let len = match tag {
                0..=2 => 0,
                3 | 4 => 8,
                _ => rest.iter().position(|&byte| byte == 0xff)? + 1,
            };
            let bytes = rest.split_off(..len)?;
            Some(match tag {
                0 => Datum::Null,
                1 | 2 => Datum::Bool(tag == 2),
                3 => Datum::Int(i64::from_be_bytes(bytes.try_into().ok()?)),
                4 => Datum::Float(f64::from_be_bytes(bytes.try_into().ok()?)),
                5 => Datum::Text(CompactString::from_utf8_lossy(&bytes[..len - 1])),
                _ => Datum::nested(|out| out.extend_from_slice(&bytes[..len - 1])),
            })
        })
    }

    #[inline(always)]
    fn push(&mut self, value: Value<'_>) {
        let (Value::Int(int), true) = (value, self.0.is_empty()) else { return self.push_any(value) };
        let bytes = (3 << 120 | u128::from(int as u64) << 56).to_be_bytes();
        self.0 = SmallVec::from_buf_and_len(bytes, 9);
    }

    fn push_any(&mut self, value: Value<'_>) {
        let mut tagged = |tag: u8, bytes: &[u8]| {
            self.0.push(tag);
            self.0.extend_from_slice(bytes);
        };
        match value {
            Value::Null => tagged(0, &[]),
            Value::Bool(flag) => tagged(1 + u8::from(flag), &[]),
            Value::Int(int) => tagged(3, &int.to_be_bytes()),
            Value::Float(float) if float.abs() < 9e18 && float == (float as i64) as f64 => {
                tagged(3, &(float as i64).to_be_bytes())
            }
            Value::Float(float) => tagged(4, &float.to_be_bytes()),
            // No text has the byte that ends it.
            Value::Text(text) => {
                tagged(5, text.as_bytes());
                self.0.push(0xff);
            }
            other => {
                let mut text = Vec::new();
                json::write_value(&mut text, other);
                tagged(6, &text);
                self.0.push(0xff);
            }
        }
    }
}
