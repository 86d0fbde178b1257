//! The server as a whole: health, metrics, sources, sinks and the clock.

use axum::http::header;
use axum::response::{Html, IntoResponse};
use eventlets_model::Millis;
use eventlets_model::time::INSTANTS;
use serde::Deserialize;

use super::call::{instant, plain_text};
use super::instances::duration;
use super::json::Object;
use super::{Call, Reply};
use crate::driver::{Turn, slice};
use crate::problem::Problem;
use crate::{Clock, metrics};

pub(super) async fn health(call: Call) -> Reply {
    if call.shared.ending.is_stopping() {
        return Err(Problem::new(axum::http::StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
    }
    Ok(Object::new().put("status", "ok").into_response())
}

pub(super) async fn home(_: Call) -> Reply {
    Ok((
        [(header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'")],
        Html(include_str!("home.html")),
    )
        .into_response())
}

pub(super) async fn metrics(call: Call) -> Reply {
    let (registry, shared) =
        (call.shared.ask(Turn::Read, |driver| Ok(metrics::of_driver(driver))).await?, call.shared.clone());
    let text = tokio::task::spawn_blocking(move || metrics::encode(registry, &shared))
        .await
        .map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

pub(super) async fn sources(call: Call) -> Reply {
    let describe = |(name, health): (String, crate::sources::Health)| {
        Object::new()
            .put("name", name)
            .put("connected", health.is_connected)
            .put("messages", health.messages)
            .put("error", health.error)
            .end()
    };
    Ok(Object::new().list("sources", call.shared.sources.list().into_iter().map(describe)).into_response())
}

pub(super) async fn sinks(call: Call) -> Reply {
    let end = call.shared.folder.log().end();
    let describe = |(name, progress): (String, crate::sinks::Progress)| {
        Object::new()
            .put("name", name)
            .put("lagBytes", end.saturating_sub(progress.cursor.position))
            .put("error", progress.error)
            .end()
    };
    Ok(Object::new().list("sinks", call.shared.sinks.list().into_iter().map(describe)).into_response())
}

fn describe_clock(clock: Clock, now: Option<Millis>) -> Reply {
    Ok(Object::new()
        .put("clock", if clock == Clock::Event { "event" } else { "arrival" })
        .time("time", now)
        .into_response())
}

pub(super) async fn clock(call: Call) -> Reply {
    let now = call.shared.ask(Turn::Read, |driver| {
        let is_current = driver.shared.clock == Clock::Arrival && !driver.node.is_busy();
        Ok(driver.node.now().max(is_current.then(crate::wall_time)))
    });
    describe_clock(call.shared.clock, now.await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advance {
    time: Option<serde_json::Value>,
    by: Option<serde_json::Value>,
}

pub(super) async fn advance(mut call: Call) -> Reply {
    if call.shared.clock == Clock::Arrival {
        return Err(Problem::conflict(
            "this server runs on arrival time; only one with --clock event can be advanced",
        ));
    }
    let (time, by) = match call.json().await? {
        Advance { time: Some(time), by: None } => {
            (Some(instant(&plain_text(&time)).map_err(Problem::bad_request)?), 0)
        }
        Advance { time: None, by: Some(by) } => (None, duration(&by).map_err(Problem::bad_request)?),
        _ => {
            return Err(Problem::bad_request(
                "give either {\"time\": \"2026-01-31T12:00:00Z\"} or {\"by\": \"5m\"}",
            ));
        }
    };
    let advanced = call.shared.order(Turn::Input, move |driver, reply| {
        let target = time.or(driver.node.now()).map(|time| time + by).filter(|time| INSTANTS.contains(time));
        target.map_or(Ok(()), |target| driver.node.advance(target, &mut slice()))?;
        driver.when(
            |node| !node.has_unfinished_input(),
            move |driver| {
                driver.reply(reply, target.and(driver.node.now()));
                Ok(())
            },
        )
    });
    let now = advanced.await?.ok_or_else(|| {
        Problem::conflict("the clock has no time yet, or would pass the year 9999; give `time`")
    })?;
    describe_clock(Clock::Event, Some(now))
}
