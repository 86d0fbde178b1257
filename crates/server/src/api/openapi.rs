//! The OpenAPI document: `openapi.json` has its components, and the table of operations its paths.

use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::operations::{self, Operation, Permit};
use super::{Call, Reply};
use crate::problem::Problem;

pub(super) async fn get(_: Call) -> Reply {
    let mut document: Value =
        serde_json::from_str(include_str!("openapi.json")).map_err(Problem::internal)?;
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    for operation in operations::all() {
        document["paths"][operation.path][operation.method.as_str().to_lowercase()] =
            describe(&operation, &document["components"]);
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], document.to_string()).into_response())
}

fn describe(operation: &Operation, components: &Value) -> Value {
    let reference = |kind: &str, name: &str| json!({ "$ref": format!("#/components/{kind}/{name}") });
    // What is plain JSON has only a schema.
    let message = |kind: &str, name: &str| match components[kind].get(name) {
        Some(_) => reference(kind, name),
        None => {
            json!({ "description": name, "content": { "application/json": { "schema": reference("schemas", name) } } })
        }
    };
    let in_path =
        operation.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_header = match (operation.id, operation.response) {
        ("publish" | "invoke", _) => Some("Idempotency-Key"),
        (_, "Stream") => Some("Last-Event-ID"),
        (_, "Deployment") => Some("If-Match"),
        _ => None,
    };
    // A name can mean something else in one operation, or in a query.
    let in_query = operation.query.iter().map(|name| {
        let special = [operation.id, "query"].map(|scope| format!("{scope}.{name}"));
        special
            .into_iter()
            .find(|key| components["parameters"].get(key).is_some())
            .unwrap_or_else(|| (*name).to_owned())
    });
    let parameters = in_path.map(str::to_owned).chain(in_query).chain(in_header.map(str::to_owned));
    let mut described = json!({
        "operationId": operation.id,
        "summary": operation.summary,
        "security": match operation.permit {
            Permit::Anyone => json!([]),
            permit => json!([{}, { "token": Vec::from_iter(permit.role().map(|role| role.to_string())) }]),
        },
        "parameters": parameters.map(|name| reference("parameters", &name)).collect::<Vec<_>>(),
        "responses": { "default": reference("responses", "Problem") },
    });
    match operation.response {
        "" => described["responses"]["204"] = json!({ "description": "Done" }),
        name => described["responses"]["200"] = message("responses", name),
    }
    if operation.summary.contains("(201)") {
        described["responses"]["201"] = message("responses", operation.response);
    }
    if !operation.body.is_empty() {
        described["requestBody"] = message("requestBodies", operation.body);
    }
    described
}
