//! Processes, their tokens, and their user tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use eventlets_engine::{App, Portrait};
use eventlets_model::{Block, KeyBuf, Typing, did_you_mean, excerpt, json};
use eventlets_node::{Found, InstanceSearch};
use eventlets_process::{COMPLETE_TASK, Findings, Instance, OpenTask, Process, Processes};
use serde_bytes::ByteBuf;

use super::instances::{Address, cursor, prototype, read_cursor};
use super::json::{Object, Page};
use super::{Call, Reply};
use crate::problem::Problem;

const MODDLE: &str = include_str!("../../../process/moddle.json");
const MAX_COUNTED: usize = 100_000;
const MAX_VARIABLES_BYTES: usize = 1 << 20;

pub(super) fn processes(app: &App) -> Result<&Processes, Problem> {
    app.annex().ok_or_else(|| Problem::internal("the app was loaded without its processes"))
}

fn process<'a>(app: &'a App, name: &str) -> Result<&'a Arc<Process>, Problem> {
    let all = processes(app)?;
    let hint = || did_you_mean(name, all.all.iter().map(|process| process.id()));
    all.find(name)
        .ok_or_else(|| Problem::not_found(format!("there is no process `{}`{}", excerpt(name), hint())))
}

fn describe(process: &Process) -> Object {
    Object::new().put("name", process.id()).put("title", process.title()).put("file", &process.file.path)
}

fn read(app: &App, name: &str, key: &str, record: &[u8]) -> Result<(KeyBuf, Instance), Problem> {
    let portrait = Portrait::read(prototype(app, name)?, key, record).map_err(Problem::internal)?;
    Ok((portrait.key, Instance::read(portrait.state).unwrap_or_default()))
}

fn search(name: &str, filter: &str, after: Option<String>, limit: usize) -> InstanceSearch {
    InstanceSearch {
        eventlet: name.to_owned(),
        status: None,
        filter: filter.to_owned(),
        prefix: String::new(),
        after,
        limit,
    }
}

pub(super) async fn list(call: Call) -> Reply {
    let (readings, app) = (call.shared.readings().await?, call.shared.deployed().app.clone());
    let count = |name: &str| {
        readings
            .iter()
            .find(|reading| reading.name == name)
            .map_or(0, |reading| reading.standing.census.live())
    };
    let all = processes(&app)?
        .all
        .iter()
        .map(|process| describe(process).put("instances", count(process.id())).end());
    Ok(Object::new().list("processes", all).into_response())
}

pub(super) async fn get(call: Call) -> Reply {
    let process = process(&call.shared.deployed().app, &call.path[0])?.clone();
    let draw = move || {
        Ok(describe(&process)
            .put("xml", process.file.with_diagram().map_err(Problem::internal)?)
            .into_response())
    };
    call.shared.blocking(&call.shared.limits.scans, draw).await
}

pub(super) async fn convert(mut call: Call) -> Reply {
    let source = call.bytes(eventlets_process::MAX_MODEL_BYTES, |_| Ok(())).await?;
    let convert = move || {
        let mut findings = Findings::default();
        let xml = eventlets_process::convert::to_bpmn("the model", &source, &mut findings)
            .map_err(Problem::unprocessable)?;
        let warnings: Vec<_> = findings.warnings.into_iter().map(|warning| warning.message).collect();
        Ok(Object::new().put("xml", xml).put("warnings", warnings).into_response())
    };
    call.shared.blocking(&call.shared.limits.scans, convert).await
}

pub(super) async fn moddle(_: Call) -> Reply {
    Ok(([(header::CONTENT_TYPE, "application/json")], MODDLE).into_response())
}

pub(super) async fn tokens(call: Call) -> Reply {
    let (app, name) = (call.shared.deployed().app.clone(), &call.path[0]);
    let (process, mut counts, mut counted, mut after) =
        (process(&app, name)?, BTreeMap::<_, u64>::new(), 0, None);
    loop {
        let Found { rows, reached } =
            call.shared.instances(search(name, "", after, (MAX_COUNTED - counted).min(20_000))).await?;
        for (key, record) in &rows {
            read(&app, name, key, record)?
                .1
                .places(process)
                .for_each(|id| *counts.entry(id).or_default() += 1);
        }
        (counted, after) = (counted + rows.len(), reached);
        if after.is_none() || counted >= MAX_COUNTED {
            return Ok(Object::new()
                .put("tokens", counts)
                .put("counted", counted)
                .put("complete", after.is_none())
                .into_response());
        }
    }
}

fn describe_task(task: OpenTask<'_>) -> Vec<u8> {
    let fields =
        task.fields.iter().map(|(name, kind)| Object::new().put("name", name).put("type", kind).end());
    Object::new()
        .put("task", task.id)
        .put("name", task.name)
        .put("token", task.token)
        .time("since", task.since)
        .list("fields", fields)
        .end()
}

pub(super) async fn tasks(call: Call) -> Reply {
    let (app, name, mut page) = (call.shared.deployed().app.clone(), &call.path[0], Page::new(call.limit()?));
    let process = process(&app, name)?;
    let row = |key: &String, record: &ByteBuf| {
        let (key, instance) = read(&app, name, key, record)?;
        Ok(Object::new()
            .key(key.as_key())
            .raw("variables", instance.variables())
            .list("tasks", instance.tasks(process).map(describe_task))
            .end())
    };
    let find = |after, limit| call.shared.instances(search(name, "openTasks > 0", after, limit));
    page.fill(call.param("cursor", read_cursor)?, find, |key| cursor(key), row).await?;
    Ok(page.reply("instances"))
}

/// It publishes the event that does so, which the history then has.
pub(super) async fn complete(mut call: Call) -> Reply {
    if call.grant.as_ref().is_some_and(|grant| !grant.allows_type(Some(COMPLETE_TASK))) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("the token may not publish the type {COMPLETE_TASK}"),
        ));
    }
    let (app, body) =
        (call.shared.deployed().app.clone(), call.bytes(MAX_VARIABLES_BYTES, |_| Ok(())).await?);
    let (process, Address { eventlet, key, .. }) = (process(&app, &call.path[0])?, Address::of(&call)?);
    let mut variables = Block::default();
    let text = str::from_utf8(&body).map(|text| if text.trim().is_empty() { "{}" } else { text.trim() });
    text.ok()
        .and_then(|text| json::decode(text, &Typing::default(), &mut variables).ok())
        .ok_or_else(|| Problem::bad_request("the body must be a JSON object of variables"))?;

    call.shared.sync().await?;
    call.shared.settle().await?;
    let record = call.shared.peek(eventlet.clone(), key.clone()).await?;
    let record = record
        .ok_or_else(|| Problem::not_found(format!("{eventlet} has no instance {}", excerpt(&key.text))))?;
    let (instance, wanted, token) =
        (read(&app, &eventlet, &key.text, &record)?.1, call.path[2].as_str(), call.number("token")?);
    let task = instance.tasks(process).find(|task| {
        [task.id, task.name].contains(&wanted) && token.is_none_or(|token| token == u64::from(task.token))
    });
    let task = task.ok_or_else(|| {
        Problem::conflict(format!(
            "the task `{}` is not open; someone may have completed it",
            excerpt(wanted)
        ))
    })?;

    let now = call.shared.now().await?;
    let head = Object::new()
        .put("type", COMPLETE_TASK)
        .time("time", now)
        .put("process", &eventlet)
        .raw("instance", key.as_key().to_string());
    let mut event = head.put("task", task.id).put("token", task.token);
    for field in variables.event(0).fields().iter() {
        if field.name().starts_with('$')
            || ["type", "time", "process", "instance", "task", "token"].contains(&field.name())
        {
            return Err(Problem::bad_request(format!(
                "a variable cannot be called `{}`",
                excerpt(field.name())
            )));
        }
        event = event.with(field.name(), |out| json::write_value(out, field.value()));
    }
    let mut block = Block::default();
    json::decode(&String::from_utf8_lossy(&event.end()), &Typing::default(), &mut block)
        .map_err(Problem::bad_request)?;
    block.stamp_last(now, Default::default());
    let (receipt, _) = call.shared.publish(call.shared.prepare(block), ()).await?;
    call.shared.settle().await?;
    // A hook that fails leaves the task open.
    let record = call.shared.peek(eventlet.clone(), key.clone()).await?;
    let after = record.map(|record| {
        Portrait::read(prototype(&app, &eventlet)?, &key.text, &record)
            .map(|it| (it.status, Instance::read(it.state)))
            .map_err(Problem::internal)
    });
    if let Some((eventlets_engine::Status::Active, Some(after))) = after.transpose()?
        && after.tasks(process).any(|open| open.token == task.token && open.since == task.since)
    {
        return Err(Problem::unprocessable(format!(
            "the process failed after the task, which stays open; the dead letter of the event {} says why",
            receipt.first
        )));
    }
    Ok(Object::new()
        .key(key.as_key())
        .put("task", task.id)
        .put("event", receipt.first.to_string())
        .into_response())
}
