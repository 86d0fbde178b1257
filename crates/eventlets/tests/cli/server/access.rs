//! Who may do what.

use serde_json::json;

use super::harness::{Api, KEEPER, Server, class, column, serve};
use crate::support::{Folder, Outcome};

const TOKENS: [(&str, &str); 4] =
    [("OPS", "admin"), ("WRITER", "publish"), ("READER", "read"), ("TRUCKS", "publish+read:Reading")];

fn secret(variable: &str) -> String {
    format!("{variable}-0123456789abcdef")
}

fn guarded(folder: &Folder) -> Server {
    let mut command = serve(folder, "app.js --verbose");
    for (variable, roles) in TOKENS {
        command.env(variable, secret(variable)).args(["--token", &format!("{variable}={roles}")]);
    }
    Server::of(&mut command)
}

fn holder(server: &Server, variable: &str) -> Api {
    server.with("authorization", &format!("Bearer {}", secret(variable)))
}

#[test]
fn each_operation_needs_its_role_and_no_secret_is_logged() {
    let folder = Folder::with_class(KEEPER);
    let server = guarded(&folder);
    for (pattern, operations) in server.get("/openapi.json")["paths"].as_object().unwrap() {
        let path = pattern.replace(['{', '}'], "");
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let allowed: &[&str] = match (method.as_str(), path.as_str()) {
                (
                    "GET",
                    "/" | "/console/file" | "/healthz" | "/openapi.json" | "/moddle.json" | "/ws/espt"
                    | "/ws/eventing" | "/v1/feeds/id",
                )
                | ("POST", "/ws/notification/id") => &["UNKNOWN", "OPS", "WRITER", "READER", "TRUCKS"],
                ("GET", "/v1/access") | (_, "/v1/session") => &["OPS", "WRITER", "READER", "TRUCKS"],
                ("POST", "/v1/events") => &["OPS", "WRITER", "TRUCKS"],
                ("GET", "/v1/events" | "/v1/events/id" | "/v1/stream" | "/v1/clock" | "/v1/correlations")
                | ("POST", "/v1/query" | "/ws/eventing") => &["OPS", "READER", "TRUCKS"],
                _ if path.starts_with("/v1/subscriptions") => &["OPS", "READER", "TRUCKS"],
                (
                    "GET",
                    "/v1/backup"
                    | "/v1/replies"
                    | "/v1/app"
                    | "/v1/registry/users"
                    | "/v1/registry/users/user",
                ) => &["OPS"],
                (
                    "POST",
                    "/v1/invoke" | "/v1/registry/events" | "/v1/processes/name/instances/key/tasks/task",
                ) => &["OPS", "WRITER"],
                _ if method != "GET"
                    && (path.starts_with("/v1/registry/services")
                        || path.starts_with("/v1/registry/revisions")) =>
                {
                    &["OPS", "WRITER"]
                }
                ("GET", _) => &["OPS", "READER"],
                _ => &["OPS"],
            };
            for variable in ["UNKNOWN", "OPS", "WRITER", "READER", "TRUCKS"] {
                let refusal = Some(holder(&server, variable).status_of(&method, &path))
                    .filter(|status| matches!(status, 401 | 403));
                let expected =
                    (!allowed.contains(&variable)).then_some(if variable == "UNKNOWN" { 401 } else { 403 });
                assert_eq!(refusal, expected, "{variable}: {method} {path}");
            }
        }
    }
    server.send("GET", "/v1/events", "").is_problem(401, "token");
    server.command(&folder, "list").exits(2).says("token");
    Outcome::of(server.client(&folder, "list").env("EVENTLETS_TOKEN", secret("READER")), "").exits(0);
    assert!(!server.stop().stderr.contains("0123456789abcdef"));
}

#[test]
fn a_token_for_some_types_publishes_and_sees_only_those() {
    let folder = Folder::with_class(KEEPER);
    let server = guarded(&folder);
    let (trucks, ops) = (holder(&server, "TRUCKS"), holder(&server, "OPS"));
    let mut stream = trucks.stream("");
    for other in [json!({ "type": "Other" }), json!({})] {
        trucks
            .send("POST", "/v1/events", json!([{ "type": "Reading" }, other]).to_string())
            .is_problem(403, "none was taken");
    }
    let hidden = ops.publish(json!({ "type": "Other", "id": 1, "n": 1 }))["firstId"].take();
    trucks.publish(json!({ "type": "Reading", "id": 1, "n": 2 }));
    assert_eq!(stream.next().unwrap()["n"], 2);
    assert_eq!(column(&trucks.all("/v1/events?limit=1", "events"), "n"), json!([2]));
    trucks
        .send("GET", &format!("/v1/events/{}", hidden.as_str().unwrap()), "")
        .is_problem(404, "no such event");
    assert_eq!(ops.all("/v1/events?limit=1", "events").len(), 4);
}

#[test]
fn an_app_cannot_name_a_token_as_its_secret() {
    let folder = Folder::with_class(KEEPER);
    let server = guarded(&folder);
    let settings = format!("[services.own]\nurl = '{}/healthz'\ntoken_env = 'READER'", server.url);
    let app = json!({ "files": { "app.js": class(KEEPER), "eventlets.toml": settings } });
    holder(&server, "OPS").send("PUT", "/v1/app", app.to_string()).is_problem(422, "READER");
}

#[test]
fn without_tokens_only_loopback_is_served() {
    let folder = Folder::new();
    Server::refused(&mut serve(&folder, "--listen 0.0.0.0:0")).says("token");
    assert!(!folder.0.path().join("data").exists());
}

#[test]
fn a_web_page_gets_in_only_from_an_allowed_origin() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--allow-origin https://app.example --allow-host events.example");
    let post = |name, value| server.with(name, value).send("POST", "/v1/events", "{}");
    for (name, value) in [
        ("host", "other.example"),
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        post(name, value).is_problem(403, "");
    }
    assert_eq!(server.get("/v1/events")["events"], json!([]));
    post("host", "events.example").is(200);
    post("origin", &server.url).is(200);
    assert_eq!(
        post("origin", "https://app.example").headers["access-control-allow-origin"],
        "https://app.example"
    );
}
