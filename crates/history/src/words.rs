//! The words of an event: the runs of letters and digits in its texts, and its whole numbers, in any letter case.

use eventlets_model::time::is_time_name;
use eventlets_model::{Event, Value};

use crate::Need;
use crate::terms::of_word;

/// `lowered` is scratch space.
#[inline]
pub(crate) fn for_each_word(text: &str, lowered: &mut String, mut visit: impl FnMut(&str)) {
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
            visit(word);
            continue;
        }
        lowered.clear();
        lowered.extend(word.chars().flat_map(char::to_lowercase));
        visit(lowered);
    }
}

/// The whole number that a value is, if it is one.
#[inline]
pub(crate) fn whole(value: Value<'_>) -> Option<i64> {
    match value {
        Value::Int(int) => Some(int),
        Value::Float(float) => Some(float as i64).filter(|&int| int as f64 == float),
        _ => None,
    }
}

pub(crate) fn for_each_word_of(event: Event<'_>, visit: &mut dyn FnMut(&str)) {
    fn within(value: Value<'_>, lowered: &mut String, visit: &mut dyn FnMut(&str)) {
        match value {
            Value::Text(text) | Value::BigInt(text) => for_each_word(text, lowered, visit),
            Value::Array(items) => items.iter().for_each(|item| within(item, lowered, visit)),
            Value::Object(fields) => fields.iter().for_each(|field| within(field.value(), lowered, visit)),
            _ => whole(value).into_iter().for_each(|int| visit(&int.unsigned_abs().to_string())),
        }
    }
    let mut lowered = String::new();
    event
        .fields()
        .iter()
        .filter(|field| !is_time_name(field.name()))
        .for_each(|field| within(field.value(), &mut lowered, visit));
}

/// Words that an event must all have.
#[derive(Clone, Default)]
pub struct Words(pub(crate) Vec<String>);

impl Words {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut words = Vec::new();
        for_each_word(text, &mut String::new(), |word| words.push(word.to_owned()));
        match words.len() {
            0 => Err("it has no letter or digit".to_owned()),
            1..=64 => Ok(Self(words)),
            _ => Err("write at most 64 words".to_owned()),
        }
    }

    pub fn need(&self) -> Need {
        Need::all(self.0.iter().map(|word| Need::Term(of_word(word) as u32)))
    }

    pub fn are_in(&self, event: Event<'_>) -> bool {
        let mut found = 0_u64;
        if !self.0.is_empty() {
            for_each_word_of(event, &mut |word| {
                (0..).zip(&self.0).for_each(|(index, wanted)| found |= u64::from(wanted == word) << index)
            });
        }
        found.count_ones() as usize == self.0.len()
    }
}
