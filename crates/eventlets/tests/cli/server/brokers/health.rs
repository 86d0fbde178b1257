//! What a server says of its sources and sinks.

use serde_json::Value;

use crate::server::harness::{Server, eventually, wait_for};

/// `kind` is `sources` or `sinks`.
pub fn health(server: &Server, kind: &str, name: &str) -> Value {
    let all = server.get(&format!("/v1/{kind}"));
    all[kind].as_array().unwrap().iter().find(|each| each["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
pub fn await_connected(server: &Server, source: &str) {
    wait_for("the source to connect", || {
        let health = health(server, "sources", source);
        health["connected"] == true && health["error"].is_null()
    });
}

/// Waits for an error that has this text.
#[track_caller]
pub fn await_error(server: &Server, kind: &str, name: &str, text: &str) {
    let health = eventually(&format!("{text:?} from {name} in {kind}"), || {
        Some(health(server, kind, name))
            .filter(|health| health["error"].as_str().is_some_and(|error| error.contains(text)))
    });
    assert_ne!(health["connected"], true);
}

/// Until the sink `out` works, and has delivered everything.
#[track_caller]
pub fn await_drained(server: &Server) {
    wait_for("the sink to catch up", || {
        let health = health(server, "sinks", "out");
        health["lagBytes"] == 0 && health["error"].is_null()
    });
}

/// How many the source `in` has made durable since the server started.
pub fn messages(server: &Server) -> u64 {
    health(server, "sources", "in")["messages"].as_u64().unwrap_or_default()
}
