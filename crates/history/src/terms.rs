//! What the index knows of an event: a hash of each attribute with its value, and of each word.
//!
//! Equal hashes only add stretches to read. A change here takes a new `segment::FORMAT`.

use eventlets_expr::{Comparison, Expr, Filter};
use eventlets_model::time::is_time_name;
use eventlets_model::{Event, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::words::{for_each_word, whole};

const ROOT: u64 = 0xcbf2_9ce4_8422_2325;
const RECENT: usize = 4096;

/// FNV-1a, so that `a` and then `b` is the same as `a.b`.
#[inline]
fn within(path: u64, name: &str) -> u64 {
    name.bytes()
        .chain([b'.'])
        .fold(path, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

#[inline]
fn mix(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

#[inline]
pub(crate) fn of_word(word: &str) -> u64 {
    word.parse().map_or_else(|_| xxh3_64(word.as_bytes()), mix)
}

/// `None` for a value that is not indexed.
#[inline]
fn of_attribute(path: u64, value: Value<'_>) -> Option<u64> {
    match value {
        Value::Text(text) | Value::BigInt(text) => Some(xxh3_64_with_seed(text.as_bytes(), path)),
        _ => whole(value).map(|int| mix(mix(path) ^ int as u64)),
    }
}

/// Gathers the terms of a stretch, most of them only once.
pub(crate) struct Gatherer {
    pub terms: Vec<u32>,
    /// The latest hashes, each changed by `salt`, which spares clearing them for a new stretch.
    recent: Box<[u64; RECENT]>,
    salt: u64,
    lowered: String,
}

impl Gatherer {
    pub fn new() -> Self {
        Self { terms: Vec::new(), recent: Box::new([0; RECENT]), salt: ROOT, lowered: String::new() }
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.salt = mix(self.salt);
    }

    #[inline]
    pub fn add(&mut self, event: Event<'_>) {
        // Times hardly repeat, and are found by range.
        for field in event.fields().iter().filter(|field| !is_time_name(field.name())) {
            self.add_value(within(ROOT, field.name()), field.value());
        }
    }

    /// Says whether it is new.
    #[inline]
    fn note(&mut self, hash: u64) -> bool {
        let salted = hash ^ self.salt;
        let is_new = std::mem::replace(&mut self.recent[(hash >> 40) as usize % RECENT], salted) != salted;
        if is_new {
            self.terms.push(hash as u32);
        }
        is_new
    }

    fn add_value(&mut self, path: u64, value: Value<'_>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_value(path, item)),
            Value::Object(fields) => {
                fields.iter().for_each(|field| self.add_value(within(path, field.name()), field.value()))
            }
            _ if !of_attribute(path, value).is_some_and(|hash| self.note(hash)) => {}
            Value::Text(text) | Value::BigInt(text) => {
                let mut lowered = std::mem::take(&mut self.lowered);
                for_each_word(text, &mut lowered, |word| _ = self.note(of_word(word)));
                self.lowered = lowered;
            }
            _ => whole(value).into_iter().for_each(|int| _ = self.note(mix(int.unsigned_abs()))),
        }
    }
}

/// The terms that a stretch must have if an event in it is to match.
#[derive(Clone, Debug, Default)]
pub enum Need {
    #[default]
    Nothing,
    Term(u32),
    All(Vec<Need>),
    Any(Vec<Need>),
}

impl Need {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    pub fn all(needs: impl IntoIterator<Item = Self>) -> Self {
        let needs: Vec<_> = needs.into_iter().filter(|need| !need.is_nothing()).collect();
        if needs.is_empty() { Self::Nothing } else { Self::All(needs) }
    }

    pub fn any(needs: impl IntoIterator<Item = Self>) -> Self {
        let needs = Vec::from_iter(needs);
        if needs.iter().any(Self::is_nothing) { Self::Nothing } else { Self::Any(needs) }
    }

    /// That the attribute with this dotted path has the value.
    pub fn equality(path: &str, value: Value<'_>) -> Self {
        let is_indexed = !is_time_name(path.split('.').next().unwrap_or_default());
        of_attribute(within(ROOT, path), value)
            .filter(|_| is_indexed)
            .map_or(Self::Nothing, |hash| Self::Term(hash as u32))
    }

    pub fn of(filter: &Filter) -> Self {
        filter.selector().map_or(Self::Nothing, Self::of_condition)
    }

    fn of_condition(expr: &Expr) -> Self {
        match (expr, expr.as_attribute_test()) {
            (Expr::And(terms), _) => Self::all(terms.iter().map(Self::of_condition)),
            (Expr::Or(terms), _) => Self::any(terms.iter().map(Self::of_condition)),
            (Expr::In(subject, list), _) => match &**subject {
                Expr::Attribute(path) => {
                    Self::any(list.iter().map(|text| Self::equality(path.as_str(), Value::Text(text))))
                }
                _ => Self::Nothing,
            },
            // Large floats equal more than one integer.
            (_, Some((_, _, constant))) if matches!(constant.value(), Value::BigInt(_)) => Self::Nothing,
            (_, Some((path, Comparison::Equal, constant))) if !matches!(constant.value(), Value::Float(float) if float.abs() > 1e15) => {
                Self::equality(path.as_str(), constant.value())
            }
            _ => Self::Nothing,
        }
    }

    /// Which of `count` stretches meet it. `mark` sets those that have a term.
    pub(crate) fn met<E>(
        &self,
        count: usize,
        mark: &impl Fn(u32, &mut [bool]) -> Result<(), E>,
    ) -> Result<Vec<bool>, E> {
        let mut met = vec![matches!(self, Self::Nothing | Self::All(_)); count];
        match self {
            Self::Nothing => {}
            Self::Term(term) => mark(*term, &mut met)?,
            Self::All(needs) | Self::Any(needs) => {
                let is_all = matches!(self, Self::All(_));
                for need in needs {
                    if met.contains(&is_all) {
                        let other = need.met(count, mark)?;
                        met.iter_mut()
                            .zip(other)
                            .for_each(|(both, one)| *both = if is_all { *both & one } else { *both | one });
                    }
                }
            }
        }
        Ok(met)
    }
}
