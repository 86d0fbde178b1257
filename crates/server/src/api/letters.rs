//! Dead letters.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;
use eventlets_model::{Diagnostic, OwnedEvent};
use eventlets_node::{Action, Done, Id, Letter, LetterCause, LetterSearch};

use super::json::{Object, Page};
use super::{Call, Reply};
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
    let (mut page, search) = (Page::new(limit), |after, limit| {
        call.shared.letters(LetterSearch { eventlet: eventlet.clone(), after, limit })
    });
    page.fill(call.param("cursor", str::parse)?, search, Id::to_string, |id, letter| {
        Ok(describe(*id, letter).end())
    })
    .await?;
    Ok(page.reply("deadLetters"))
}

/// Acts on the letter in the path.
async fn act(call: &Call, action: fn(Id) -> Action) -> Result<(), Problem> {
    let absent = || Problem::not_found("there is no such dead letter");
    match call.shared.act(action(call.path[0].parse().map_err(|_| absent())?)).await? {
        Done::Letter(Some(result)) => result.map_err(Problem::unprocessable),
        _ => Err(absent()),
    }
}

pub(super) async fn retry(call: Call) -> Reply {
    act(&call, Action::Retry).await.map(|()| Object::new().put("retried", true).into_response())
}

pub(super) async fn discard(call: Call) -> Reply {
    act(&call, Action::Discard).await.map(|()| StatusCode::NO_CONTENT.into_response())
}
