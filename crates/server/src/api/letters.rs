//! Dead letters.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;
use eventlets_model::{Diagnostic, OwnedEvent};
use eventlets_node::{Id, Letter, LetterCause};

use super::json::{Object, Page};
use super::{Call, Reply};
use crate::driver::Turn;
use crate::problem::Problem;

fn describe(id: Id, letter: &Letter) -> Object {
    let described = Object::new().put("id", id.to_string()).time("time", letter.time);
    let with_error = |described: Object, error: &Diagnostic| {
        described.put("error", &error.message).put_some("at", error.place.as_ref().map(ToString::to_string))
    };
    match &letter.cause {
        LetterCause::Unreadable { error, line, column, raw } => {
            let described = described.put("error", error).put("line", line).put_some("column", *column);
            match str::from_utf8(raw) {
                Ok(text) => described.put("raw", text),
                Err(_) => described.put("rawBase64", base64::engine::general_purpose::STANDARD.encode(raw)),
            }
        }
        LetterCause::Hook(letter) => with_error(described, &letter.error)
            .put("eventlet", &letter.eventlet)
            .put("hook", &letter.hook)
            .key(letter.key.as_key())
            .event(letter.event.as_ref().map(OwnedEvent::event)),
        LetterCause::Fault(fault) => with_error(described, fault),
    }
}

pub(super) async fn list(call: Call) -> Reply {
    let (eventlet, limit) = (call.param("eventlet", |name| Ok(name.to_owned()))?, call.limit()?);
    let from = call.param("cursor", str::parse)?.unwrap_or_default();
    let papers = call.shared.ask(Turn::Read, |driver| Ok(driver.node.papers())).await?;
    let scan = move || {
        let mut page = Page::new(limit);
        for entry in eventlets_node::letters(&papers, from) {
            let (id, letter) = entry?;
            let is_wanted = eventlet.as_ref().is_none_or(
                |name| matches!(&letter.cause, LetterCause::Hook(letter) if letter.eventlet == *name),
            );
            if is_wanted && page.is_full() || page.is_overdue() {
                page.next = Some(id.to_string());
                break;
            }
            if is_wanted {
                page.push(describe(id, &letter).end());
            }
        }
        Ok(page.reply("deadLetters"))
    };
    call.shared.blocking(&call.shared.limits.scans, scan).await
}

fn absent() -> Problem {
    Problem::not_found("there is no such dead letter")
}

pub(super) async fn retry(call: Call) -> Reply {
    let id: Id = call.path[0].parse().map_err(|_| absent())?;
    let retried = call.shared.ask(Turn::Command, move |driver| {
        driver.node.letter(id)?.map(|letter| driver.node.retry(id, letter)).transpose()
    });
    retried.await?.ok_or_else(absent)?.map_err(Problem::unprocessable)?;
    Ok(Object::new().put("retried", true).into_response())
}

pub(super) async fn discard(call: Call) -> Reply {
    let id: Id = call.path[0].parse().map_err(|_| absent())?;
    let discarded = call.shared.ask(Turn::Command, move |driver| {
        driver.node.letter(id)?.map(|_| driver.node.discard(id)).transpose()
    });
    discarded.await?.map(|()| StatusCode::NO_CONTENT.into_response()).ok_or_else(absent)
}
