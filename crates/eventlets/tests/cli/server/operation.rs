//! What operators and tools rely on: errors, OpenAPI, metrics, logs and shutdown.

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, class};
use crate::support::Folder;

#[test]
fn mistakes_get_problem_documents() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js --clock event");
    for (method, path, body, status, detail) in [
        ("GET", "/v2", "", 404, "/openapi.json"),
        ("DELETE", "/v1/events", "", 405, "POST, GET"),
        ("GET", "/v1/events?filtr=a", "", 400, "filter"),
        ("GET", "/v1/events?filter=a%3D%3D%3D", "", 400, "`filter`"),
        ("GET", "/v1/events?limit=0", "", 400, "`limit`"),
        ("GET", "/v1/events?from=yesterday", "", 400, "`from`"),
        ("GET", "/v1/events?cursor=x", "", 400, "`cursor`"),
        ("GET", "/v1/events?cursor=2-0", "", 400, "cursor"),
        ("GET", "/v1/events/99999999-0", "", 404, "no such event"),
        ("GET", "/v1/eventlets/A/instances?cursor=x", "", 400, "`cursor`"),
        ("GET", "/v1/eventlets/A/instances/1", "", 404, "no instance"),
        ("PUT", "/v1/eventlets/A/instances/1", r#"{"parms":{}}"#, 400, "parms"),
        ("PUT", "/v1/eventlets/B", "export default class B {", 422, "B.js"),
        ("PUT", "/v1/eventlets/B", "export default class C {}", 422, "class B"),
        ("PUT", "/v1/app", r#"{"files":{"../a.js":""}}"#, 400, "plain relative path"),
        ("POST", "/v1/app/rollback", "", 409, "no earlier version"),
        ("POST", "/v1/clock", "{}", 400, "give either"),
    ] {
        server.send(method, path, body).is_problem(status, detail);
    }
    server.with("content-encoding", "br").send("POST", "/v1/events", "{}").is_problem(415, "gzip");
}

#[test]
fn a_body_over_the_limit_gets_413() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    server.send("POST", "/v1/events", vec![b' '; 17 << 20]).is_problem(413, "16 MiB");
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(members) => {
            members.values().flat_map(references).chain(value["$ref"].as_str()).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn openapi_has_no_dangling_reference_and_each_operation_is_routed() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let document = server.get("/openapi.json");
    assert!(references(&document).len() > 100);
    for reference in references(&document) {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
    }
    for (pattern, operations) in document["paths"].as_object().unwrap() {
        let path = pattern.replace(['{', '}'], "");
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let status = server.status_of(&method, &path);
            // SOAP 1.1 gives each fault a 500.
            assert!(status != 405 && (status < 500 || path.starts_with("/ws/")), "{method} {path}: {status}");
            assert!(
                status != 404 || !server.send(&method, &path, "").text.contains("no such route"),
                "{path}"
            );
        }
    }
}

#[test]
fn metrics_count_for_each_eventlet_across_a_deployment() {
    let members = r#"static key = "id"; onEvent(e, ctx) { if (e.fails) throw 1; ctx.publish("Seen", {}); }"#;
    let folder = Folder::with_class(members);
    let server = Server::start(&folder, "app.js");
    server.publish("{\"id\":1}\n{\"id\":2}\n{\"id\":2,\"fails\":true}\n{}\n{\"id\":}\n");
    server.send("PUT", "/v1/eventlets/A", class(&format!("added = 0; {members}"))).is(200);
    server.post("/v1/eventlets/A/instances/1/pause");
    server.publish(json!({ "id": 1 }));
    for (series, value) in [
        ("received_events_total", 5.0),
        ("unreadable_records_total", 1.0),
        ("app_version", 2.0),
        (r#"published_total{eventlet="A"}"#, 2.0),
        (r#"dead_letters_total{eventlet="A"}"#, 1.0),
        (r#"keyless_events_total{eventlet="A"}"#, 1.0),
        (r#"instances_created_total{eventlet="A"}"#, 2.0),
        (r#"instances{eventlet="A",status="active"}"#, 1.0),
        (r#"instances{eventlet="A",status="paused"}"#, 1.0),
        (r#"lag_events{eventlet="A"}"#, 1.0),
        (r#"latency_seconds_count{eventlet="A"}"#, 2.0),
    ] {
        assert_eq!(server.metric(series), value, "{series}");
    }
}

#[test]
fn a_clean_shutdown_ends_streams_and_leaves_nothing_to_run_again() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    server.publish(json!({ "id": 1, "n": 1 }));
    let stream = server.stream("");
    server.stop().says("stopped");
    assert_eq!(stream.count(), 0);

    let server = Server::start(&folder, "app.js --log-format json");
    assert_eq!(server.state("1")["seen"], json!([1]));
    let log: Vec<Value> =
        server.stop().stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(log.iter().find(|line| line["message"] == "recovered").unwrap()["records"], 0);
}
