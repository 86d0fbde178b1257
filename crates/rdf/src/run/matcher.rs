//! One instance of a query: takes events and time, and gives the new solutions.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use eventlets_model::time::next_boundary;
use eventlets_model::{Event, Millis, Value, json};
use hashbrown::HashMap;

use super::network::Network;
use super::windows::{self, Contents, Entry, Kept};
use super::{Changes, Overflow, check, net};
use crate::feed::lift;
use crate::plan::Plan;
use crate::syntax::Extent;
use crate::term::{Row, Stamp, Term};

pub(crate) struct Matcher {
    windows: Box<[Contents]>,
    network: Network,
    /// All solutions, if windows slide.
    solutions: HashMap<Row, i64>,
    /// Up to when time has passed.
    pub now: Millis,
    /// How many events it has had.
    pub count: u64,
}

/// `ORDER BY` decides, and then whose events are the oldest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ranked {
    order: Vec<Result<Term, std::cmp::Reverse<Term>>>,
    events: Vec<u64>,
    row: Row,
}

impl Ranked {
    fn new(plan: &Plan, row: Row) -> Self {
        let (order, events) = row[plan.selected.len()..].split_at(plan.order.len());
        let direct = |(term, &descends): (&Term, &bool)| {
            if descends { Err(std::cmp::Reverse(term.clone())) } else { Ok(term.clone()) }
        };
        let mut events = Vec::from_iter(events.iter().flat_map(Term::stamps).map(|stamp| stamp.number));
        events.sort_unstable();
        events.dedup();
        Self { order: order.iter().zip(&plan.order).map(direct).collect(), events, row }
    }
}

fn give(plan: &Plan, mut changes: Changes, out: &mut Vec<Row>) {
    changes.retain(|(_, weight)| *weight > 0);
    if changes.len() > 1 {
        changes.sort_by_cached_key(|(row, _)| Ranked::new(plan, row.clone()));
    }
    let rows = changes.into_iter().flat_map(|(row, weight)| std::iter::repeat_n(row, weight as usize));
    out.extend(rows.skip(plan.offset).take(plan.limit.unwrap_or(usize::MAX).min(crate::MAX_STEP_ROWS)));
}

impl Matcher {
    /// As it was at `now`, with these events, which are oldest first.
    pub fn new(plan: &Plan, now: Millis, count: u64, events: Vec<Kept>) -> Option<Self> {
        let windows = plan.windows.iter().map(|_| Contents::default()).collect();
        let mut matcher =
            Self { windows, network: Network::new(plan), solutions: HashMap::new(), now, count };
        let mut unconsumed = matcher.step(plan).ok()?;
        for kept in events {
            let block = json::decode_one(std::str::from_utf8(&kept.json).ok()?).ok()?;
            let (event, stamp, time) =
                (block.events().next()?, Stamp { number: kept.number, time: kept.arrival }, kept.time);
            let kept = Rc::new(kept);
            matcher.place(plan, event, stamp, time, false, || kept.clone()).ok()?;
            unconsumed.extend(matcher.step(plan).ok()?.into_iter().filter(|_| plan.consumes));
        }
        // What only a new version would have matched is past, and must not come in a burst with the next events.
        if plan.consumes {
            net(&mut unconsumed);
            matcher.consume(plan, unconsumed, &mut Vec::new()).ok()?;
        }
        Some(matcher)
    }

    pub fn events(&self) -> Vec<&Kept> {
        let all =
            self.windows.iter().flat_map(Contents::entries).map(|entry| (entry.event.number, &*entry.event));
        BTreeMap::from_iter(all).into_values().collect()
    }

    pub fn entries(&self) -> usize {
        self.windows.iter().map(Contents::len).sum()
    }

    pub fn rows(&self) -> usize {
        self.entries() + self.network.rows() + self.solutions.len()
    }

    /// After an overflow. Says whether the events could be kept.
    pub fn recover(&mut self, plan: &Plan, without: Option<u64>) -> bool {
        let copy = |it: &Kept| Kept { is_consumed: it.is_consumed.clone(), json: it.json.clone(), ..*it };
        let events =
            self.events().into_iter().filter(|event| Some(event.number) != without).map(copy).collect();
        let whole = Self::new(plan, self.now, self.count, events);
        let is_whole = whole.is_some();
        whole
            .or_else(|| Self::new(plan, self.now, self.count, Vec::new()))
            .into_iter()
            .for_each(|it| *self = it);
        is_whole
    }

    fn step(&mut self, plan: &Plan) -> Result<Changes, Overflow> {
        let changes = self.network.step(plan)?;
        for (row, weight) in changes.iter().filter(|_| plan.slides()) {
            let count = self.solutions.remove(row).unwrap_or(0) + weight;
            self.solutions.extend((count != 0).then(|| (row.clone(), count)));
        }
        Ok(changes)
    }

    /// Gives the new solutions.
    fn publish(&mut self, plan: &Plan, out: &mut Vec<Row>) -> Result<(), Overflow> {
        let changes = self.step(plan)?;
        if plan.consumes {
            return self.consume(plan, changes, out);
        }
        give(plan, changes, out);
        Ok(())
    }

    /// Each solution that is taken undoes all others that have any of its events.
    fn consume(&mut self, plan: &Plan, mut changes: Changes, out: &mut Vec<Row>) -> Result<(), Overflow> {
        let mut candidates = BTreeSet::new();
        loop {
            for (row, weight) in changes {
                match weight > 0 {
                    true => candidates.insert(Ranked::new(plan, row)),
                    false => !candidates.is_empty() && candidates.remove(&Ranked::new(plan, row)),
                };
            }
            let Some(Ranked { events, row, .. }) = candidates.pop_first() else { return Ok(()) };
            out.push(row);
            for (contents, _) in
                self.windows.iter_mut().zip(&plan.windows).filter(|(_, window)| !window.is_negated)
            {
                events.iter().for_each(|&number| contents.remove(number, &mut self.network));
            }
            changes = self.step(plan)?;
        }
    }

    /// Puts an event in the windows that hold it now, or will.
    fn place(
        &mut self,
        plan: &Plan,
        event: Event<'_>,
        stamp: Stamp,
        time: Millis,
        is_current: bool,
        mut keep: impl FnMut() -> Rc<Kept>,
    ) -> Result<(), Overflow> {
        let (mut feeds, mut triples, mut kept) = (Vec::new(), Vec::new(), None);
        plan.index.candidates(event, &mut feeds);
        for feed in
            feeds.into_iter().map(|id| &plan.feeds[id as usize]).filter(|feed| feed.filter.matches(event))
        {
            lift(feed, &plan.wanted, event, time, stamp, &mut triples);
            for (window, index) in feed.windows.iter().map(|&index| (&plan.windows[index], index)) {
                let (contents, extent) = (&mut self.windows[index], window.extent);
                let is_past = extent
                    .exit(stamp.time)
                    .is_some_and(|exit| exit <= self.now.max(extent.entry(stamp.time)));
                let matches = windows::matches(plan, window, &feed.name, &triples)?;
                let counted = matches!(extent, Extent::Triples(_))
                    .then(|| Box::new((feed.name.clone(), triples.clone())));
                let matters =
                    !matches.is_empty() || matches!(extent, Extent::Triples(_) | Extent::Sliding { .. });
                if is_past || extent == Extent::Now && !is_current || !matters {
                    continue;
                }
                let entry =
                    Entry { event: kept.get_or_insert_with(&mut keep).clone(), matches, triples: counted };
                if entry.event.is_consumed.get() && !window.is_negated {
                    continue;
                } else if extent.entry(stamp.time) > self.now {
                    contents.waiting.push_back(entry);
                } else {
                    contents.admit(entry, &mut self.network);
                }
                if let Extent::Triples(most) = extent {
                    contents.keep_triples(most, plan, window, &mut self.network);
                }
            }
        }
        Ok(())
    }

    /// Time must have passed up to the event. It gets the number `count`.
    pub fn take(&mut self, plan: &Plan, event: Event<'_>, out: &mut Vec<Row>) -> Result<(), Overflow> {
        self.count += 1;
        let (number, arrival, time) = (self.count, self.now, event.time().unwrap_or(self.now));
        let keep = || {
            let mut json = Vec::with_capacity(event.raw().len());
            json::write_value(&mut json, Value::Object(event.fields()));
            Rc::new(Kept { number, arrival, time, is_consumed: false.into(), json: json.into() })
        };
        self.place(plan, event, Stamp { number, time: arrival }, time, true, keep)?;
        self.publish(plan, out)?;
        let mut was_current = false;
        for (contents, _) in
            self.windows.iter_mut().zip(&plan.windows).filter(|(_, it)| it.extent == Extent::Now)
        {
            was_current |= !contents.inside.is_empty();
            contents.drop_while(&mut self.network, |_| true);
        }
        if was_current { self.step(plan).map(drop) } else { Ok(()) }
    }

    /// When a window changes or slides next.
    pub fn next_due(&self, plan: &Plan) -> Option<Millis> {
        let dues = self.windows.iter().zip(&plan.windows).flat_map(|(contents, window)| {
            let slide = window
                .extent
                .slide()
                .filter(|_| !contents.inside.is_empty())
                .map(|slide| next_boundary(0, slide, self.now));
            [contents.next_entry(window.extent), contents.next_exit(window.extent), slide]
        });
        dues.flatten().min()
    }

    /// When the events that it has now will all have left.
    pub fn last_due(&self, plan: &Plan) -> Option<Millis> {
        let exit = |(contents, window): (&Contents, &crate::plan::Window)| {
            window.extent.exit(contents.inside.back()?.event.arrival)
        };
        self.windows.iter().zip(&plan.windows).filter_map(exit).max()
    }

    pub fn pass_time(&mut self, plan: &Plan, until: Millis, out: &mut Vec<Row>) -> Result<(), Overflow> {
        while let Some(due) = self.next_due(plan).filter(|&due| due <= until) {
            self.now = due;
            let mut has_slid = false;
            for (contents, extent) in
                self.windows.iter_mut().zip(plan.windows.iter().map(|window| window.extent))
            {
                let is_sliding = extent.slide().is_some_and(|slide| due.rem_euclid(slide) == 0);
                while let Some(entry) =
                    contents.waiting.pop_front_if(|it| is_sliding && extent.entry(it.event.arrival) <= due)
                {
                    contents.admit(entry, &mut self.network);
                }
                has_slid |= is_sliding && !contents.inside.is_empty();
                contents.drop_while(&mut self.network, |event| {
                    extent.exit(event.arrival).is_some_and(|exit| exit <= due)
                });
            }
            if has_slid {
                self.step(plan)?;
                let all = Changes::from_iter(self.solutions.iter().map(|(row, &count)| (row.clone(), count)));
                check(&all).map(|()| give(plan, all, out))?;
            } else {
                self.publish(plan, out)?;
            }
            self.end_delays(plan, out)?;
            if out.len() > crate::MAX_STEP_ROWS {
                return Err(Overflow);
            }
        }
        self.now = self.now.max(until);
        Ok(())
    }

    /// Event by event, as they came.
    fn end_delays(&mut self, plan: &Plan, out: &mut Vec<Row>) -> Result<(), Overflow> {
        loop {
            let now = self.now;
            let is_due = |entry: &Entry, extent: Extent| extent.entry(entry.event.arrival) <= now;
            let firsts = self
                .windows
                .iter()
                .zip(&plan.windows)
                .filter_map(|(it, window)| it.waiting.front().filter(|it| is_due(it, window.extent)));
            let Some(number) = firsts.map(|entry| entry.event.number).min() else { return Ok(()) };
            for (contents, window) in self.windows.iter_mut().zip(&plan.windows) {
                while let Some(entry) =
                    contents.waiting.pop_front_if(|it| it.event.number == number && is_due(it, window.extent))
                {
                    if window.is_negated || !entry.event.is_consumed.get() {
                        contents.admit(entry, &mut self.network);
                    }
                }
            }
            self.publish(plan, out)?;
        }
    }
}
