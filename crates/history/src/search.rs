//! Goes through the events that match, forwards or backwards.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use eventlets_model::Millis;
use eventlets_node::{Chronicle, Entry, Error, Id, Kinds, Result, Selection};

use crate::index::Part;
use crate::{Index, Need};

pub struct Search {
    pub log: Arc<dyn Chronicle>,
    pub index: Option<Arc<Index>>,
    pub kinds: Kinds,
    pub period: Range<Millis>,
    /// No event that `selects` takes may be without it.
    pub need: Need,
    pub selects: Selection,
}

impl Search {
    pub fn can_use_index(&self) -> bool {
        !self.need.is_nothing() || self.period != (Millis::MIN..Millis::MAX)
    }

    fn parts(&self, ids: Range<Id>) -> Result<Vec<Part>> {
        match self.index.as_ref().filter(|_| self.can_use_index()) {
            Some(index) => index
                .parts(&ids, &self.need, &self.period)
                .map_err(|error| Error::Other(format!("cannot read the index: {error}"))),
            None => Ok(vec![Part { ids, is_short: false }]),
        }
    }

    fn all_ids(&self) -> Range<Id> {
        Id::first_at(self.log.start())..Id::first_at(self.log.end())
    }

    /// No match comes before it.
    pub fn start(&self) -> Result<Id> {
        let all = self.all_ids();
        Ok(self.parts(all.clone())?.first().map_or(all.end, |first| first.ids.start))
    }

    /// Returns where to go on, if `visit` refused an event or the time was up.
    fn read(
        &self,
        ids: &Range<Id>,
        deadline: Option<Instant>,
        visit: &mut dyn FnMut(&Entry<'_>) -> bool,
    ) -> Result<Option<Id>> {
        let (mut history, mut refused) = (self.log.history(ids.start, self.kinds), None);
        while history.cursor() < ids.end && refused.is_none() {
            if history.cursor() > ids.start && deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(Some(history.cursor()));
            }
            let read = history.read_record(&mut |entry| {
                let matches =
                    entry.id < ids.end && self.period.contains(&entry.time) && (self.selects)(entry.event);
                refused = (matches && !visit(&entry)).then_some(entry.id);
                refused.is_none() && entry.id < ids.end
            });
            if read?.is_none() {
                break;
            }
        }
        Ok(refused)
    }

    /// From the cursor on. Returns the next cursor, if `visit` refused an event or the time was up.
    pub fn forwards(
        &self,
        cursor: Option<Id>,
        deadline: Instant,
        visit: &mut dyn FnMut(&Entry<'_>) -> bool,
    ) -> Result<Option<Id>> {
        let all = self.all_ids();
        // One that is wrong or gone must be refused, though the index may have no need to read there.
        cursor.map(|cursor| self.log.history(cursor, self.kinds).read_record(&mut |_| false)).transpose()?;
        for (index, part) in self.parts(cursor.unwrap_or(all.start)..all.end)?.iter().enumerate() {
            if index > 0 && Instant::now() > deadline {
                return Ok(Some(part.ids.start));
            }
            if let Some(next) = self.read(&part.ids, Some(deadline), visit)? {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// Hands `take` what `describe` makes of the events before the cursor, newest first and at most `limit`. Returns the
    /// next cursor, if more is left. The log reads only forwards, so it goes back a piece at a time.
    pub fn backwards<T>(
        &self,
        cursor: Option<Id>,
        (mut limit, deadline): (usize, Instant),
        describe: impl Fn(&Entry<'_>) -> T,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<Option<Id>> {
        let all = self.all_ids();
        for Part { mut ids, is_short } in self.parts(all.start..cursor.unwrap_or(all.end))?.into_iter().rev()
        {
            while !ids.is_empty() {
                let start = match ids.end {
                    _ if is_short => ids.start,
                    Id { position, index: 0 } => {
                        self.log.step_back(position)?.map_or(ids.start, Id::first_at).max(ids.start)
                    }
                    Id { position, .. } => Id::first_at(position).max(ids.start),
                };
                let mut latest = VecDeque::new();
                self.read(&(start..ids.end), None, &mut |entry| {
                    // One more than is wanted shows that there is a next page.
                    if latest.len() > limit {
                        latest.pop_front();
                    }
                    latest.push_back((entry.id, describe(entry)));
                    true
                })?;
                for (id, item) in latest.into_iter().rev() {
                    if limit == 0 || !take(item) {
                        return Ok(Some(ids.end));
                    }
                    (ids.end, limit) = (id, limit - 1);
                }
                ids.end = start;
                if Instant::now() > deadline {
                    return Ok(Some(start));
                }
            }
        }
        Ok(None)
    }
}
