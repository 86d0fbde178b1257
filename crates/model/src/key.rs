//! Instance keys, which compare by canonical text.
//!
//! A compound key is stored as one string: its parts joined by NUL, with NUL and U+0001 within a
//! part escaped. That cannot collide, and its byte order is the order of the tuples.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;

use crate::words::with_small_decimal;
use crate::{Number, Value};

/// The most attributes in a compound key.
pub const MAX_KEY_PARTS: usize = 7;

const COMPOUND: u16 = 1 << 15;
const TEXT: u16 = 1;
const NUMBER: u16 = 2;
const BOOL: u16 = 3;

/// How a key's parts were typed in the event that gave it: two bits for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct KeyShape(u16);

/// A borrowed key. The default is that of an eventlet without a key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Key<'a> {
    /// What identifies and orders the instance.
    pub text: &'a str,
    pub shape: KeyShape,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn is_compound(self) -> bool {
        self.shape.0 & COMPOUND != 0
    }

    /// The canonical text and the type of each part.
    #[inline]
    pub fn parts(self) -> impl Iterator<Item = KeyPart<'a>> {
        let mut kinds = self.shape.0 & !COMPOUND;
        let mut rest = self.text;
        std::iter::from_fn(move || {
            let kind = Some(kinds & 3).filter(|&kind| kind != 0)?;
            kinds >>= 2;
            if !self.is_compound() {
                return Some(KeyPart { text: Cow::Borrowed(rest), kind });
            }
            let (part, tail) = rest.split_once('\0').unwrap_or((rest, ""));
            rest = tail;
            Some(KeyPart { text: unescape(part), kind })
        })
    }

    /// Places the key of an eventlet. Stored data depends on it: a change is a new format version.
    #[inline(always)]
    pub fn stable_hash(self, eventlet_hash: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.text.as_bytes(), eventlet_hash)
    }
}

/// The `eventlet_hash` of [`Key::stable_hash`].
pub fn stable_name_hash(eventlet: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(eventlet.as_bytes())
}

/// Writes the key as JSON.
impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.parts().map(|part| part.value().to_string()).collect();
        match &parts[..] {
            [] => f.write_str("null"),
            _ if self.is_compound() => write!(f, "[{}]", parts.join(",")),
            _ => f.write_str(&parts[0]),
        }
    }
}

pub struct KeyPart<'a> {
    pub text: Cow<'a, str>,
    kind: u16,
}

impl KeyPart<'_> {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        let number = || Number::infer(&self.text).or_else(|| Number::parse(&self.text));
        match self.kind {
            BOOL => Value::Bool(self.text == "true"),
            NUMBER if let Some(small) = small_decimal(&self.text) => Value::Int(small),
            NUMBER => number().map_or(Value::Text(&self.text), Value::from),
            _ => Value::Text(&self.text),
        }
    }
}

#[inline(always)]
fn small_decimal(text: &str) -> Option<i64> {
    let digit = |sum: i64, byte: u8| byte.is_ascii_digit().then(|| 10 * sum + i64::from(byte - b'0'));
    if (1..=15).contains(&text.len()) { text.bytes().try_fold(0, digit) } else { None }
}

fn unescape(part: &str) -> Cow<'_, str> {
    if !part.contains('\u{1}') {
        return Cow::Borrowed(part);
    }
    Cow::Owned(part.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}"))
}

/// An owned key. The default is that of an eventlet without a key.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct KeyBuf {
    pub text: CompactString,
    pub shape: KeyShape,
}

impl KeyBuf {
    /// `None` if the value is null, an array or an object.
    #[inline(always)]
    pub fn single(value: Value<'_>) -> Option<Self> {
        if let Value::Int(small @ 0..100_000_000) = value {
            let text = with_small_decimal(
                small as u32,
                #[inline(always)]
                |digits| CompactString::new(digits),
            );
            return Some(Self { text, shape: KeyShape(NUMBER) });
        }
        with_canonical(value, |text, kind| Self { text: text.into(), shape: KeyShape(kind) })
    }

    /// It finds the instance with this canonical text, whatever the types of its key's parts.
    pub fn of_text(text: &str) -> Self {
        Self { text: text.into(), shape: KeyShape(TEXT) }
    }

    /// An empty compound key, for [`push`](Self::push).
    pub fn compound() -> Self {
        Self { text: CompactString::default(), shape: KeyShape(COMPOUND) }
    }

    /// Adds a part to a compound key. `None` if the value cannot be one, or the key is full.
    pub fn push(&mut self, value: Value<'_>) -> Option<()> {
        let index = (0..MAX_KEY_PARTS).find(|index| self.shape.0 >> (2 * index) & 3 == 0)?;
        with_canonical(value, |text, kind| {
            if index > 0 {
                self.text.push('\0');
            }
            if text.contains(['\0', '\u{1}']) {
                self.text.push_str(&text.replace('\u{1}', "\u{1}\u{2}").replace('\0', "\u{1}\u{1}"));
            } else {
                self.text.push_str(text);
            }
            self.shape.0 |= kind << (2 * index);
        })
    }

    #[inline]
    pub fn as_key(&self) -> Key<'_> {
        Key { text: &self.text, shape: self.shape }
    }
}

impl From<Key<'_>> for KeyBuf {
    fn from(key: Key<'_>) -> Self {
        Self { text: key.text.into(), shape: key.shape }
    }
}

#[inline(always)]
fn with_canonical<T>(value: Value<'_>, sink: impl FnOnce(&str, u16) -> T) -> Option<T> {
    match value {
        Value::Text(text) => Some(sink(text, TEXT)),
        Value::Bool(flag) => Some(sink(if flag { "true" } else { "false" }, BOOL)),
        _ => Some(value.as_number()?.with_text(|text| sink(text, NUMBER))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuple(parts: &[&str]) -> KeyBuf {
        let mut key = KeyBuf::compound();
        parts.iter().for_each(|part| key.push(Value::Text(part)).unwrap());
        key
    }

    #[test]
    fn spellings_of_a_number_are_one_key() {
        let text = |value| KeyBuf::single(value).unwrap().text;
        assert_eq!([text(Value::Int(42)), text(Value::Float(42.0)), text(Value::Text("42"))], ["42"; 3]);
        assert_ne!(text(Value::Text("007")), text(Value::Int(7)));
        assert!(KeyBuf::single(Value::Null).is_none());
    }

    #[test]
    fn compound_keys_are_ordered_tuples() {
        let parts =
            ["", "\0", "\0\u{1}", "\u{1}", "\u{1}\u{1}", "\u{1}\u{2}", "\u{2}", "a", "a\0b", "a;b", "b"];
        let pairs: Vec<[&str; 2]> = parts.iter().flat_map(|a| parts.iter().map(|b| [*a, *b])).collect();
        for pair in pairs.windows(2) {
            assert!(tuple(&pair[0]).text < tuple(&pair[1]).text, "{pair:?}");
        }
        for pair in &pairs {
            assert_eq!(tuple(pair).as_key().parts().map(|part| part.text).collect::<Vec<_>>(), pair);
        }
    }

    #[test]
    fn a_key_keeps_its_types() {
        let mut key = KeyBuf::compound();
        for value in
            [Value::Int(7), Value::Text("7"), Value::Bool(true), Value::Float(1e300), Value::Float(0.5)]
        {
            key.push(value).unwrap();
        }
        assert_eq!(key.as_key().to_string(), r#"[7,"7",true,1e+300,0.5]"#);
    }
}
