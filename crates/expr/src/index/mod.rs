//! Finds the filters that an event may match without trying them all.
//!
//! Each filter is entered under a guard: equalities or ranges of which one must hold for it to
//! match. An event costs one probe for each distinct guarded attribute, in each of a few parts.

mod entry;
mod guard;
mod intervals;
mod shared;

use compact_str::CompactString;
use eventlets_model::{Event, Path, Value};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::Filter;
use crate::xpath::XPath;
use entry::{Checks, Entry};
use guard::{Atom, Literal, Rarity};
use intervals::Intervals;

#[derive(Default)]
struct AttributeIndex {
    texts: HashMap<CompactString, SmallVec<[Entry; 1]>>,
    scalars: HashMap<u64, SmallVec<[Entry; 1]>>,
    ranges: Intervals,
}

#[derive(Default)]
pub struct PredicateIndex {
    unguarded: Vec<u32>,
    /// Those that entries check.
    checked: Vec<Path>,
    /// Each with the checks that all its entries have.
    attributes: Vec<((Checks, Path), AttributeIndex)>,
    xpaths: Vec<(XPath, HashMap<String, Vec<u32>>)>,
}

impl PredicateIndex {
    /// Indexes filters under ids of the caller's choice, which need not be distinct.
    pub fn new(filters: &[(u32, &Filter)]) -> Self {
        let rarity = Rarity::of(filters.iter().map(|(_, filter)| *filter));
        let (mut unguarded, mut checked, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        let mut attributes = HashMap::<(Checks, Path), AttributeIndex>::new();
        let mut guarded = Vec::new();
        let mut xpaths = HashMap::<String, (XPath, HashMap<String, Vec<u32>>)>::new();
        for &(id, filter) in filters {
            let Some((guard, others)) = rarity.guard(filter) else {
                unguarded.push(id);
                continue;
            };
            let entry = Entry::new(id, &others, |path| {
                *numbers.entry(path).or_insert_with(|| {
                    u16::try_from(checked.len()).ok().inspect(|_| checked.push(path.clone()))
                })
            });
            guarded.push((entry, guard));
        }
        let parts = shared::parts_of(&Vec::from_iter(guarded.iter().map(|(entry, _)| entry.checks)));
        for ((entry, guard), part) in guarded.into_iter().zip(parts) {
            for atom in guard {
                match atom {
                    Atom::Equals(path, literal) => {
                        let index = attributes.entry((part, path.clone())).or_default();
                        match literal.without_text() {
                            Ok(scalar) => index.scalars.entry(scalar).or_default().push(entry),
                            Err(text) => index.texts.entry(text.into()).or_default().push(entry),
                        }
                    }
                    Atom::Within(path, range) => {
                        attributes.entry((part, path.clone())).or_default().ranges.add(range, entry)
                    }
                    Atom::HasText(xpath, text) => {
                        let (_, texts) =
                            xpaths.entry(xpath.text().to_owned()).or_insert((xpath, HashMap::new()));
                        texts.entry(text.to_owned()).or_default().push(entry.id);
                    }
                }
            }
        }
        attributes.values_mut().for_each(|index| index.ranges.build());
        Self {
            unguarded,
            checked,
            attributes: attributes.into_iter().collect(),
            xpaths: xpaths.into_values().collect(),
        }
    }

    /// Sets `ids` to those whose filter may match, ascending. No other filter does.
    pub fn candidates(&self, event: Event<'_>, ids: &mut Vec<u32>) {
        ids.clear();
        ids.extend_from_slice(&self.unguarded);
        let mut visit = |entry: &Entry| {
            ids.extend(entry.checks.may_match(event.fields(), &self.checked).then_some(entry.id))
        };
        for ((shared, path), index) in &self.attributes {
            if !shared.may_match(event.fields(), &self.checked) {
                continue;
            }
            let Some(value) = path.get(event.fields()) else { continue };
            let equal = match value {
                Value::Text(text) => index.texts.get(text),
                _ => Literal::of(value).and_then(|literal| index.scalars.get(&literal.without_text().ok()?)),
            };
            equal.into_iter().flatten().for_each(&mut visit);
            if let Some(number) = value.as_number() {
                index.ranges.containing(number.to_f64(), &mut visit);
            }
        }
        if let Some(tree) = event.tree() {
            for (xpath, texts) in &self.xpaths {
                xpath.for_each_string(tree, |text| ids.extend(texts.get(text).into_iter().flatten()));
            }
        }
        ids.sort_unstable();
        ids.dedup();
    }
}

#[cfg(test)]
mod tests;
