//! The history of events.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use axum::response::IntoResponse;
use eventlets_model::{Event, Millis, Value};
use eventlets_node::{Chronicle, Entry, Id, Kinds, Selection};

use super::json::{Object, Page};
use super::{Call, Reply};
use crate::problem::Problem;

pub(super) fn kinds(call: &Call) -> Result<Kinds, Problem> {
    Ok(call
        .choice("kind", &[("received", Kinds::Received), ("published", Kinds::Published)])?
        .unwrap_or(Kinds::Both))
}

/// The events that match the filter, and that the token may see.
pub(super) fn selection(call: &Call) -> Result<Selection, Problem> {
    let (filter, limited) = (call.filter()?, call.grant.clone().filter(|grant| grant.is_limited()));
    let may_see = move |event: Event<'_>| {
        limited.as_ref().is_none_or(|grant| grant.allows_type(event.get("type").and_then(Value::as_text)))
    };
    Ok(Arc::new(move |event| may_see(event) && filter.matches(event)))
}

struct Search {
    log: Arc<dyn Chronicle>,
    selects: Selection,
    kinds: Kinds,
    period: Range<Millis>,
    gives_details: bool,
    page: Page,
}

fn details_of(entry: &Entry<'_>) -> Object {
    let event = Object::new().with("event", |out| entry.write(out)).time("time", entry.time);
    match entry.output {
        Some(output) => event.put("kind", "published").put("eventlet", output.eventlet).key(output.key()),
        None => event.put("kind", "received"),
    }
}

impl Search {
    fn json_of(&self, entry: &Entry<'_>) -> Vec<u8> {
        if self.gives_details {
            return details_of(entry).end();
        }
        let mut json = Vec::new();
        entry.write(&mut json);
        json
    }

    fn wants(&self, entry: &Entry<'_>) -> bool {
        self.period.contains(&entry.time) && (self.selects)(entry.event)
    }

    /// The cursor is the first event to give.
    fn oldest_first(&mut self, cursor: Option<Id>) -> Result<(), Problem> {
        let end = self.log.end();
        let mut history = self.log.history(cursor.unwrap_or(Id::first_at(self.log.start())), self.kinds);
        while self.page.next.is_none() {
            let had_record = history.read_record(&mut |entry| {
                if !self.wants(&entry) {
                    return true;
                }
                if self.page.is_full() {
                    self.page.next = Some(entry.id.to_string());
                    return false;
                }
                self.page.push(self.json_of(&entry));
                true
            })?;
            if had_record.is_none() || history.cursor().position >= end {
                break;
            }
            if self.page.is_overdue() {
                self.page.next.get_or_insert(history.cursor().to_string());
            }
        }
        Ok(())
    }

    /// The cursor is the last event that was given. The log reads only forwards, so it goes back a stretch at a time.
    fn newest_first(&mut self, cursor: Option<Id>) -> Result<(), Problem> {
        let mut before = cursor.unwrap_or(Id::first_at(self.log.end()));
        loop {
            let within = (before.index > 0).then_some(before.position);
            let Some(start) =
                within.map_or_else(|| self.log.step_back(before.position), |at| Ok(Some(at)))?
            else {
                return Ok(());
            };
            for (id, json) in self.latest_of(Id::first_at(start)..before)?.into_iter().rev() {
                if self.page.is_full() {
                    self.page.next = Some(before.to_string());
                    return Ok(());
                }
                self.page.push(json);
                before = id;
            }
            before = Id::first_at(start);
            if self.page.is_overdue() {
                self.page.next = Some(before.to_string());
                return Ok(());
            }
        }
    }

    /// One more than the page has room for, which shows whether there is a next.
    fn latest_of(&self, ids: Range<Id>) -> Result<VecDeque<(Id, Vec<u8>)>, Problem> {
        let (mut latest, mut history) = (VecDeque::new(), self.log.history(ids.start, self.kinds));
        let mut visit = |entry: Entry<'_>| {
            if ids.contains(&entry.id) && self.wants(&entry) {
                if latest.len() > self.page.room() {
                    latest.pop_front();
                }
                latest.push_back((entry.id, self.json_of(&entry)));
            }
            entry.id < ids.end
        };
        while history.cursor() < ids.end && history.read_record(&mut visit)?.is_some() {}
        Ok(latest)
    }
}

pub(super) async fn list(call: Call) -> Reply {
    let mut search = Search {
        log: call.shared.log.clone(),
        selects: selection(&call)?,
        kinds: kinds(&call)?,
        period: call.time("from")?.unwrap_or(Millis::MIN)..call.time("to")?.unwrap_or(Millis::MAX),
        gives_details: call.flag("details")?,
        page: Page::new(call.limit()?),
    };
    let is_newest_first = call.choice("order", &[("oldest", false), ("newest", true)])?.unwrap_or(false);
    let cursor = call.param("cursor", str::parse)?;
    call.shared.settle().await?;
    let scan = move || {
        if is_newest_first {
            search.newest_first(cursor)?
        } else {
            search.oldest_first(cursor)?
        }
        Ok(search.page.reply("events"))
    };
    call.shared.blocking(&call.shared.limits.scans, scan).await
}

pub(super) async fn get(call: Call) -> Reply {
    let absent = || Problem::not_found("there is no such event");
    let (id, selects): (Id, _) = (call.path[0].parse().map_err(|_| absent())?, selection(&call)?);
    let mut history = call.shared.log.history(id, Kinds::Both);
    let find = move || {
        let mut found = None;
        let read = history.read_record(&mut |entry| {
            found = (entry.id == id && selects(entry.event)).then(|| details_of(&entry));
            false
        });
        match read.map_err(Problem::from) {
            Err(problem) if problem.status != axum::http::StatusCode::BAD_REQUEST => Err(problem),
            _ => found.map(Object::into_response).ok_or_else(absent),
        }
    };
    call.shared.blocking(&call.shared.limits.scans, find).await
}
