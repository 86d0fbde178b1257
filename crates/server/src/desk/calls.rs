//! Calls to the services of the registry. The desk binds and keeps count; the call itself goes out from this node.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use eventlets_engine::{Answer, Question};
use eventlets_model::did_you_mean;
use eventlets_registry::{Blame, Bound, Invocation};

use super::{Errand, Message};
use crate::problem::Problem;
use crate::shared::Shared;

/// One call tries so many revisions at most.
const MAX_TRIED: usize = 3;

pub(crate) enum Caller {
    Token(String),
    Eventlet(String),
}

impl Caller {
    /// A hook must not fail for a desk that is moving. If the server stops, its call is made again after the next start.
    async fn run(&self, errand: Errand, shared: &Shared) -> Result<Message, Problem> {
        loop {
            match errand.run(shared).await {
                Err(problem)
                    if problem.status == StatusCode::SERVICE_UNAVAILABLE
                        && matches!(self, Self::Eventlet(_)) =>
                {
                    if shared.ending.is_stopping() {
                        std::future::pending::<()>().await;
                    }
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                other => return other,
            }
        }
    }
}

/// Gives the revision that answered, and its reply as JSON.
pub(crate) async fn invoke(
    shared: Arc<Shared>,
    caller: Caller,
    binding: String,
    request: String,
    key: String,
) -> Result<(u64, String), Problem> {
    let (mut tried, mut causes) = (Vec::new(), Vec::new());
    while tried.len() < MAX_TRIED {
        let bound: Bound = match caller
            .run(Errand::Bind { binding: binding.clone(), tried: tried.clone() }, &shared)
            .await
        {
            Ok(answer) => serde_json::from_slice(&answer.body).map_err(Problem::internal)?,
            Err(_) if !tried.is_empty() => break,
            Err(problem) => return Err(problem),
        };
        let (revision, operation, name) = (
            bound.revision,
            bound.operation.clone(),
            format!("{}, revision {}", bound.service, bound.revision),
        );
        let exchange = bound.prepare(&request, &key, &|variable| shared.config.variable(variable));
        let (exchange, deployed) = (
            exchange.map_err(|cause| Problem::unprocessable(format!("{name}: {cause}")))?,
            shared.deployed(),
        );
        let (reply, millis) = tokio::task::spawn_blocking(move || bound.call(&exchange, &deployed.outbound))
            .await
            .map_err(Problem::internal)?;

        let (token, eventlet) = match &caller {
            Caller::Token(token) => (Some(token.clone()), None),
            Caller::Eventlet(eventlet) => (None, Some(eventlet.clone())),
        };
        let invocation = Invocation {
            revision,
            operation,
            response_ms: Some(millis),
            failure: reply.clone().err(),
            token,
            eventlet,
        };
        if let Err(problem) = caller.run(Errand::Report(invocation), &shared).await {
            tracing::warn!(
                revision,
                error = problem.detail,
                "a call was made, and may be missing from the history"
            );
        }
        match reply {
            Ok(reply) => return Ok((revision, reply)),
            Err(failure) if failure.blame == Blame::Caller => {
                return Err(Problem::unprocessable(format!("{name}: {}", failure.cause)));
            }
            Err(failure) => causes.push(format!("{name}: {}", failure.cause)),
        }
        tried.push(revision);
    }
    Err(Problem::new(StatusCode::BAD_GATEWAY, causes.join("; ")))
}

/// It blocks.
pub(crate) fn answer_hook(
    shared: &Arc<Shared>,
    Question { eventlet, ask, .. }: &Question,
    key: &str,
) -> Answer {
    let call = invoke(
        shared.clone(),
        Caller::Eventlet(eventlet.clone()),
        ask.name.clone(),
        ask.request.clone(),
        key.to_owned(),
    );
    // As a task, it is dropped when the runtime ends.
    let Ok(result) = shared.runtime.block_on(shared.runtime.spawn(call)) else {
        return Err("the server has stopped".to_owned());
    };
    result.map(|(_, reply)| reply).map_err(|Problem { detail, .. }| {
        match detail.split_once("the registry has no service") {
            Some((_, rest)) if !ask.name.starts_with('{') => {
                let (name, registered) = rest.split_at(rest.find("; did you").unwrap_or(rest.len()));
                let configured = did_you_mean(&ask.name, shared.deployed().app.services());
                format!(
                    "there is no service{name} in eventlets.toml or in the registry{}",
                    if configured.is_empty() { registered } else { &configured }
                )
            }
            _ => detail,
        }
    })
}
