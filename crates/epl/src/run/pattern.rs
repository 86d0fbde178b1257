//! Runs a pattern as a tree of active parts. Each tells its parent when it has matched, or cannot any more.
//!
//! An event finds the parts that await it through their equalities with the match so far, so open
//! matches for other keys cost it nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use eventlets_expr::Expr;
use eventlets_model::time::MAX_DURATION;
use eventlets_model::{Fields, Millis};
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::datum::{Datum, Key, Row, Shared};
use super::env::Env;
use crate::plan::{Operator, Part, Pattern};

type Id = u64;
const ROOT: Id = 0;

#[derive(Serialize, Deserialize)]
struct Active {
    part: usize,
    parent: Id,
    /// Which of its parent's parts it is.
    place: usize,
    /// The match when it began.
    begun: Shared,
    children: BTreeSet<Id>,
    due: Option<Millis>,
    key: Option<Key>,
    count: u64,
    memory: Option<Box<Memory>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// By place for `and`; all in the first for a repeat.
    matches: BTreeMap<usize, Vec<Shared>>,
    /// For `every-distinct`: the keys, and if they expire, when each came.
    seen: HashSet<Key>,
    seen_at: VecDeque<(Millis, Key)>,
}

impl Memory {
    fn len(&self) -> usize {
        self.matches.values().map(Vec::len).sum::<usize>() + self.seen.len()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Matcher {
    last_id: Id,
    active: HashMap<Id, Active>,
    awaiting: BTreeSet<(usize, Key, Id)>,
    timers: BTreeSet<(Millis, Id)>,
    #[serde(deserialize_with = "super::stored_count")]
    remembered: usize,
}

impl Matcher {
    /// One that has ended still counts: it must not start again.
    pub fn len(&self) -> usize {
        1 + self.active.len() + self.remembered
    }

    /// What its partial matches hold, going by the largest of a few.
    pub fn held_bytes(&self) -> usize {
        let newest = (0..=self.last_id).rev().take(8).filter_map(|id| self.active.get(&id));
        let samples = newest.chain(self.active.values().take(2)).map(|active| active.begun.held_bytes());
        self.len() * samples.max().unwrap_or(0)
    }

    pub fn next_due(&self) -> Option<Millis> {
        self.timers.first().map(|(due, _)| *due)
    }
}

/// A matcher at work. `source` is the one whose rows are its matches.
pub(super) struct Run<'m, 'a> {
    pub matcher: &'m mut Matcher,
    pub pattern: &'a Pattern,
    pub source: usize,
    pub env: Env<'a>,
    pub matches: Vec<Shared>,
    /// The parts whose child is just being started.
    pub starting: Vec<Id>,
    /// Whether an `and` had more combinations than a join may.
    pub is_cut_short: bool,
}

fn row(values: Box<[Datum]>) -> Shared {
    Arc::new(Row { number: 0, values })
}

impl<'a> Run<'_, 'a> {
    pub fn begin(&mut self) {
        let blank =
            row(self.env.moment.plan.sources[self.source].columns.iter().map(|_| Datum::Null).collect());
        let id = self.create(self.pattern.parts.len() - 1, ROOT, 0, blank);
        self.activate(id);
    }

    /// Parts that begin because of the event do not get it.
    pub fn take(&mut self, event: Fields<'a>) {
        let (env, mut reached) = (Env { event: Some(event), ..self.env }, Vec::new());
        for (index, part) in self.pattern.parts.iter().enumerate() {
            if let Operator::Event(awaited) = &part.operator
                && env.holds(Some(&awaited.selection))
                && let Some(key) = env.key_to_match(&awaited.keys[0])
            {
                let waiting = self.matcher.awaiting.range((index, key.clone(), 0)..=(index, key, Id::MAX));
                let ids = waiting.map(|(.., id)| *id).filter(|id| {
                    env.on(self.source, &self.matcher.active[id].begun).holds(awaited.condition.as_ref())
                });
                let (mut tagged, read) = (None, |(column, source)| {
                    (column, Datum::Rows(Arc::new(vec![row(env.read(source, event))])))
                });
                reached.extend(ids.map(|id| {
                    (!awaited.is_specific, id, tagged.get_or_insert_with(|| awaited.tag.map(read)).clone())
                }));
            }
        }
        reached.sort_by_key(|(is_later, id, _)| (*is_later, *id));
        for (_, id, tag) in reached {
            let Some(mut matched) = self.matcher.active.get(&id).map(|active| active.begun.clone()) else {
                continue;
            };
            if let Some((column, event)) = tag {
                let mut values = matched.values.clone();
                values[column] = event;
                matched = row(values);
            }
            self.succeed(id, matched, true);
        }
    }

    pub fn expire(&mut self) {
        while let Some(&(_, id)) = self.matcher.timers.first().filter(|(due, _)| *due <= self.env.moment.now)
        {
            match self.part_of(id).operator {
                Operator::Interval(..) => self.succeed(id, self.matcher.active[&id].begun.clone(), true),
                _ => self.fail(id),
            }
        }
    }

    fn part_of(&self, id: Id) -> &'a Part {
        &self.pattern.parts[self.matcher.active[&id].part]
    }

    fn create(&mut self, part: usize, parent: Id, place: usize, begun: Shared) -> Id {
        self.matcher.last_id += 1;
        let (id, children) = (self.matcher.last_id, BTreeSet::new());
        self.matcher.active.insert(
            id,
            Active { part, parent, place, begun, children, due: None, key: None, count: 0, memory: None },
        );
        self.matcher.active.get_mut(&parent).into_iter().for_each(|parent| _ = parent.children.insert(id));
        id
    }

    /// With the match that the parent began with, unless given another.
    fn spawn(&mut self, parent: Id, place: usize, begun: Option<Shared>) {
        let Some(active) = self.matcher.active.get(&parent) else { return };
        let id = self.create(
            self.part_of(parent).parts[place],
            parent,
            place,
            begun.unwrap_or_else(|| active.begun.clone()),
        );
        self.starting.push(parent);
        self.activate(id);
        self.starting.pop();
    }

    fn activate(&mut self, id: Id) {
        let Some(Active { begun, part: index, .. }) = self.matcher.active.get(&id) else { return };
        let (begun, index, part) = (begun.clone(), *index, self.part_of(id));
        match &part.operator {
            Operator::Event(awaited) => {
                let key = self.env.on(self.source, &begun).key_to_match(&awaited.keys[1]);
                self.matcher.awaiting.extend(key.clone().map(|key| (index, key, id)));
                self.matcher.active.entry(id).and_modify(|active| active.key = key);
            }
            Operator::Interval(seconds, least) => self.set_timer(id, seconds, *least, &begun),
            Operator::Every { .. } | Operator::Sequence => self.spawn(id, 0, None),
            Operator::Guard { within, .. } => {
                within.iter().for_each(|seconds| self.set_timer(id, seconds, 1, &begun));
                self.spawn(id, 0, None);
            }
            Operator::Not => {
                self.spawn(id, 0, None);
                self.succeed(id, begun, false);
            }
            Operator::Repeat { .. } => {
                (0..part.parts.len()).rev().for_each(|place| self.spawn(id, place, None))
            }
            // A `not` matches at once, by when its siblings must be known.
            Operator::And | Operator::Or => {
                let children: Vec<Id> = part
                    .parts
                    .iter()
                    .enumerate()
                    .map(|(place, &child)| self.create(child, id, place, begun.clone()))
                    .collect();
                children.into_iter().for_each(|child| self.activate(child));
            }
        }
    }

    /// A period that is not a number never ends.
    fn set_timer(&mut self, id: Id, seconds: &'a Expr, least: Millis, begun: &Row) {
        let Some(seconds) =
            self.env.on(self.source, begun).value(seconds).as_number().map(|number| number.to_f64())
        else {
            return;
        };
        let due = self.env.moment.now + ((seconds * 1000.0).round() as Millis).clamp(least, MAX_DURATION);
        self.matcher.timers.insert((due, id));
        self.matcher.active.entry(id).and_modify(|active| active.due = Some(due));
    }

    /// Returns its parent and its place there.
    fn stop(&mut self, id: Id) -> Option<(Id, usize)> {
        let active = self.matcher.active.remove(&id)?;
        active.due.inspect(|&due| _ = self.matcher.timers.remove(&(due, id)));
        active.key.into_iter().for_each(|key| _ = self.matcher.awaiting.remove(&(active.part, key, id)));
        self.matcher.remembered -= active.memory.map_or(0, |memory| memory.len());
        active.children.into_iter().for_each(|child| _ = self.stop(child));
        self.matcher
            .active
            .get_mut(&active.parent)
            .into_iter()
            .for_each(|parent| _ = parent.children.remove(&id));
        Some((active.parent, active.place))
    }

    fn succeed(&mut self, id: Id, matched: Shared, is_done: bool) {
        self.succeed_with_all(id, vec![matched], is_done);
    }

    fn succeed_with_all(&mut self, id: Id, matches: Vec<Shared>, is_done: bool) {
        let count = matches.len();
        for (index, matched) in matches.into_iter().enumerate() {
            let is_done = is_done && index + 1 == count;
            let Some(&Active { parent, place, .. }) = self.matcher.active.get(&id) else { return };
            if is_done {
                self.stop(id);
            }
            if parent == ROOT {
                self.matches.push(matched)
            } else {
                self.on_match(parent, place, matched, is_done)
            }
        }
    }

    fn fail(&mut self, id: Id) {
        let Some((parent, _)) = self.stop(id).filter(|(parent, _)| *parent != ROOT) else { return };
        match self.part_of(parent).operator {
            // What fails as it starts would do so each time.
            Operator::Every { .. } if self.starting.contains(&parent) => self.fail(parent),
            Operator::Every { .. } => {
                let memory = self.matcher.active.get_mut(&parent).and_then(|active| active.memory.take());
                self.matcher.remembered -= memory.map_or(0, |memory| memory.len());
                self.spawn(parent, 0, None);
            }
            Operator::Not => {}
            Operator::Sequence | Operator::Or if !self.matcher.active[&parent].children.is_empty() => {}
            _ => self.fail(parent),
        }
    }

    fn remember<T>(&mut self, id: Id, work: impl FnOnce(&mut Memory) -> T) -> Option<T> {
        let memory = self.matcher.active.get_mut(&id)?.memory.get_or_insert_default();
        let (before, result) = (memory.len(), work(memory));
        self.matcher.remembered = self.matcher.remembered + memory.len() - before;
        Some(result)
    }

    /// The child at `place` has matched, and with `is_done` is gone.
    fn on_match(&mut self, id: Id, place: usize, matched: Shared, is_done: bool) {
        let part = self.part_of(id);
        match &part.operator {
            Operator::Every { keys, expiry } => {
                let is_new = keys.is_empty()
                    || self.is_distinct(id, self.env.on(self.source, &matched).key(keys), *expiry);
                self.spawn(id, 0, None);
                if is_new {
                    self.succeed(id, matched, false);
                }
            }
            Operator::Sequence if place + 1 < part.parts.len() => self.spawn(id, place + 1, Some(matched)),
            Operator::Sequence => self.succeed(id, matched, self.matcher.active[&id].children.is_empty()),
            Operator::Or => self.succeed(id, matched, is_done),
            Operator::And => self.on_match_in_and(id, place, matched),
            Operator::Not if is_done => self.fail(id),
            Operator::Guard { max, condition, .. } => {
                let count = self.count(id);
                if max.is_some_and(|max| count > max)
                    || !self.env.on(self.source, &matched).holds(condition.as_ref())
                {
                    return self.fail(id);
                }
                self.succeed(id, matched, is_done || *max == Some(count));
            }
            Operator::Repeat { min, max, tags } if place == 0 => {
                let count = self.count(id);
                if max.is_none_or(|max| count <= max) && !tags.is_empty() {
                    self.remember(id, |memory| memory.matches.entry(0).or_default().push(matched.clone()));
                }
                if *max == Some(*min) && count == *min {
                    self.succeed(id, self.gathered(id, tags, &matched), true);
                } else if is_done {
                    self.spawn(id, 0, None);
                }
            }
            Operator::Repeat { min, .. } if self.matcher.active[&id].count < *min => self.fail(id),
            Operator::Repeat { tags, .. } => self.succeed(id, self.gathered(id, tags, &matched), true),
            Operator::Not | Operator::Event(_) | Operator::Interval(..) => {}
        }
    }

    fn count(&mut self, id: Id) -> u64 {
        self.matcher.active.get_mut(&id).map_or(0, |active| {
            active.count += 1;
            active.count
        })
    }

    fn is_distinct(&mut self, id: Id, key: Key, expiry: Option<Millis>) -> bool {
        let now = self.env.moment.now;
        let note = |memory: &mut Memory| {
            while let Some((_, old)) =
                memory.seen_at.pop_front_if(|(time, _)| expiry.is_some_and(|expiry| now - *time >= expiry))
            {
                memory.seen.remove(&old);
            }
            let is_new = memory.seen.insert(key.clone());
            memory.seen_at.extend((is_new && expiry.is_some()).then_some((now, key)));
            is_new
        };
        self.remember(id, note) == Some(true)
    }

    fn gathered(&self, id: Id, tags: &[usize], last: &Row) -> Shared {
        let matches =
            self.matcher.active[&id].memory.iter().flat_map(|memory| memory.matches.values().flatten());
        let mut values = last.values.clone();
        for &tag in tags {
            values[tag] = Datum::Rows(Arc::new(
                matches.clone().flat_map(|each| each.values[tag].rows()).cloned().collect(),
            ));
        }
        row(values)
    }

    fn on_match_in_and(&mut self, id: Id, place: usize, matched: Shared) {
        let (places, mut is_cut_short) = (self.part_of(id).parts.len(), false);
        let combine = |memory: &mut Memory| {
            let mut all = vec![matched.clone()];
            for other in (0..places).filter(|&other| other != place) {
                let others = memory.matches.get(&other).map_or(&[][..], Vec::as_slice);
                is_cut_short |= all.len().saturating_mul(others.len()) > crate::MAX_JOINED_ROWS;
                all = all
                    .iter()
                    .flat_map(|one| others.iter().map(|other| merged(one, other)))
                    .take(crate::MAX_JOINED_ROWS)
                    .collect();
            }
            memory.matches.entry(place).or_default().push(matched);
            all
        };
        let all = self.remember(id, combine).unwrap_or_default();
        self.is_cut_short |= is_cut_short && !all.is_empty();
        let children = &self.matcher.active[&id].children;
        let is_done = children.iter().all(|&child| matches!(self.part_of(child).operator, Operator::Not));
        // No other part can match again, so this one's matches are of no further use.
        if children.iter().all(|child| {
            self.matcher.active[child].place == place
                || matches!(self.part_of(*child).operator, Operator::Not)
        }) && !all.is_empty()
        {
            self.remember(id, |memory| memory.matches.remove(&place));
        }
        self.succeed_with_all(id, all, is_done);
    }
}

fn merged(one: &Row, other: &Row) -> Shared {
    row(one
        .values
        .iter()
        .zip(&other.values)
        .map(|(one, other)| if one.rows().is_empty() { other } else { one }.clone())
        .collect())
}
