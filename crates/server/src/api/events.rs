//! The history of events.

use std::sync::Arc;

use axum::response::IntoResponse;
use eventlets_model::{Event, Millis, Value};
use eventlets_node::{Id, Kinds, Selection};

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

pub(super) async fn list(call: Call) -> Reply {
    let (selects, kinds, limit) = (selection(&call)?, kinds(&call)?, call.limit()?);
    let period = call.time("from")?.unwrap_or(Millis::MIN)..call.time("to")?.unwrap_or(Millis::MAX);
    call.shared.settle().await?;
    let (log, cursor) = (call.shared.log.clone(), call.param("cursor", str::parse)?);
    let scan = move || {
        let (mut page, end) = (Page::new(limit), log.end());
        let mut history = log.history(cursor.unwrap_or(Id::first_at(log.start())), kinds);
        while page.next.is_none() {
            let had_record = history.read_record(&mut |entry| {
                if !period.contains(&entry.time) || !selects(entry.event) {
                    return true;
                }
                if page.is_full() {
                    page.next = Some(entry.id.to_string());
                    return false;
                }
                let mut json = Vec::new();
                entry.write(&mut json);
                page.push(json);
                true
            })?;
            if had_record.is_none() || history.cursor().position >= end {
                break;
            }
            if page.is_overdue() {
                page.next.get_or_insert(history.cursor().to_string());
            }
        }
        Ok(page.reply("events"))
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
            found = (entry.id == id && selects(entry.event)).then(|| {
                let event = Object::new().with("event", |out| entry.write(out)).time("time", entry.time);
                match entry.output {
                    Some(output) => {
                        event.put("kind", "published").put("eventlet", output.eventlet).key(output.key())
                    }
                    None => event.put("kind", "received"),
                }
            });
            false
        });
        match read.map_err(Problem::from) {
            Err(problem) if problem.status != axum::http::StatusCode::BAD_REQUEST => Err(problem),
            _ => found.map(Object::into_response).ok_or_else(absent),
        }
    };
    call.shared.blocking(&call.shared.limits.scans, find).await
}
