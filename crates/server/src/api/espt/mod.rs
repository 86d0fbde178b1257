//! Stream tasks for processes that other engines run, over REST.

mod commands;
pub(super) mod soap;

use axum::http::header;
use axum::response::IntoResponse;
use eventlets_model::time::parse_duration;
use eventlets_process::Registration;

pub(super) use soap::{soap, wsdl};

use super::json::Object;
use super::processes::processes;
use super::{Call, Reply};
use crate::problem::Problem;
use commands::{Parameters, Task, Wait};

fn describe(registration: &Registration) -> Object {
    Object::new()
        .put("name", &registration.name)
        .put("start", if registration.is_implicit { "implicit" } else { "explicit" })
        .put("eventStreamFilter", &registration.event_stream_filter)
        .put("subStreamAttribute", &registration.sub_stream_attribute)
        .put_some("completionCondition", registration.completion_condition.as_ref())
        .put_some("timeout", registration.timeout.as_ref())
        .put("publishedEventTypes", &registration.published_event_types)
}

fn task_of(call: &Call) -> Result<Task, Problem> {
    Task::new(&call.shared, &call.path[0], super::instances::key_text(call)?)
}

async fn answer(call: &Call, task: &Task, wait: Wait) -> Reply {
    let json = task.progress(wait).await?.to_json(&call.path[0], task.key.as_key());
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

/// Without a value, or with `true`, for as long as it takes.
fn wait_of(call: &Call) -> Result<Option<Wait>, Problem> {
    let read = |text: &str| match text {
        "true" => Ok(Wait::ForEver),
        "false" => Ok(Wait::No),
        _ => parse_duration(text).map(Wait::For).map_err(|error| error.to_string()),
    };
    Ok(call.param("wait", read)?.or(call
        .query
        .iter()
        .any(|(name, _)| name == "wait")
        .then_some(Wait::ForEver)))
}

pub(super) async fn list(call: Call) -> Reply {
    let app = call.shared.deployed().app.clone();
    Ok(Object::new()
        .list("tasks", processes(&app)?.registrations.iter().map(|it| describe(it).end()))
        .into_response())
}

pub(super) async fn register(mut call: Call) -> Reply {
    let parameters: Parameters = call.json().await?;
    Ok(describe(&commands::register(&call.shared, &call.path[0], &parameters).await?).into_response())
}

pub(super) async fn unregister(call: Call) -> Reply {
    Ok(describe(&commands::unregister(&call.shared, &call.path[0]).await?).into_response())
}

pub(super) async fn instantiate(mut call: Call) -> Reply {
    let (mut task, wait) = (task_of(&call)?, wait_of(&call)?);
    task.instantiate(call.json().await?, None).await?;
    answer(&call, &task, wait.unwrap_or(Wait::No)).await
}

pub(super) async fn progress(call: Call) -> Reply {
    answer(&call, &task_of(&call)?, wait_of(&call)?.unwrap_or(Wait::No)).await
}

pub(super) async fn complete(mut call: Call) -> Reply {
    let (mut task, wait) = (task_of(&call)?, wait_of(&call)?);
    task.complete(call.json().await?).await?;
    answer(&call, &task, wait.unwrap_or(Wait::SHUTDOWN)).await
}
