//! The HTTP API. One table of operations gives both the router and the OpenAPI document.

mod app;
mod call;
mod cluster;
mod console;
mod desk;
mod espt;
mod eventing;
mod eventlets;
mod events;
#[cfg(feature = "exercise")]
pub mod exercise;
mod instances;
mod intake;
mod json;
mod letters;
mod network;
mod openapi;
mod operations;
mod past;
mod policies;
mod processes;
mod query;
mod registry;
mod sensors;
mod soap;
mod stats;
mod status;
mod stream;
mod subscriptions;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, Version, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;

use crate::problem::Problem;
use crate::shared::Shared;
pub(crate) use app::load as load_app;
use call::Call;
pub(crate) use desk::answer_errand;
use operations::{Operation, Permit};
pub(crate) use subscriptions::{new_id, new_secret};

type Reply = Result<Response, Problem>;

pub(crate) fn router(shared: &Arc<Shared>) -> Router {
    let mut by_path = BTreeMap::<_, Vec<Operation>>::new();
    operations::all()
        .into_iter()
        .for_each(|operation| by_path.entry(operation.path).or_default().push(operation));
    let handler = |operations: Vec<Operation>| {
        let route = Arc::new((shared.clone(), operations));
        any(move |request: Request| async move { answer(&route.0, &route.1, request).await })
    };
    let router = Router::new().fallback(handler(Vec::new()));
    by_path.into_iter().fold(router, |router, (path, operations)| router.route(path, handler(operations)))
}

/// A refusal may leave the body unread, which ends the connection. The client must know not to use it again.
async fn answer(shared: &Arc<Shared>, operations: &[Operation], request: Request) -> Response {
    let may_end = !request.body().is_end_stream() && request.version() == Version::HTTP_11;
    let mut response = route(shared, operations, request).await;
    if may_end && !response.status().is_success() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn route(shared: &Arc<Shared>, operations: &[Operation], request: Request) -> Response {
    let origin = match shared.access.screen(request.headers(), request.uri()) {
        Ok(origin) => origin,
        Err(refusal) => return Problem::from(refusal).into_response(),
    };
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let mut response = match operations.iter().find(|operation| operation.method == method) {
        Some(operation) => match Call::new(shared, operation, request) {
            Ok(call) => handle(operation, call).await.into_response(),
            Err(problem) => problem.into_response(),
        },
        None => without_operation(operations, &request),
    };
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        shared.metrics.overloads.inc();
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after, etag"));
        headers.insert(header::VARY, HeaderValue::from_static("origin"));
    }
    response
}

/// In a cluster, a request sees all that any node has acknowledged. Those that must work without NATS, or be quick, need not.
async fn handle(operation: &Operation, call: Call) -> Reply {
    if !matches!(operation.permit, Permit::Anyone | Permit::AnyToken | Permit::Publish | Permit::Act)
        && operation.id != "getMetrics"
    {
        call.shared.sync().await?;
    }
    (operation.handler)(call).await
}

fn without_operation(operations: &[Operation], request: &Request) -> Response {
    if operations.is_empty() {
        return Problem::not_found("there is no such route; /openapi.json lists them").into_response();
    }
    let methods = operations.iter().map(|operation| operation.method.as_str()).collect::<Vec<_>>().join(", ");
    if request.method() == Method::OPTIONS {
        let headers =
            "authorization, content-type, content-encoding, idempotency-key, if-match, last-event-id"
                .to_owned();
        let allowed = [
            (header::ALLOW, methods.clone()),
            (header::ACCESS_CONTROL_ALLOW_METHODS, methods),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, headers),
        ];
        return (StatusCode::NO_CONTENT, allowed).into_response();
    }
    let problem = Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {methods}"));
    ([(header::ALLOW, methods)], problem).into_response()
}
