//! Policies, their model, and the map of what they know.

use axum::http::header;
use axum::response::IntoResponse;
use eventlets_engine::{App, Monitor, Portrait};
use eventlets_model::KeyBuf;
use eventlets_policy::{Atlas, Likeness, Plan, Policies, Summary};

use super::json::Object;
use super::{Call, Reply};
use crate::problem::Problem;

const MAP_LIMIT: usize = 2000;

fn policies(app: &App) -> Result<&Policies, Problem> {
    app.annex().ok_or_else(|| Problem::internal("the app was loaded without its policies"))
}

/// What can be said of each without running it.
pub(super) fn outlines(app: &App) -> Vec<Object> {
    let Some(policies) = app.annex::<Policies>() else { return Vec::new() };
    let conflicts = policies.conflicts();
    let likeness = |Likeness { plan, shared, score }| {
        Object::new()
            .put("name", plan.name())
            .put("file", &plan.place().file)
            .put("text", plan.text())
            .put("shared", shared)
            .put("score", score)
            .end()
    };
    let outline = |plan: &Plan| {
        let own = conflicts
            .iter()
            .filter(|(names, _)| names.contains(&plan.name()))
            .map(|(_, conflict)| &conflict.message);
        Object::new()
            .put("name", plan.name())
            .put("file", &plan.place().file)
            .put("line", plan.place().line)
            .put("text", plan.text())
            .put("actions", plan.actions())
            .put("components", plan.components())
            .put("explanation", plan.explain())
            .list("similar", policies.similar_to(plan).into_iter().map(likeness))
            .put("conflicts", own.collect::<Vec<_>>())
    };
    policies.plans.iter().map(|plan| outline(plan)).collect()
}

/// That of its correlation component, if that has an instance.
async fn state(call: &Call, app: &App, plan: &Plan) -> Result<Option<(&'static str, Vec<u8>)>, Problem> {
    let record = call.shared.peek(plan.name().to_owned(), KeyBuf::default()).await?;
    let Some((record, prototype)) = record.zip(app.prototype(plan.name())) else { return Ok(None) };
    let portrait = Portrait::read(prototype, "", &record).map_err(Problem::internal)?;
    Ok(Some((portrait.status.as_str(), portrait.state.to_vec())))
}

pub(super) async fn list(call: Call) -> Reply {
    let (app, mut described) = (call.shared.deployed().app.clone(), Vec::new());
    let readings = call.shared.readings().await?;
    let is_deaf = |plan: &Plan| {
        let mut own = readings.iter().filter(|reading| plan.components().contains(&reading.name));
        own.any(|reading| reading.standing.monitor == Monitor::Paused)
    };
    for (outline, plan) in outlines(&app).into_iter().zip(&policies(&app)?.plans) {
        let state = state(&call, &app, plan).await?;
        described.push(match state.and_then(|(status, state)| Some((status, Summary::read(&state)?))) {
            Some((status, summary)) => outline
                .put(
                    "status",
                    if summary.deleted.is_some() {
                        "deleted"
                    } else if status == "active" && is_deaf(plan) {
                        "partly paused"
                    } else {
                        status
                    },
                )
                .with("statistics", |out| summary.write(out)),
            None => outline.put("status", "active").raw("statistics", "null"),
        });
    }
    Ok(Object::new().list("policies", described.into_iter().map(Object::end)).into_response())
}

pub(super) async fn model(call: Call) -> Reply {
    let described = policies(&call.shared.deployed().app)?.model.describe().to_string();
    Ok(([(header::CONTENT_TYPE, "application/json")], described).into_response())
}

pub(super) async fn map(call: Call) -> Reply {
    let read_window = |text: &str| {
        let numbers = text.split(',').map(|part| part.trim().parse().ok()).collect::<Option<Vec<f64>>>();
        numbers
            .and_then(|all| all.try_into().ok())
            .ok_or_else(|| "write four numbers: west,south,east,north".to_owned())
    };
    let (app, window, mut states) =
        (call.shared.deployed().app.clone(), call.param("window", read_window)?, Vec::new());
    let limit = if call.number("limit")?.is_some() { call.limit()? } else { MAP_LIMIT };
    for plan in &policies(&app)?.plans {
        states.push(state(&call, &app, plan).await?.unwrap_or_default().1);
    }
    let draw = move || {
        let policies = policies(&app)?;
        let mut atlas = Atlas::of(&policies.model);
        policies.plans.iter().zip(states).for_each(|(plan, state)| atlas.add(plan, &state));
        Ok(([(header::CONTENT_TYPE, "application/json")], atlas.write(limit, window)).into_response())
    };
    call.shared.blocking(&call.shared.limits.scans, draw).await
}
