//! What the index holds of a filter: its id, and a few more of its terms in brief.
//!
//! With many filters, reading one costs several cache misses. Most that would fail are spared them.

use eventlets_model::{Fields, Path};

use super::guard::{Atom, Literal};

const CHECKS: usize = 3;

/// It holds wherever the term does, and perhaps elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Check {
    #[default]
    None,
    /// The bits of two `f32`.
    Within {
        path: u16,
        low: u32,
        high: u32,
    },
    Text {
        path: u16,
        hash: u32,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Checks(pub [Check; CHECKS]);

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub id: u32,
    pub checks: Checks,
}

#[inline]
fn hash(text: &str) -> u32 {
    text.bytes()
        .rev()
        .take(16)
        .fold(text.len() as u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

impl Entry {
    /// `terms` must all hold for the filter to match. `number` gives the place of a path among those of `may_match`.
    pub fn new<'a>(id: u32, terms: &[Atom<'a>], mut number: impl FnMut(&'a Path) -> Option<u16>) -> Self {
        let within = |path, low: f64, high: f64| Check::Within {
            path,
            low: (low as f32).next_down().to_bits(),
            high: (high as f32).next_up().to_bits(),
        };
        let mut checks = terms.iter().filter_map(|term| match *term {
            Atom::Within(path, range) => Some(within(number(path)?, range.low, range.high)),
            Atom::Equals(path, Literal::Number(bits)) => {
                Some(within(number(path)?, f64::from_bits(bits), f64::from_bits(bits)))
            }
            Atom::Equals(path, Literal::Text(text)) => {
                Some(Check::Text { path: number(path)?, hash: hash(text) })
            }
            _ => None,
        });
        Self { id, checks: Checks(std::array::from_fn(|_| checks.next().unwrap_or_default())) }
    }
}

impl Checks {
    #[inline]
    pub fn may_match(&self, fields: Fields<'_>, paths: &[Path]) -> bool {
        let widened = |bits| f64::from(f32::from_bits(bits));
        let value = |path: u16| paths[usize::from(path)].get(fields);
        self.0.iter().all(|check| match *check {
            Check::None => true,
            Check::Within { path, low, high } => value(path)
                .and_then(|value| value.as_number())
                .is_some_and(|number| (widened(low)..=widened(high)).contains(&number.to_f64())),
            Check::Text { path, hash: wanted } => {
                value(path).and_then(|value| value.as_text()).is_some_and(|text| hash(text) == wanted)
            }
        })
    }
}
