//! The quality monitor, and which revision a call goes to.

use serde_json::{Value, json};

use super::super::harness::{Api, Mock, Server, class, column, encoded, eventually, wait_for};
use super::{Pulled, SERVICES, history, offer};
use crate::support::Folder;

/// `/down` fails until it is mended, and `/picky` always refuses.
fn provider() -> Mock {
    Mock::start(|request, is_mended| {
        Some(match request.line.rsplit('/').next().unwrap() {
            "down" if !is_mended => (503, Value::Null),
            "picky" => (400, Value::Null),
            name => (200, json!({ "by": name })),
        })
    })
}

fn report(api: &Api, revision: &Value, millis: i64) {
    let event =
        json!({ "type": "QoSEvent", "Revision": { "Id": revision }, "QoS": { "ResponseTime": millis } });
    api.send("POST", "/v1/registry/events", event.to_string()).is(200);
}

fn reasons(api: &Api) -> Value {
    column(&history(api, "type=ProxyRebindingEvent"), "Reason")
}

#[test]
fn each_strategy_rebinds_as_it_says() {
    let (folder, mock) = (Folder::new(), provider());
    let server = Server::start(&folder, "");
    server.create("/v1/registry/categories", json!({ "name": "C" }));
    let at = |name: &str| json!({ "endpoint": format!("{}{name}", mock.url()) });
    let by = |query: &str| server.send("POST", &format!("/v1/invoke?{query}"), "{}").is(200)["by"].take();
    let a = offer(&server, "S", json!({ "category": "C" }), at("a"));
    assert_eq!(json!([by("service=S"), by("service=S&strategy=sticky")]), json!(["a", "a"]));
    let b = server.create(&format!("{SERVICES}/S/revisions"), at("b"))["id"].take();
    server.send("PUT", &format!("/v1/registry/revisions/{a}/tags/stable"), "").is(200);
    assert_eq!(
        json!([by("service=S"), by("service=S&strategy=sticky"), by("tag=stable")]),
        json!(["b", "a", "a"])
    );

    let c = offer(&server, "T", json!({ "category": "C" }), at("c"));
    for (millis, query, expected) in [
        ([100, 200, 300], "", "a"),
        ([100, 90, 300], "", "a"),
        ([100, 200, 50], "", "c"),
        ([100, 200, 300], "&strategy=newest&where=QoS.ResponseTime%3C250", "b"),
        ([100, 400, 300], "&strategy=newest&where=QoS.ResponseTime%3C250", "a"),
    ] {
        [&a, &b, &c].into_iter().zip(millis).for_each(|(revision, millis)| report(&server, revision, millis));
        assert_eq!(by(&format!("category=C{query}")), expected, "{millis:?}{query}");
    }
    server.send("PATCH", &format!("/v1/registry/revisions/{a}"), r#"{"active":false}"#).is(200);
    assert_eq!(by("service=S&strategy=sticky"), "b");
    assert_eq!(
        reasons(&server),
        json!(["first", "first", "better", "first", "first", "better", "first", "condition", "withdrawn"])
    );

    let none = format!("/v1/invoke?service=T&where={}", encoded("QoS.ResponseTime < 10"));
    server.send("POST", &none, "").is_problem(404, "meets the condition");
    server.send("POST", "/v1/invoke?category=c", "").is_problem(404, "did you mean `C`?");
    server
        .send("POST", "/v1/invoke?service=S&strategy=best", "")
        .is_problem(400, "`newest`, `fastest`, `sticky`");
    server.send("POST", "/v1/invoke", "").is_problem(400, "name a `service`");
}

#[test]
fn a_hook_moves_on_from_a_revision_that_fails_and_back_once_a_probe_finds_it_well() {
    let members = r#"static filter = "type = 'Ask'"; async onEvent(e, ctx) { ctx.publish("Got", await ctx.call(e.to, { n: 12345678901234567890n })); }"#;
    let (folder, mock) = (Folder::new().file("app.js", class(members)), provider());
    let server = Server::start(&folder, "app.js");
    offer(&server, "S", json!({}), json!({ "endpoint": mock.url() + "old" }));
    let new =
        server.create(&format!("{SERVICES}/S/revisions"), json!({ "endpoint": mock.url() + "down" }))["id"]
            .take();
    let mut health = Pulled::new(
        &server,
        json!({ "filter": format!("type LIKE 'RevisionGets%' AND Revision.Id = {new}") }),
    );
    let ask = |to: Value, count| {
        server.publish(json!({ "type": "Ask", "to": to }));
        server.await_published(count).pop().unwrap()["by"].take()
    };
    assert_eq!(json!([ask(json!("S"), 1), ask(json!("S"), 2)]), json!(["old", "old"]));
    let sent = mock.requests();
    assert_eq!(
        Vec::from_iter(sent.iter().map(|it| it.line.as_str())),
        ["POST /down", "POST /old", "POST /old"]
    );
    assert_eq!(
        (&sent[0].headers["idempotency-key"], sent[1].body.as_str()),
        (&sent[1].headers["idempotency-key"], r#"{"n":12345678901234567890}"#)
    );

    server.send("PATCH", &format!("/v1/registry/revisions/{new}"), r#"{"probe":{"every":"100ms"}}"#).is(200);
    wait_for("a probe", || mock.requests().iter().any(|it| it.line == "GET /down"));
    mock.mend();
    assert_eq!(
        health.column(&server, "type", 2),
        json!(["RevisionGetsUnavailableEvent", "RevisionGetsAvailableEvent"])
    );
    assert_eq!(ask(json!("S"), 3), "down");
    assert_eq!(reasons(&server), json!(["first", "failed", "better"]));
    let quality = server.get(&format!("/v1/registry/revisions/{new}"))["quality"].take();
    assert!(
        quality["Availability"].as_f64().unwrap() < 1.0 && quality["ResponseTime"].as_f64().unwrap() > 0.0,
        "{quality}"
    );
    assert_eq!(ask(json!({ "service": "S", "tag": "initial" }), 4), "old");
    eventually("the figures of real calls", || history(&server, "filter=Source%3D'calls'").pop());
    assert_eq!(history(&server, "type=ServiceInvokedEvent")[0]["Eventlet"], "A");

    offer(&server, "Picky", json!({}), json!({ "endpoint": mock.url() + "picky" }));
    server.publish(json!([{ "type": "Ask", "to": "Picky" }, { "type": "Ask", "to": "Pickx" }, { "type": "Ask", "to": { "servce": "S" } }]));
    let letters =
        json!(eventually("dead letters", || Some(server.dead_letters()).filter(|all| all.len() == 3)))
            .to_string();
    for said in [
        "it answered 400",
        "no service `Pickx` in eventlets.toml or in the registry; did you mean `Picky`?",
        "unknown member `servce`",
    ] {
        assert!(letters.contains(said), "{said} is not in {letters}");
    }
    assert_eq!(server.get(&format!("{SERVICES}/Picky"))["revisions"][0]["quality"]["Available"], true);

    let replies = server.send("GET", "/v1/replies", "").text;
    let again = r#"{"type":"Ask","to":{"service":"S","tag":"initial"}}"#;
    folder.run("run app.js", again).exits(1).says("only a server has a registry");
    assert_eq!(
        folder
            .file("replies.jsonl", replies)
            .run("run app.js --replies replies.jsonl", again)
            .exits(0)
            .column("by"),
        json!(["old"])
    );
}

#[test]
fn a_call_in_flight_at_a_stop_is_made_again() {
    let members = r#"static filter = "type = 'Ask'"; async onEvent(e, ctx) { ctx.publish("Got", await ctx.call("S", {})); }"#;
    let (folder, mock) = (
        Folder::with_class(members),
        Mock::start(|_, is_mended| is_mended.then(|| (200, json!({ "n": 1 })))),
    );
    let server = Server::start(&folder, "app.js");
    offer(&server, "S", json!({}), json!({ "endpoint": mock.url(), "timeout": "5m" }));
    server.publish(json!({ "type": "Ask" }));
    mock.await_requests(1);
    assert!(!server.stop().stderr.contains("panicked"));
    mock.mend();
    let server = Server::start(&folder, "");
    assert_eq!((column(&server.await_published(1), "n"), server.dead_letters().len()), (json!([1]), 0));
}
