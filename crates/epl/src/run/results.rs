//! From rows that enter and leave to the rows of the result, at the pace of the `output` clause.

use eventlets_model::time::next_boundary;
use eventlets_model::{Fields, Millis};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::datum::{Key, Row};
use super::env::{Env, Tuple, tuple_of};
use super::groups::{Group, Groups, WARMED_GROUPS};
use super::writer::{Produced, Writer};
use crate::plan::{Leaving, Plan};
use crate::syntax::tree::{Every, Mode, Output};

/// The state of an `output` clause.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pace {
    anchor: Option<Millis>,
    pub due: Option<Millis>,
    /// Rows in and out since the last output.
    counts: [u64; 2],
    /// For `output first`.
    has_given: bool,
    pub buffer: Vec<Produced>,
    /// The groups that changed since the last output.
    listed: Vec<Key>,
}

/// What enters or leaves: rows of the sources, or for a direct statement the event itself.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Event(Fields<'a>),
    Rows(&'a Tuple),
}

pub(super) struct Results<'s, 'a> {
    pub env: Env<'a>,
    pub groups: &'s mut Groups,
    pub pace: &'s mut Option<Box<Pace>>,
    pub writer: Writer<'s>,
    /// Whether rows are still in time for an interval that ends at this very instant.
    pub is_in_time: bool,
}

impl<'a> Env<'a> {
    #[inline]
    fn at(self, item: Item<'a>) -> Self {
        match item {
            Item::Event(event) => Self { event: Some(event), ..self },
            Item::Rows(tuple) => Self { tuple, ..self },
        }
    }

    pub(super) fn of_group(self, group: &'a Group) -> Self {
        Self {
            tuple: group.paced.as_ref().map_or(&[], |paced| &paced.sample),
            ..self.with_accumulators(&group.accumulators)
        }
    }
}

impl Item<'_> {
    /// Tells the values of one row from those of others in `first`, `last` and `window`.
    fn number(self) -> u64 {
        let Self::Rows(tuple) = self else { return 0 };
        tuple.iter().fold(0, |hash, row| {
            hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(row.as_ref().map_or(0, |row| row.number))
        })
    }

    fn to_tuple(self, env: &Env<'_>) -> Tuple {
        let source = env.moment.plan.levels[0].source;
        match self {
            Self::Event(event) => tuple_of(source, Row { number: 0, values: env.read(source, event) }.into()),
            Self::Rows(tuple) => tuple.clone(),
        }
    }
}

impl<'a> Results<'_, 'a> {
    fn plan(&self) -> &'a Plan {
        self.env.moment.plan
    }

    /// Takes what has passed `where`. Returns whether it is time for [`flush`](Self::flush).
    pub fn update(&mut self, new: &[Item<'a>], old: &[Item<'a>]) -> bool {
        let plan = self.plan();
        let mode = plan.output.map(|output| output.mode);
        let touch = |item: Item<'a>, is_new| (self.env.at(item).key(&plan.groups), item, is_new);
        let (only, several): (_, SmallVec<[_; 2]>);
        let touched = if let ([item], []) = (new, old) {
            only = [touch(*item, true)];
            &only[..]
        } else {
            several = new
                .iter()
                .map(|&item| touch(item, true))
                .chain(old.iter().map(|&item| touch(item, false)))
                .collect();
            &several[..]
        };
        if plan.is_aggregated() {
            touched.iter().for_each(|(key, item, is_new)| self.accumulate(key, *item, *is_new));
        }
        let is_grouped_first = mode == Some(Mode::First) && !plan.groups.is_empty();
        let gives_now = match mode {
            Some(Mode::Snapshot) => false,
            Some(Mode::Last) => !plan.is_per_group,
            Some(Mode::All) => !plan.is_per_group || plan.groups.is_empty(),
            Some(Mode::First) => is_grouped_first || self.pace.as_ref().is_none_or(|pace| !pace.has_given),
            Some(Mode::Default) | None => true,
        };
        let gave = gives_now && self.give(touched, mode);
        touched.iter().filter(|(.., is_new)| !is_new).for_each(|(key, ..)| self.drop_if_empty(key));

        let Some(Output { mode, every }) = plan.output.filter(|_| !is_grouped_first) else {
            self.writer.finish(plan);
            return false;
        };
        if mode == Mode::First && gives_now && !gave {
            return false;
        }
        let pace = self.pace.get_or_insert_default();
        match mode {
            Mode::First => {
                pace.has_given = true;
                self.writer.finish(plan);
            }
            _ if self.writer.gathered.is_empty() => {}
            _ => pace.buffer.append(&mut self.writer.gathered),
        }
        pace.counts = [pace.counts[0] + new.len() as u64, pace.counts[1] + old.len() as u64];
        match every {
            Every::Events(count) => pace.counts.iter().any(|&counted| counted >= count),
            Every::Time(period) => {
                let (now, anchor) = (self.env.moment.now, *pace.anchor.get_or_insert(self.env.moment.now));
                pace.due.get_or_insert_with(|| {
                    next_boundary(anchor, period, now - Millis::from(self.is_in_time && anchor < now))
                });
                false
            }
        }
    }

    /// Takes rows out again without a word, as after a unidirectional join.
    pub fn retract(&mut self, items: &[Item<'a>]) {
        for &item in items.iter().filter(|_| self.env.moment.plan.is_aggregated()) {
            let key = self.env.at(item).key(&self.plan().groups);
            self.accumulate(&key, item, false);
            self.drop_if_empty(&key);
        }
    }

    #[inline]
    fn accumulate(&mut self, key: &Key, item: Item<'a>, is_new: bool) {
        let (plan, env, number) = (self.plan(), self.env.at(item), item.number());
        let (group, mut growth) = (self.groups.ensure(key, plan), 0);
        group.rows = group.rows.saturating_add_signed(if is_new { 1 } else { -1 });
        for (accumulator, aggregate) in group.accumulators.iter_mut().zip(&plan.aggregates) {
            growth += if is_new {
                accumulator.enter(aggregate, &env, number)
            } else {
                accumulator.leave(aggregate, &env, number)
            };
        }
        if let Some(Output { mode: mode @ (Mode::All | Mode::Last | Mode::Snapshot), .. }) = plan.output {
            // Any row will do for a group's own columns, but others are those of its latest.
            if group.paced.is_none() && plan.key_columns.is_none()
                || is_new && !plan.is_per_group && mode == Mode::All
            {
                group.paced.get_or_insert_default().sample = item.to_tuple(&env);
            }
            if mode == Mode::Last && plan.is_per_group && !std::mem::replace(&mut group.is_listed, true) {
                self.pace.get_or_insert_default().listed.push(key.clone());
            }
        }
        self.groups.accumulated = self.groups.accumulated.saturating_add_signed(growth);
    }

    /// Makes the rows of one update, and says whether there were any.
    fn give(&mut self, touched: &[(Key, Item<'a>, bool)], mode: Option<Mode>) -> bool {
        let (plan, mut gave) = (self.plan(), false);
        let is_held = !matches!(mode, None | Some(Mode::First));
        let first_every = plan
            .output
            .filter(|output| output.mode == Mode::First && !plan.groups.is_empty())
            .map(|output| output.every);
        // Under `output all`, a group that loses a row shows its latest again.
        let repeats = mode == Some(Mode::All) && !plan.groups.is_empty();
        let mut given = Given::default();
        for (key, item, is_new) in touched {
            let is_of_group = plan.is_per_group || repeats && !is_new;
            if !is_of_group && *is_new == plan.is_of_removals {
                continue;
            }
            if !plan.is_aggregated() && mode != Some(Mode::Last) {
                gave |= self.writer.row(&self.env.at(*item), is_held);
                continue;
            }
            let group = self.groups.ensure(key, plan);
            let mut env = self.env.at(*item).with_accumulators(&group.accumulators);
            let is_due = |every| {
                env.holds(plan.having.as_ref())
                    && is_first(&mut group.paced.get_or_insert_default().gave, every, *is_new, env.moment.now)
            };
            if !first_every.is_none_or(is_due) || is_of_group && !given.insert(key) {
                continue;
            }
            if repeats && !is_new {
                env = self.env.of_group(group);
            }
            let passed = self.writer.row(&env, is_held);
            gave |= passed;
            if passed && matches!(mode, Some(Mode::Last | Mode::All)) && !plan.is_per_group {
                if mode == Some(Mode::Last) {
                    group.paced.get_or_insert_default().last = self.writer.gathered.pop().map(Box::new);
                }
                if !std::mem::replace(&mut group.is_listed, true) {
                    self.pace.get_or_insert_default().listed.push(key.clone());
                }
            }
        }
        gave
    }

    fn drop_if_empty(&mut self, key: &Key) {
        let plan = self.plan();
        let remembers = match plan.groups.is_empty() {
            true => plan.aggregates.iter().any(|aggregate| aggregate.leaving == Leaving::Never),
            false => plan.output.is_some_and(|output| matches!(output.mode, Mode::All | Mode::First)),
        };
        if !remembers && self.groups.get(key).is_some_and(|group| group.rows == 0 && !group.is_listed) {
            self.groups.remove(key);
        }
    }

    /// Ends an interval of the `output` clause. A snapshot of single rows is made of `contents`.
    pub fn flush(&mut self, contents: &'a [Tuple]) {
        let (plan, now) = (self.plan(), self.env.moment.now);
        let (Some(Output { mode, every }), Some(pace)) = (plan.output, self.pace.as_mut()) else { return };
        let (listed, was_idle) = (std::mem::take(&mut pace.listed), pace.counts == [0, 0]);
        let (is_total, is_grouped) = (plan.is_per_group && plan.groups.is_empty(), !plan.groups.is_empty());
        let gives_when_idle =
            mode == Mode::Snapshot || mode == Mode::All && is_grouped || is_total && mode != Mode::First;
        pace.due = match (every, pace.anchor) {
            (Every::Time(period), Some(anchor)) if gives_when_idle => {
                Some(next_boundary(anchor, period, now))
            }
            _ => None,
        };
        (pace.counts, pace.has_given) = ([0, 0], false);
        self.writer.gathered = std::mem::take(&mut pace.buffer);
        // Rows go in the order in which they are made, so none may overtake those in the buffer.
        let is_held = !self.writer.gathered.is_empty();
        match mode {
            Mode::First => {}
            _ if is_total && (was_idle || matches!(mode, Mode::Last | Mode::Snapshot)) => {
                self.writer.row(&self.env.of_group(self.groups.ensure(&Key::default(), plan)), is_held);
            }
            Mode::Snapshot if !plan.is_per_group => {
                for env in contents
                    .iter()
                    .map(|tuple| self.env.at(Item::Rows(tuple)))
                    .filter(|env| env.holds(plan.condition.as_ref()))
                {
                    let group = self.groups.get(&env.key(&plan.groups));
                    self.writer
                        .row(&env.with_accumulators(group.map_or(&[], |group| &group.accumulators)), is_held);
                }
            }
            Mode::Snapshot | Mode::All if is_grouped => {
                for (key, group) in self.groups.in_order() {
                    let is_wanted = if mode == Mode::All { !group.is_listed } else { group.rows > 0 };
                    if is_wanted {
                        self.writer.row_of_group(&self.env, key, group, is_held);
                    }
                }
            }
            _ => {}
        }
        for (index, key) in listed.iter().enumerate() {
            if index % WARMED_GROUPS == 0 {
                self.groups.warm(listed[index..].iter().take(WARMED_GROUPS).cloned());
            }
            let Some(group) = self.groups.get(key) else { continue };
            group.is_listed = false;
            match group.paced.as_mut().and_then(|paced| paced.last.take()) {
                Some(last) => self.writer.gathered.push(*last),
                None if mode == Mode::Last && is_grouped => {
                    self.writer.row_of_group(&self.env, key, group, is_held)
                }
                None => {}
            }
            if group.rows == 0 {
                self.drop_if_empty(key);
            }
        }
        self.writer.finish(plan);
    }
}

/// Whether a group is due to give a row again under `output first`.
fn is_first(gave: &mut Option<Box<(Millis, [u64; 2])>>, every: Every, is_new: bool, now: Millis) -> bool {
    let is_due = gave.as_deref_mut().is_none_or(|(time, counts)| {
        counts[usize::from(!is_new)] += 1;
        match every {
            Every::Time(period) => now - *time >= period,
            Every::Events(count) => counts.iter().any(|&counted| counted >= count),
        }
    });
    if is_due {
        *gave = Some(Box::new((now, [0, 0])));
    }
    is_due
}

/// The groups that have given a row in one update. Mostly there is just one.
#[derive(Default)]
struct Given<'k> {
    first: Option<&'k Key>,
    others: Option<hashbrown::HashSet<&'k Key>>,
}

impl<'k> Given<'k> {
    #[inline]
    fn insert(&mut self, key: &'k Key) -> bool {
        match self.first {
            None => self.first.replace(key).is_none(),
            Some(first) => first != key && self.others.get_or_insert_default().insert(key),
        }
    }
}
