//! One event or one instant, on its way through the sources to the results.

use std::sync::Arc;

use eventlets_engine::Attributes;
use eventlets_model::Fields;
use smallvec::SmallVec;

use super::datum::{Datum, Row, Shared};
use super::env::{Env, Moment, Tuple, tuple_of};
use super::join::Join;
use super::pattern::Run;
use super::results::{Item, Results};
use super::stream::{Maker, tally};
use super::window::Change;
use super::writer::{Outlet, Writer};
use super::{State, subquery};
use crate::plan::{Column, Feed, Plan};
use crate::syntax::tree::Mode;

/// The rows that databases gave for an event, by its column.
pub(crate) type Looked = Vec<(usize, Datum)>;

/// What sets a source off.
#[derive(Clone, Copy)]
enum Cause<'a> {
    Start,
    Event(Fields<'a>),
    Time,
}

type Changes = SmallVec<[Change; 1]>;

pub(crate) struct Step<'s, 'a> {
    state: &'s mut State,
    moment: &'a Moment<'a>,
    plan: &'a Plan,
    scratch: &'s mut Attributes,
    outlet: Outlet<'s>,
    /// Whether an event has passed the eventlet's filter.
    pub is_filtered: bool,
    /// A bit for each source whose filter passed, where subqueries in filters must not yet see the event.
    selected: Option<u64>,
    is_in_time: bool,
    pub looked: Looked,
    /// Whether a join, or the `and` of a pattern, met its limit, and so lacks rows.
    pub is_cut_short: bool,
    /// The same for `match_recognize`.
    pub has_dropped_matches: bool,
}

impl<'s, 'a> Step<'s, 'a> {
    #[inline]
    pub fn new(
        state: &'s mut State,
        moment: &'a Moment<'a>,
        scratch: &'s mut Attributes,
        outlet: Outlet<'s>,
    ) -> Self {
        Self {
            state,
            moment,
            plan: moment.plan,
            scratch,
            outlet,
            is_filtered: false,
            selected: None,
            is_in_time: false,
            looked: Vec::new(),
            has_dropped_matches: false,
            is_cut_short: false,
        }
    }

    /// Must come first.
    #[inline]
    pub fn start(&mut self) {
        if !self.plan.is_direct || !self.plan.subqueries.is_empty() {
            self.state.prepare(self.plan);
            self.run(Cause::Start);
        }
    }

    #[inline]
    pub fn take(&mut self, event: Fields<'a>) {
        if !self.plan.subqueries.is_empty() {
            self.selected = Some(
                (0..self.plan.sources.len()).filter(|&id| self.selects(id, event)).map(|id| 1 << id).sum(),
            );
        }
        if !self.plan.is_direct {
            return self.run(Cause::Event(event));
        }
        self.update_subqueries(Cause::Event(event));
        let env = Env { event: Some(event), ..self.moment.with(&self.state.streams) };
        if self.selects(self.plan.levels[0].source, event)
            && (self.is_filtered && self.plan.is_prefiltered[1] || env.holds(self.plan.condition.as_ref()))
            && self.results().update(&[Item::Event(event)], &[])
        {
            self.flush();
        }
    }

    #[inline]
    fn selects(&self, id: usize, event: Fields<'a>) -> bool {
        let Feed::Events(selection) = &self.plan.sources[id].feed else { return false };
        let holds =
            || Env { event: Some(event), ..self.moment.with(&self.state.streams) }.holds(Some(selection));
        self.selected.map_or_else(
            || self.is_filtered && self.plan.is_prefiltered[0] || holds(),
            |bits| bits >> id & 1 == 1,
        )
    }

    /// Does all that is due.
    pub fn pass_time(&mut self) {
        while self.state.next_due(self.plan).is_some_and(|due| due <= self.moment.now) {
            self.is_in_time = !self.plan.outputs_before_expiry();
            if !self.is_in_time {
                self.flush_if_due();
            }
            if !self.state.streams.is_empty() {
                self.run(Cause::Time);
            }
            self.flush_if_due();
        }
    }

    fn flush_if_due(&mut self) {
        if self.state.pace.as_ref().and_then(|pace| pace.due).is_some_and(|due| due <= self.moment.now) {
            self.flush();
        }
    }

    /// Subqueries see an event before the statement does.
    #[inline]
    fn update_subqueries(&mut self, cause: Cause<'a>) {
        for each in &self.plan.subqueries {
            for change in self.changes(each.source, cause) {
                subquery::update(each, &mut self.state.streams[each.source], &change, self.moment);
            }
        }
    }

    fn run(&mut self, cause: Cause<'a>) {
        self.update_subqueries(cause);
        let [only] = &self.plan.levels[..] else { return self.join(cause) };
        for Change { new, old } in self.changes(only.source, cause) {
            let [new, old] = [new, old].map(|rows| {
                rows.into_iter().map(|row| tuple_of(only.source, row)).collect::<SmallVec<[Tuple; 1]>>()
            });
            self.update(&new, &old, false);
        }
    }

    /// What leaves is joined with the rows before the change, and what enters with those after.
    fn join(&mut self, cause: Cause<'a>) {
        let levels = &self.plan.levels;
        let mut changes: Vec<Change> = levels.iter().map(|_| Change::default()).collect();
        for (level, merged) in levels.iter().zip(&mut changes) {
            self.changes(level.source, cause).into_iter().for_each(|change| merged.merge(change));
        }
        if changes.iter().all(Change::is_empty) {
            return;
        }
        let needs_old = self.plan.is_aggregated() || self.plan.is_of_removals || self.plan.output.is_some();
        let old = if needs_old { self.joined(&changes, |change| &change.old) } else { Vec::new() };
        levels.iter().zip(&changes).for_each(|(level, change)| {
            self.state.streams[level.source].index(level.source, change, self.moment)
        });
        let new = self.joined(&changes, |change| &change.new);
        self.update(&new, &old, self.plan.is_unidirectional);
    }

    fn joined(&mut self, changes: &[Change], side: fn(&Change) -> &[Shared]) -> Vec<Tuple> {
        let (join, mut tuples) = (Join::new(self.moment.with(&self.state.streams)), Vec::new());
        let mut done = hashbrown::HashSet::new();
        for (index, change) in
            changes.iter().enumerate().filter(|(index, _)| self.plan.levels[*index].triggers)
        {
            // A row that holds changes of two streams is found from the first.
            let is_first = |tuple: &Tuple| tuple.iter().flatten().all(|row| !done.contains(&row.number));
            tuples.extend(side(change).iter().flat_map(|row| join.holding(index, row)).filter(is_first));
            if changes[index + 1..].iter().any(|later| !side(later).is_empty()) {
                done.extend(side(change).iter().map(|row| row.number));
            }
        }
        self.is_cut_short |= join.is_cut_short();
        tuples
    }

    fn update(&mut self, new: &[Tuple], old: &[Tuple], is_retracted: bool) {
        let env = self.moment.with(&self.state.streams);
        let [new, old] = [new, old].map(|tuples| {
            let passes = |tuple: &&Tuple| Env { tuple, ..env }.holds(self.plan.condition.as_ref());
            tuples.iter().filter(passes).map(Item::Rows).collect::<SmallVec<[Item<'_>; 2]>>()
        });
        if new.is_empty() && old.is_empty() {
            return;
        }
        if self.results().update(&new, &old) {
            self.flush();
        }
        if is_retracted {
            self.results().retract(&new);
        }
    }

    #[inline]
    fn results(&mut self) -> Results<'_, '_> {
        let State { streams, groups, pace, .. } = &mut *self.state;
        let writer = Writer { scratch: self.scratch, outlet: self.outlet, gathered: Vec::new() };
        Results { env: self.moment.with(streams), groups, pace, writer, is_in_time: self.is_in_time }
    }

    fn flush(&mut self) {
        let is_of_rows = !self.plan.is_per_group
            && !self.plan.is_direct
            && self.plan.output.is_some_and(|output| output.mode == Mode::Snapshot);
        let contents = match &self.plan.levels[..] {
            _ if !is_of_rows => Vec::new(),
            [only] => self.state.streams[only.source]
                .window
                .contents()
                .into_iter()
                .map(|row| tuple_of(only.source, row.clone()))
                .collect(),
            _ => {
                let join = Join::new(self.moment.with(&self.state.streams));
                let all = join.all();
                self.is_cut_short |= join.is_cut_short();
                all
            }
        };
        self.results().flush(&contents);
    }

    /// What enters and leaves a source's window, in the updates that Esper would make of it.
    fn changes(&mut self, id: usize, cause: Cause<'a>) -> Changes {
        let (source, now, mut changes) = (&self.plan.sources[id], self.moment.now, Changes::new());
        if let (Cause::Time, Some(window)) = (cause, &source.window) {
            let panes = &mut self.state.streams[id].window;
            while panes.next_due(window).is_some_and(|due| due <= now) {
                changes.push(panes.expire(window, now));
            }
        }
        match (&source.feed, cause) {
            (Feed::Events(_), Cause::Event(event)) if self.selects(id, event) => {
                let values = self.complete(id, self.moment.bare().read(id, event));
                changes.push(self.insert(id, values));
            }
            (Feed::Pattern(_), _) => {
                for matched in self.matches(id, cause) {
                    changes.push(self.insert(id, matched.values.clone()));
                }
            }
            (Feed::Statistics(statistics), _) => {
                for change in self.changes(statistics.of, cause) {
                    let Maker::Statistics(tallies) = &mut self.state.streams[id].maker else { continue };
                    let values = tally(tallies, statistics, &change, self.moment);
                    changes.extend(values.map(|values| self.insert(id, values)));
                }
            }
            (Feed::Recognize(plan), _) => {
                for change in self.changes(plan.of, cause) {
                    let Maker::Recognize(mut recognizer) = std::mem::take(&mut self.state.streams[id].maker)
                    else {
                        continue;
                    };
                    let matches = recognizer.take(
                        plan,
                        &change,
                        self.moment.with(&self.state.streams),
                        &mut self.has_dropped_matches,
                    );
                    self.state.streams[id].maker = Maker::Recognize(recognizer);
                    let mut all = Change::default();
                    matches.into_iter().for_each(|values| all.merge(self.insert(id, values)));
                    changes.push(all);
                }
            }
            _ => {}
        }
        changes.retain(|change| !change.is_empty());
        changes
    }

    /// Fills the columns that the event itself does not give.
    #[inline]
    fn complete(&self, id: usize, mut values: Box<[Datum]>) -> Box<[Datum]> {
        for (index, column) in self.plan.sources[id].columns.iter().enumerate() {
            values[index] = match column {
                Column::Prior { back, expr } => {
                    let earlier = self.state.streams[id].priors.iter().nth_back(back - 1);
                    earlier.map_or(Datum::Null, |row| self.moment.bare().on(id, row).value(expr).into())
                }
                Column::Looked { .. } => self
                    .looked
                    .iter()
                    .find(|(at, _)| *at == index)
                    .map(|(_, row)| row.clone())
                    .unwrap_or_default(),
                _ => continue,
            };
        }
        values
    }

    #[inline]
    fn insert(&mut self, id: usize, values: Box<[Datum]>) -> Change {
        self.state.last_row += 1;
        let (row, stream) =
            (Arc::new(Row { number: self.state.last_row, values }), &mut self.state.streams[id]);
        let source = &self.plan.sources[id];
        if source.priors == 0 {
            return stream.insert(id, row, self.moment);
        }
        let change = stream.insert(id, row.clone(), self.moment);
        if !change.is_empty() || source.window.as_ref().is_some_and(|window| window.is_batch) {
            stream.priors.push_back(row);
            stream.priors.drain(..stream.priors.len().saturating_sub(source.priors));
        }
        change
    }

    fn matches(&mut self, source: usize, cause: Cause<'a>) -> Vec<Shared> {
        let (Feed::Pattern(pattern), Maker::Pattern(mut matcher)) =
            (&self.plan.sources[source].feed, std::mem::take(&mut self.state.streams[source].maker))
        else {
            return Vec::new();
        };
        let mut run = Run {
            matcher: &mut matcher,
            pattern,
            source,
            env: self.moment.with(&self.state.streams),
            matches: Vec::new(),
            starting: Vec::new(),
            is_cut_short: false,
        };
        match cause {
            Cause::Start => run.begin(),
            Cause::Event(event) => run.take(event),
            Cause::Time => run.expire(),
        }
        let matches = run.matches;
        self.is_cut_short |= run.is_cut_short;
        self.state.streams[source].maker = Maker::Pattern(matcher);
        matches
    }
}
