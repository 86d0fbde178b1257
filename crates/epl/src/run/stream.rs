//! The state of one source.

use std::collections::{BTreeMap, VecDeque};

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};

use super::aggregate::Accumulator;
use super::datum::{Datum, Key, Shared};
use super::env::{Env, Moment};
use super::index::Index;
use super::pattern::Matcher;
use super::recognize::Recognizer;
use super::sums::{Moments, Sum};
use super::window::{Change, Panes};
use crate::plan::{Feed, Source, Statistics};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    sum: Sum,
    moments: Moments,
    extras: Vec<Datum>,
}

/// Stored: variants are only ever appended.
#[derive(Default, Serialize, Deserialize)]
pub(super) enum Maker {
    #[default]
    None,
    Pattern(Box<Matcher>),
    Statistics(BTreeMap<Key, Tally>),
    Recognize(Box<Recognizer>),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stream {
    pub window: Panes,
    pub maker: Maker,
    /// The latest rows, for `prior`.
    pub priors: VecDeque<Shared>,
    /// Those of a subquery that keeps them up to date.
    pub accumulators: Vec<Accumulator>,
    #[serde(deserialize_with = "super::stored_count")]
    pub accumulated: usize,
    #[serde(skip)]
    pub indexes: Vec<Index>,
}

impl Stream {
    pub fn new(source: &Source) -> Self {
        let maker = match source.feed {
            Feed::Pattern(_) => Maker::Pattern(Box::default()),
            Feed::Statistics(_) => Maker::Statistics(BTreeMap::new()),
            Feed::Recognize(_) => Maker::Recognize(Box::default()),
            _ => Maker::None,
        };
        Self { maker, indexes: source.indexes.iter().map(|_| Index::default()).collect(), ..Self::default() }
    }

    /// How many rows, values and partial matches it keeps.
    pub fn len(&self) -> usize {
        let made = match &self.maker {
            Maker::None => 0,
            Maker::Pattern(matcher) => matcher.len(),
            Maker::Statistics(tallies) => tallies.len(),
            Maker::Recognize(recognizer) => recognizer.len,
        };
        self.window.len + made + self.priors.len() + self.accumulated
    }

    pub fn held_bytes(&self) -> usize {
        let made = match &self.maker {
            Maker::Pattern(matcher) => matcher.held_bytes(),
            Maker::Recognize(recognizer) => recognizer.held_bytes(),
            Maker::None | Maker::Statistics(_) => 0,
        };
        let row = 48 * self.indexes.len() + self.window.sample().map_or(0, |row| row.held_bytes());
        size_of::<Self>()
            + self.window.len * row
            + made
            + self.accumulators.iter().map(Accumulator::held_bytes).sum::<usize>()
    }

    pub fn next_due(&self, source: &Source) -> Option<Millis> {
        let of_window = source.window.as_ref().and_then(|window| self.window.next_due(window));
        let Maker::Pattern(matcher) = &self.maker else { return of_window };
        of_window.into_iter().chain(matcher.next_due()).min()
    }

    /// Puts a row through the window.
    pub fn insert(&mut self, id: usize, row: Shared, moment: &Moment<'_>) -> Change {
        let Some(window) = moment.plan.sources[id].window.as_ref().filter(|window| !window.keeps_nothing)
        else {
            return Change { new: [row].into(), old: Default::default() };
        };
        let env = moment.bare().on(id, &row);
        let keys = [Some(&window.groups).filter(|groups| !groups.is_empty()), window.unique.as_ref()]
            .map(|exprs| Some(env.key(exprs?)));
        self.window.insert(window, row, keys, moment.now)
    }

    /// Without a window, rows are gone at once and are in no index.
    pub fn index(&mut self, id: usize, change: &Change, moment: &Moment<'_>) {
        let source = &moment.plan.sources[id];
        for (index, exprs) in self.indexes.iter_mut().zip(&source.indexes).filter(|_| source.window.is_some())
        {
            change.new.iter().for_each(|row| index.add(moment.bare().on(id, row).key(exprs), row.clone()));
            change.old.iter().for_each(|row| index.remove(&moment.bare().on(id, row).key(exprs), row));
        }
    }

    pub fn rebuild_indexes(&mut self, id: usize, moment: &Moment<'_>) {
        let source = &moment.plan.sources[id];
        self.indexes = source.indexes.iter().map(|_| Index::default()).collect();
        if let Some(window) = source.window.as_ref().filter(|_| !source.indexes.is_empty()) {
            let new = self.window.visible(window).into_iter().cloned().collect();
            self.index(id, &Change { new, old: Default::default() }, moment);
        }
    }
}

impl<'a> Env<'a> {
    pub(super) fn index(&self, source: usize, index: usize) -> &'a Index {
        match &self.moment.plan.sources[source].feed {
            Feed::Table(indexes) => &indexes[index],
            _ => &self.streams[source].indexes[index],
        }
    }
}

/// The values of the row that `stat:uni` gives after a change to one pane.
pub(super) fn tally(
    tallies: &mut BTreeMap<Key, Tally>,
    statistics: &Statistics,
    change: &Change,
    moment: &Moment<'_>,
) -> Option<Box<[Datum]>> {
    let groups = moment.plan.sources[statistics.of].window.as_ref().map_or(&[][..], |window| &window.groups);
    let on = |row| moment.bare().on(statistics.of, row);
    let tally = tallies.entry(on(change.new.first().or(change.old.first())?).key(groups)).or_default();
    for (rows, sign) in [(&change.new, 1), (&change.old, -1)] {
        for value in rows.iter().map(|row| on(row).value(&statistics.value)) {
            tally.sum.add(value, sign);
            tally.moments.add(value, sign);
        }
    }
    if let Some(last) = change.new.last() {
        tally.extras = statistics.extras.iter().map(|expr| on(last).value(expr).into()).collect();
    }
    let (Tally { sum, moments, extras }, count) = (&*tally, tally.sum.count as f64);
    let [of_sample, of_population] = moments.variances();
    let float = |float: Option<f64>| float.map_or(Datum::Null, Datum::Float);
    let values = [
        Datum::Int(sum.count as i64),
        Datum::Float(sum.float()),
        float((sum.count > 0).then(|| sum.float() / count)),
        float(of_sample.map(f64::sqrt)),
        float(of_population.map(f64::sqrt)),
        float(of_sample),
    ];
    Some(values.into_iter().chain(extras.iter().cloned()).collect())
}
