//! Finds the rows of a join that hold a given row.
//!
//! The join is a chain: each level joins its source to the result of those before it.

use std::cell::Cell;

use eventlets_model::Fields;
use smallvec::SmallVec;

use super::datum::{Key, Shared};
use super::env::{Env, Tuple, bind, tuple_of};
use super::index::warm_rows;
use crate::MAX_JOINED_ROWS;
use crate::plan::{Feed, Level, Link, Source};
use crate::syntax::tree::JoinKind;

pub(super) struct Join<'a> {
    env: Env<'a>,
    levels: &'a [Level],
    /// How many more rows may be tried.
    budget: Cell<usize>,
}

impl<'a> Join<'a> {
    pub fn new(env: Env<'a>) -> Self {
        Self { env, levels: &env.moment.plan.levels, budget: Cell::new(MAX_JOINED_ROWS) }
    }

    /// Whether it gave up before it had all rows.
    pub fn is_cut_short(&self) -> bool {
        self.budget.get() == 0
    }

    pub fn holding(&self, level: usize, row: &Shared) -> Vec<Tuple> {
        self.holding_up_to(self.levels.len() - 1, level, row)
    }

    pub fn all(&self) -> Vec<Tuple> {
        self.all_up_to(self.levels.len() - 1)
    }

    fn holding_up_to(&self, top: usize, level: usize, row: &Shared) -> Vec<Tuple> {
        let Level { source, join, link, .. } = &self.levels[level];
        let mut tuples = match link {
            _ if level == 0 => Vec::new(),
            Some(Link::Equal { level: other, own_index, other_index }) => {
                let key = self
                    .env
                    .on(*source, row)
                    .key_to_match(&self.env.moment.plan.sources[*source].indexes[*own_index]);
                let partners = self.env.index(self.levels[*other].source, *other_index).get(key.as_ref());
                partners
                    .take_while(|_| self.spend())
                    .flat_map(|partner| self.holding_up_to(level - 1, *other, partner))
                    .collect()
            }
            _ => self.all_up_to(level - 1),
        };
        tuples.iter_mut().for_each(|tuple| bind(tuple, *source, row.clone()));
        tuples.retain(|tuple| Env { tuple, ..self.env }.holds(self.levels[level].on.as_ref()));
        if tuples.is_empty() && (level == 0 || matches!(join, JoinKind::Right | JoinKind::Full)) {
            tuples.push(tuple_of(*source, row.clone()));
        }
        self.levels[level + 1..=top].iter().fold(tuples, |tuples, next| self.extend(tuples, next))
    }

    /// Each row comes from the first level that it has.
    fn all_up_to(&self, top: usize) -> Vec<Tuple> {
        let mut all = Vec::new();
        for (level, own) in self.levels[..=top].iter().enumerate() {
            if level == 0 || matches!(own.join, JoinKind::Right | JoinKind::Full) {
                let is_first = |tuple: &Tuple| {
                    self.levels[..level]
                        .iter()
                        .all(|before| tuple.get(before.source).is_none_or(Option::is_none))
                };
                let rows = self.scan(own).take_while(|_| self.spend());
                all.extend(rows.flat_map(|row| self.holding_up_to(top, level, row)).filter(is_first));
            }
        }
        all
    }

    fn scan(&self, level: &Level) -> impl Iterator<Item = &'a Shared> + use<'a> {
        level
            .scan
            .map(|index| self.env.index(level.source, index).get(Some(&Key::default())))
            .into_iter()
            .flatten()
    }

    fn extend(&self, tuples: Vec<Tuple>, level: &'a Level) -> Vec<Tuple> {
        let mut extended = Vec::new();
        for tuple in tuples {
            let (env, before) = (Env { tuple: &tuple, ..self.env }, extended.len());
            let mut try_row = |row: &Shared| {
                if env.on(level.source, row).holds(level.on.as_ref()) {
                    let mut joined = tuple.clone();
                    bind(&mut joined, level.source, row.clone());
                    extended.push(joined);
                }
                self.spend().then_some(())
            };
            match level.link {
                Some(Link::Equal { level: other, own_index, other_index }) => {
                    let key = env.key_to_match(
                        &env.moment.plan.sources[self.levels[other].source].indexes[other_index],
                    );
                    env.index(level.source, own_index).get(key.as_ref()).try_for_each(try_row)
                }
                Some(Link::Looked { column }) => env
                    .row(self.levels[0].source)
                    .and_then(|row| row.values[column].rows().iter().try_for_each(&mut try_row)),
                None => self.scan(level).try_for_each(try_row),
            };
            if extended.len() == before && matches!(level.join, JoinKind::Left | JoinKind::Full) {
                extended.push(tuple);
            }
        }
        extended
    }

    fn spend(&self) -> bool {
        self.budget.replace(self.budget.get().saturating_sub(1)) > 0
    }
}

/// Fetches into the cache what these events, and the rows that they push out, will look for on either side.
pub(super) fn foresee(env: Env<'_>, events: &[Fields<'_>]) {
    let plan = env.moment.plan;
    for own in &plan.levels {
        let Some(Link::Equal { level, own_index, other_index }) = own.link else { continue };
        let (sides, mut keys) = (
            [(own.source, own_index), (plan.levels[level].source, other_index)],
            SmallVec::<[Key; 64]>::new(),
        );
        for (source, index) in sides {
            let Source { feed: Feed::Events(selection), indexes, .. } = &plan.sources[source] else {
                continue;
            };
            let (before, bare) = (keys.len(), env.moment.bare());
            let entering = events.iter().filter(|event| selection.test(**event) != Some(false));
            keys.extend(entering.map(|&event| Env { event: Some(event), ..bare }.key(&indexes[index])));
            let count = keys.len() - before;
            let leaving = || env.streams[source].window.oldest().take(count);
            warm_rows(leaving);
            keys.extend(leaving().map(|row| bare.on(source, row).key(&indexes[index])));
        }
        sides.into_iter().for_each(|(source, index)| env.index(source, index).warm(&keys));
    }
}
