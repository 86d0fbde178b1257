//! The server as a whole: health, metrics, sources, sinks and the clock.

use axum::http::header;
use axum::response::IntoResponse;
use eventlets_gate::Role;
use eventlets_model::Millis;
use serde::Deserialize;

use super::call::{instant, plain_text};
use super::instances::duration;
use super::json::Object;
use super::{Call, Reply};
use crate::backend::{Backend, SinkStatus};
use crate::driver::Turn;
use crate::problem::Problem;
use crate::{Clock, metrics};

pub(super) async fn health(call: Call) -> Reply {
    if call.shared.ending.is_stopping() {
        return Err(Problem::new(axum::http::StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
    }
    call.shared
        .cluster()
        .map_or(Ok(()), |cluster| cluster.health())
        .map_err(|cause| Problem::new(axum::http::StatusCode::SERVICE_UNAVAILABLE, cause))?;
    Ok(Object::new().put("status", "ok").into_response())
}

pub(super) async fn access(call: Call) -> Reply {
    let grant = call.grant.ok_or_else(|| Problem::internal("the caller is not known"))?;
    let roles = Role::ALL.into_iter().filter(|&role| grant.has(role)).map(|role| role.to_string());
    Ok(Object::new()
        .put("token", Some(grant.name()).filter(|name| !name.is_empty()))
        .put("roles", roles.collect::<Vec<_>>())
        .put("types", grant.types())
        .into_response())
}

pub(super) async fn metrics(call: Call) -> Reply {
    let (registry, shared) = match &call.shared.backend {
        Backend::Local(local) => {
            let folder = local.folder.clone();
            (
                local.ask(Turn::Read, move |driver| Ok(metrics::of_driver(driver, &folder))).await?,
                call.shared.clone(),
            )
        }
        Backend::Cluster(cluster) => {
            (metrics::of_cluster(cluster, &cluster.own_readings().await), call.shared.clone())
        }
    };
    let text = tokio::task::spawn_blocking(move || metrics::encode(registry, &shared))
        .await
        .map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

pub(super) async fn sources(call: Call) -> Reply {
    let describe = |(name, (node, health)): (String, (Option<String>, crate::sources::Health))| {
        let described =
            Object::new().put("name", name).put_some("node", node).put("connected", health.is_connected);
        described.put("messages", health.messages).put("error", health.error).end()
    };
    Ok(Object::new()
        .list("sources", call.shared.source_statuses().await.into_iter().map(describe))
        .into_response())
}

pub(super) async fn sinks(call: Call) -> Reply {
    let describe = |sink: SinkStatus| {
        Object::new()
            .put("name", sink.name)
            .put_some("node", sink.node)
            .put("lagBytes", sink.lag_bytes)
            .put("delivered", sink.delivered)
            .put("error", sink.error)
            .end()
    };
    Ok(Object::new()
        .list("sinks", call.shared.sink_statuses().await.into_iter().map(describe))
        .into_response())
}

fn describe_clock(clock: Clock, now: Option<Millis>) -> Reply {
    Ok(Object::new()
        .put("clock", if clock == Clock::Event { "event" } else { "arrival" })
        .time("time", now)
        .into_response())
}

pub(super) async fn clock(call: Call) -> Reply {
    describe_clock(call.shared.clock, call.shared.now().await?)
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
    let now = call.shared.advance(time, by).await?.ok_or_else(|| {
        Problem::conflict("the clock has no time yet, or would pass the year 9999; give `time`")
    })?;
    describe_clock(Clock::Event, Some(now))
}
