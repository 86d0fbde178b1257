//! Processes in a server.

use serde_json::{Value, json};

use super::harness::{Mock, Server, column, eventually, serve, without_ids};
use crate::processes::streams::{COUNTER, stoppable};
use crate::processes::{EXAMPLES, START, app, endings, event, input, model};
use crate::support::{Folder, repository};

#[test]
fn the_examples_publish_what_run_prints_though_killed_after_each_event() {
    for name in EXAMPLES {
        let (folder, app) = (Folder::new(), repository().join("examples/orders").join(name));
        let (start, read) = (
            || Server::of(serve(&folder, "--clock event").arg(&app)),
            |file| std::fs::read_to_string(app.join(file)).unwrap(),
        );
        for (index, line) in read("input.jsonl").lines().enumerate() {
            let server = start();
            server.publish(line);
            // After a clean stop the state comes from a checkpoint, and otherwise from the log.
            if index % 4 == 2 { drop(server.stop()) } else { server.kill() }
        }
        let published: String =
            start().published().into_iter().map(|event| format!("{}\n", without_ids(event))).collect();
        assert_eq!(published, read("expected.jsonl"), "{name}");
    }
}

#[test]
fn user_tasks_are_listed_and_completed_once() {
    let folder = app(
        r#"<userTask id="u" name="Approve"><extensionElements><ev:form fields="ok: boolean"/></extensionElements></userTask>"#,
        "s>u>x>e[ok] x>e2[!ok]",
    );
    let server = Server::start(&folder, "app");
    for key in ["a", "b"] {
        server.send("PUT", &format!("/v1/eventlets/P/instances/{key}"), r#"{"params":{"sum":5}}"#).is(201);
    }
    assert_eq!(
        server.get("/v1/processes/P/tokens"),
        json!({ "tokens": { "u": 2 }, "counted": 2, "complete": true })
    );
    let listed = server.all("/v1/processes/P/tasks?limit=1", "instances");
    assert_eq!((column(&listed, "key"), &listed[0]["variables"]), (json!(["a", "b"]), &json!({ "sum": 5 })));
    assert_eq!(listed[0]["tasks"][0]["fields"], json!([{ "name": "ok", "type": "boolean" }]));
    let complete =
        |path: &str, body: &str| server.send("POST", &format!("/v1/processes/P/instances/{path}"), body);
    complete("a/tasks/u", "").is_problem(422, "stays open");
    complete("a/tasks/u?token=7", "").is_problem(409, "is not open");
    complete("a/tasks/u", r#"{"instance":"b"}"#).is_problem(400, "cannot be called `instance`");
    complete("a/tasks/Approve", r#"{"ok":false}"#).is(200);
    complete("a/tasks/u", "").is_problem(404, "no instance a");
    assert_eq!(endings(&server.published()), ["completed: s Approve e2"]);
    assert!(server.get("/v1/processes/P")["xml"].as_str().unwrap().contains("BPMNShape"));
}

#[test]
fn an_upgrade_keeps_tokens_arms_what_is_new_and_refuses_to_lose_any() {
    let folder = app("", "s>u>e");
    let server = Server::start(&folder, "app --clock event");
    server.publish(input(&[START]));
    server
        .send("PUT", "/v1/eventlets/P", model("", "s>u2>e"))
        .is_problem(409, "it has a token at u, which the new version lacks");
    let events = event("beside u", "t", "Duration:1m") + &event("on u", "g", "signal:G");
    server.send("PUT", "/v1/eventlets/P", model(&events, "s>u>e t>a g>b")).is(200);
    server.publish(input(&[(30, "Tick", "")]));
    server.kill();
    let server = Server::start(&folder, "");
    server.publish(input(&[(60, "G", "")]));
    assert_eq!(endings(&server.published()), ["completed: s t a G b"]);
}

#[test]
fn a_branch_that_running_instances_are_past_is_refused() {
    let folder = app("", "s>u0>p>u>p2>e p>a>p2");
    let (server, wider) =
        (Server::start(&folder, "app --clock event"), model("", "s>u0>p>u>p2>e p>a>p2 p>b>p2"));
    server.publish(input(&[START]));
    server.send("PUT", "/v1/eventlets/P?dryRun", &wider).is(200);
    server.publish(input(&[(1, "CompleteTask", "")]));
    server.send("PUT", "/v1/eventlets/P", &wider).is_problem(409, "it would wait for ever at p2");
}

#[test]
fn undeploying_cancels_instances_and_shuts_their_stream_tasks_down() {
    let folder = app(&stoppable(r#"eventlet="Counter""#), "s>p>t p>u>g").file("app/counter.js", COUNTER);
    let server = Server::start(&folder, "app --clock event");
    server.publish(input(&[START]));
    server.send("DELETE", "/v1/eventlets/Counter", "").is_problem(409, "the rest of the app needs Counter");
    server.send("DELETE", "/v1/eventlets/P", "").is(200);
    assert_eq!(
        column(&server.published(), "type"),
        json!(["TaskOpened", "ProcessEnded", "Counted", "StreamTaskCompleted"])
    );
    assert_eq!(
        column(server.get("/v1/eventlets")["eventlets"].as_array().unwrap(), "name"),
        json!(["Counter"])
    );
}

fn calling(mock: &Mock, more: &str, chains: &str) -> Folder {
    let call =
        r#"<serviceTask id="c"><extensionElements><ev:call service="x"/></extensionElements></serviceTask>"#;
    app(&(call.to_owned() + more), chains).file(
        "app/eventlets.toml",
        format!("[services.x]\nurl = '{}'\nretries = 0\ntimeout = '1m'", mock.url()),
    )
}

#[test]
fn a_timer_interrupts_a_call_that_hangs() {
    let mock = Mock::start(|_, is_mended| is_mended.then_some((200, Value::Null)));
    let folder = calling(&mock, &event("on c", "t", "Duration:5s"), "s>c>e t>e2");
    let server = Server::start(&folder, "app --clock event");
    server.publish(input(&[START]));
    mock.await_requests(1);
    server.advance("5s");
    assert_eq!(endings(&server.published()), ["completed: s t e2"]);
}

#[test]
fn retrying_the_dead_letter_of_a_service_task_calls_again() {
    let mock = Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 500 }, json!({ "n": 1 }))));
    let folder = calling(&mock, "", "s>c>e");
    let server = Server::start(&folder, "app --clock event");
    server.publish(input(&[START]));
    let letter = eventually("a dead letter", || server.dead_letters().pop());
    mock.mend();
    server.post(&format!("/v1/dead-letters/{}/retry", letter["id"].as_str().unwrap()));
    assert_eq!(server.await_published(1)[0]["variables"], json!({ "n": 1 }));
}
