//! Stream tasks for other engines.

use serde_json::{Value, json};

use super::harness::{Api, Mock, Server, column, serve, wait_for};
use crate::processes::streams::COUNTER;
use crate::processes::{input, of_type, python};
use crate::support::{Folder, Outcome, repository};

const ONE: &str = "/v1/espt/Counter/instances/1";

pub fn counter() -> Folder {
    Folder::new().file("app/counter.js", COUNTER)
}

fn streams(more: Value) -> String {
    let mut all = json!({ "eventStreamFilter": "R", "subStreamAttribute": "instance" });
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all.to_string()
}

fn counts(api: &Api) -> Value {
    column(&of_type(&api.published(), "Counted"), "n")
}

/// `restart` gives the same server, or another node.
pub fn commands_can_be_repeated(first: &Api, restart: impl FnOnce() -> Api) {
    for _ in 0..2 {
        assert_eq!(first.send("PUT", ONE, streams(json!({}))).is(200)["status"], "running");
        first.publish(input(&[(1, "R", ""), (1, "R", r#""instance":2"#)]));
    }
    first.send("POST", &format!("{ONE}/complete?keyText=2"), "").is_problem(400, "write -");
    let second = restart();
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| second.send("PUT", &format!("{ONE}?wait"), "").is(200));
        for _ in 0..2 {
            assert_eq!(second.post(&format!("{ONE}/complete"))["reason"], "stopped");
        }
        assert_eq!(blocked.join().unwrap()["status"], "completed");
    });
    assert_eq!(
        (&second.send("PUT", ONE, "").is(200)["status"], counts(&second)),
        (&json!("completed"), json!([2]))
    );
    assert_eq!(second.send("PUT", ONE, r#"{"requestId":"next"}"#).is(200)["status"], "running");
}

#[test]
fn the_commands_can_be_repeated_and_outlast_a_crash_and_a_new_app() {
    let folder = counter();
    let mut server = Some(Server::start(&folder, "app --clock event"));
    let api = Api::clone(server.as_ref().unwrap());
    commands_can_be_repeated(&api, || {
        server = None;
        std::fs::write(folder.0.path().join("app/other.epl"), "select * from Other").unwrap();
        Api::clone(server.insert(Server::start(&folder, "app")))
    });
    let server = server.unwrap();
    server
        .send("PUT", ONE, streams(json!({ "subStreamAttribute": "id" })))
        .is_problem(409, "already starts explicitly on `type = 'R'` by instance");
    server.send("PUT", "/v1/espt/Countr/instances/1", "").is_problem(404, "did you mean `Counter`?");
    server
        .send("PUT", "/v1/espt/Counter/instances/3", r#"{"callback":"file:///x"}"#)
        .is_problem(400, "not an http");
    server.send("GET", "/v1/espt/Counter/instances/3", "").is_problem(404, "has not been instantiated");
    server.send("DELETE", "/v1/espt/Counter", "").is_problem(409, "still has instances");
    server.post(&format!("{ONE}/complete"));
    server.send("DELETE", "/v1/espt/Counter", "").is(200);
    assert_eq!(server.get("/v1/eventlets/Counter")["key"], json!([]));
}

#[test]
fn earlier_events_and_late_repeats_disturb_nothing() {
    let folder = counter();
    let server = Server::start(&folder, "app --clock event");
    server.publish(input(&[(0, "R", "")]));
    let (request, complete) = (|id: &str| streams(json!({ "requestId": id })), format!("{ONE}/complete"));
    server.send("PUT", ONE, request("a")).is(200);
    server.send("POST", &complete, request("a")).is(200);
    let with = |condition: &str| {
        streams(json!({ "requestId": "b", "completionCondition": condition, "params": { "goal": "Ulm" } }))
    };
    server.send("PUT", ONE, with("at = goal")).is(200);
    server.send("PUT", ONE, with("at = 1")).is_problem(409, "another completion condition");
    for (method, path) in [("POST", complete.as_str()), ("PUT", ONE)] {
        let late = server.send(method, path, request("a")).is(200);
        assert_eq!(
            (&late["status"], &late["requestId"], &server.get(ONE)["status"]),
            (&json!("completed"), &json!("a"), &json!("running"))
        );
    }
    server.publish(input(&[(1, "R", r#""at":"Ulm""#)]));
    assert_eq!((&server.get(ONE)["reason"], counts(&server)), (&json!("condition"), json!([0, 1])));

    let parts = "<EsptName>Counter</EsptName><SubStreamId>2</SubStreamId><CompletionCondition>n = most</CompletionCondition><Params><most>7</most></Params>";
    let body =
        format!(r#"<s:Body><EsptInstantiate xmlns="urn:eventlets:espt">{parts}</EsptInstantiate></s:Body>"#);
    server
        .send(
            "POST",
            "/ws/espt",
            format!(r#"<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope">{body}</s:Envelope>"#),
        )
        .is(200);
    server.publish(input(&[(2, "R", r#""instance":2,"n":7"#)]));
    assert_eq!(server.get("/v1/espt/Counter/instances/2")["reason"], "condition");
}

#[test]
fn a_registered_task_starts_with_its_events_and_is_awaited_before_or_after() {
    let folder = counter();
    let server = Server::start(&folder, "app --clock event");
    for _ in 0..2 {
        server
            .send("PUT", "/v1/espt/Counter", streams(json!({ "completionCondition": "a.equals(b)" })))
            .is(200);
    }
    assert_eq!(
        (&server.get(&format!("{ONE}?wait=20ms"))["status"], &server.get("/v1/app/versions")["current"]),
        (&json!("waiting"), &json!(2))
    );
    server.publish(input(&[(0, "R", ""), (1, "R", r#""a":1,"b":1"#), (2, "R", "")]));
    assert_eq!(
        (&server.get(&format!("{ONE}?wait"))["reason"], counts(&server)),
        (&json!("condition"), json!([2]))
    );
}

#[test]
fn a_callback_is_repeated_until_it_is_taken_across_a_crash_too() {
    let (folder, mock) =
        (counter(), Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 503 }, Value::Null))));
    let server = Server::start(&folder, "app");
    server
        .send("PUT", ONE, streams(json!({ "completionCondition": "type = 'Done'", "callback": mock.url() })))
        .is(200);
    server.publish(r#"{"type":"Done","instance":1}"#);
    wait_for("the failure to show", || server.get(ONE)["callbackError"].is_string());
    server.kill();
    mock.mend();
    let server = Server::start(&folder, "");
    wait_for("the callback to be taken", || server.get(ONE)["callbackError"].is_null());
    let sent = mock.requests().pop().unwrap().json();
    assert_eq!((&sent["subStreamId"], &sent["reason"]), (&json!(1), &json!("condition")));
}

#[test]
fn soap_has_faults_and_calls_back_in_the_version_of_the_request() {
    let (folder, mock) = (counter(), Mock::start(|_, _| Some((200, Value::Null))));
    let server = Server::start(&folder, "app");
    let call = |namespace: &str, operation: &str, parts: &str| {
        let content = format!(
            r#"<{operation} xmlns="urn:eventlets:espt"><EsptName>Counter</EsptName><SubStreamId>a&amp;b</SubStreamId>{parts}</{operation}>"#
        );
        server.send(
            "POST",
            "/ws/espt",
            format!(r#"<s:Envelope xmlns:s="{namespace}"><s:Body>{content}</s:Body></s:Envelope>"#),
        )
    };
    let [old, new] = ["http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope"];
    for (namespace, status, code) in
        [(old, 500, "soap:Client"), (new, 400, "soap:Sender"), ("urn:other", 500, "VersionMismatch")]
    {
        let fault = call(namespace, "EsptComplete", "");
        assert!(fault.status == status && fault.text.contains(code), "{fault:?}");
    }
    let parts = format!(
        "<EventStreamFilter>R</EventStreamFilter><SubStreamAttribute>id</SubStreamAttribute><Callback>{}</Callback>",
        mock.url()
    );
    assert!(call(new, "EsptInstantiate", &parts).text.contains("<Status>running</Status>"));
    assert!(call(old, "EsptComplete", "").text.contains("<Reason>stopped</Reason>"));
    let sent = mock.await_requests(1).remove(0).body;
    assert!(sent.contains(new) && sent.contains("<EsptCompleted") && sent.contains("a&amp;b"), "{sent}");
}

#[test]
fn spiffworkflow_runs_a_process_whose_stream_task_is_here() {
    let (folder, example) = (Folder::new(), repository().join("examples/spiff"));
    let server = Server::of(serve(&folder, "").arg(example.join("monitor.js")));
    std::thread::scope(|scope| {
        let engine = scope.spawn(|| {
            Outcome::of(python().arg(example.join("order.py")).args([&server.url, "S-1", "L'Aquila"]), "")
                .exits(0)
        });
        wait_for("the task to start", || {
            engine.is_finished() || server.status_of("GET", "/v1/espt/MonitorShipment/instances/S-1") == 200
        });
        server.publish(json!([{ "type": "Reading", "shipmentID": "S-1", "temp": 9 }, { "type": "Reading", "shipmentID": "S-1", "temp": 4, "location": "L'Aquila" }]));
        assert_eq!(engine.join().unwrap().column("next_step"), json!(["invoice"]));
    });
    assert_eq!(
        column(&server.published(), "type"),
        json!(["ThresholdExceeded", "Summary", "StreamTaskCompleted"])
    );
}
