//! Finds the terms that many filters share, such as their type. An event that fails those skips them all at once.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::entry::{Check, Checks};

/// Fewer stay in the cache, and cost less to probe than a further part does.
const MIN_SHARERS: usize = 512;
/// An event can have to probe them all.
const MAX_PARTS: usize = 8;

/// For each filter, the checks of the part of the index that it belongs in.
pub(super) fn parts_of(all: &[Checks]) -> Vec<Checks> {
    let by_check = counted(all.iter().flat_map(|checks| checks.0));
    let common = |checks: &Checks| {
        let mut common =
            checks.0.map(|check| if by_check[&check] >= MIN_SHARERS { check } else { Check::None });
        common.sort_unstable();
        Checks(common)
    };
    let wanted: Vec<Checks> = all.iter().map(common).collect();
    let mut largest =
        Vec::from_iter(counted(wanted.iter().copied()).into_iter().filter(|it| it.1 >= MIN_SHARERS));
    largest.sort_unstable_by_key(|&(checks, count)| (Reverse(count), checks));
    largest.truncate(MAX_PARTS);
    let granted =
        |checks| if largest.iter().any(|(part, _)| *part == checks) { checks } else { Checks::default() };
    wanted.into_iter().map(granted).collect()
}

fn counted<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
