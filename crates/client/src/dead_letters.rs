//! `dead-letters`, `retry` and `discard`.

use ureq::http::Method;

use crate::args::{DeadLettersArgs, DiscardArgs, RetryArgs};
use crate::json::{Json, Object};
use crate::request::Request;
use crate::server::{FailureKind, Server};
use crate::terminal::count;
use crate::{Outcome, Stop, terminal};

pub(crate) fn list(args: &DeadLettersArgs) -> Result<(), Stop> {
    let request = Request::get(&["dead-letters"]).query("eventlet", args.eventlet.as_ref());
    Server::new(&args.remote)?.pages(&request, "deadLetters", None, terminal::print_json)
}

pub(crate) fn retry(args: &RetryArgs) -> Result<Outcome, Stop> {
    let server = Server::new(&args.remote)?;
    let ids = if args.all { all_ids(&server)? } else { args.ids.clone() };
    let mut failed = 0;
    for id in &ids {
        match server.fetch::<Json>(&Request::post(&["dead-letters", id, "retry"])) {
            Ok(_) => {}
            Err(failure) if matches!(failure.kind, FailureKind::Status(404 | 422)) => {
                terminal::error(format_args!("{id}: {}", failure.message));
                failed += 1;
            }
            Err(failure) => return Err(format!("{id}: {}", failure.message).into()),
        }
    }
    let retried = count(ids.len() as u64 - failed, "dead letter");
    terminal::say(format_args!("{retried} retried, {failed} failed"));
    Ok(Outcome::of(failed))
}

/// All are listed before any is retried, since a retry can make new dead letters.
fn all_ids(server: &Server) -> Result<Vec<String>, Stop> {
    let mut ids = Vec::new();
    server.pages(&Request::get(&["dead-letters"]), "deadLetters", None, |letters| {
        for letter in letters {
            ids.extend(Object::of(letter)?.text("id"));
        }
        Ok(())
    })?;
    Ok(ids)
}

pub(crate) fn discard(args: &DiscardArgs) -> Result<(), Stop> {
    let server = Server::new(&args.remote)?;
    for (discarded, id) in (0..).zip(&args.ids) {
        server.open(&Request::new(Method::DELETE, &["dead-letters", id])).map_err(|failure| {
            format!(
                "{id}: {}\n  note: {} discarded before it",
                failure.message,
                count(discarded, "dead letter")
            )
        })?;
    }
    terminal::say(format_args!("{} discarded", count(args.ids.len() as u64, "dead letter")));
    Ok(())
}
